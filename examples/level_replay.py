"""SB3's PPO under the contract, with a curriculum that replays the worlds on which it does worst.

f3 train examples/level_replay.py:LevelReplayAgent --env SkylineRun
"""

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger

from f3_agents import Policy, Run, from_sb3, to_sb3
from f3_envs.arrays import Array


class LevelReplay:
    """Half of the time a random world; otherwise a played one, the more often the less progress it gave."""

    def __init__(self, world_count: int, seed: int) -> None:
        self.count, self.rng = world_count, np.random.default_rng(seed)
        self.shortfall: dict[int, float] = {}

    def record(self, world_index: int, progress: float) -> None:
        self.shortfall[world_index] = 1.01 - progress

    def __call__(self, slot: int) -> int:
        if not self.shortfall or self.rng.random() < 0.5:
            return int(self.rng.integers(self.count))
        weights = np.array(list(self.shortfall.values()))
        return int(self.rng.choice(list(self.shortfall), p=weights / weights.sum()))


class LevelReplayAgent:
    def train(self, run: Run) -> None:
        envs = run.make_envs(64)
        replay = LevelReplay(len(envs.worlds), run.seed)
        envs.set_world_sampler(replay)
        run.declare(curriculum="level replay")
        self.model = PPO(
            "MlpPolicy", to_sb3(envs), 1e-3, 32, 512, 3, gamma=0.97, seed=run.seed, device=run.device
        )
        self.model.set_logger(Logger(None, []))

        def on_step(variables: dict, _: dict) -> bool:
            for info, done in zip(variables["infos"], variables["dones"], strict=True):
                if done:
                    replay.record(info["world_index"], info["progress"])
            run.safe_point()
            return True

        self.model.learn(run.budget, on_step)  # SB3 rounds up; BudgetExhausted stops it at the budget

    def freeze(self) -> Policy:
        return from_sb3(self.model, deterministic=False)  # a greedy policy can get stuck for good

    def load(self, arrays: dict[str, Array]) -> Policy:
        model = PPO("MlpPolicy", "f3_envs:F3/SkylineRun-v0", device="cpu")
        model.policy.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
        return from_sb3(model, deterministic=False)
