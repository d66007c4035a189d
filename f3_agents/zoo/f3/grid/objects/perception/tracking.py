"""Following things from one frame to the next, as they move, turn, change colour, hide, come and go."""

from collections import Counter, defaultdict
from collections.abc import Container
from typing import TypeAlias

from f3_agents.zoo.f3.grid.objects.perception.things import (
    State,
    Things,
    get,
    packed,
    present,
    touching_groups,
)
from f3_agents.zoo.f3.grid.objects.perception.tiles import Tiling
from f3_agents.zoo.f3.grid.perception import pixels as px
from f3_agents.zoo.f3.grid.perception.pixels import Pixels, Planes
from f3_agents.zoo.f3.grid.perception.shapes import Thing

MAX_THINGS = 300  # further ones count as scenery
MOSTLY = 0.75  # of the pixels that a change should show
LONG_STEP = 12  # pixels, until steps are known; after an arrow, a twin that is further off is another thing

Steps: TypeAlias = defaultdict[int, dict[tuple[int, int], None]]  # the shifts that each thing has made


class Tracker:
    """Reads one level's frames."""

    def __init__(self, first: Planes, hidden: Pixels, tiling: Tiling) -> None:
        things = sorted(tiling.shapes(first), key=lambda thing: -thing.look.size)[:MAX_THINGS]
        self.first = State(tuple(things))
        self._first_planes, self._hidden, self._tiling = first, hidden, tiling
        self._first_covered = px.union(thing.pixels for thing in things)
        self._origins = things  # each thing as it first showed
        self._lengths: Counter[int] = Counter()  # of steps
        self._elastic: set[int] = set()  # those that have changed size
        self._steps: Steps = defaultdict(dict)

    def read(self, state: State, before: Planes, after: Planes, expected: Things, steered: bool) -> State:
        """The state that `after` shows. `expected` breaks ties, and `steered` says that an arrow was pressed."""
        if after == before:
            return state
        match = _Match(state.things, before, after, self._tiling.shapes(after), self._hidden, steered)
        match.reopen_hidden(self._steps)
        match.foreseen_things(expected)
        match.whole_things(expected, max(self._lengths, key=self._lengths.__getitem__, default=LONG_STEP))
        match.recoloured_things()
        match.partly_hidden_things(expected, self._steps, () if steered else self._elastic)
        newcomers = match.reshaped_and_new_things()
        things = self._with_newcomers(match.result(), newcomers)
        for number, new in match.found.items():
            if (old := state.things[number]) and new and new is not old:
                dy, dx = new.y - old.y, new.x - old.x
                if new.look is old.look:
                    self._lengths[abs(dy) + abs(dx)] += 1
                    self._steps[number] |= dict.fromkeys([(dy, dx), (-dy, -dx), (dx, dy), (-dx, -dy)])
                elif new.look.size != old.look.size:
                    self._elastic.add(number)
        return State(packed(things), self._scenery(things, after))

    def _with_newcomers(self, things: list[Thing | None], newcomers: list[Thing]) -> list[Thing | None]:
        """One is a thing that has gone, if it shows where that first did, or if that moved and looks like it."""
        things += [None] * (len(self._origins) - len(things))
        for new in newcomers:
            gone = (
                n
                for n, old in enumerate(self._origins)
                if not things[n]
                and old.colour == new.colour
                and (old.pixels & new.pixels or (old.look is new.look and self._steps.get(n)))
            )
            if (number := next(gone, None)) is not None:
                things[number] = new
            # What shows as it did at first is ground that other things have cut off.
            elif len(things) < MAX_THINGS and not new.pixels & self._first_planes[new.colour]:
                things.append(new)
                self._origins.append(new)
        return things

    def _scenery(self, things: list[Thing | None], planes: Planes) -> int:
        bare = ~(self._first_covered | px.union(thing.pixels for thing in things if thing))
        return px.checksum(
            tuple(now & ~first & bare for now, first in zip(planes, self._first_planes, strict=True))
        )


