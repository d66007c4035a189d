"""One level's steps, read as things."""

from collections.abc import Hashable, Sequence

import numpy as np

from f3_agents.zoo.f3.grid.actions import CLICK, MOVES, RESET, UNDO, Action
from f3_agents.zoo.f3.grid.controls import Controls, Step
from f3_agents.zoo.f3.grid.objects.budget import Budget
from f3_agents.zoo.f3.grid.objects.model import Model
from f3_agents.zoo.f3.grid.objects.perception.things import State, Things, get, present
from f3_agents.zoo.f3.grid.objects.perception.tiles import Tiling, find_tiling
from f3_agents.zoo.f3.grid.objects.perception.tracking import Tracker
from f3_agents.zoo.f3.grid.objects.record import Record
from f3_agents.zoo.f3.grid.objects.scene import NOTHING, Move, Scene, Transition
from f3_agents.zoo.f3.grid.perception import pixels as px
from f3_agents.zoo.f3.grid.perception.overlays import read_gauge
from f3_agents.zoo.f3.grid.perception.pixels import Pixels, Planes

MAX_REREADINGS = 16
REFILL = 16  # pixels of the bars that change at once when they are refilled
MOSTLY = 0.7


class Level:
    def __init__(
        self, controls: Controls, kinds: Sequence[int], mechanics: Sequence[str], earlier: Model | None = None
    ) -> None:
        self._controls, self._kinds, self._mechanics, self._earlier = controls, kinds, mechanics, earlier
        self._rereadings, self._tiling = 0, Tiling()
        self._shown: Planes = ()  # the latest frame, overlays and all
        self._begin()

    def _begin(self) -> None:
        perception, first = self._controls.perception, self._controls.steps[0].sight
        self._overlays, self._ignored = perception.overlays, perception.ignored
        self._version, self._read_steps, self._bars = self._controls.version, 1, perception.overlays.bars
        self._planes = self._start = self.board(first.planes)
        self._tracker = Tracker(self._planes, self._ignored, self._tiling)
        self.state = self.start = self._tracker.first
        self._states: dict[Hashable, State] = {(self._planes, frozenset()): self.state}
        self.scene = Scene(self.state, self._planes, self._kinds)
        self.model = Model(self.scene, self._mechanics, self._earlier)
        self.record = Record(self.scene, Budget(self._overlays.budgeted))
        self._begin_attempt(first.shown)
        self._spent: set[tuple[object, Move]] = set()  # moves that ended an attempt once, and were excused

    def catch_up(self) -> None:
        """Read the new steps but a winning one, or all of them if they are read differently now."""
        steps = self._controls.steps
        if self._version != self._controls.version and self._rereadings < MAX_REREADINGS:
            self._rereadings += 1
            self._begin()
        self._read_steps = min(self._read_steps, len(steps))
        while self._read_steps < len(steps) - steps[-1].won:
            self.take(steps[self._read_steps])

    def take(self, step: Step) -> None:
        action, self._read_steps = step.action, self._read_steps + 1
        if action.kind == CLICK and not (step.lost or step.won or self._tiling.side):
            tiling = find_tiling(self._start, self._planes, self.board(step.sight.planes), action.x, action.y)
            if tiling:
                self._tiling = tiling
                return self._begin()
        if not step.blind:
            self._read(step)

    def board(self, planes: Planes) -> Planes:
        return tuple(plane & ~self._ignored for plane in planes)

    def _state(self, before: State, old: Planes, new: Planes, step: Step, expected: Things) -> State:
        """Also moves on to the state that this frame had when it was first seen, if what is hidden is the same."""
        state = self._tracker.read(before, old, new, expected, step.action.kind in MOVES)
        hidden = frozenset(t for t in state.things if t and not t.pixels & new[t.colour])
        self.state, self._planes = self._states.setdefault((new, hidden), state), new
        return state

    def _read(self, step: Step) -> None:
        before = self.state
        move = self.move_of(step.action)
        planes = self.board(step.sight.planes)
        record = self.record
        if move.kind == RESET:
            self._state(self.scene.first, self._start, planes, step, self.scene.first.things)
            self.start = self.state
            self._begin_attempt(step.sight.shown)
            record.arrive(self.state)
            return
        after, shown = before, self._shown
        self._shown = step.sight.shown
        jumped = not step.lost and (px.difference(shown, step.sight.shown) & self._bars).bit_count() > REFILL
        if not step.lost:
            after = self._state(before, self._planes, planes, step, self.forecast(move))
            self.attempt.append(self.state.things)
        if jumped and self.state.things == self.start.things != before.things:  # a life was lost
            record.budget.spend(True)
            self._begin_attempt(step.sight.shown)
        elif record.budget.spend(step.lost) and (before, move) not in self._spent:
            self._spent.add((before, move))
        elif move.kind == UNDO:
            record.arrive(self.state)
        else:
            refill = record.budget.read_bars(read_gauge(self._full, step.sight.shown, self._bars), jumped)
            forecast = self.model.learn(Transition(before, move, after, step.lost, refill))
            record.visited |= record.visits(forecast)
            record.add(Transition(before, move, self.state, step.lost, forecast.refill), step.sight.animation)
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
        wanted, shown, planes = 0, 0, self._controls.perception.sights[-1].planes
        for number, thing in present(after).items():
            if (old := get(before, number)) is not thing:
                fresh = thing.pixels & ~(old.pixels if old and old.colour == thing.colour else 0)
                wanted += fresh.bit_count()
                shown += (fresh & planes[thing.colour]).bit_count()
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

    def action_of(self, move: Move) -> Action:
        """A click falls on what shows of its thing, as near to the middle as it can."""
        if move.kind != CLICK:
            return Action(move.kind)
        thing = get(self.state.things, move.thing)
        shown = thing.pixels & self._planes[thing.colour] if thing else self._background()
        points = np.argwhere(px.to_mask(shown or px.FRAME))
        y, x = points[np.abs(points - points.mean(axis=0)).sum(axis=1).argmin()].tolist()
        return Action(CLICK, x, y)
