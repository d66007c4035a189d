"""The loop: perceive, check the rules, choose."""

import random
from collections.abc import Iterable

from f3_agents.contract.informant import Informant
from f3_agents.zoo.f3.actions import CLICK, RESET, Action, grid_kinds, to_grid_action
from f3_agents.zoo.f3.decision import Decision
from f3_agents.zoo.f3.memory import Memory
from f3_agents.zoo.f3.settings import F3Settings
from f3_envs.arrays import Array

__all__ = ["Action", "Controller", "Decision", "grid_kinds", "to_grid_action"]


class Controller:
    """Plays one game from its frames: 64x64 arrays of colour indices.

    Call `begin_level`, then `act` and `observe` in turn until a level is completed, then `begin_level` again.
    """

    def __init__(self, settings: F3Settings, memory: Memory | None = None, seed: int = 0) -> None:
        self.settings = settings
        self.memory = memory or Memory()  # learning changes it in place
        self.last = Decision(Action(RESET), "restart")
        self._random = random.Random(seed)

    def inform(self, informant: Informant, slot: int = 0) -> None:
        """Give informed access to the episode in this slot. Call it before `begin_level`."""

    def begin_level(self, frame: Array, kinds: Iterable[int]) -> None:
        """Start a level that accepts these kinds of action. A reset is always accepted."""
        self._kinds, self._over = sorted(set(kinds) - {RESET}), False

    def act(self) -> Action:
        """The next action, which `last` explains. After a game over it is a reset."""
        kind = RESET if self._over else self._random.choice(self._kinds)
        x, y = (self._random.randrange(64), self._random.randrange(64)) if kind == CLICK else (0, 0)
        self.last = Decision(Action(kind, x, y), "random")
        return self.last.action

    def observe(self, frame: Array | None, *, completed: bool = False, game_over: bool = False) -> None:
        """Learn from the last action. On completion `frame` is the winning frame, or None if none was shown."""
        self._over = game_over

    def rules(self) -> list[str]:
        """What it believes, a sentence a rule."""
        return []
