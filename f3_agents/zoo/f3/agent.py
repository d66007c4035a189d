"""F3 is two controllers that share only their settings. This is the one place that chooses between them."""

from typing import TYPE_CHECKING

from f3_agents.agents.interface import Arrays, Policy, Tree
from f3_agents.training.run import Run
from f3_agents.zoo.f3.settings import F3Settings

if TYPE_CHECKING:
    from f3_agents.zoo.f3.grid.agent import GridAgent
    from f3_agents.zoo.f3.platformer.agent import PlatformerAgent


def _make(settings: F3Settings, platformer: bool) -> "GridAgent | PlatformerAgent":
    """Each is imported only when it is needed, since that loads its kernels."""
    if platformer:
        from f3_agents.zoo.f3.platformer.agent import PlatformerAgent

        return PlatformerAgent(settings)
    from f3_agents.zoo.f3.grid.agent import GridAgent

    return GridAgent(settings)


class F3Agent:
    """Learns a game's rules from observations, completion and game over. It never reads the reward."""

    Settings = F3Settings

    def __init__(self, settings: F3Settings) -> None:
        self.settings, self.access = settings, settings.access
        self._trainee: GridAgent | PlatformerAgent | None = None

    def _agent(self) -> "GridAgent | PlatformerAgent":
        return self._trainee or _make(self.settings, platformer=False)

    def train(self, run: Run) -> None:
        self._trainee = _make(self.settings, platformer=run.view == "tiles")
        self._trainee.train(run)

    def freeze(self) -> Policy:
        return self._agent().freeze()

    def checkpoint(self) -> Tree:
        return self._agent().checkpoint()

    def load(self, arrays: Arrays) -> Policy:
        return _make(self.settings, platformer=any(name.startswith("runner.") for name in arrays)).load(
            arrays
        )
