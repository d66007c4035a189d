"""No command replaces, copies or saves anything of the user's that it was not pointed to."""

import os
import shutil
from pathlib import Path

import pytest

from f3_agents import audit, compare, load_policy, score, train
from f3_envs import F3Error, WorldPlan
from tests.toy_agents import ICE, SMALL, TableAgent

QUIZ = Path(__file__).with_name("quiz.py")
MINE, KEY = b"Months of my own work.\n", "not-a-real-key-0123456789"
BRIEF = {"plan": WorldPlan("train/0..3", "validation/0..3", "test/0..3"), "budget": 8, "boundaries": 1}
KEYED = """
import os
from f3_agents import RawPPOAgent

class Keyed(Pupil):
    def __init__(self, skill=0.5, key=os.environ["QUIZ_KEY"], mood="calm", token=None):
        super().__init__(skill)
        self.key, self.mood, self.token = key, mood, token or os.environ["QUIZ_KEY"]

class Typed(RawPPOAgent):
    class Settings(RawPPOAgent.Settings):
        key: str = os.environ["QUIZ_KEY"]
"""


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("QUIZ_KEY", KEY)


def holders(folder):
    return [file for file in Path(folder).rglob("*") if file.is_file() and KEY.encode() in file.read_bytes()]


@pytest.mark.parametrize("name", ["comparison.tex", "comparison.pdf"])
def test_a_comparison_replaces_only_what_it_wrote_and_the_user_left_alone(name):
    Path("paper").mkdir()
    Path("paper", name).write_bytes(MINE)
    with pytest.raises(F3Error, match=name):
        compare("ga", "random", out="paper")
    assert [file.read_bytes() for file in Path("paper").iterdir()] == [MINE]
    Path("paper", name).unlink()
    compare("ga", "random", out="paper")
    shutil.move("paper", "moved")
    compare("neat", "random", out="moved")
    assert "neat" in Path("moved/comparison.md").read_text()
    Path("moved", name).write_bytes(Path("moved", name).read_bytes() + MINE)
    with pytest.raises(F3Error, match="edited"):
        compare("ga", "random", out="moved")


def test_a_comparison_of_an_earlier_release_is_recognised_unless_it_was_edited_later():
    compare("ga", "random", out="paper")
    Path("paper/.f3-written").unlink()
    os.utime("paper/comparison.tex", (0, Path("paper/comparison.csv").stat().st_mtime + 600))
    with pytest.raises(F3Error, match=r"replace paper.comparison\.tex, which"):
        compare("neat", "random", out="paper")
    Path("paper/comparison.tex").unlink()
    compare("neat", "random", out="paper")


@pytest.mark.parametrize("name", ["curve.csv", "policy.safetensors", "scores.json.gz", "result.json"])
def test_a_run_refuses_a_folder_with_a_users_file_of_one_of_its_names(name):
    Path(name).write_bytes(MINE)
    with pytest.raises(F3Error, match=name):
        train(TableAgent, ICE, plan=SMALL, budget=9, out=".")
    assert Path(name).read_bytes() == MINE


def test_pictures_and_saved_policies_replace_nothing_of_the_users(f3):
    Path("mine").write_bytes(MINE)
    assert "did not write" in f3("watch", "IceSlide-f3", "--gif", "mine").stderr
    with pytest.raises(F3Error, match="did not write"):
        audit("SkylineRun-ppo", picture="mine")
    with pytest.raises(F3Error, match="not an F3 Suite policy"):
        load_policy("IceSlide-f3").save("mine")
    assert Path("mine").read_bytes() == MINE
    assert [f3("watch", "IceSlide-f3", "--gif", "a.gif", "--seed", seed).returncode for seed in (0, 1)] == [
        0,
        0,
    ]


def test_only_named_files_are_copied_and_their_imports_still_count_as_the_source():
    Path("keys.py").write_text(f"KEY = {KEY!r}\n")
    Path("mine.py").write_text(QUIZ.read_text() + "import keys\n")
    train("mine.py:Pupil", f"{QUIZ}:ONE", out="run", **BRIEF)
    assert sorted(file.name for file in Path("run/source").iterdir()) == ["mine.py", "quiz.py"]
    assert holders("run") == []
    Path("keys.py").write_text("KEY = 2\n")
    with pytest.raises(F3Error, match="agent's source has changed"):
        train("mine.py:Pupil", f"{QUIZ}:ONE", out="run", **BRIEF)
    train(TableAgent, ICE, plan=SMALL, budget=9, out="object")
    assert not Path("object/source").exists()


@pytest.mark.parametrize("name", ["Keyed", "Typed", "instance"])
def test_a_text_default_is_saved_only_as_a_digest(name):
    Path("mine.py").write_text(QUIZ.read_text() + KEYED + "made = lambda: Keyed(mood='wild')\n")
    named, env = f"mine.py:{name.replace('instance', 'Keyed')}", f"{QUIZ}:ONE"
    if name == "instance":
        from f3_envs.sources import import_location

        result = train(import_location("mine.py").made(), env, out="run", **BRIEF).result
    else:
        result = train(
            named, env, out="run", settings={"mood": "wild"} if name == "Keyed" else {}, **BRIEF
        ).result
    assert (
        result["settings"]["key"].startswith("sha256:") and result["settings"].get("mood", "wild") == "wild"
    )
    train(named, env, out="child", start_from="run", **BRIEF)
    score(["run", "child"], agent=named, env=env)
    assert holders("run") == holders("child") == []
