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
from f3_envs.outside import gym_engine, gym_game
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


def test_selection_and_scoring_play_a_long_episode_whole_and_only_training_cuts_it(monkeypatch):
    for module in (gym_engine, gym_game):
        monkeypatch.setattr(module, "TIME_LIMIT", 30)
    monkeypatch.setattr(gym_engine, "LONGEST", 100)
    assert returns(walk(100)) + returns(walk(0), time_limit=150) == [100, 150]
    with pytest.warns(UserWarning, match="training cuts"):
        trained = train("ppo-raw", walk(50), plan=FEW, budget=40, boundaries=1, settings={"num_envs": 1})
    assert trained.result["validation"]["return"] == 50
    with pytest.raises(F3Error, match=r"not ended after 100 steps.*time_limit"):
        train("random", walk(0), plan=FEW)


class Arcade(Walk):
    """Three lives of five steps, at ten points a step. Each life begins only when FIRE is pressed."""

    action_space, ale = spaces.Discrete(3), property(lambda self: self)

    def get_action_meanings(self):
        return ["NOOP", "FIRE", "LEFT"]

    def lives(self):
        return 3 - self.time // 5

    def step(self, action):
        moves = bool(action == 1 or self.time % 5)
        self.time += moves
        return self.obs, 10.0 * moves, self.time == 15, False, {}


def test_ataris_wrappers_shape_training_and_a_score_is_the_whole_game():
    atari = pytest.importorskip("stable_baselines3.common.atari_wrappers")
    game = GymGame(lambda: atari.ClipRewardEnv(atari.FireResetEnv(atari.EpisodicLifeEnv(Arcade()))), "Arcade")
    felt = []

    def script(run):
        envs = run.make_envs(1)
        envs.reset()
        felt.extend([part.item() for part in envs.step(np.zeros(1, int))[1:3]] for _ in range(4))

    class Idle(Policy):
        def act(self, obs):
            return np.zeros(len(obs), int)

        def feedback(self, slots, rewards, info):
            assert rewards.tolist() == [1]

        def arrays(self):
            return {"none": np.zeros(1)}

    members = {
        "train": lambda self, run: script(run),
        "freeze": lambda self: Idle(),
        "load": lambda self, arrays: Idle(),
    }
    result = train(type("Idler", (), members), game, plan=FEW, budget=4, boundaries=1).result
    assert felt == [[1, False], [1, False], [1, True], [1, False]]
    assert result["validation"]["return"] == 150
    env = gym.make(register(game))
    for steps in (4, 9):  # a reset in mid-game begins a new game
        env.reset()
        earned = sum(env.step(0)[1] for _ in range(steps))
    assert earned == 150


def test_success_counts_at_any_step_and_is_success_at_the_last():
    def completion(key, **told):
        def step(self, action):
            return *Walk.step(self, action)[:4], {key: self.time == 2}

        game = GymGame(type("Press", (Walk,), {"length": 4, "step": step}), "Press", **told)
        return game.headline, evaluate(lambda obs: 0, game, worlds="train/0").completion

    assert completion("success") == completion("lifted", completed="lifted") == ("completion", 1)
    assert completion("is_success") == ("completion", 0)
    with pytest.raises(F3Error, match=r"info\['lfted'\].*lifted"):
        completion("lifted", completed="lfted")


class Market(Walk):
    length = 4

    def __init__(self, days, fee=0):
        self.days, self.fee = days, fee

    def step(self, action):
        return *super().step(action)[:4], {"profit": self.days.start * self.time - self.fee}


def market(headline="info.profit"):
    firsts = {"train": [1, 2], "validation": [3], "test": [5, 7]}
    levels = {split: [{"env_args": {"days": range(k, k + 1)}} for k in own] for split, own in firsts.items()}
    return GymGame(Market, "Market", headline=headline, levels=levels)


def test_levels_may_be_constructor_arguments_and_the_metric_a_number_from_info():
    assert returns(market(), worlds="test/0..1", fee=1) == [19, 27]
    env = gym.make(register(market()), worlds="test/0..1")
    assert [(env.reset(options={"world": k}), env.step(0)[1])[1] for k in (0, 1, 0)] == [5, 7, 5]
    result = train("ppo-raw", market(), budget=64, boundaries=1, settings={"num_envs": 2}).result
    assert result["validation"]["return"] == 12
    with pytest.raises(F3Error, match="levels of Market choose days"):
        returns(market(), days=range(3))
    with pytest.raises(F3Error, match=r"info\['proft'\].*profit"):
        returns(market("info.proft"))


@pytest.mark.parametrize("contexts", [2, 4, 5])
def test_an_env_that_takes_its_contexts_in_turn_is_refused(contexts):
    def reset(self, *, seed=None, options=None):
        self.resets = getattr(self, "resets", -1) + 1
        return Walk.reset(self, seed=seed)

    def step(self, action):
        return self.obs, self.resets % contexts, *Walk.step(self, action)[2:]

    with pytest.raises(F3Error, match=r"in turn.*levels="):
        returns(walk(reset=reset, step=step))


def test_nan_in_an_observation_is_blamed_on_the_env_at_its_step():
    def step(self, action):
        obs, *rest = Walk.step(self, action)
        return obs * np.nan if (self.np_random_seed, self.time) == (77, 3) else obs, *rest

    with pytest.raises(F3Error, match=r"env Walk gave NaN in its observation, at step 3 .* seed 77"):
        returns(walk(step=step), worlds="train/77")


def test_an_env_that_a_process_can_hold_only_once_gets_a_process_for_each_episode():
    class Console(Walk):
        length, running = 4, False

        def __init__(self):
            assert not Console.running
            Console.running = True

        def close(self):
            Console.running = False

    game = GymGame(Console, "Console")
    assert returns(game, worlds="train/0..2", threads=2) == [4, 4, 4]
    with pytest.raises(F3Error, match=r"only one Console.*threads=9"):
        gym.make_vec(register(game), 9).reset()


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
