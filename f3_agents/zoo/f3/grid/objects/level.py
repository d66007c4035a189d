"""One level's frames, read as things. When an overlay is found, they are read again without it."""

import zlib
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from f3_agents.zoo.f3.grid.actions import CLICK, MOVES, RESET, UNDO, Action
from f3_agents.zoo.f3.grid.objects.budget import Budget
from f3_agents.zoo.f3.grid.objects.model import Model
from f3_agents.zoo.f3.grid.objects.perception import pixels as px
from f3_agents.zoo.f3.grid.objects.perception.overlays import (
    THICKEST,
    Overlays,
    read_gauge,
    without_pointer,
)
from f3_agents.zoo.f3.grid.objects.perception.pixels import Pixels, Planes
from f3_agents.zoo.f3.grid.objects.perception.things import State, Things, get, present
from f3_agents.zoo.f3.grid.objects.perception.tiles import Tiling, find_tiling
from f3_agents.zoo.f3.grid.objects.perception.tracking import Tracker
from f3_agents.zoo.f3.grid.objects.record import Record
from f3_agents.zoo.f3.grid.objects.scene import NOTHING, Move, Scene, Transition
from f3_envs.arrays import Bytes

MAX_REREADINGS = 8
REFILL = 16  # pixels of the bars that change at once when they are refilled
MOSTLY = 0.7


class _Step(NamedTuple):
    action: Action
    planes: Planes
    animation: int  # a hash of how the reply's other frames differ from its last, or 0
    lost: bool
    click: Action  # the latest, whose mark may show


