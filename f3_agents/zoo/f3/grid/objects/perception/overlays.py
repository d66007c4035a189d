"""What is drawn over the board and is no part of it: bars at the edge, and the mark that a click leaves."""

from collections.abc import Iterable

from f3_agents.zoo.f3.grid.objects.perception import pixels as px
from f3_agents.zoo.f3.grid.objects.perception.pixels import SIDE, Pixels, Planes
from f3_agents.zoo.f3.grid.objects.perception.things import thing_of

MARGIN = 4  # pixels from the edge within which a bar lies
INTERIOR = px.rectangle(MARGIN, MARGIN, SIDE - 2 * MARGIN, SIDE - 2 * MARGIN)
THICKEST = 2
POINTER_REACH = 5  # pixels from a click
SMALLEST_POINTER = 4


def _stays_at_the_edge(planes: Planes, patch: Pixels) -> bool:
    """Whether the shape that shows there does, unlike a thing that has come from the board."""
    return any(
        shape & patch and not shape & INTERIOR
        for plane in planes
        if plane & patch
        for shape in px.patches(plane)
    )


def bar_lines(before: Planes, after: Planes, pointer: Pixels) -> Pixels:
    """The rows and columns in which a thin patch at the edge changed by itself."""
    lines = 0
    for patch in px.patches(px.difference(before, after) & ~pointer):
        y, x, height, width = px.box_of(patch)
        across = height <= THICKEST and (y + height <= MARGIN or y >= SIDE - MARGIN)
        down = width <= THICKEST and (x + width <= MARGIN or x >= SIDE - MARGIN)
        if (across or down) and not any(_stays_at_the_edge(planes, patch) for planes in (before, after)):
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


def around(x: int, y: int) -> Pixels:
    return px.rectangle(y - POINTER_REACH, x - POINTER_REACH, 2 * POINTER_REACH + 1, 2 * POINTER_REACH + 1)


def pointer_colours(before: Planes, after: Planes, x: int, y: int) -> list[int]:
    """Those in which a thin figure has appeared, with the clicked pixel as its centre of symmetry."""
    colours = []
    for colour, (old, new) in enumerate(zip(before, after, strict=True)):
        figure = new & ~old & around(x, y)
        pairs = figure & figure >> 1
        if figure.bit_count() >= SMALLEST_POINTER and not pairs & pairs >> px.STRIDE:
            thing = thing_of(colour, figure)
            if thing.middle == (y, x) and len(set(thing.look.turns)) == 1:
                colours.append(colour)
    return colours


def without_pointer(planes: Planes, before: Planes, colours: Iterable[int], x: int, y: int) -> Planes:
    """Under it lies what lay there before, or the background if that better keeps the amount of each colour."""
    pointer = px.union(planes[colour] & ~before[colour] for colour in colours) & around(x, y)
    if not pointer:
        return planes
    background = _background(planes, pointer)
    clicked = pointer & px.rectangle(y, x, 1, 1)
    same = tuple(new & ~pointer | old & pointer for old, new in zip(before, planes, strict=True))
    bare = tuple(plane | clicked if c == background else plane & ~clicked for c, plane in enumerate(same))
    return min(same, bare, key=lambda guess: _imbalance(before, guess))


def _background(planes: Planes, pixels: Pixels) -> int:
    rim = px.grown(pixels) & ~pixels
    return max(range(len(planes)), key=lambda colour: (planes[colour] & rim).bit_count())


def _imbalance(before: Planes, after: Planes) -> int:
    return sum(abs(old.bit_count() - new.bit_count()) for old, new in zip(before, after, strict=True))
