"""Ordinary mistakes that must not change a score or lose a run unnoticed."""

import shutil

import pytest

from f3_agents import evaluate, load_policy, train
from f3_envs import F3Error, WorldPlan
from f3_envs.registry import load_game
from f3_envs.worlds.sets import WorldSet
from tests.toy_agents import ICE, SMALL, TableAgent, scripted

GAME = load_game(ICE)
NOTEBOOK = """
from tests.toy_agents import TableAgent
class Mine(TableAgent):
    def freeze(self):
        self.table += {}
        return TableAgent.freeze(self)
"""


def quick(agent=TableAgent, **arguments):
    return train(agent, ICE, **{"plan": SMALL, "budget": 64, "boundaries": 2} | arguments)


def test_start_states_apply_to_training_only():
    arguments = {"plan": WorldPlan("easy/train/0", "easy/validation/0"), "budget": 9}
    plain = train("random", "SkylineRun", **arguments)
    eased = train("random", "SkylineRun", env_args={"checkpoint_starts": 1, "sticky": 0.5}, **arguments)
    assert eased.result["validation"] == plain.result["validation"]
    assert evaluate(eased).episodes == evaluate(plain).episodes
    assert eased.result["conditions"]["starts"] == "checkpoint_starts=1"


def test_an_agent_trained_twice_calls_no_world_unseen():
    agent = TableAgent()
    marks = [evaluate(quick(agent), worlds="classic-1").episodes[0].exposure for _ in range(2)]
    assert marks == ["unseen", "unknown"]


def test_an_edited_notebook_agent_is_another_run(tmp_path):
    def defined(number):
        cells = {"__name__": "notebook"}
        exec(NOTEBOOK.format(number), cells)
        return cells["Mine"]

    first = quick(defined(1), out=tmp_path).result
    assert quick(defined(1), out=tmp_path).result == first
    with pytest.raises(F3Error, match="source has changed"):
        quick(defined(2), out=tmp_path)


def test_loading_with_an_edited_agent_warns(tmp_path, caplog):
    (tmp_path / "mine.py").write_text(NOTEBOOK.format(1) + "print('hello')")
    quick(f"{tmp_path}/mine.py:Mine", out=tmp_path / "run")
    load_policy(tmp_path / "run", f"{tmp_path}/mine.py:Mine")
    assert not caplog.text
    (tmp_path / "mine.py").write_text(NOTEBOOK.format(2))
    load_policy(tmp_path / "run", f"{tmp_path}/mine.py:Mine")
    assert "source of Mine has changed" in caplog.text


def test_level_files_may_move_or_change(tmp_path):
    old, new = WorldSet(GAME, "hard/train/0..1")
    (tmp_path / "a").mkdir()
    (tmp_path / "a" / "mine.txt").write_text(GAME.format(old.level))
    first = quick(plan=WorldPlan(tmp_path / "a" / "mine.txt"), out=tmp_path / "a" / "run")
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    assert (
        quick(plan=WorldPlan(tmp_path / "b" / "mine.txt"), out=tmp_path / "b" / "run").result == first.result
    )
    (tmp_path / "a" / "mine.txt").write_text(GAME.format(new.level))
    assert evaluate(first, worlds=f"file:{tmp_path}/a/mine.txt#0").episodes[0].digest == new.digest
    assert evaluate(first, split="train").episodes[0].digest == old.digest


def test_a_new_twist_joins_the_old_ones():
    trained, both = quick(env_args={"twists": {"slip": 0.5}}), {"slip": 0.5, "palette": 1}
    assert evaluate(trained, env_args={"twists": {"palette": 1}}).settings["env_args"]["twists"] == both
    assert quick(start_from=trained, env_args={"twists": {"palette": 1}}).result["env_args"] == {
        "twists": both
    }


def test_odd_settings_are_dealt_with_before_training(f3, tmp_path):
    class Clipped(TableAgent):
        def __init__(self, clip=float("inf"), double=False):
            super().__init__()

    assert quick(Clipped, out=tmp_path).result["settings"] == {"double": False}
    with pytest.raises(F3Error, match="not finite"):
        quick(Clipped, settings={"clip": float("inf")})
    with pytest.raises(F3Error, match="double must be true or false"):
        quick(Clipped, settings={"double": "no"})
    command = ("train", "random", "--env", ICE, "--budget", 1, "--out", tmp_path / "random")
    assert f3(*command, "--env-arg", "sticky=.25").returncode == 0


@pytest.mark.parametrize(
    ("given", "ignored"), [({"sticky": 0.5}, True), ({"sticky": 0.1}, False), ({"time_limit": 9}, False)]
)
def test_an_env_argument_that_the_agent_replaces_is_named(given, ignored, caplog):
    agent = scripted(lambda run, envs: run.make_envs(1, obs_mode="cells", sticky=0.1, time_limit=5))
    train(agent, ICE, plan=SMALL, budget=1, boundaries=1, env_args=given)
    assert ("the env argument" in caplog.text) == ignored


def test_only_true_stops_a_run():
    assert quick(callback=lambda boundary: 17).result["steps_used"] == 64


def test_missed_safe_points_are_a_departure():
    assert (
        "only 5 of 11 checkpoints, since it had too few safe points"
        in quick(boundaries=10).result["conditions"]["departures"]
    )
