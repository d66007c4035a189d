"""A user's env is not meddled with, is kept apart from all else, and is checked before training."""

import importlib
import json
import os
import random
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

from f3_agents import Policy, audit, evaluate, train
from f3_envs import F3Error, GymGame, WorldPlan, check_game, register
from tests.outside.dial import DIAL, Dial, exact

FEW = WorldPlan("train/0..9", "validation/0..1", "test/0..3")


class Walk(gym.Env):
    """Pays 1 a step, for ever."""

    observation_space, action_space = spaces.Box(0, 1, (2,)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time, self.obs = 0, self.np_random.random(2, np.float32)
        return self.obs, {}

    def step(self, action):
        self.time += 1
        return self.obs, 1.0, False, self.time == getattr(self, "length", 0), {"pid": os.getpid()}


def walk(length=4, **members):
    return GymGame(type("Walk", (Walk,), {"length": length, **members}), "Walk")


def returns(game, policy=lambda obs: 0, worlds="train/0", **env_args):
    return [
        e.total_reward for e in evaluate(policy, game, worlds=worlds, episodes=1, env_args=env_args).episodes
    ]


def test_only_an_env_that_draws_gets_a_render_mode_and_from_its_constructor():
    class Lamp(Walk):
        metadata, length, stepped_in = {"render_modes": ["rgb_array"], "render_fps": 4}, 4, set()

        def __init__(self, render_mode=None):
            self.render_mode = render_mode
            if render_mode:
                self.canvas = np.zeros((2, 2, 3), np.uint8)

        def step(self, action):
            self.stepped_in.add(self.render_mode)
            return super().step(action)

        def render(self):
            return self.canvas + self.time

    game = GymGame(Lamp, "Lamp")
    assert returns(game) == [4] and Lamp.stepped_in == {None}
    env = gym.make(register(game), render_mode="rgb_array")
    env.reset(), env.step(0), env.step(0)
    assert env.render().max() == 2


def test_its_own_time_limit_is_kept_and_can_be_raised():
    game = GymGame(lambda: gym.wrappers.TimeLimit(Walk(), 10_050), "Walk", headline="return")
    assert returns(game) + returns(game, time_limit=10_100) + returns(game, time_limit=5) == [
        10_050,
        10_100,
        5,
    ]
    with pytest.warns(UserWarning, match="declares no time limit"):
        assert returns(walk(0)) == [10_000]


def test_its_prints_stay_out_of_json(tmp_path):
    source = "import os\nfrom tests.outside.dial import *\n"
    source += "GAME = GymGame(lambda: (print('one'), os.write(1, b'two'), Dial())[-1], 'Loud')"
    (tmp_path / "loud.py").write_text(source)
    game = f"{tmp_path}/loud.py:GAME"
    train("random", game, plan=FEW, budget=1, boundaries=1, out=tmp_path / "run")
    command = [sys.executable, "-m", "f3_agents.cli", "eval", tmp_path / "run", "--env", game, "--json"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2], check=True)
    assert json.loads(done.stdout)["worlds"] == 2 and "one" in done.stderr and "two" in done.stderr


def test_an_env_with_global_generators_leaves_the_agents_and_its_neighbours_alone():
    def reset(self, *, seed=None, options=None):
        np.random.seed(seed)
        return Walk.reset(self, seed=seed)

    def step(self, action):
        return self.obs, np.random.rand() + random.random(), *Walk.step(self, action)[2:]

    game, draws = walk(reset=reset, step=step), []
    assert returns(game)[0] == returns(game, lambda obs: draws.append(np.random.rand()) or 0, "train/0..4")[0]
    env = gym.make(register(game), worlds="train/0")
    for _ in range(3):
        env.reset()
        draws.append(np.random.rand())
    assert len(set(draws)) == len(draws)


def test_an_env_that_remembers_its_last_episode_is_made_anew():
    def step(self, action):
        self.tired = getattr(self, "tired", 0) + 1
        return self.obs, -self.tired, *Walk.step(self, action)[2:]

    env = gym.make(register(walk(step=step)))
    assert [(env.reset(), env.step(0)[1])[1] for _ in range(3)] == [-1] * 3


