import functools

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecNormalize, VecTransposeImage

from f3_agents import evaluate, from_sb3, to_sb3
from f3_envs import F3Error

OPTIONS = {"worlds": "easy/train/0..5", "time_limit": 6}


def test_to_sb3_equals_sb3s_own_vec_env():
    ours = to_sb3(gym.make_vec("F3/IceSlide-v0", 3, **OPTIONS))
    theirs = DummyVecEnv([lambda: gym.make("F3/IceSlide-v0", **OPTIONS)] * 3)
    ours.seed(4), theirs.seed(4)
    assert np.array_equal(ours.reset(), theirs.reset())
    kinds = set()
    for actions in np.random.default_rng(0).integers(4, size=(60, 3)):
        (*a, infos), (*b, expected) = ours.step(actions), theirs.step(actions)
        np.testing.assert_equal((a, infos), (b, expected))
        kinds |= {info["TimeLimit.truncated"] for info in infos if "terminal_observation" in info}
    assert kinds == {True, False}


def trained_model():
    envs = VecNormalize(to_sb3(gym.make_vec("F3/SkylineRun-v0", 4, **OPTIONS)))
    model = PPO("MlpPolicy", envs, n_steps=16, n_epochs=1, seed=0)
    model.set_logger(Logger(None, []))
    return model.learn(64), envs


def test_from_sb3_freezes_the_model_and_its_normalisation():
    model, envs = trained_model()
    policy = from_sb3(model, deterministic=True)
    obs = np.random.default_rng(0).uniform(-1, 1, (200, 443)).astype(np.float32)
    expected = model.predict(envs.normalize_obs(obs), deterministic=True)[0]
    assert not np.array_equal(expected, model.predict(obs, deterministic=True)[0])
    with torch.no_grad():
        model.policy.action_net.bias[0] += 100
    envs.obs_rms.mean += 5
    assert np.array_equal(policy.act(obs), expected)
    scores = evaluate(policy, "SkylineRun", worlds="district-01", env_args={"time_limit": 5})
    assert {episode.exposure for episode in scores.episodes} == {"unknown"}


def test_from_sb3_carries_recurrent_state_within_episodes(monkeypatch):
    def predict(self, obs, state, episode_start, deterministic):
        steps = np.where(episode_start, 0, 0 if state is None else state[0] + 1)
        return steps, (steps,)

    model, _ = trained_model()
    monkeypatch.setattr(type(model.policy), "predict", predict)
    policy, obs = from_sb3(model), np.zeros((2, 443), np.float32)
    policy.reset(np.arange(2), np.arange(2))
    policy.act(obs), policy.act(obs)
    policy.reset(np.array([1]), np.array([0]))
    assert policy.act(obs).tolist() == [2, 0]


def test_a_sampling_sb3_policy_does_not_depend_on_batching():
    policy = from_sb3(trained_model()[0], deterministic=False)
    options = {"env": "SkylineRun", "env_args": {"time_limit": 30}}
    together = evaluate(policy, worlds="easy/train/0..1", **options).episodes
    assert evaluate(policy, worlds="easy/train/1", **options).episodes == together[3:]
    assert len({episode.total_reward for episode in together[3:]}) > 1


WRAPPERS = {
    "stack": lambda envs: VecFrameStack(envs, 2),
    "transpose": VecTransposeImage,
    "normalise": VecNormalize,
}
ORDERS = [
    ("stack",),
    ("stack", "transpose", "normalise"),
    ("transpose", "stack", "normalise"),
    ("transpose", "normalise", "stack"),
    ("normalise", "stack"),
]


@pytest.mark.parametrize("order", ORDERS, ids="-".join)
def test_a_policy_sees_what_the_model_saw_through_its_wrappers(order):
    def make():
        return to_sb3(gym.make_vec("F3/Sokoban-v0", 2, worlds="easy/train/0..9", time_limit=3))

    envs, plain = functools.reduce(lambda inner, name: WRAPPERS[name](inner), order, make()), make()
    model = PPO("MlpPolicy", envs, n_steps=4, batch_size=8, policy_kwargs={"net_arch": [4]}).learn(8)
    if normalising := model.get_vec_normalize_env():
        normalising.training = False
    policy, seen = from_sb3(model), []
    predict = policy.predict
    policy.predict = lambda obs, *rest: seen.append(obs) or predict(obs, *rest)
    model.env.seed(0), plain.seed(0)
    expected, obs, done = model.env.reset(), plain.reset(), np.ones(2, bool)
    for _ in range(7):
        policy.reset(np.flatnonzero(done), np.flatnonzero(done))
        actions = policy.act(obs)
        assert np.array_equal(seen[-1], expected)
        expected, (obs, _, done, _) = model.env.step(actions)[0], plain.step(actions)


def test_a_wrapper_that_cannot_be_carried_is_refused_at_once():
    class Blur(VecFrameStack): ...

    envs = Blur(to_sb3(gym.make_vec("F3/SkylineRun-v0", 1, worlds="district-01")), 1)
    with pytest.raises(F3Error, match="through a Blur"):
        from_sb3(PPO("MlpPolicy", envs))


def test_a_call_for_some_envs_leaves_the_others_alone():
    envs = to_sb3(gym.make_vec("F3/SkylineRun-v0", 3, worlds="district-01", render_mode="rgb_array"))
    envs.set_options([{}, {"world": "district-02"}, {}])
    first = envs.reset()
    assert [info["world"][-2:] for info in envs.reset_infos] == ["01", "02", "01"]
    for _ in range(10):
        before = envs.step(np.full(3, 2))[3]
    ((obs, info),) = envs.env_method("reset", indices=2)
    assert (np.array_equal(obs, first[2]), info["progress"]) == (True, 0)
    after = envs.step(np.full(3, 2))[3]
    assert [new["progress"] >= old["progress"] for new, old in zip(after, before, strict=True)] == [
        True,
        True,
        False,
    ]
    envs.set_attr("note", "old")
    envs.set_attr("note", "new", [1])
    assert envs.get_attr("note") == ["old", "new", "old"]
    assert envs.get_attr("action_space", 0) == [envs.action_space]
    assert [frame.shape for frame in envs.env_method("render", indices=[0])] == [(288, 384, 3)]
    with pytest.raises(F3Error, match="Leave out indices"):
        envs.env_method("set_world_sampler", None, indices=[0])
