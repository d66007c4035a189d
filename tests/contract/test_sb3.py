import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from f3_agents import evaluate, from_sb3, to_sb3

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
    policy, obs = from_sb3(model), np.random.default_rng(0).uniform(-1, 1, (200, 443)).astype(np.float32)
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
