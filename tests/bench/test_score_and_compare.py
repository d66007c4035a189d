import csv
import gzip
import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from f3_agents import compare, score, train
from f3_agents.runner.matrix import list_jobs
from f3_agents.storage.scores import load_scores
from f3_envs import F3Error, WorldPlan
from tests.toy_agents import ICE, SMALL, TableAgent

TOY = f"{Path(__file__).parents[1]}/toy_agents.py:TableAgent"
F3 = [sys.executable, "-m", "f3_agents.cli"]
LABEL = "a_b & 50%"
LEVEL = "#######\n#@...*#\n#######\n"
SUITE = f"""
agents = [{{ agent = "{TOY}", label = "{LABEL}" }}, "random"]
envs = "IceSlide"
plans = [{{ name = "small", train = "easy/train/0..19", validation = "easy/validation/0..3", test = "easy/test/0..3" }}]
seeds = [1, 2]
budget = 500
env_args = {{ time_limit = 12 }}
"""
OWN_SHIFTS = """
[shifts.mine]
worlds = "mine.txt"

[shifts.slippery]
env_args = { twists = { slip = 0.5 } }
"""


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bench")
    (folder / "mine.txt").write_text(LEVEL)
    (folder / "suite.toml").write_text(SUITE + OWN_SHIFTS)
    subprocess.run([*F3, "bench", "suite.toml", "--out", "out"], cwd=folder, check=True)
    return folder / "out"


def test_a_profile_has_trained_and_unseen_worlds_and_every_shift(f3, bench):
    (run, *_) = json.loads(f3("score", bench, "--json").stdout)
    assert 0 < run["worlds"].pop("trained") <= 20
    assert run["worlds"] == {
        **{"unseen": 4, "novel": 100, "sticky": 4},
        **{"distractors": 4, "palette": 4, "mine": 1, "slippery": 4},
    }
    assert (run["track"], run["metric"], run["trained_on"]) == ("raw", "rhae", [])
    assert all(0 <= value <= 1 for value in run["profile"].values())


def test_score_gives_a_trained_run_what_the_bench_would(f3, bench, tmp_path):
    (benched,) = (path.parent for path in bench.rglob("a-b*/seed-1/result.json"))
    train(TOY, ICE, plan=SMALL, seed=1, budget=500, env_args={"time_limit": 12}, out=tmp_path / "run")
    assert "--agent FILE.py:TableAgent" in f3("score", tmp_path / "run").stderr
    (tmp_path / "mine.txt").write_text(LEVEL)
    assert "palette" in f3("score", tmp_path / "run", "--agent", TOY, "--shift", tmp_path / "mine.txt").stdout
    ours, theirs = (load_scores(folder).episodes for folder in (tmp_path / "run", benched))
    assert {name: [e[1:] for e in own] for name, own in ours.items()} == {
        name: [e[1:] for e in own] for name, own in theirs.items() if name != "slippery"
    }


@pytest.mark.parametrize("test", ["unseen", "palette"])
def test_the_check_passes_on_a_fresh_run_and_names_an_altered_episode(f3, bench, tmp_path, test):
    out = shutil.copytree(bench, tmp_path / "out")
    assert f3("score", out, "--check", "--agent", TOY).stdout.count("differ from the record: none") == 4
    file = next(out.rglob("random/seed-2/scores.json.gz"))
    data = json.loads(gzip.decompress(file.read_bytes()))
    columns = data["episodes"][test]
    columns["completed"][0], columns["exposure"][0] = not columns["completed"][0], "train"
    file.write_bytes(gzip.compress(json.dumps(data).encode()))
    done = f3("score", file.parent, "--check")
    assert done.returncode == 1
    where = f"{test}, {columns['world'][0]}, seed {columns['seed'][0]}"
    assert f"{where}: exposure was train and is now unseen; completed was" in done.stdout
    data["episodes"][test] = {name: values[1:] for name, values in columns.items()}
    data["tests"]["distractors"]["env_args"] = {"sticky": 0.0}
    file.write_bytes(gzip.compress(json.dumps(data).encode()))
    found = " ".join(score(file.parent, check=True)[0]["differences"])
    assert (
        f"{test}: 11 episodes are recorded" in found and "distractors is recorded with other options" in found
    )


