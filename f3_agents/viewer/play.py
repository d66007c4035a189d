"""`f3 play`: any of the games, with keyboard and mouse."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from f3_agents.viewer.panel import NEWS, QUIET, Line, with_footer
from f3_envs.arrays import Bytes
from f3_envs.grid.screen import DOWN, FIRST_CLICK, LEFT, RESTART, RIGHT, SIDE, UP
from f3_envs.pictures import enlarged
from f3_envs.runtime.episode import RUNNING, STATUS, STEPS, WON
from f3_envs.runtime.slots import Slots
from f3_envs.runtime.window import Window
from f3_envs.worlds.sets import WorldSet
from skyline import physics

_NO_LIMIT = 10**9  # a person may stop and think
_MOVES = {"up": UP, "w": UP, "down": DOWN, "s": DOWN, "left": LEFT, "a": LEFT, "right": RIGHT, "d": RIGHT}
_JUMP_KEYS = {"space", "up", "w"}
_SHARED_KEYS = "R restart   N next world   P previous   Esc quit"
_GRID_PIXELS, _SKYLINE_PIXELS = 512, 768


class Game:
    """One person's play through a list of worlds."""

    def __init__(
        self, worlds: WorldSet, seed: int, options: Mapping[str, Any], say: Callable[[str], None]
    ) -> None:
        self._slots = Slots(worlds, 1, **{"time_limit": _NO_LIMIT, **options})
        self._slots.seed(0, seed)
        self._say, self._index = say, 0
        self.is_grid = worlds.game.family == "grid"
        self.begin(0)

    def begin(self, move: int) -> None:
        slots = self._slots
        self._index = (self._index + move) % len(slots.worlds)
        slots.start(slots.all, [slots.lookup(self._index)])
        self._reference = slots.engine.reference(slots.world(0).level)

    @property
    def running(self) -> bool:
        return bool(self._slots.states[0, STATUS] == RUNNING)

    def act(self, action: int) -> None:
        slots = self._slots
        if self.running and action < slots.action_count:
            slots.step(slots.all, np.array([action]))
            if not self.running:
                self._say(f"{slots.world(0).name}: {self._outcome()}. {self._count()}")

    def _outcome(self) -> str:
        return "Completed" if self._slots.states[0, STATUS] == WON else "Game over"

    def _count(self) -> str:
        steps = self._slots.states[0, STEPS]
        if not self.is_grid:
            return f"Time {steps * physics.TICKS_A_DECISION / physics.TICKS_A_SECOND:.1f} s"
        return f"Actions {steps}, fewest possible {self._reference or 'unknown'}"

    def frame(self) -> Bytes:
        return self._slots.engine.render(self._slots.levels[0], self._slots.states[0])

    def frames_of(self, action: int) -> Iterator[Bytes]:
        """Take a Skyline decision, and draw each of its ticks so that motion is smooth."""
        level, preview = self._slots.levels[0], self._slots.states[0].copy()
        self.act(action)
        for _ in range(physics.TICKS_A_DECISION - 1):
            if preview[STATUS] == RUNNING and physics.tick(level, preview, action):
                action = physics.IDLE
            yield self._slots.engine.render(level, preview)
        yield self.frame()

    def footer(self) -> list[Line]:
        world = self._slots.world(0)
        guide = "Left, Right or A, D run   Space, Up or W jump (hold to go higher)"
        if self.is_grid:
            guide = "Arrows or WASD move" + "   Mouse clicks a cell" * (
                self._slots.action_count > FIRST_CLICK
            )
        status = Line(self._count()) if self.running else Line(f"{self._outcome()}!   {self._count()}", NEWS)
        title = f"{world.name[-40:]}   {world.level.title}"[:72]
        return [Line(title), status, Line(guide, QUIET), Line(_SHARED_KEYS, QUIET)]


def _skyline_action(keys: set[str]) -> int:
    directions = {_MOVES.get(key) for key in keys} & {LEFT, RIGHT}
    direction = (
        physics.IDLE if len(directions) != 1 else physics.GO_LEFT if LEFT in directions else physics.GO_RIGHT
    )
    return direction + physics.JUMP * bool(keys & _JUMP_KEYS)


def _press(game: Game, key: str) -> None:
    if key == "r" and game.is_grid and game.running:
        game.act(RESTART)  # it costs an action, as it does an agent
    elif key in ("r", "n", "p"):
        game.begin({"r": 0, "n": 1, "p": -1}[key])
    elif game.is_grid and key in _MOVES:
        game.act(_MOVES[key])


def play(worlds: WorldSet, seed: int, options: Mapping[str, Any], say: Callable[[str], None]) -> None:
    """Run until the window is closed. `say` gets a line for each episode that ends."""
    window = Window(f"F3 Suite: {worlds.game.name}")
    try:
        game, pygame, held = Game(worlds, seed, options, say), window.pygame, set[str]()
        while (events := window.events()) is not None:
            tapped = set()  # a tap shorter than a decision still counts
            for event in events:
                if event.type == pygame.KEYDOWN:
                    tapped.add(key := pygame.key.name(event.key))
                    held.add(key)
                    _press(game, key)
                elif event.type == pygame.KEYUP:
                    held.discard(pygame.key.name(event.key))
                elif (
                    event.type == pygame.MOUSEBUTTONDOWN
                    and event.button == pygame.BUTTON_LEFT
                    and game.is_grid
                ):
                    column, row = (coordinate * SIDE // _GRID_PIXELS for coordinate in event.pos)
                    if row < SIDE and column < SIDE:
                        game.act(FIRST_CLICK + SIDE * row + column)
            frames = [game.frame()] if game.is_grid else game.frames_of(_skyline_action(held | tapped))
            for frame in frames:
                image = enlarged(frame, _GRID_PIXELS if game.is_grid else _SKYLINE_PIXELS)
                window.show(with_footer(image, game.footer()), physics.TICKS_A_SECOND)
    finally:
        window.close()