class _Match:
    """One frame's shapes, shared out among the last frame's things."""

    def __init__(
        self,
        things: Things,
        before: Planes,
        after: Planes,
        shapes: list[Thing],
        hidden: Pixels,
        steered: bool,
    ) -> None:
        self._things, self._old, self._after, self._steered = things, present(things), after, steered
        self._before, self._changed = before, px.difference(before, after)
        self._explained = 0  # the pixels of things that were taken to be there, though they do not show whole
        self._shapes = set(shapes)
        self._covers = hidden | px.union(shape.pixels for shape in shapes)
        self._fresh = dict.fromkeys(shape for shape in shapes if shape.pixels & self._changed)
        self._open = {number: thing for number, thing in self._old.items() if thing.pixels & self._changed}
        self.found: dict[int, Thing | None] = {}

    def result(self) -> list[Thing | None]:
        return [self.found.get(number, thing) for number, thing in enumerate(self._things)]

    def _settle(self, number: int, thing: Thing, with_marks: bool = True) -> None:
        old, self.found[number] = self._old[number], thing
        self._open.pop(number, None)
        self._fresh.pop(thing, None)
        if thing.look is not old.look or thing is old or not with_marks:
            return
        # Marks on a thing go with it. They may be so alike and so evenly spaced that they seem to stand still.
        gaps, holes = old.box & ~old.pixels, old.look.solid.at(old.y, old.x).pixels & ~old.pixels
        for other, mark in self._old.items():
            if other not in self.found and mark.look.size < old.look.size and not mark.pixels & ~gaps:
                carried = mark.moved(thing.y - old.y, thing.x - old.x)
                if carried in self._shapes or not mark.pixels & ~holes:
                    self._settle(other, carried)

    def reopen_hidden(self, steps: Steps) -> None:
        """A thing that is out of sight, or merged with another, can move without changing where it was."""
        for number, thing in self._old.items():
            if steps.get(number) and (
                not thing.pixels & self._before[thing.colour]
                or any(shape.colour == thing.colour and shape.pixels & thing.pixels for shape in self._fresh)
            ):
                self._open[number] = thing
        self._open = dict(sorted(self._open.items()))

    def foreseen_things(self, expected: Things) -> None:
        """An object that meets others is where it was foreseen if it mostly shows there, with all of its parts."""
        moved = {
            number: new
            for number, new in present(expected, self._old).items()
            if new is not self._old[number] and new.look.size == self._old[number].look.size
        }
        taken = px.union(thing.pixels for thing in moved.values())
        for group in touching_groups(moved):
            lead = max((moved[number] for number in group), key=lambda thing: thing.look.size)
            place = px.union(moved[number].pixels for number in group)
            near = px.grown(place | px.union(self._old[number].pixels for number in group))
            crowded = any(thing.pixels & near for number, thing in self._old.items() if number not in group)
            elsewhere = lead not in self._shapes and any(
                shape.colour == lead.colour and shape.look.size == lead.look.size and shape not in expected
                for shape in self._fresh
            )
            share = self._share_shown({number: moved[number] for number in group}, taken)
            if not elsewhere and (share > MOSTLY if crowded else share == 1):
                self._explained |= place
                for number in group:
                    self._settle(number, moved[number], with_marks=False)

    def _share_shown(self, moved: dict[int, Thing], taken: Pixels) -> float:
        wanted = shown = 0
        for number, new in moved.items():
            old = self._old[number]
            gained = new.pixels & ~self._before[new.colour]
            left = old.pixels & self._before[old.colour] & ~taken
            wanted += gained.bit_count() + left.bit_count()
            shown += (gained & self._after[new.colour]).bit_count() + (
                left & ~self._after[old.colour]
            ).bit_count()
        return shown / max(1, wanted)

    def recoloured_things(self) -> None:
        """Those that have merged with a neighbour of their new colour, or are partly hidden."""
        if self._steered and not self._explained:  # what covers it may be the steered thing
            return
        taken = px.union(thing.pixels for thing in self.found.values() if thing)
        for number, old in list(self._open.items()):
            colour = px.commonest(self._after, old.pixels)
            fresh = old.pixels & self._after[colour] & self._changed & ~taken
            merged = any(shape.colour == colour and shape.pixels & fresh for shape in self._fresh)
            if colour != old.colour and merged and fresh.bit_count() > MOSTLY * old.look.size:
                self._explained |= old.pixels
                self._settle(number, old.painted(colour))

    def whole_things(self, expected: Things, usual: int) -> None:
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
                    cost = usual + 0.5 if self._steered else 0
                elif shape.colour == old.colour and shape.look.form in old.look.turns:
                    cost = old.distance(shape) + 1
                else:
                    continue
                pairs.append((-old.look.size, cost, number, shape))
        for _, _, number, shape in sorted(pairs, key=lambda pair: pair[:3]):
            if number in self._open and shape in self._fresh:
                self._settle(number, shape)

    def partly_hidden_things(self, expected: Things, steps: Steps, elastic: Container[int]) -> None:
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
            places.append(old)
            # In the colour of some scenery, it would fit anywhere.
            if not plane & ~self._covers:
                places += [old.moved(*step) for step in dict.fromkeys([*steps[number], *made])]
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
            if steps[number] and not fitting:
                fitting = [place for place in places if place.inside and not place.pixels & ~plane]
            if (
                steps[number] and not fitting and not old.pixels & plane
            ):  # it has gone under the only thing near
                covered = [place for place in places if place.inside and not place.pixels & ~self._covers]
                fitting = covered if len(covered) == 1 else []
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
            if (
                not shape.pixels
                & self._changed
                & ~self._explained
                & ~px.union(thing.pixels for thing in owners.values())
            ):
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
