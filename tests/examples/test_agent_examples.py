import json
from pathlib import Path

import pytest

from examples import optuna_search, plain_sb3
from f3_agents import check_agent, train
from f3_envs import WorldPlan

EXAMPLES = Path(__file__).parents[2] / "examples"
TINY = f"{EXAMPLES}/tiny_agent.py:TinyAgent"
SKYLINE = "F3/SkylineRun-v0"


@pytest.mark.parametrize(
    "agent",
    ["tiny_agent.py:TinyAgent", "recurrent_agent.py:RecurrentAgent", "level_replay.py:LevelReplayAgent"],
)
def test_example_agents_pass_the_check(agent):
    assert check_agent(f"{EXAMPLES}/{agent}", SKYLINE, budget=2500) is None


def test_the_tiny_agent_learns_to_run():
    result = train(
        TINY, SKYLINE, plan=WorldPlan("easy/train/0..9", "easy/validation/0..1"), budget=40_000
    ).result
    assert result["validation"]["progress"] > result["initial_validation"]["progress"] + 0.05


def test_a_users_agent_works_from_the_command_line(f3, tmp_path):
    command = ("train", TINY, "--env", SKYLINE, "--plan", "single", "--budget", 999, "--out", tmp_path)
    assert f3(*command, "--set", "rate=0.01").returncode == 0
    assert json.loads((tmp_path / "result.json").read_text())["settings"] == {"rate": 0.01}
    assert "--agent FILE.py:TinyAgent" in f3("eval", tmp_path).stderr
    assert json.loads(f3("eval", tmp_path, "--agent", TINY, "--json").stdout)["played"] == 3
    assert "Did you mean 'rate'" in f3(*command, "--set", "rte=1").stderr


def test_plain_sb3_is_judged_with_unknown_exposure(capsys):
    assert 0 <= plain_sb3.main(steps=2048, worlds="easy/validation/0") <= 1
    assert "Exposure: unknown" in capsys.readouterr().out


def test_optuna_reads_every_boundary():
    study = optuna_search.main(trials=1, budget=20_000)
    assert list(study.best_trial.intermediate_values) == [0, 1, 2, 3, 4]