@pytest.mark.parametrize(
    ("game", "message"),
    [
        (
            GymGame(lambda: gym.wrappers.NormalizeReward(Walk()), "Walk"),
            "NormalizeReward.*normalise in the agent",
        ),
        (walk(observation_space=spaces.Box(0, 255, (2,), np.uint8)), "float32 numbers.*uint8, cannot hold"),
        (walk(observation_space=spaces.Box(0, 1, (3,))), r"shape \(2,\)"),
        (walk(reset=lambda self, seed=None: np.zeros(2, "f")), r"must return \(observation, info\)"),
        (walk(reset=lambda self: np.zeros(2, "f")), "must take the keywords seed"),
        (walk(step=lambda self, action: (self.obs, 0, True, {})), "terminated, truncated, info.*not 4"),
        (walk(step=lambda self, action: (self.obs, np.nan, True, False, {})), "must be finite"),
    ],
)
def test_faults_are_refused_before_any_training(game, message, tmp_path):
    with pytest.raises(F3Error, match=message):
        train("random", game, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_the_check_names_a_wrong_dtype():
    with pytest.raises(F3Error, match=r"float64.*astype\(np.float32\)"):
        check_game(GymGame(lambda: gym.wrappers.TransformObservation(Dial(), np.float64, None), "Doubles"))


class Lock(gym.Env):
    """Enter the digits that are shown. The seed decides the noise on them, and with `levels` the digits too."""

    action_space, observation_space = spaces.Discrete(4), spaces.Box(-1, 7, (5,))

    def __init__(self, levels=1, own_generator=False):
        self.levels, self.own_generator = levels, own_generator

    def look(self):
        rng = self.rng if self.own_generator else self.np_random
        return (np.append(self.code, self.entered) + rng.normal(0, 0.02, 5)).astype("f")

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.rng, self.entered = np.random.default_rng(seed), 0
        self.code = np.random.default_rng(seed % self.levels).integers(4, size=4)
        return self.look(), {}

    def step(self, action):
        right = bool(action == self.code[self.entered])
        self.entered += right
        return self.look(), float(self.entered == 4), self.entered == 4 or not right, False, {}


@pytest.mark.parametrize("arguments", [{"levels": 3}, {"own_generator": True}])
def test_noise_does_not_make_a_few_levels_many(arguments):
    def audited(**more):
        game = GymGame(lambda: Lock(**arguments | more), "Lock", headline="completion")
        return audit(lambda obs: round(obs[round(obs[4])]), game, train_worlds="train/0..39", episodes=40)

    assert (found := audited()).verdict.startswith("cannot be told") and "fingerprint=" in found.reason
    assert audited(levels=10**9, own_generator=True).verdict == "generalises"


def test_levels_that_differ_out_of_sight_are_told_from_chance():
    def reset(self, *, seed=None, options=None):
        self.hidden = Walk.reset(self, seed=seed)[0][0]
        return np.zeros(2, "f"), {}

    def game(reward):
        return walk(reset=reset, step=lambda self, action: (np.zeros(2, "f"), reward(self), True, False, {}))

    assert game(lambda env: env.np_random.random()).doubt is None
    policy = train("random", game(lambda env: float(env.hidden)), plan=FEW, budget=1, boundaries=1).policy
    assert "fingerprint=" in evaluate(policy, split="test").notice
    assert DIAL.doubt is None


def test_threads_step_it_in_other_processes_with_the_same_results():
    envs = gym.make_vec(register(walk()), 4, threads=2)
    envs.reset(seed=0)
    pids = envs.step(np.zeros(4, int))[4]["pid"].tolist()
    envs.close()
    assert pids[0] == pids[2] == os.getpid() != pids[1] == pids[3]
    one, two = (
        train("ppo-raw", DIAL, plan=FEW, budget=300, boundaries=2, env_args={"threads": n}).result["curve"]
        for n in (1, 2)
    )
    assert one == two


def test_threads_are_refused_where_another_process_would_play_differently(tmp_path, monkeypatch):
    (tmp_path / "wages.py").write_text("PAY = 1.0")
    monkeypatch.syspath_prepend(tmp_path)
    wages = importlib.import_module("wages")
    game = walk(step=lambda self, action: (self.obs, wages.PAY, *Walk.step(self, action)[2:]))
    assert returns(game, worlds="train/0..1", threads=2) == [4, 4]
    wages.PAY = 2.0
    with pytest.raises(F3Error, match="plays differently in another process"):
        returns(game, worlds="train/0..1", threads=2)


def test_a_fault_in_another_process_is_named():
    here = os.getpid()
    game = walk(step=lambda self, action: Walk.step(self, 1 / (os.getpid() == here)))
    with pytest.raises(F3Error, match="The env Walk raised ZeroDivisionError"):
        returns(game, worlds="train/0..1", threads=2)
    assert returns(DIAL, exact, "train/0..1", threads=2) == [0, 0]


@pytest.mark.parametrize("disturbance", [{"sticky": 1.0}, {"action_delay": 1}])
def test_no_disturbance_forces_a_masked_action(disturbance):
    class Careful(Policy):
        def take_masks(self, masks):
            self.masks = masks

        def act(self, obs):
            return self.masks().argmax(1)

    def step(self, action):
        return self.obs, float(action == self.time % 2), *Walk.step(self, action)[2:]

    game = walk(step=step, action_masks=lambda self: np.arange(2) == self.time % 2)
    assert returns(game, Careful(), **disturbance) == [4]
