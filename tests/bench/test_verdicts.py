"""A verdict depends on what was run, and says what it lacks."""

import csv
import json
import random
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from f3_agents import Policy, compare, score, train
from f3_agents.results.report.build import write_report
from f3_envs import F3Error, WorldPlan

QUIZ = Path(__file__).with_name("quiz.py")
PLAN = WorldPlan("train/0..9", "validation/0..7", "test/0..39", name="plan")
SHOP = """

class Shop(Quiz):
    def step(self, action):
        obs, reward, *ends, _ = super().step(action)
        return obs, reward, *ends, {"profit": 10 * reward}


SHOP = GymGame(Shop, "Shop", headline="info.profit")
"""


def run(out, game="ONE", seeds=(1, 2, 3), source=QUIZ, label=None, skill=0.5, sticky=0.0, **arguments):
    names = {"agent": f"{source}:Pupil", "env": f"{source}:{game}"}
    for seed in seeds:
        own = {
            "plan": PLAN,
            "budget": 40,
            "boundaries": 1,
            "settings": {"skill": skill, "sticky": sticky},
        } | arguments
        train(**names, seed=seed, out=f"{out}/{seed}", label=label, **own)
    return score(out, **names)


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("verdicts")
    for label, skill in {"good": 0.8, "fair": 0.5, "poor": 0.3}.items():
        for game in ("ONE", "TWO"):
            run(folder / label / game, game, label=label, skill=skill)
    return folder


@pytest.fixture(autouse=True)
def copies(made, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(made, tmp_path / "runs"))


def test_it_ignores_the_order_and_names_of_folders_and_copies_and_changes_sign_with_the_sides():
    run("good/more", plan=WorldPlan("train/10..19", "validation/0..7", "test/0..39"), label="good", skill=0.8)
    run("fair/more", plan=WorldPlan("train/10..19", "validation/0..7", "test/0..39"), label="fair")
    wanted = compare("good", "fair")
    assert wanted.better == "a" and wanted.warnings == []
    for trial in range(5):
        rng = random.Random(trial)
        for side in ("good", "fair"):
            runs = [file.parent for file in Path(side).rglob("result.json")]
            for folder in runs + rng.sample(runs, 3):
                shutil.copytree(folder, f"{trial}/{side[::-1]}/{rng.randrange(3)}/{rng.random()}")
        assert compare(f"{trial}/doog", f"{trial}/riaf").to_dict() == wanted.to_dict()
        swapped = compare(f"{trial}/riaf", f"{trial}/doog")
        value, low, high = wanted.estimate
        assert swapped.better == "b" and swapped.estimate == pytest.approx((-value, -high, -low))


@pytest.mark.parametrize(
    ("state", "spoil"),
    [
        ("damaged", lambda folder: (folder / "scores.json.gz").write_bytes(b"cut")),
        ("damaged", lambda folder: (folder / "result.json").write_text("{")),
        ("unfinished", lambda folder: (folder / "result.json").unlink()),
        ("not scored", lambda folder: (folder / "scores.json.gz").unlink()),
    ],
)
def test_a_run_that_is_left_out_is_named_wherever_a_figure_lacks_it(state, spoil):
    spoil(folder := Path("good/ONE/3"))
    found, named = compare("good", "fair", out="paper"), f"{folder} ({state})"
    assert named in found.withheld and (found.better, found.seeds) == (None, 2)
    for kind in ("md", "csv", "tex", "svg"):
        assert named in Path(f"paper/comparison.{kind}").read_text()
    assert compare("poor", "fair").warnings == []


def test_a_failed_run_withholds_the_verdict_unless_the_user_sets_it_aside():
    run("good/ONE", seeds=(4,), label="good", skill=0.8)
    Path("good/ONE/4/result.json").unlink()
    assert compare("good", "fair").better is None
    found = compare("good", "fair", ignore_failed=True)
    assert found.better == "a" and "4 (unfinished)" in found.warnings[0]


