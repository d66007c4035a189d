"""Stable-Baselines3 on the native vector env, outside the contract, and then judged by it."""

import gymnasium as gym
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecNormalize

from f3_agents import evaluate, from_sb3, to_sb3


def main(steps: int = 300_000, worlds: str = "easy/validation/0..49") -> float | None:
    envs = gym.make_vec("f3_envs:F3/SkylineRun-v0", num_envs=64, worlds="easy/train/0..999")
    model = PPO("MlpPolicy", VecNormalize(to_sb3(envs), norm_obs=False), 1e-3, 32, 512, 3, gamma=0.97, seed=0)
    model.set_logger(Logger(None, []))
    model.learn(steps)
    for greedy in (True, False):  # a greedy policy can get stuck for good
        scores = evaluate(from_sb3(model, deterministic=greedy), "F3/SkylineRun-v0", worlds=worlds)
        print(f"{'Greedy' if greedy else 'Sampling'}, it completed {scores.completion:.0%}.")
    # The contract did not see this training, so it cannot vouch that any world is unseen.
    print(f"Exposure: {scores.episodes[0].exposure}")
    return scores.progress


if __name__ == "__main__":
    main()
