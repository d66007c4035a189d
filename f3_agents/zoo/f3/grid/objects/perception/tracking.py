"""Following things from one frame to the next, as they move, turn, change colour, hide, come and go."""

import zlib
from collections import defaultdict
from collections.abc import Container

from f3_agents.zoo.f3.grid.objects.perception import pixels as px
from f3_agents.zoo.f3.grid.objects.perception.pixels import Pixels, Planes
from f3_agents.zoo.f3.grid.objects.perception.things import (
    State,
    Thing,
    Things,
    get,
    packed,
    present,
    things_in,
)

MAX_THINGS = 300  # further ones count as scenery
LONG_STEP = 12  # pixels; after an arrow, a nearer twin is the thing moved, and a further one is another thing


class Tracker:
    """Reads one level's frames."""

    def __init__(self, first: Planes, hidden: Pixels) -> None:
        things = sorted(things_in(first), key=lambda thing: -thing.look.size)[:MAX_THINGS]
        self.first = State(tuple(things))
        self._first_planes, self._hidden = first, hidden
        self._first_covered = px.union(thing.pixels for thing in things)
        self._origins = things  # each thing as it first showed
        self._elastic: set[int] = set()  # those that have changed size
        self._steps: defaultdict[int, dict[tuple[int, int], None]] = defaultdict(dict)  # that each has made

    def read(self, state: State, before: Planes, after: Planes, expected: Things, steered: bool) -> State:
        """The state that `after` shows. `expected` breaks ties, and `steered` says that an arrow was pressed."""
        if after == before:
            return state
        match = _Match(state.things, before, after, self._hidden, steered)
        match.whole_things(expected)
        match.partly_hidden_things(expected, self._steps, () if steered else self._elastic)
        newcomers = match.reshaped_and_new_things()
        things = self._with_newcomers(match.result(), newcomers)
        for number, new in match.found.items():
            if (old := state.things[number]) and new and new is not old:
                dy, dx = new.y - old.y, new.x - old.x
                if new.look is old.look:
                    self._steps[number] |= dict.fromkeys([(dy, dx), (-dy, -dx), (dx, dy), (-dx, -dy)])
                elif new.look.size != old.look.size:
                    self._elastic.add(number)
        return State(packed(things), self._scenery(things, after))

    def _with_newcomers(self, things: list[Thing | None], newcomers: list[Thing]) -> list[Thing | None]:
        """One that shows where a thing of its colour first did, which is now gone, is that thing."""
        things += [None] * (len(self._origins) - len(things))
        for new in newcomers:
            gone = (
                n
                for n, old in enumerate(self._origins)
                if not things[n] and old.colour == new.colour and old.pixels & new.pixels
            )
            if (number := next(gone, None)) is not None:
                things[number] = new
            elif len(things) < MAX_THINGS:
                things.append(new)
                self._origins.append(new)
        return things

    def _scenery(self, things: list[Thing | None], planes: Planes) -> int:
        bare = ~(self._first_covered | px.union(thing.pixels for thing in things if thing))
        changes = tuple(now & ~first & bare for now, first in zip(planes, self._first_planes, strict=True))
        # Python's own hash of an integer takes pixels that are 61 bits apart for the same.
        data = b"".join(change.to_bytes(px.STRIDE * px.SIDE // 8, "little") for change in changes)
        return zlib.crc32(data) if any(changes) else 0


class _Match:
    """One frame's shapes, shared out among the last frame's things."""

    def __init__(self, things: Things, before: Planes, after: Planes, hidden: Pixels, steered: bool) -> None:
        self._things, self._old, self._after, self._steered = things, present(things), after, steered
        self._changed, shapes = px.difference(before, after), things_in(after)
        self._shapes = set(shapes)
        self._covers = hidden | px.union(shape.pixels for shape in shapes)
        self._fresh = dict.fromkeys(shape for shape in shapes if shape.pixels & self._changed)
        self._open = {number: thing for number, thing in self._old.items() if thing.pixels & self._changed}
        self.found: dict[int, Thing | None] = {}

    def result(self) -> list[Thing | None]:
        return [self.found.get(number, thing) for number, thing in enumerate(self._things)]

    def _settle(self, number: int, thing: Thing) -> None:
        old, self.found[number] = self._old[number], thing
        self._open.pop(number, None)
        self._fresh.pop(thing, None)
        if thing.look is not old.look or thing is old:
            return
        # Marks on a thing go with it. They may be so alike and so evenly spaced that they seem to stand still.
        gaps, holes = old.box & ~old.pixels, old.look.solid.at(old.y, old.x).pixels & ~old.pixels
        for other, mark in self._old.items():
            if other not in self.found and mark.look.size < old.look.size and not mark.pixels & ~gaps:
                carried = mark.moved(thing.y - old.y, thing.x - old.x)
                if carried in self._shapes or not mark.pixels & ~holes:
                    self._settle(other, carried)

    def whole_things(self, expected: Things) -> None:
        pairs = []
        for number, old in self._open.items():
            for shape in self._fresh:
                if shape.look.size != old.look.size:
                    continue
                if shape is get(expected, number):
                    cost = -1.0
                elif shape.look is old.look:
                    cost = old.distance(shape)
                elif shape.pixels == old.pixels:
                    cost = LONG_STEP * self._steered
                elif shape.colour == old.colour and shape.look.form in old.look.turns:
                    cost = old.distance(shape) + 1
                else:
                    continue
                pairs.append((-old.look.size, cost, number, shape))
        for _, _, number, shape in sorted(pairs, key=lambda pair: pair[:3]):
            if number in self._open and shape in self._fresh:
                self._settle(number, shape)

    def partly_hidden_things(
        self, expected: Things, steps: dict[int, dict[tuple[int, int], None]], elastic: Container[int]
    ) -> None:
        """A thing may be wherever each of its pixels shows it, or shows something that could be over it."""
        made = [
            (new.y - self._old[n].y, new.x - self._old[n].x)
            for n, new in self.found.items()
            if new and new.look is self._old[n].look
        ]
        for number, old in list(self._open.items()):
            if number in self.found or number in elastic:
                continue
            plane, hint = self._after[old.colour], get(expected, number)
            places = [hint] if hint and hint.look is old.look else []
            places += [old, *(old.moved(*step) for step in dict.fromkeys([*steps[number], *made]))]
            taken = px.union(
                thing.pixels
                for other, thing in enumerate(self.result())
                if thing and thing.colour == old.colour and other not in self._open
            )
            fitting = [
                place
                for place in places
                if not place.pixels & ~plane & ~self._covers
                and (place is old or place is hint or place.pixels & plane & self._changed & ~taken)
            ]
            if fitting:
                self._settle(
                    number, max(fitting, key=lambda place: (place.pixels & plane & ~taken).bit_count())
                )

    def reshaped_and_new_things(self) -> list[Thing]:
        """Settles those that changed form or went, and returns those that came."""
        moved = [number for number, thing in self.found.items() if thing is not self._old[number]]
        uncovered = px.union(self._old[number].pixels for number in moved)
        self.found |= dict.fromkeys(self._open)
        things, newcomers = self.result(), []
        for shape in self._fresh:
            owners = {
                n: t
                for n, t in enumerate(things)
                if t and t.colour == shape.colour and t.pixels & shape.pixels
            }
            if not shape.pixels & self._changed & ~px.union(thing.pixels for thing in owners.values()):
                continue
            former = [
                n for n, t in self._open.items() if t.colour == shape.colour and t.pixels & shape.pixels
            ]
            if owners or former:
                if former or not self._steered or shape.pixels & self._changed & ~uncovered:
                    self.found[min([*former, *owners])] = shape
            elif not shape.pixels & ~self._changed:
                newcomers.append(shape)
        for number, old in self._open.items():
            remains = [s for s in self._shapes if s.colour == old.colour and not s.pixels & ~old.pixels]
            if self.found[number] is None and remains:
                self.found[number] = max(remains, key=lambda shape: (shape.look.size, shape.pixels))
        return newcomers
