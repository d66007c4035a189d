"""`ppo-symbols`: `ppo-raw` with a network that knows a colour only by what it has done."""

from typing import Any

from gymnasium import Space

from f3_agents.agents.tracks import SYMMETRIES
from f3_agents.training.metered import MeteredEnv
from f3_agents.training.run import Run
from f3_agents.zoo.gradient.ppo_raw.agent import RawPPOAgent
from f3_agents.zoo.gradient.ppo_raw.networks import Network
from f3_agents.zoo.gradient.remedies.symbols.network import SymbolNetwork
from f3_agents.zoo.gradient.remedies.symbols.settings import SymbolSettings


class SymbolsAgent(RawPPOAgent):
    Settings = SymbolSettings
    settings: SymbolSettings

    def make_envs(self, run: Run, **options: Any) -> MeteredEnv:
        run.declare(aids=[SYMMETRIES])
        return super().make_envs(run, obs_mode="cells", campaign=self.settings.campaign, **options)

    def make_network(self, shape: tuple[int, ...], action_space: Space[Any], square: int) -> Network:
        return SymbolNetwork(self.settings, action_space)
