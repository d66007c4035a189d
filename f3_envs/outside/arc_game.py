"""The base of the games that `f3 worlds export --format arc` writes. Importing it needs the ARC toolkit."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from arcengine import ARCBaseGame, GameAction, Level, Sprite

from f3_envs.arc import CLICK
from f3_envs.grid.screen import CELL_PIXELS, DOWN, FIRST_CLICK, FRAME_SIDE, LEFT, RESTART, RIGHT, SIDE, UP
from f3_envs.registry import load_game
from f3_envs.runtime.campaigns import LEVEL
from f3_envs.runtime.episode import LOST, RUNNING, STATUS, STEPS, WON
from f3_envs.runtime.slots import Slots
from f3_envs.worlds.names import FILE_PREFIX
from f3_envs.worlds.sets import WorldSet

_MOVES = {1: UP, 2: DOWN, 3: LEFT, 4: RIGHT}


class ExportedGame(ARCBaseGame):  # type: ignore[misc]
    """A campaign, which our engine plays and draws. Exported files import this class, and set its four fields."""

    env: ClassVar[str]
    options: ClassVar[Mapping[str, Any]]
    seed: ClassVar[int]
    levels: ClassVar[Sequence[str]]  # each one's text

    def __init__(self) -> None:
        texts = {f"{FILE_PREFIX}level {number}": text for number, text in enumerate(self.levels, 1)}
        worlds = WorldSet(load_game(self.env), list(texts), texts)
        options = {**self.options, "obs_mode": "frame", "campaign": len(worlds)}
        self._slots = slots = Slots(worlds, 1, time_limit=2**62, **options)
        slots.seed(0, self.seed)
        slots.start(slots.all, levels=[slots.lookup_levels(range(len(worlds)))])
        super().__init__(
            type(self).__name__.lower(),
            [Level(grid_size=(FRAME_SIDE, FRAME_SIDE)) for _ in texts],
            available_actions=[*_MOVES, *[CLICK] * (slots.action_count > FIRST_CLICK)],
        )

    def on_set_level(self, level: Level) -> None:
        slots, state = self._slots, self._slots.states[0]
        assert slots.campaigns
        numbers = slots.campaigns.numbers[0]
        if numbers[LEVEL] == self.level_index and state[STATUS] == RUNNING and state[STEPS]:
            slots.step(slots.all, np.array([RESTART]))
        else:
            numbers[LEVEL] = self.level_index
            slots.enter_level(slots.all)
        self._show()

    def step(self) -> None:
        if (action := self._our_action()) is not None:
            self._slots.step(self._slots.all, np.array([action]))
            self._show()
            if (status := self._slots.states[0, STATUS]) == WON:
                self.next_level()
            elif status == LOST:
                self.lose()
        self.complete_action()

    def _our_action(self) -> int | None:
        """None for one that the game does not take, and for a reset, which `on_set_level` has seen to."""
        if self.action.id != GameAction.ACTION6 or self._slots.action_count == FIRST_CLICK:
            return _MOVES.get(self.action.id.value)
        column, row = (int(self.action.data.get(key, -1)) // CELL_PIXELS for key in "xy")
        return FIRST_CLICK + SIDE * row + column if 0 <= row < SIDE and 0 <= column < SIDE else None

    def _show(self) -> None:
        self.current_level.remove_all_sprites()
        self.current_level.add_sprite(Sprite(self._slots.observe()[0]))
