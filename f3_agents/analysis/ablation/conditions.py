"""What one campaign is played under."""

from dataclasses import dataclass, replace
from typing import Any

from f3_agents.analysis.campaign import CLASSIC, generated
from f3_agents.zoo.f3.settings import F3Settings
from f3_envs.grid.game import GridGame
from f3_envs.seeds import derive_seed

SUITES = ("classic", "generated")
PLAIN, LOOKS = "none", "palette+layout"
TWISTS: dict[str, dict[str, Any]] = {
    PLAIN: {},
    LOOKS: {},  # drawn afresh for each campaign
    "flicker": {"flicker": True},
    "counter": {"counter": True},
    "swap": {"swap": True},
    "delay": {"delay": 2},
    "repeat": {"repeat": 2},
    "slip": {"slip": 0.2},
}
FULL = F3Settings()
SWAP_FROM = 2  # levels count from 0: the rules change only once the controller has learned them


@dataclass(frozen=True)
class Condition:
    suite: str = "classic"
    twist: str = PLAIN
    settings: F3Settings = FULL

    def but(self, **changes: Any) -> "Condition":
        return replace(self, settings=self.settings.model_copy(update=changes))

    @property
    def name(self) -> str:
        changes = self.settings.model_dump().items() - FULL.model_dump().items()
        return "_".join(
            [self.suite, self.twist, *(f"{key}-{value}".lower() for key, value in sorted(changes))]
        )

    @property
    def first_affected(self) -> int:
        return SWAP_FROM if self.twist == "swap" else 0

    def suits(self, game: GridGame) -> bool:
        return self.twist not in game.impossible_twists

    def worlds(self, number: int) -> tuple[str, ...]:
        return CLASSIC if self.suite == "classic" else generated(number, "validation")

    def twists(self, seed: int) -> list[dict[str, Any]]:
        """Each level's twists."""
        twists = TWISTS[self.twist]
        if self.twist == LOOKS:
            twists = {name: derive_seed(seed, name) % 2**31 for name in ("palette", "layout")}
        return [twists if level >= self.first_affected else {} for level in range(len(CLASSIC))]
