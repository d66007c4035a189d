"""`f3 play`: any of the games, with keyboard and mouse."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from f3_agents.viewer.panel import NEWS, QUIET, Line, with_footer
from f3_envs.arrays import Bytes
from f3_envs.errors import F3Error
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


class Session(ABC):
    """One person's play through a list of worlds."""

    pixels: int  # on a frame's longer side
    guide: str  # to its keys

    def __init__(
        self, worlds: WorldSet, seed: int, options: Mapping[str, Any], say: Callable[[str], None]
    ) -> None:
        self._slots = Slots(worlds, 1, **{"time_limit": _NO_LIMIT, **options})
        self._slots.seed(0, seed)
        self._say, self._index = say, 0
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

    def frame(self) -> Bytes:
        return self._slots.engine.render(self._slots.levels[0], self._slots.states[0])

    def footer(self) -> list[Line]:
        world = self._slots.world(0)
        status = Line(self._count()) if self.running else Line(f"{self._outcome()}!   {self._count()}", NEWS)
        title = f"{world.name[-40:]}   {world.level.title}"[:72]
        clicks = "   Mouse clicks a cell" * (self._slots.action_count > FIRST_CLICK)
        return [Line(title), status, Line(self.guide + clicks, QUIET), Line(_SHARED_KEYS, QUIET)]

    def press(self, key: str) -> None:
        if key in ("r", "n", "p"):
            self.begin({"r": 0, "n": 1, "p": -1}[key])

    def click(self, x: int, y: int) -> None:
        return None

    @abstractmethod
    def frames(self, keys: set[str]) -> Iterator[Bytes]:
        """What to show next, while these keys are down."""

    @abstractmethod
    def _count(self) -> str: ...


class GridSession(Session):
    """A key or a click is one action."""

    pixels, guide = 512, "Arrows or WASD move"

    def press(self, key: str) -> None:
        if key == "r" and self.running:
            self.act(RESTART)  # it costs an action, as it does an agent
        elif key in _MOVES:
            self.act(_MOVES[key])
        else:
            super().press(key)

    def click(self, x: int, y: int) -> None:
        column, row = x * SIDE // self.pixels, y * SIDE // self.pixels
        if row < SIDE and column < SIDE:
            self.act(FIRST_CLICK + SIDE * row + column)

    def frames(self, keys: set[str]) -> Iterator[Bytes]:
        yield self.frame()

    def _count(self) -> str:
        return f"Actions {self._slots.states[0, STEPS]}, fewest possible {self._reference or 'unknown'}"


class SkylineSession(Session):
    """Time runs on, and the keys that are down make each decision."""

    pixels, guide = 768, "Left, Right or A, D run   Space, Up or W jump (hold to go higher)"

    def frames(self, keys: set[str]) -> Iterator[Bytes]:
        """Take a decision, and draw each of its ticks so that motion is smooth."""
        level, preview, action = self._slots.levels[0], self._slots.states[0].copy(), _skyline_action(keys)
        self.act(action)
        for _ in range(physics.TICKS_A_DECISION - 1):
            if preview[STATUS] == RUNNING and physics.tick(level, preview, action):
                action = physics.IDLE
            yield self._slots.engine.render(level, preview)
        yield self.frame()

    def _count(self) -> str:
        ticks = self._slots.states[0, STEPS] * physics.TICKS_A_DECISION
        return f"Time {ticks / physics.TICKS_A_SECOND:.1f} s"


_SESSIONS: dict[str, type[Session]] = {"grid": GridSession, "tiles": SkylineSession}


def _skyline_action(keys: set[str]) -> int:
    asked = {_MOVES.get(key) for key in keys}
    way = (RIGHT in asked) - (LEFT in asked)
    direction = {-1: physics.GO_LEFT, 0: physics.IDLE, 1: physics.GO_RIGHT}[way]
    return direction + physics.JUMP * bool(keys & _JUMP_KEYS)


def play(worlds: WorldSet, seed: int, options: Mapping[str, Any], say: Callable[[str], None]) -> None:
    """Run until the window is closed. `say` gets a line for each episode that ends."""
    if worlds.game.view not in _SESSIONS:
        raise F3Error(
            f"`f3 play` has no keyboard controls for {worlds.game.name}. Use `f3 watch` to see a policy play it."
        )
    with contextlib.closing(Window(f"F3 Suite: {worlds.game.name}")) as window:
        session = _SESSIONS[worlds.game.view](worlds, seed, options, say)
        pygame, held = window.pygame, set[str]()
        while (events := window.events()) is not None:
            tapped = set()  # a tap shorter than a decision still counts
            for event in events:
                if event.type == pygame.KEYDOWN:
                    tapped.add(key := pygame.key.name(event.key))
                    held.add(key)
                    session.press(key)
                elif event.type == pygame.KEYUP:
                    held.discard(pygame.key.name(event.key))
                elif event.type == pygame.MOUSEBUTTONDOWN and event.button == pygame.BUTTON_LEFT:
                    session.click(*event.pos)
            for frame in session.frames(held | tapped):
                picture = with_footer(enlarged(frame, session.pixels), session.footer())
                window.show(picture, physics.TICKS_A_SECOND)