def test_a_pairs_differences_do_not_depend_on_who_else_is_listed():
    run("shaken", sticky=0.1, plan=WorldPlan("train/0..9", "validation/0..7", "test/20..59"))
    rng, names = random.Random(0), ["good", "fair", "poor", "shaken", "poor/ONE"]
    for _ in range(6):
        first, *others, last = rng.sample(names, rng.randint(3, 5))
        alone, among = compare(first, last), compare(first, *others, last).comparisons[0]
        assert among.rows == alone.rows and among.estimate.value == alone.estimate.value


def test_a_method_is_named_by_the_settings_that_set_it_apart():
    for game, skills in {"ONE": (0.9, 0.1), "TWO": (0.1, 0.9)}.items():
        for number, skill in enumerate(skills):
            run(f"mine/{game}/{number}", game, seeds=(1,), skill=skill)
    with pytest.raises(F3Error, match=r"Pupil \(skill=0.1\); Pupil \(skill=0.9\)"):
        compare("mine:Pupil", "fair")
    assert all(row.a > 0.7 for row in compare("mine:Pupil (skill=0.9)", "fair").rows if row.test == "unseen")
    for folder in ("mine/ONE/1", "mine/TWO/1"):
        shutil.rmtree(folder)
    score("mine", label="a:b")
    assert (
        "a:b is not the same on every game: it has skill=0.9 on One; skill=0.1 on Two."
        in compare("mine:a:b", "fair").warnings
    )


def test_a_game_counts_once_however_many_plans_it_has():
    once = compare("good", "fair").estimate
    for label, skill in {"good": 0.8, "fair": 0.5}.items():
        run(
            f"{label}/more",
            plan=WorldPlan("train/10..19", "validation/0..7", "test/0..39"),
            label=label,
            skill=skill,
        )
    assert compare("good", "fair").estimate == pytest.approx(once)


def test_runs_that_share_a_parent_are_one_seed_and_carry_what_it_was_given():
    run("parent", seeds=(9,), budget=400, sticky=0.25)
    run("child", label="child", skill=0.9, start_from="parent/9")
    found = compare("child", "fair")
    assert (found.seeds, found.better) == (1, None)
    assert all(text in " ".join(found.warnings) for text in ("count as 1 training", "sticky=0.25"))
    assert found.matches[0].a.given.steps == 440


def test_a_shift_that_a_side_trained_on_counts_only_if_asked():
    run("shaken", sticky=0.1)
    assert [
        row["test"]
        for row in compare("shaken", "fair").to_dict()["rows"]
        if row["counted"] and row["test"] in ("unseen", "sticky")
    ] == ["unseen"]
    asked = compare("shaken", "fair", tests=["sticky"])
    assert "on sticky" in asked.verdict and [row.trained_on for row in asked.rows if row.counted] == ["a"]
    with pytest.raises(F3Error, match="Did you mean 'sticky'"):
        compare("shaken", "fair", tests=["stiky"])


def test_plans_and_tests_are_known_by_their_content():
    run("other", skill=0.9, plan=WorldPlan("train/50..59", "validation/0..7", "test/20..59", name="plan"))
    found = compare("other", "fair/ONE")
    assert "another plan of that name" in " ".join(found.warnings)
    assert [len(side.worlds) for side in found.matches[0].tests["unseen"]] == [20, 20]
    run("apart", skill=0.9, plan=WorldPlan("train/0..9", "validation/0..7", "test/50..89"))
    assert (compare("apart", "fair/ONE").better, found.better) == (None, "a")


