"""What `imitation` does beyond the tests of every learner."""

import contextlib

import numpy as np
import pytest

from f3_agents import train
from f3_agents.training.run import Run
from f3_envs import F3Error, WorldPlan
from tests.zoo_spies import ICE, MANY, watch_steps

SMALL = {"num_envs": 32, "batch_size": 16, "updates": 1, "depth": 1}
SHORT = {"time_limit": 10}


def test_the_network_takes_over_from_the_solver_and_training_ends_at_max_steps(monkeypatch):
    steps, advised, expert = watch_steps(monkeypatch), [], Run.expert

    def spy(run, envs, all_best):
        advised.append((advice := expert(run, envs, all_best=all_best)).actions.copy())
        return advice

    monkeypatch.setattr(Run, "expert", spy)
    settings = SMALL | {"max_steps": 640, "own_actions": 1.0}
    result = train("imitation", ICE, plan=MANY, settings=settings, env_args=SHORT, boundaries=4).outcome
    followed = [best[np.arange(32), step.actions].mean() for step, best in zip(steps, advised, strict=True)]
    assert followed[0] == 1 and followed[-1] < 0.7
    assert [row["steps"] for row in result.curve] == [0, 160, 320, 480, 640]
    assert (result.conditions.track, result.conditions.aids) == ("taught", ["the solver"])


@pytest.mark.parametrize("game", ["SkylineRun", "gym:CartPole-v1"])
def test_a_game_without_a_solver_is_refused(game):
    with pytest.raises(F3Error, match="it learns from the solver, which advises only in grid games"):
        train("imitation", game)


def test_worlds_that_cannot_be_won_are_refused(tmp_path):
    (tmp_path / "shut.txt").write_text("#####\n#@#*#\n#####")
    with pytest.raises(F3Error, match="nothing to imitate"):
        train("imitation", ICE, plan=WorldPlan(str(tmp_path / "shut.txt")), settings=SMALL)


def test_progress_is_the_share_of_max_steps_and_not_of_the_budget(monkeypatch, f3, tmp_path):
    shares = []
    monkeypatch.setattr("f3_agents.cli.agents.progress_bar", lambda _: contextlib.nullcontext(shares.append))
    settings = [f"--set={key}={value}" for key, value in (SMALL | {"max_steps": 64}).items()]
    f3(
        "train",
        "imitation",
        "--env",
        ICE,
        "--env-arg=time_limit=2",
        *settings,
        "--boundaries=1",
        "--out",
        tmp_path,
    )
    assert sorted(set(shares)) == [0, 0.5, 1]