def test_a_shift_is_known_by_its_levels_and_none_is_lost(bench, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = shutil.copytree(next(bench.rglob("random/seed-1")), "run")
    for file, count in {"a/levels.txt": 1, "b/levels.txt": 2}.items():
        Path(file).parent.mkdir()
        Path(file).write_text(
            "\n".join(
                LEVEL.replace("...", "." * k).replace("#######", "#" * (4 + k)) for k in range(3, 3 + count)
            )
        )
    asked = ["a/levels.txt", "b/levels.txt", "b/levels.txt#1", "easy/test/0..3", "easy/validation/0"]
    with ThreadPoolExecutor() as pool:
        list(
            pool.map(
                lambda some: subprocess.run([*F3, "score", run, *(f"--shift={s}" for s in some)], check=True),
                (asked[:3], asked[3:]),
            )
        )
    (found,) = score(run)
    wanted = {"a/levels": 1, "b/levels": 2, "levels#1": 1, "easy/test/0..3": 4, "easy/validation/0": 1}
    assert wanted.items() <= found["worlds"].items() and found["trained_on"] == ["easy/validation/0"]
    shutil.copy("b/levels.txt", "a/levels.txt")
    (edited,) = score(run, shifts=["a/levels.txt"])
    assert edited["worlds"] == found["worlds"] | {"a/levels": 2}
    assert score(run, check=True)[0]["differences"] == []


def test_without_a_test_no_shift_plays_a_test_world(f3, tmp_path):
    suite = SUITE.replace("[1, 2]", "1") + 'test = false\nworlds = "easy/validation/100..101"'
    (tmp_path / "suite.toml").write_text(suite)
    assert f3("bench", tmp_path / "suite.toml", "--out", tmp_path, "--shard", "1/2").returncode == 0
    (run,) = score(tmp_path)
    assert list(run["profile"]) == ["trained", "tuning", "sticky", "distractors", "palette"]
    assert "No test world was played" in run["notice"]
    with pytest.raises(F3Error, match="test = false"):
        score(tmp_path, shifts=["easy/test/0"])
    assert not any(
        "/test/" in row.world for own in load_scores(Path(run["run"])).episodes.values() for row in own
    )


def test_the_physics_shift_plays_only_proved_worlds_and_a_shift_that_was_trained_on_is_marked(tmp_path):
    class Varied:
        def train(self, run):
            run.make_envs(2, physics="random").reset(seed=0)
            run.declare(trained_on=[])

        def freeze(self):
            return self

        def load(self, arrays):
            return self

        def reset(self, slots, seeds): ...

        def act(self, obs):
            return np.full(len(obs), 2)

        def arrays(self):
            return {}

    (tmp_path / "levels.txt").write_text(
        ".@....G\n#######\n\n.@..#..G\n####.###\n".replace(".@..#..G", "....#...\n" * 9 + ".@..#..G")
    )
    plan = WorldPlan("district-01", (), tmp_path / "levels.txt")
    result = train(
        Varied, "SkylineRun", plan=plan, budget=9, env_args={"time_limit": 20}, out=tmp_path / "run"
    ).result
    assert result["conditions"]["trained_under"] == {"physics": "random"}
    (run,) = score(tmp_path / "run", agent=Varied)
    assert (run["worlds"]["physics"], run["left_out"], run["trained_on"]) == (1, {"physics": 1}, ["physics"])


@pytest.mark.parametrize(
    ("shift", "message"),
    [
        ("[shifts.palette]\nworlds = 'classic-1'", "already has a test called 'palette'"),
        ("[shifts.x]", "needs env_args, worlds or both"),
        ("[shifts.x]\nenv_args = { obs_mode = 'cells' }", "no shift can change it"),
        ("[shifts.x]\nenv_args = { physics = 'random' }", "shifts.x: Unknown IceSlide option 'physics'"),
    ],
)
def test_a_bad_shift_is_refused_before_any_run(tmp_path, shift, message):
    (tmp_path / "suite.toml").write_text(SUITE + shift)
    with pytest.raises(F3Error, match=message):
        list_jobs([tmp_path / "suite.toml"])


def test_compare_writes_a_table_and_a_figure_in_which_names_stay_text(f3, bench, tmp_path):
    found = json.loads(
        f3("compare", f"{bench}:{LABEL}", f"{bench}:random", "--json", "--out", tmp_path).stdout
    )
    assert len(found["rows"]) == 8 and LABEL in found["verdict"]
    for row in found["rows"]:
        assert (
            row["low"] <= row["difference"] == pytest.approx(row["a"] - row["b"])
            and row["difference"] <= row["high"]
        )
    assert r"a\_b \& 50\%" in (tmp_path / "comparison.tex").read_text()
    assert r"a\_b \& 50%" in (tmp_path / "comparison.md").read_text()
    assert "a_b &amp; 50%" in (tmp_path / "comparison.svg").read_text()
    assert (tmp_path / "comparison.pdf").read_bytes().startswith(b"%PDF")
    with (tmp_path / "comparison.csv").open(newline="") as file:
        assert {row["agent_a"] for row in csv.DictReader(file)} == {LABEL}


def test_compare_names_unlike_options_and_plans_and_says_what_it_needs(f3, bench, tmp_path):
    found = compare(f"{bench}:{LABEL}", "ppo")
    assert found.better is None and all(
        text in " ".join(found.warnings) for text in ("the plan small", "env options")
    )
    assert "Name one" in f3("compare", bench, "ppo").stderr
    assert "Did you mean 'ppo'" in f3("compare", "pop", "ppo").stderr
    train(TableAgent, ICE, plan=SMALL, budget=9, out=tmp_path)
    assert "is not scored. Run `f3 score" in f3("compare", tmp_path, "ppo").stderr


def test_the_standard_suites_and_published_scores_come_with_the_package(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert {job.env for job in list_jobs([Path("demo")])} == {"F3/SkylineRun-v0"}
    assert compare("f3", "ga").better == "a"
