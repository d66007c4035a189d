"""`ppo-plr`: `ppo-raw` on the worlds that `LevelReplay` picks (Jiang et al., 2021).

The paper's temperature and staleness are both 0.1, and ours are higher. With the paper's values, the top world takes
nearly every replay, and the agent scored far below `ppo-raw` on Sokoban's validation worlds.
"""

from typing import Any

from pydantic import Field
from torch import Tensor

from f3_agents.agents.interface import Tree
from f3_agents.training.metered import MeteredEnv
from f3_agents.training.run import Run
from f3_agents.zoo.common.curriculum import Share
from f3_agents.zoo.common.level_replay import LevelReplay
from f3_agents.zoo.gradient.ppo_raw.agent import RawPPOAgent
from f3_agents.zoo.gradient.ppo_raw.playing import Rollout
from f3_agents.zoo.gradient.ppo_raw.settings import RawSettings
from f3_envs.errors import F3Error
from f3_envs.seeds import derive_seed


class PLRSettings(RawSettings):
    replay_temperature: float = Field(1.0, gt=0)
    """A world is replayed in proportion to its rank to the power of -1 over this."""
    staleness: Share = 0.3
    """The share of replays that go by the time since a world was last played."""


class PLRAgent(RawPPOAgent):
    Settings = PLRSettings
    settings: PLRSettings

    def make_envs(self, run: Run, **options: Any) -> MeteredEnv:
        s, envs = self.settings, super().make_envs(run, **options)
        if envs.campaign:
            raise F3Error("Level replay picks single worlds. Leave `campaign` out of the env arguments.")
        self.replay = LevelReplay(
            len(envs.worlds), derive_seed(run.seed, "replay"), s.replay_temperature, s.staleness
        )
        envs.set_world_sampler(self.replay)
        run.declare(curriculum="level replay")
        return envs

    def advantages(self, rollout: Rollout) -> Tensor:
        advantages = super().advantages(rollout)
        worlds = [info.get("final_info", info)["world_index"] for info in rollout.infos]
        self.replay.update(advantages.cpu().numpy(), rollout.ended.cpu().numpy(), worlds)
        return advantages

    def checkpoint(self) -> Tree:
        return super().checkpoint() | {"replay": self.replay.checkpoint()}

    def restore(self, saved: Tree) -> None:
        super().restore(saved)
        self.replay.restore(saved["replay"])
