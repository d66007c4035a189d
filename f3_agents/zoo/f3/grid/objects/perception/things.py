"""A thing is a connected shape of one colour in one place. An object is things that touch and move together."""

import functools
import weakref
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from f3_agents.zoo.f3.grid.objects.perception import pixels as px
from f3_agents.zoo.f3.grid.objects.perception.pixels import SIDE, STRIDE, Pixels, Planes
from f3_envs.arrays import Bools

LARGEST = SIDE * SIDE // 10  # pixels; a larger shape is scenery


class Look:
    """A colour and a form: pixels, moved to the frame's corner. Equal looks are one object, made by `look_of`."""

    def __init__(self, colour: int, form: Pixels) -> None:
        self.colour, self.form, self.size = colour, form, form.bit_count()
        _, _, self.height, self.width = px.box_of(form)
        self._placed: dict[tuple[int, int], Thing] = {}

    def at(self, y: int, x: int) -> "Thing":
        if (thing := self._placed.get((y, x))) is None:
            thing = self._placed[y, x] = Thing(self, y, x)
        return thing

    @cached_property
    def mask(self) -> Bools:
        return px.to_mask(self.form, self.height, self.width)

    @cached_property
    def turns(self) -> tuple[Pixels, ...]:
        """Its form after 0 to 3 quarter turns, then the same for its mirror image."""
        return tuple(px.from_mask(np.rot90(m, k)) for m in (self.mask, self.mask[:, ::-1]) for k in range(4))

    @cached_property
    def solid(self) -> "Look":
        """With its holes filled."""
        free = np.pad(~self.mask, 1, constant_values=True)
        outside = np.pad(np.zeros_like(self.mask), 1, constant_values=True)
        while True:
            before = outside.sum()
            outside[1:-1, 1:-1] |= (
                outside[:-2, 1:-1] | outside[2:, 1:-1] | outside[1:-1, :-2] | outside[1:-1, 2:]
            )
            outside &= free
            if outside.sum() == before:
                return look_of(self.colour, px.from_mask(~outside[1:-1, 1:-1]))

    @cached_property
    def hole(self) -> "Thing | None":
        """What it encloses, placed as if it were in the frame's corner."""
        inside = self.solid.form & ~self.form
        return thing_of(self.colour, inside) if inside else None

    @cached_property
    def unscaled(self) -> "Look":
        """The smallest picture of which it is an enlargement."""
        for scale in range(min(self.height, self.width), 1, -1):
            small = self.mask[::scale, ::scale]
            if np.array_equal(small.repeat(scale, 0).repeat(scale, 1), self.mask):
                return look_of(self.colour, px.from_mask(small))
        return self


class Thing:
    """Equal things are one object, made by `Look.at`, so that states compare and hash quickly."""

    __slots__ = ("colour", "inside", "look", "middle", "pixels", "x", "y")

    def __init__(self, look: Look, y: int, x: int) -> None:
        self.look, self.colour, self.y, self.x = look, look.colour, y, x
        self.middle = y + (look.height - 1) / 2, x + (look.width - 1) / 2
        self.inside = 0 <= y <= SIDE - look.height and 0 <= x <= SIDE - look.width
        shown, shift = look.form & px.rectangle(-y, -x, SIDE, SIDE), y * STRIDE + x
        self.pixels = shown << shift if shift >= 0 else shown >> -shift

    @property
    def box(self) -> Pixels:
        return px.rectangle(self.y, self.x, self.look.height, self.look.width)

    def moved(self, dy: int, dx: int) -> "Thing":
        return self.look.at(self.y + dy, self.x + dx)

    def painted(self, colour: int) -> "Thing":
        return self if colour == self.colour else look_of(colour, self.look.form).at(self.y, self.x)

    def distance(self, other: "Thing") -> float:
        """Between their middles, along rows and columns."""
        return abs(self.middle[0] - other.middle[0]) + abs(self.middle[1] - other.middle[1])


# A thing keeps its number through a level, and is None while it is gone.
Things: TypeAlias = tuple[Thing | None, ...]
Pose: TypeAlias = tuple[tuple[Look, int, int], ...]  # an object's things, each with its row and column in it


class State(NamedTuple):
    things: Things
    scenery: int = 0  # a hash of how all else differs from the level's first frame


_LOOKS: weakref.WeakValueDictionary[tuple[int, Pixels], Look] = weakref.WeakValueDictionary()


def look_of(colour: int, form: Pixels) -> Look:
    if (look := _LOOKS.get((colour, form))) is None:
        look = _LOOKS[colour, form] = Look(colour, form)
    return look


def thing_of(colour: int, pixels: Pixels) -> Thing:
    y, x, _, _ = px.box_of(pixels)
    return look_of(colour, pixels >> y * STRIDE + x).at(y, x)


@functools.lru_cache(maxsize=256)
def _things_in(colour: int, plane: Pixels) -> tuple[Thing, ...]:
    return tuple(thing_of(colour, patch) for patch in px.patches(plane) if patch.bit_count() <= LARGEST)


def things_in(planes: Planes) -> list[Thing]:
    return [thing for colour, plane in enumerate(planes) for thing in _things_in(colour, plane)]


def get(things: Things, number: int) -> Thing | None:
    return things[number] if 0 <= number < len(things) else None


def present(things: Things, numbers: Iterable[int] | None = None) -> dict[int, Thing]:
    """Those of these numbers, or of all, that are not gone."""
    if numbers is None:
        return {number: thing for number, thing in enumerate(things) if thing}
    count = len(things)
    return {number: thing for number in numbers if number < count and (thing := things[number])}


def corner(things: Collection[Thing]) -> tuple[int, int]:
    """The top and left of the box around them."""
    return min(thing.y for thing in things), min(thing.x for thing in things)


def pose_of(things: Collection[Thing]) -> Pose:
    top, left = corner(things)
    return tuple((thing.look, thing.y - top, thing.x - left) for thing in things)


def with_marks(things: Things, number: int) -> list[int]:
    """A thing, and those that lie within its box."""
    if (owner := things[number]) is None:
        return [number]
    outside = ~owner.box
    return [
        number,
        *(n for n, mark in enumerate(things) if mark and n != number and not mark.pixels & outside),
    ]


def packed(things: Sequence[Thing | None]) -> Things:
    """Without the gone ones at the end, so that a state is the same before a thing came and after it went."""
    end = len(things)
    while end and things[end - 1] is None:
        end -= 1
    return tuple(things[:end])


def touching_groups(things: dict[int, Thing]) -> list[tuple[int, ...]]:
    groups: list[tuple[Pixels, tuple[int, ...]]] = []
    for number, thing in things.items():
        near = px.grown(thing.pixels)
        joined = [group for group in groups if group[0] & near]
        groups = [group for group in groups if not group[0] & near]
        members = sorted([number, *(other for _, numbers in joined for other in numbers)])
        groups.append((thing.pixels | px.union(pixels for pixels, _ in joined), tuple(members)))
    return [numbers for _, numbers in groups]