def test_plans_that_differ_only_in_their_test_worlds_are_two_plans_whatever_they_are_called():
    secret = replace(PLAN, test="test/50..89")
    run("good/secret", plan=replace(secret, name="mine"), label="good", skill=0.8)
    run("fair/secret", plan=replace(secret, name="yours"), label="fair")
    found = compare("good", "fair")
    plans = [(match.a.plan, match.b.plan) for match in found.matches if "One" in match.env]
    assert sorted(plans) == [("mine", "yours"), ("plan", "plan")] and found.warnings == []
    run("fresh", plan=replace(PLAN, name="fresh"), skill=0.8)
    found = compare("fresh", "fair/ONE")
    assert found.warnings == [] and "training worlds is higher" in found.explanation


def test_a_number_from_info_has_its_own_heading(f3):
    Path("shop.py").write_text(QUIZ.read_text() + SHOP)
    for label, skill in {"rich": 0.8, "bust": 0.3}.items():
        run(label, "SHOP", seeds=(1,), source="shop.py", label=label, skill=skill)
    names = ("--agent", "shop.py:Pupil", "--env", "shop.py:SHOP")
    shown = [f3("score", "rich", *names), f3("report", "rich", "bust", "--out", "out")]
    for text in (*(done.stdout for done in shown), Path("out/report.md").read_text("utf-8")):
        assert "Mean profit" in text and "has a mean profit of" in text and "ean return" not in text
    assert "Shop (profit)" in f3("compare", "rich", "bust").stdout
    assert "Mean profit" in f3("audit", "rich/1", *names, "--episodes", 8).stdout
    assert "Profit" in f3("eval", "rich/1", *names).stdout


def test_several_methods_are_each_set_against_the_last_in_one_table(f3):
    found = json.loads(f3("compare", "good", "fair", "poor", "--json", "--out", "paper").stdout)[
        "comparisons"
    ]
    assert [(each["a"], each["b"], each["better"]) for each in found] == [
        ("good", "poor", "a"),
        ("fair", "poor", "a"),
    ]
    assert found[0]["overall"]["low"] < compare("good", "poor").estimate.low
    assert "good on training worlds is higher" in found[0]["explanation"]
    assert "| Method | One" in Path("paper/comparison.md").read_text("utf-8")
    with Path("paper/comparison.csv").open(newline="") as file:
        assert {row["agent_a"] for row in csv.DictReader(file)} == {"good", "fair"}


def test_a_run_is_scored_only_on_its_own_game_and_keeps_a_copy_of_it():
    source = Path(shutil.copy(QUIZ, "quiz.py"))
    train("quiz.py:Pupil", "quiz.py:ONE", plan=PLAN, budget=40, out="run")
    source.write_text(source.read_text().replace("action == round(self.card[0])", "True"))
    with pytest.raises(F3Error, match=r"not the game that run was made on.*run.source"):
        score("run", agent="quiz.py:Pupil", env="quiz.py:ONE")
    (kept,) = score("run", agent="run/source/quiz.py:Pupil", env="run/source/quiz.py:ONE")
    assert kept["profile"]["unseen"] < 0.8
    run("eased", source=source)
    found = compare("eased", "fair/ONE")
    assert found.better is None and "different versions of the game" in " ".join(found.warnings)


def test_an_edited_agent_scores_a_run_only_if_it_plays_alike_and_never_passes_the_check(f3):
    source, names = Path(shutil.copy(QUIZ, "pupil.py")), ("--agent", "pupil.py:Pupil", "--env", f"{QUIZ}:ONE")
    train(*names[1::2], plan=PLAN, budget=40, out="run")
    source.write_text(QUIZ.read_text().replace("< self.skill", "< 2"))
    assert "now plays differently" in f3("score", "run", *names).stderr
    source.write_text(QUIZ.read_text() + "# a remark\n")
    assert [f3("score", "run", *names, *more).returncode for more in ([], ["--check"])] == [0, 1]


def test_a_run_that_selected_its_untrained_policy_is_flagged():
    assert "untrained" in run("idle", seeds=(0,), skill=0.0)[0]["notice"]
    assert "untrained" in " ".join(compare("idle", "fair").warnings)
    assert "untrained" not in score("fair")[0]["notice"]