class Level:
    def __init__(
        self,
        frame: Bytes,
        kinds: Sequence[int],
        mechanics: Sequence[str],
        drawn: Overlays,
        earlier: Model | None = None,
    ) -> None:
        self._first, self._kinds, self._overlays = px.planes_of(frame), kinds, drawn
        self._mechanics, self._earlier = mechanics, earlier
        self._steps: list[_Step] = []
        self._shown: Planes = self._first  # the latest frame, overlays and all
        self._rereadings, self._tiling = 0, Tiling()
        self._read_all()

    def _read_all(self) -> None:
        self._bars, self._pointer = self._overlays.bars, self._overlays.pointer
        self._start = tuple(plane & ~self._bars for plane in self._first)
        self._planes = self._start
        self._tracker = Tracker(self._planes, self._bars, self._tiling)
        self.state = self.start = self._tracker.first
        self._states: dict[Hashable, State] = {(self._planes, frozenset()): self.state}
        self.scene = Scene(self.state, self._planes, self._kinds)
        self.model, self.record = (
            Model(self.scene, self._mechanics, self._earlier),
            Record(self.scene, Budget(self._overlays.budgeted)),
        )
        self._begin_attempt(self._first)
        self._spent: set[tuple[object, Move]] = set()  # moves that ended an attempt once, and were excused
        for step in self._steps:
            self._read(step)

    def take(self, action: Action, frames: Sequence[Bytes], lost: bool) -> None:
        before = self._steps[-1].planes if self._steps else self._first
        shown = np.array(frames) != frames[-1]
        animation = zlib.crc32(shown.any(axis=0).tobytes()) if shown.any() else 0
        click = action if action.kind == CLICK else self._overlays.click
        self._steps.append(step := _Step(action, px.planes_of(frames[-1]), animation, lost, click))
        movers = present(self.state.things, self.scene.paths).values()
        pieces = px.union(
            thing.pixels for thing in movers if min(thing.look.height, thing.look.width) > THICKEST
        )
        news = action.kind != RESET and not lost and self._overlays.watch(before, action, step.planes, pieces)
        if action.kind == CLICK and not (lost or self._tiling.side):
            self._tiling = find_tiling(self._start, before, step.planes, action.x, action.y) or self._tiling
            news |= bool(self._tiling.side)
        if news and self._rereadings < MAX_REREADINGS:
            self._rereadings += 1
            self._read_all()
        else:
            self._read(step)

    def _board(self, step: _Step) -> Planes:
        planes = tuple(plane & ~self._bars for plane in step.planes)
        earlier = self._start if step.action.kind == RESET else self._planes
        return without_pointer(planes, earlier, self._pointer, step.click)

    def _state(self, before: State, old: Planes, new: Planes, step: _Step, expected: Things) -> State:
        """Also moves on to the state that this frame had when it was first seen, if what is hidden is the same."""
        state = self._tracker.read(before, old, new, expected, step.action.kind in MOVES)
        hidden = frozenset(t for t in state.things if t and not t.pixels & new[t.colour])
        self.state, self._planes = self._states.setdefault((new, hidden), state), new
        return state

    def _read(self, step: _Step) -> None:
        before, move, planes, record = self.state, self.move_of(step.action), self._board(step), self.record
        if move.kind == RESET:
            self._state(self.scene.first, self._start, planes, step, self.scene.first.things)
            self.start = self.state
            self._begin_attempt(step.planes)
            record.arrive(self.state)
            return
        after, shown = before, self._shown
        self._shown = step.planes
        jumped = not step.lost and (px.difference(shown, step.planes) & self._bars).bit_count() > REFILL
        if not step.lost:
            after = self._state(before, self._planes, planes, step, self.forecast(move))
            self.attempt.append(self.state.things)
        if jumped and self.state.things == self.start.things != before.things:  # a life was lost
            record.budget.spend(True)
            self._begin_attempt(step.planes)
        elif record.budget.spend(step.lost) and (before, move) not in self._spent:
            self._spent.add((before, move))
        elif move.kind == UNDO:
            record.arrive(self.state)
        else:
            refill = record.budget.read_bars(read_gauge(self._full, step.planes, self._bars), jumped)
            forecast = self.model.learn(Transition(before, move, after, step.lost, refill))
            record.visited |= record.visits(forecast)
            record.add(Transition(before, move, self.state, step.lost, forecast.refill), step.animation)
        self._overlays.budgeted = record.budget.shown
        self.scene.look(self.state, self._planes)

    def _begin_attempt(self, shown: Planes) -> None:
        self._shown = self._full = shown
        self.attempt: list[Things] = []  # the states since
        self.record.budget.restart()

    def forecast(self, move: Move) -> Things:
        if known := self.record.edges[self.state].get(move):
            return known.things
        return self.model.predict(self.state, self.scene.selection(self.state.things), move).after

    def roughly_shows(self, before: Things, after: Things) -> bool:
        """Whether most of this change is to be seen. Things that overlap are hard to follow, yet do move."""
        wanted = shown = 0
        for number, thing in present(after).items():
            if (old := get(before, number)) is not thing:
                fresh = thing.pixels & ~(old.pixels if old and old.colour == thing.colour else 0)
                wanted += fresh.bit_count()
                shown += (fresh & self._planes[thing.colour]).bit_count()
        return shown > MOSTLY * wanted

    def move_of(self, action: Action) -> Move:
        if action.kind != CLICK:
            return Move(action.kind)
        pixel = px.rectangle(action.y, action.x, 1, 1)
        shown = [
            n for n, t in present(self.state.things).items() if t.pixels & pixel & self._planes[t.colour]
        ]
        return Move(CLICK, shown[-1] if shown else NOTHING)

    def _background(self) -> Pixels:
        return px.union(self._planes) & ~px.union(thing.pixels for thing in self.state.things if thing)

    def pixels_of(self, move: Move) -> list[Action]:
        """The actions that make a move. Clicks are on what shows of its thing, from the middle outwards."""
        if move.kind != CLICK:
            return [Action(move.kind)]
        thing = get(self.state.things, move.thing)
        shown = thing.pixels & self._planes[thing.colour] if thing else self._background()
        points = np.argwhere(px.to_mask(shown or px.FRAME))
        order = np.abs(points - points.mean(axis=0)).sum(axis=1).argsort(kind="stable")
        return [Action(CLICK, x, y) for y, x in points[order].tolist()]
