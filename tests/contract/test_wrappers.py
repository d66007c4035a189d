"""A wrapper round a metered env is saved with the policy, or changes nothing that it meets, or is refused."""

import contextlib
import pickle

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.wrappers import vector
from stable_baselines3 import A2C
from stable_baselines3.common import vec_env
from stable_baselines3.common.logger import Logger

from f3_agents import Policy, from_sb3, to_sb3, train
from f3_envs import F3Error
from tests.toy_agents import ICE

MOVES = np.array([1, 3])


class Still(Policy):
    def act(self, obs):
        return np.full(len(obs), 4)


def run_script(script, freeze=Still, **arguments):
    class Scripted:
        def train(self, run):
            script(
                lambda mode="next_step", count=2: run.make_envs(count, autoreset_mode=mode, obs_mode="cells")
            )

        def freeze(self):
            return freeze()

    return train(Scripted, ICE, plan="single", budget=99, env_args={"time_limit": 3}, **arguments)


def play(envs, actions=MOVES, steps=6):
    envs.reset()
    for _ in range(steps):
        envs.step(actions.copy())
    return envs


class Logging(gym.vector.VectorWrapper):
    def step(self, actions):
        obs, rewards, *rest = self.env.step(actions)
        return obs.astype(np.float32), 2 * rewards, *rest


class InPlace(gym.vector.VectorWrapper):
    def step(self, actions):
        result = self.env.step(actions)
        result[0][:] += 1
        return result


class Repeat(gym.vector.VectorWrapper):
    def step(self, actions):
        self.env.step(actions)
        return self.env.step(actions)


class Plain:
    """No subclass of anything. From its fourth step it passes observations through `change`."""

    def __init__(self, env, change=lambda obs: obs):
        self.env, self.change, self.steps = env, change, 0

    def __getattr__(self, name):
        return getattr(self.env, name)

    def step(self, actions):
        obs, *rest = self.env.step(actions)
        self.steps += 1
        return self.change(obs) if self.steps > 3 else obs, *rest


class Restarting(gym.vector.VectorWrapper):
    def step(self, actions):
        obs, rewards, terminated, truncated, info = self.env.step(actions)
        if (ended := terminated | truncated).any():
            obs, _ = self.reset(options={"reset_mask": ended})
        return obs, rewards, terminated, truncated, info


class Joined:
    def __init__(self, *envs):
        self.envs = envs

    def reset(self):
        return np.concatenate([env.reset()[0] for env in self.envs]), {}

    def step(self, actions):
        steps = [env.step(actions[k : k + 1])[:4] for k, env in enumerate(self.envs)]
        return *map(np.concatenate, zip(*steps, strict=True)), {}


class Single(gym.Env):
    def __init__(self, envs):
        self.envs, self.observation_space = envs, envs.single_observation_space
        self.action_space = envs.single_action_space

    def reset(self, **_):
        return self.envs.reset()[0][0], {}

    def step(self, action):
        obs, rewards, terminated, truncated, info = self.envs.step(np.array([action]))
        return info.get("final_obs", obs)[0], rewards[0], terminated[0], truncated[0], {}


class Mirror(vec_env.VecEnvWrapper):
    def reset(self):
        return self.venv.reset()

    def step_async(self, actions):
        self.venv.step_async(actions ^ 1)

    def step_wait(self):
        return self.venv.step_wait()


def overruled(wrapper):
    wrapper.needs_saving = False
    return wrapper


def dummy(make, wrap=lambda env: env):
    return vec_env.DummyVecEnv([lambda: wrap(Single(make("same_step", 1)))] * 2)


