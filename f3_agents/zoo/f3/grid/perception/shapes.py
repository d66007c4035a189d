"""A thing is a connected shape of one colour in one place."""

import functools
import weakref
from functools import cached_property

import numpy as np

from f3_agents.zoo.f3.grid.perception import pixels as px
from f3_agents.zoo.f3.grid.perception.pixels import SIDE, STRIDE, Pixels, Planes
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
        from scipy.ndimage import binary_fill_holes

        return look_of(self.colour, px.from_mask(binary_fill_holes(self.mask)))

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
