"""What keeps the contract from being most of a small run's time."""

import functools
import os
import queue
import time
from types import SimpleNamespace

import gymnasium as gym
import numpy as np
import pytest

from f3_agents import Policy, evaluate, train
from f3_agents.cli import output
from f3_agents.evaluation import validation
from f3_agents.storage.exposure import Exposure, PlayedWorlds
from f3_envs import F3Error, GymGame, WorldPlan, progress
from f3_envs.processes import results_of
from f3_envs.worlds.sets import WorldSet

LIGHT = "selected on fewer episodes, to fit the budget"


class Pole(gym.Env):
    """It stands for 200 steps while the action is 1, and counts how often it is drawn."""

    observation_space, action_space = gym.spaces.Box(0, 1, (1,)), gym.spaces.Discrete(2)
    metadata, drawn = {"render_modes": ["rgb_array"]}, 0

    def __init__(self, render_mode=None, coarse=False):
        self.render_mode, self.coarse = render_mode, coarse

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.hidden = self.np_random.random(1, np.float32)
        return self.look(), {}

    def look(self):
        return self.hidden.round(1) if self.coarse else self.hidden

    def step(self, action):
        return self.look(), 1.0, not action, False, {}

    def render(self):
        Pole.drawn += 1
        return self.hidden.view(np.uint8)


def pole(**arguments):
    return GymGame(
        lambda render_mode=None: gym.wrappers.TimeLimit(Pole(render_mode, **arguments), 200), "Pole"
    )


class Constant(Policy):
    def __init__(self, action):
        self.action = action

    def act(self, obs):
        return np.full(len(obs), self.action)


class Learner:
    """It stands from its third candidate on."""

    def __init__(self, steps=400):
        self.steps, self.frozen = steps, 0

    def train(self, run):
        envs = run.make_envs(40)
        envs.reset(seed=0)
        while run.steps_used < self.steps:
            envs.step(np.full(40, self.frozen > 1, int))
            run.safe_point()

    def freeze(self):
        self.frozen += 1
        return Constant(int(self.frozen > 2))


def test_selection_takes_no_more_steps_than_training_and_says_so(monkeypatch):
    played = []
    arguments = {
        "budget": 20_000,
        "boundaries": 4,
        "callback": lambda b: played.append(b.validation["played"]),
    }
    result = train(Learner, pole(), settings={"steps": 20_000}, **arguments).result
    assert played == [72, 72, 20, 20, 20]
    assert result["evaluation_steps"] <= 20_000 and result["selected_boundary"] == 2
    assert LIGHT in result["conditions"]["departures"]

    monkeypatch.setattr(validation, "BUDGET", 20_000)
    result = train(Learner, pole(), budget=20_000, settings={"steps": 40}).result
    assert result["validation"]["played"] == 216 and LIGHT not in result["conditions"]["departures"]


@pytest.mark.parametrize("coarse", [False, True])
def test_training_draws_no_frame_where_the_observation_tells_levels_apart(coarse):
    game = pole(coarse=coarse)
    plan, before = WorldPlan("train/0..999", "validation/0"), Pole.drawn
    policy = train(Learner, game, plan=plan, budget=400, boundaries=1).policy
    assert (Pole.drawn - before > 300) == coarse
    met = policy.exposure.trained.names
    scores = evaluate(policy, worlds=["train/0..49", "test/0..19"], episodes=1)
    assert [e.exposure for e in scores.episodes] == [
        "train" if e.world in met else "unseen" for e in scores.episodes
    ]

    (world,) = WorldSet(game, "train/0")
    assert (
        Exposure(PlayedWorlds({world.digest}), complete=True).of_world(world) == "train"
    )  # as version 0.2 recorded it


def test_loops_within_loops_fill_their_part_of_the_progress():
    heard = []
    with progress.heard_by(heard.append):
        for part in progress.in_turn(["a", "bcd"], len):
            list(progress.in_turn(part))
    assert heard == [0.25, 0.25, 0.5, 0.75, 1, 1]


def test_episodes_that_run_to_the_time_limit_report_progress_as_they_go():
    heard = []
    with progress.heard_by(heard.append):
        evaluate(lambda obs: 4, "IceSlide", worlds="easy/validation/0..2", env_args={"time_limit": 4})
    assert sorted(set(heard)) == [0.25, 0.5, 0.75, 1]


def test_a_file_is_told_how_long_is_left(monkeypatch, capsys):
    monkeypatch.setattr(output, "FIRST_LINE", 0.01)
    monkeypatch.setattr(output, "NEXT_LINE", 0.01)
    said, deadline = "", time.monotonic() + 60
    with output.showing("Scoring"):
        share = 0.0
        while " left" not in said and time.monotonic() < deadline:
            progress.listener()(share := share + 0.0001)
            time.sleep(0.05)
            said += capsys.readouterr().err
    assert said.startswith("Scoring: 0% after 0:00:0") and " left" in said
    assert not any(" left" in line for line in said.splitlines() if ": 0% " in line)


def test_skipped_work_does_not_count_towards_the_speed(monkeypatch):
    now, tasks = [0.0], queue.Queue()
    monkeypatch.setattr(output, "time", SimpleNamespace(monotonic=lambda: now[0]))
    monkeypatch.setattr("rich.console.monotonic", lambda: now[0])
    monkeypatch.setattr(output, "_in_lines", lambda task, _: tasks.put(task))
    with output.progress_bar("Training and scoring") as update:
        for share in (0, 0.001, 0.002, 0.8, 0.81, 0.82, 0.83):
            now[0] += 10
            update(share)
    task = tasks.get(timeout=60)
    assert task.time_remaining == pytest.approx(170, abs=1) and task.elapsed == 70


def meet(folder, name, fails=False):
    """It ends only when another task has begun."""
    (folder / name).touch()
    deadline = time.monotonic() + 120
    while len(list(folder.iterdir())) < 2 and time.monotonic() < deadline:
        time.sleep(0.05)
    if fails:
        raise F3Error(f"{name} failed.")
    return name, os.getpid()


def test_runs_are_played_in_several_processes_and_come_back_in_order(tmp_path_factory):
    folder = tmp_path_factory.mktemp("met")
    names, processes = zip(*results_of([functools.partial(meet, folder, n) for n in "abc"], 2), strict=True)
    assert names == ("a", "b", "c") and len(set(processes)) == 2
    folder = tmp_path_factory.mktemp("met")
    with pytest.raises(F3Error, match="b failed"):
        results_of([functools.partial(meet, folder, n, n == "b") for n in "ab"], 2)