HARMLESS = {
    "statistics": lambda make: vector.NormalizeReward(vector.RecordEpisodeStatistics(make())),
    "logging": lambda make: Logging(vector.FlattenObservation(Logging(make()))),
    "tensors": lambda make: Plain(make(), torch.as_tensor),
    "identity": lambda make: vector.TransformAction(make(), lambda actions: actions.astype(np.int32)),
    "restarting": lambda make: Restarting(make("disabled")),
    "joined": lambda make: Joined(make(count=1), make(count=1)),
    "single": dummy,
    "sb3": lambda make: vec_env.VecMonitor(vec_env.VecNormalize(to_sb3(make()), norm_obs=False)),
    "overruled": lambda make: Logging(overruled(InPlace(make()))),
    "overruled by type": lambda make: overruled(vector.TransformObservation(make(), lambda obs: obs // 2)),
}
CHANGING = {
    "InPlace, which changes observations": lambda make: Logging(InPlace(Logging(make()))),
    "Plain, which changes observations": lambda make: Plain(make(), lambda obs: obs.reshape(2, -1)),
    "Plain, which changes obs": lambda make: Plain(overruled(Logging(make())), lambda obs: {"board": obs}),
    "TransformAction, which changes actions": lambda make: vector.TransformAction(make(), lambda a: a ^ 1),
    "Repeat, which changes actions": lambda make: Repeat(make()),
    "Mirror, which changes actions": lambda make: vec_env.VecMonitor(Mirror(to_sb3(make()))),
    "VecNormalize, which changes observations": lambda make: vec_env.VecNormalize(to_sb3(make())),
    "FrameStackObservation, which": lambda make: dummy(
        make, lambda e: gym.wrappers.FrameStackObservation(e, 2)
    ),
}


@pytest.mark.parametrize("name", HARMLESS)
def test_a_wrapper_that_leaves_the_policys_inputs_and_actions_alone_is_let_be(name):
    assert run_script(lambda make: play(HARMLESS[name](make))).result["steps_used"] >= 10


@pytest.mark.parametrize("fault", CHANGING)
def test_one_that_changes_them_is_refused_by_name_even_if_the_agent_catches_errors(fault):
    def script(make):
        with contextlib.suppress(Exception):
            play(CHANGING[fault](make))

    with pytest.raises(F3Error, match=f"through a {fault}"):
        run_script(script)


@pytest.mark.parametrize(
    ("script", "fault"),
    [
        (lambda make: play(InPlace(play(make()))), "InPlace"),
        (lambda make: (play(Logging(make())), play(InPlace(make()))), "InPlace"),
        (lambda make: play(vector.FlattenObservation(play(make()))), "no wrapper, and now through Flatten"),
        (lambda make: (play(vector.FlattenObservation(make())), play(make())), "now through no wrapper"),
        (lambda make: [play(vector.NormalizeObservation(make())) for _ in "ab"], "Share them"),
    ],
)
def test_a_wrapper_that_comes_late_or_round_one_env_of_two_is_refused(script, fault):
    with pytest.raises(F3Error, match=fault):
        run_script(script)


def test_envs_that_are_wrapped_alike_give_their_shared_statistics():
    def script(make):
        first, second = (vector.NormalizeObservation(make()) for _ in range(2))
        second.obs_rms = first.obs_rms
        play(first), play(second), play(second.unwrapped)

    assert [each.name for each in run_script(script).policy.recipe.wrappers] == ["NormalizeObservation"]


def test_a_wrapper_that_is_made_after_resuming_gets_its_statistics(tmp_path):
    counts = []

    class Late:
        def train(self, run):
            envs = run.make_envs(2, autoreset_mode="next_step", obs_mode="cells")
            saved, self.envs = run.resume(), vector.NormalizeObservation(envs)
            saved or self.envs.reset()
            while run.steps_left:
                self.envs.step(MOVES)
                run.safe_point()
            counts.append(self.envs.obs_rms.count)

        def freeze(self):
            return Still()

        def load(self, arrays):
            return Still()

        def checkpoint(self):
            return {"begun": True}

    arguments = {"plan": "single", "budget": 24, "boundaries": 3, "env_args": {"time_limit": 3}}
    with pytest.raises(ZeroDivisionError):
        train(Late, ICE, out=tmp_path, callback=lambda boundary: 0 / (2 - boundary.index), **arguments)
    train(Late, ICE, out=tmp_path, **arguments), train(Late, ICE, **arguments)
    assert counts[0] == counts[1]


def test_sb3s_wrappers_are_carried_by_from_sb3_and_a_watched_one_can_be_saved():
    made = []

    def script(make):
        envs, other = (vec_env.VecNormalize(vec_env.VecMonitor(to_sb3(make()))) for _ in range(2))
        made.append(A2C("MlpPolicy", envs, policy_kwargs={"net_arch": [4]}, device="cpu"))
        made[0].set_logger(Logger(None, []))
        made[0].learn(20)
        play(other)
        copied = pickle.loads(pickle.dumps(envs))
        assert copied.step_wait.__self__ is copied

    assert "normalise.mean" in run_script(script, lambda: from_sb3(made[0])).policy.weights
