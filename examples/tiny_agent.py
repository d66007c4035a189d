"""A whole agent: linear Q-learning on Skyline Run.

f3 train examples/tiny_agent.py:TinyAgent --env SkylineRun --out runs/tiny
f3 eval runs/tiny --agent examples/tiny_agent.py:TinyAgent
"""

import numpy as np

from f3_agents import Policy, Run
from f3_envs.arrays import Array


class Greedy(Policy):
    def __init__(self, weights: Array) -> None:
        self.weights = weights

    def act(self, obs: Array) -> Array:
        return (obs @ self.weights).argmax(1)

    def arrays(self) -> dict[str, Array]:
        return {"weights": self.weights}


class TinyAgent:
    def __init__(self, rate: float = 0.005) -> None:
        self.rate, self.weights = rate, np.zeros((443, 6))

    def train(self, run: Run) -> None:
        envs, rng, slots = run.make_envs(64), np.random.default_rng(run.seed), np.arange(64)
        obs, _ = envs.reset(seed=run.seed)
        while run.steps_left:
            values = obs @ self.weights
            actions = np.where(rng.random(64) < 0.2, rng.integers(6, size=64), values.argmax(1))
            after, rewards, terminated, truncated, info = envs.step(actions)
            errors = rewards + 0.9 * ~terminated * (after @ self.weights).max(1) - values[slots, actions]
            errors *= info["stepped"] & ~truncated  # after a time limit, `after` is the next episode's start
            self.weights += self.rate * obs.T @ (np.eye(6)[actions] * errors[:, None]) / 64
            obs = after
            run.safe_point()

    def freeze(self) -> Greedy:
        return Greedy(self.weights.copy())

    def load(self, arrays: dict[str, Array]) -> Greedy:
        return Greedy(arrays["weights"])
