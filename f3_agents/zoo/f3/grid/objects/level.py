"""One level's frames, read as things. When an overlay is found, they are read again without it."""

import zlib
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from f3_agents.zoo.f3.grid.actions import CLICK, MOVES, RESET, UNDO, Action
from f3_agents.zoo.f3.grid.objects.model import Model
from f3_agents.zoo.f3.grid.objects.perception import overlays
from f3_agents.zoo.f3.grid.objects.perception import pixels as px
from f3_agents.zoo.f3.grid.objects.perception.pixels import Pixels, Planes
from f3_agents.zoo.f3.grid.objects.perception.things import Things, get, present
from f3_agents.zoo.f3.grid.objects.perception.tracking import Tracker
from f3_agents.zoo.f3.grid.objects.record import Record
from f3_agents.zoo.f3.grid.objects.scene import NOTHING, Move, Scene, Transition
from f3_envs.arrays import Bytes

MAX_REREADINGS = 8
REFILL = 16  # pixels of the bars that change at once when an attempt starts again by itself
MOSTLY = 0.7
POINTER_SIGHTINGS = 2  # at different places


class Overlays:
    """Those of a game. They stay the same from level to level."""

    def __init__(self) -> None:
        self.bars: Pixels = 0
        self.click: Action | None = None  # the last, whose mark may outlive its level
        self._sightings: defaultdict[int, set[Action]] = defaultdict(set)

    @property
    def pointer(self) -> list[int]:
        return [colour for colour, clicks in self._sightings.items() if len(clicks) >= POINTER_SIGHTINGS]

    def watch(self, before: Planes, action: Action, after: Planes) -> bool:
        """True if there is a new one."""
        known, clicks = (self.bars, self.pointer), [self.click] if self.click else []
        if action.kind == CLICK:
            self.click = action
            clicks.append(action)
            for colour in overlays.pointer_colours(before, after, action.x, action.y):
                self._sightings[colour].add(action)
        marks = px.union(before[colour] ^ after[colour] for colour in self._sightings)
        self.bars |= overlays.bar_lines(
            before, after, marks & px.union(overlays.around(c.x, c.y) for c in clicks)
        )
        return known != (self.bars, self.pointer)


class _Step(NamedTuple):
    action: Action
    planes: Planes
    animation: int  # a hash of how the reply's other frames differ from its last, or 0
    lost: bool


class Level:
    def __init__(self, frame: Bytes, kinds: Sequence[int], mechanics: Sequence[str], drawn: Overlays) -> None:
        self._first, self._kinds, self._mechanics, self._overlays = (
            px.planes_of(frame),
            kinds,
            mechanics,
            drawn,
        )
        self._steps: list[_Step] = []
        self._rereadings, self._first_click = 0, drawn.click
        self._read_all()

    def _read_all(self) -> None:
        self._bars, self._pointer = self._overlays.bars, self._overlays.pointer
        self._start, self._click = tuple(plane & ~self._bars for plane in self._first), self._first_click
        if self._click and (later := next((s for s in self._steps if s.action.kind == CLICK), None)):
            # The last level's last click still shows, and the next one uncovers what is under it.
            shown = tuple(plane & ~self._bars for plane in later.planes)
            self._start = overlays.without_pointer(self._start, shown, self._pointer, *self._click[1:])
        self._planes, self._shown = self._start, self._first
        self._tracker = Tracker(self._planes, self._bars)
        self.state = self.start = self._tracker.first
        self._states = {self._planes: self.state}  # so that the same frame is always the same state
        self.scene = Scene(self.state, self._planes, self._kinds)
        self.model, self.record = Model(self.scene, self._mechanics), Record(self.scene)
        self.attempt: list[Things] = []  # the states since the last restart
        self.expected = self.state.things  # of the last step
        self._spent: set[tuple[object, Move]] = set()  # moves that ended an attempt once, and were excused
        for step in self._steps:
            self._read(step)

    def take(self, action: Action, frames: Sequence[Bytes], lost: bool) -> None:
        before = self._steps[-1].planes if self._steps else self._first
        shown = np.array(frames) != frames[-1]
        animation = zlib.crc32(shown.any(axis=0).tobytes()) if shown.any() else 0
        self._steps.append(step := _Step(action, px.planes_of(frames[-1]), animation, lost))
        news = action.kind != RESET and not lost and self._overlays.watch(before, action, step.planes)
        first_click = action.kind == CLICK and all(s.action.kind != CLICK for s in self._steps[:-1])
        if (news or (first_click and self._pointer)) and self._rereadings < MAX_REREADINGS:
            self._rereadings += 1
            self._read_all()
        else:
            self._read(step)

    def _board(self, step: _Step) -> Planes:
        planes = tuple(plane & ~self._bars for plane in step.planes)
        self._click = step.action if step.action.kind == CLICK else self._click
        if self._click is None:
            return planes
        earlier = self._start if step.action.kind == RESET else self._planes
        return overlays.without_pointer(planes, earlier, self._pointer, self._click.x, self._click.y)

    def _read(self, step: _Step) -> None:
        before, move, planes, record = self.state, self.move_of(step.action), self._board(step), self.record
        if move.kind == RESET:
            self.expected = self.scene.first.things
            restarted = self._tracker.read(self.scene.first, self._start, planes, self.expected, False)
            self.state = self._states.setdefault(planes, restarted)
            self._planes, self.attempt, record.budget.used, self.start = planes, [], 0, self.state
            self._shown = step.planes
            record.arrive(self.state)
            return
        self.expected, after = self.forecast(move), before
        if not step.lost:
            after = self._tracker.read(before, self._planes, planes, self.expected, move.kind in MOVES)
            self.state, self._planes = self._states.setdefault(planes, after), planes
            self.attempt.append(self.state.things)
        refilled = (px.difference(self._shown, step.planes) & self._bars).bit_count() > REFILL
        self._shown = step.planes
        if refilled and self.state == self.start != before and not step.lost:  # a life was lost
            record.budget.spend(True)
            self.attempt, record.budget.used = [], 0
        elif record.budget.spend(step.lost) and (before, move) not in self._spent:
            self._spent.add((before, move))
        elif move.kind == UNDO:
            record.arrive(self.state)
        else:
            forecast = self.model.learn(Transition(before, move, after, step.lost))
            record.visited |= record.visits(forecast)
            record.add(Transition(before, move, self.state, step.lost), step.animation)
        self.scene.look(self.state, self._planes)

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

    def pixels_of(self, move: Move) -> list[Action]:
        """The actions that make a move. Clicks are on what shows of its thing, from the middle outwards."""
        if move.kind != CLICK:
            return [Action(move.kind)]
        thing = get(self.state.things, move.thing)
        shown = thing.pixels & self._planes[thing.colour] if thing else 0
        points = np.argwhere(px.to_mask(shown or px.FRAME))
        order = np.abs(points - points.mean(axis=0)).sum(axis=1).argsort(kind="stable")
        return [Action(CLICK, x, y) for y, x in points[order].tolist()]