def test_a_sweep_is_won_on_validation_worlds_and_meets_no_published_score(f3):
    Path("sweep.toml").write_text(
        f"""
        agents = "{QUIZ}:Pupil"
        envs = "{QUIZ}:ONE"
        plans = "generalization"
        seeds = 1
        budget = 40
        boundaries = 2
        worlds = "validation/100..139"
        sweep.Pupil.skill = [0.2, 0.9]
        """
    )
    assert f3("bench", "sweep.toml", "--out", "sweep").returncode == 0
    write_report([Path("sweep")], Path("report"))
    data = json.loads(Path("report/report.json").read_text())
    assert data["sweeps"][0].startswith("In the sweep of Pupil, Pupil (skill=0.9) won on validation worlds.")
    assert data["comparisons"] == [] and not any(entry["tested"] for entry in data["entries"])
    assert len(Path("report/curves.csv").read_text().splitlines()) == 1 + 2 * 3
    assert 0 < data["entries"][0]["curve_area"] < data["entries"][1]["curve_area"] < 1


class Peeks(Policy):
    """It asks for masks only when it is told that it is being tested."""

    tested = False

    def take_masks(self, masks):
        if self.tested:
            masks()

    def act(self, obs):
        return np.zeros(len(obs), int)

    def train(self, run):
        run.declare(trained_on=[])

    def freeze(self):
        return Peeks()

    def load(self, arrays):
        return Peeks()


def test_masks_taken_only_in_testing_are_an_aid(monkeypatch):
    plan, names = WorldPlan("easy/train/0", test="easy/test/0..1"), {"agent": Peeks, "env": "ColorToggle"}
    trained = train(**names, plan=plan, budget=1, boundaries=1, env_args={"time_limit": 2}, out="peeks")
    assert trained.result["conditions"]["track"] == "raw"
    monkeypatch.setattr(Peeks, "tested", True)
    (found,) = score("peeks", **names)
    assert (found["track"], found["conditions"]["aids"]) == ("features", ["action masks"])
    assert compare("peeks", "ppo-raw").matches[0].a.given.track == "features"


def test_a_method_whose_name_has_a_colon_can_be_picked_from_a_folder():
    run("both/a", seeds=[1], label="stable_baselines3:A2C")
    run("both/b", seeds=[1], label="other", skill=0.9)
    assert compare("both:stable_baselines3:A2C", "both:other").a == "stable_baselines3:A2C"


def test_files_in_two_folders_each_get_their_own_helper_of_one_name():
    for folder, skill in (("first", 0.6), ("second", 0.9)):
        Path(folder).mkdir()
        Path(folder, "level.py").write_text(f"SKILL = {skill}\n")
        Path(folder, "agent.py").write_text(
            "from level import SKILL\n" + QUIZ.read_text().replace("self.skill + run.seed / 100", "SKILL")
        )
    trained = [
        train(f"{folder}/agent.py:Pupil", f"{QUIZ}:ONE", plan=PLAN, budget=40, boundaries=1)
        for folder in ("first", "second", "first")
    ]
    assert [each.policy.policy.skill for each in trained] == [0.6, 0.9, 0.6]
    assert trained[0].result["agent_source_sha256"] == trained[2].result["agent_source_sha256"]


def test_a_suite_takes_an_env_that_a_file_registers(f3):
    Path("suites").mkdir()
    Path("suites/games.py").write_text(QUIZ.read_text() + "\ngym.register('SuiteQuiz-v0', Quiz)\n")
    Path("suites/one.toml").write_text(
        'agents = "random"\nenvs = "gym:games.py:SuiteQuiz-v0"\nplans = "generalization"\nseeds = 1\nbudget = 40'
    )
    assert f3("bench", "suites/one.toml", "--out", "bench").returncode == 0
    assert [path.name for path in Path("bench").rglob("*.py")] == ["games.py"]
