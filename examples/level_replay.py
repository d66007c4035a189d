"""SB3's PPO under the contract, on the worlds that Prioritized Level Replay picks.

f3 train examples/level_replay.py:LevelReplayAgent --env SkylineRun
"""

import torch
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger

from f3_agents import LevelReplay, Policy, Run, from_sb3, to_sb3
from f3_envs.arrays import Array


class ScoreWorlds(BaseCallback):
    def __init__(self, replay: LevelReplay, run: Run) -> None:
        super().__init__()
        self.replay, self.run = replay, run

    def _on_rollout_start(self) -> None:
        self.ended, self.worlds = [], []
        self.run.safe_point()

    def _on_step(self) -> bool:
        self.ended.append(self.locals["dones"])
        self.worlds.append([info["world_index"] for info in self.locals["infos"]])
        return True

    def _on_rollout_end(self) -> None:
        self.replay.update(self.model.rollout_buffer.advantages, self.ended, self.worlds)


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
        self.model.learn(run.budget, ScoreWorlds(replay, run))  # SB3 rounds up; BudgetExhausted stops it

    def freeze(self) -> Policy:
        return from_sb3(self.model, deterministic=False)  # a greedy policy can get stuck for good

    def load(self, arrays: dict[str, Array]) -> Policy:
        model = PPO("MlpPolicy", "f3_envs:F3/SkylineRun-v0", device="cpu")
        model.policy.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})
        return from_sb3(model, deterministic=False)
