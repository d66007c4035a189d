"""What is drawn over the board and is no part of it: bars at the edge, and the mark that a click leaves."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from f3_agents.zoo.f3.grid.actions import CLICK, RESET, Action
from f3_agents.zoo.f3.grid.perception import pixels as px
from f3_agents.zoo.f3.grid.perception.pixels import SIDE, Pixels, Planes
from f3_agents.zoo.f3.grid.perception.shapes import Look, Thing, thing_of, things_in

MARGIN = 4  # pixels from the edge within which a bar lies
INTERIOR = px.rectangle(MARGIN, MARGIN, SIDE - 2 * MARGIN, SIDE - 2 * MARGIN)
THICKEST = 2
POINTER_REACH = 5  # pixels from a click
SMALLEST_POINTER = 4
POINTER_SIGHTINGS = 2  # at different places


def _stays_at_the_edge(planes: Planes, patch: Pixels) -> bool:
    """Whether the shape that shows there does, unlike a thing that has come from the board."""
    return any(
        shape & patch and not shape & INTERIOR
        for plane in planes
        if plane & patch
        for shape in px.patches(plane)
    )


def _pieces(before: Planes, after: Planes) -> Pixels:
    """Where thick things have moved. What changes beside them is no bar."""
    old, new = set(things_in(before)), set(things_in(after))
    moved = {thing.look for thing in old - new} & {thing.look for thing in new - old}
    thick = {look for look in moved if min(look.height, look.width) > THICKEST}
    return px.grown(px.union(thing.pixels for thing in old ^ new if thing.look in thick))


def _bar_lines(before: Planes, after: Planes, pointer: Pixels, known: Pixels) -> Pixels:
    """The rows and columns in which a thin patch at the edge changed by itself."""
    lines = 0
    changed = px.difference(before, after) & ~pointer
    for patch in px.patches(changed if changed & ~INTERIOR & ~known else 0):
        y, x, height, width = px.box_of(patch)
        across = height <= THICKEST and (y + height <= MARGIN or y >= SIDE - MARGIN)
        down = width <= THICKEST and (x + width <= MARGIN or x >= SIDE - MARGIN)
        if not (across or down) or patch & _pieces(before, after):
            continue
        if not any(_stays_at_the_edge(planes, patch) for planes in (before, after)):
            continue
        if across and down:  # in a corner, the bar runs the way that its colour does
            bar = next(plane for plane in before if plane & patch)
            row, column = bar & px.rectangle(y, 0, 1, SIDE), bar & px.rectangle(0, x, SIDE, 1)
            across = row.bit_count() >= column.bit_count()
        if across:
            lines |= px.rectangle(y, 0, height, SIDE)
        elif down:
            lines |= px.rectangle(0, x, SIDE, width)
    return lines


class Gauge(NamedTuple):
    """The state of the bars, in pixels."""

    drained: int = 0
    left: int = 0


def read_gauge(full: Planes, now: Planes, bars: Pixels) -> Gauge:
    """What is left is the rest of the shapes that have drained, in their commonest colour."""
    drained = px.difference(full, now) & bars
    colour = px.commonest(full, drained)
    whole = px.union(shape for shape in px.patches(full[colour] & bars) if shape & drained)
    return Gauge((whole & drained).bit_count(), (whole & ~drained).bit_count())


def around(x: int, y: int, reach: int = POINTER_REACH) -> Pixels:
    return px.rectangle(y - reach, x - reach, 2 * reach + 1, 2 * reach + 1)


def _figures(before: Planes, after: Planes, x: int, y: int) -> Iterator[Look]:
    """Thin, symmetric ones that have appeared around a click, or around the middle of the cell that it fell in."""
    for colour, (old, new) in enumerate(zip(before, after, strict=True)):
        figure = new & ~old & around(x, y, 2 * POINTER_REACH)
        pairs = figure & figure >> 1
        if figure.bit_count() >= SMALLEST_POINTER and not pairs & pairs >> px.STRIDE:
            thing = thing_of(colour, figure)
            near = max(abs(thing.middle[0] - y), abs(thing.middle[1] - x)) <= POINTER_REACH
            if near and thing.look.height % 2 and len(set(thing.look.turns)) == 1:
                yield thing.look


def _whole_figure(planes: Planes, look: Look, click: Action) -> Thing | None:
    """The one nearest to the click. It may reach beyond the frame or under a bar."""
    plane, reach = planes[look.colour], look.height // 2
    shown, middles = px.to_mask(plane), np.ones((SIDE, SIDE), bool)
    possible = np.pad(shown | ~px.to_mask(px.union(planes)), reach, constant_values=True)
    for y, x in np.argwhere(look.mask).tolist():
        middles &= possible[y : y + SIDE, x : x + SIDE]
    places = sorted(np.argwhere(middles).tolist(), key=lambda at: abs(at[0] - click.y) + abs(at[1] - click.x))
    figures = (look.at(y - reach, x - reach) for y, x in places)
    return next((each for each in figures if 4 * (each.pixels & plane).bit_count() > look.size), None)


class Overlays:
    """Those of a game. They stay the same from level to level."""

    def __init__(self) -> None:
        self.bars: Pixels = 0
        self.budgeted = False  # an attempt has ended as they ran out
        self.click = Action(RESET)  # the last, whose mark may outlive its level
        self._sightings: defaultdict[int, set[Action]] = defaultdict(set)  # of a pointer, by colour
        self._looks: dict[int, Look] = {}  # the largest figure in each

    @property
    def pointer(self) -> list[Look]:
        return [self._looks[c] for c, clicks in self._sightings.items() if len(clicks) >= POINTER_SIGHTINGS]

    def watch(self, before: Planes, action: Action, after: Planes) -> bool:
        """True if there is a new one."""
        known, near = (self.bars, self.pointer), around(self.click.x, self.click.y)
        if action.kind == CLICK:
            self.click = action
            near |= around(action.x, action.y)
            for look in _figures(before, after, action.x, action.y):
                self._sightings[look.colour].add(action)
                self._looks[look.colour] = max(
                    self._looks.get(look.colour, look), look, key=lambda each: each.size
                )
        marks = px.union(before[colour] ^ after[colour] for colour in self._sightings)
        self.bars |= _bar_lines(before, after, marks & near, self.bars)
        return known != (self.bars, self.pointer)


def without_pointer(planes: Planes, before: Planes, looks: Iterable[Look], click: Action) -> Planes:
    """Under it lies what lay there before. The clicked pixel takes the colour that keeps shapes whole, and as large."""
    pointer = 0
    for look in looks:
        if figure := _whole_figure(planes, look, click):
            pointer |= figure.pixels & planes[look.colour]
        elif click.kind == CLICK:  # it is fading, or partly hidden
            pointer |= planes[look.colour] & ~before[look.colour] & around(click.x, click.y)
    if not pointer:
        return planes
    clicked = pointer & px.rectangle(click.y, click.x, 1, 1)
    same = tuple(new & ~pointer | old & pointer for old, new in zip(before, planes, strict=True))
    guesses = (
        tuple(plane | clicked if c == colour else plane & ~clicked for c, plane in enumerate(same))
        for colour, near in enumerate(same)
        if near & px.grown(clicked)
    )
    return min([same, *guesses], key=lambda guess: (_fragments(guess, click), _imbalance(before, guess)))


def _fragments(planes: Planes, click: Action) -> int:
    return sum(1 for plane in planes for _ in px.patches(plane & around(click.x, click.y)))


def _imbalance(before: Planes, after: Planes) -> int:
    return sum(abs(old.bit_count() - new.bit_count()) for old, new in zip(before, after, strict=True))
