"""Sets of pixels as the bits of an integer, which makes moving and overlapping them single operations."""

import functools
import zlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np

from f3_envs.arrays import Bools, Bytes
from f3_envs.grid.screen import FRAME_SIDE

SIDE, COLOURS = FRAME_SIDE, 16
STRIDE = SIDE + 1  # a spare column keeps a row's neighbours from wrapping into the next
_FIRST_COLUMN = sum(1 << STRIDE * y for y in range(SIDE))

Pixels: TypeAlias = int
Planes: TypeAlias = tuple[Pixels, ...]  # a frame, by colour


class Box(NamedTuple):
    y: int
    x: int
    height: int
    width: int


@functools.lru_cache(maxsize=4096)
def rectangle(y: int, x: int, height: int, width: int) -> Pixels:
    """The part of it that lies in the frame."""
    top, left, bottom, right = max(y, 0), max(x, 0), min(y + height, SIDE), min(x + width, SIDE)
    if top >= bottom or left >= right:
        return 0
    column = _FIRST_COLUMN >> STRIDE * (SIDE - (bottom - top))
    return column * ((1 << right - left) - 1) << STRIDE * top + left


FRAME = rectangle(0, 0, SIDE, SIDE)


def from_mask(mask: Bools) -> Pixels:
    padded = np.zeros((len(mask), STRIDE), bool)
    padded[:, : mask.shape[1]] = mask
    return int.from_bytes(np.packbits(padded, bitorder="little").tobytes(), "little")


def to_mask(pixels: Pixels, height: int = SIDE, width: int = SIDE) -> Bools:
    data = np.frombuffer(pixels.to_bytes(STRIDE * height // 8 + 1, "little"), np.uint8)
    return (
        np.unpackbits(data, count=STRIDE * height, bitorder="little").reshape(height, STRIDE)[:, :width] > 0
    )


def planes_of(frame: Bytes) -> Planes:
    counts = np.bincount(frame.ravel(), minlength=COLOURS)
    return tuple(from_mask(frame == colour) if counts[colour] else 0 for colour in range(COLOURS))


def frame_of(planes: Planes) -> Bytes:
    return np.asarray(np.argmax([to_mask(plane) for plane in planes], axis=0), np.uint8)


def union(sets: Iterable[Pixels]) -> Pixels:
    total = 0
    for pixels in sets:
        total |= pixels
    return total


def difference(before: Planes, after: Planes) -> Pixels:
    return union(old ^ new for old, new in zip(before, after, strict=True))


def checksum(planes: Planes) -> int:
    """0 if they are empty. Python's own hash of an integer takes pixels that are 61 bits apart for the same."""
    data = b"".join(plane.to_bytes(STRIDE * SIDE // 8, "little") for plane in planes)
    return zlib.crc32(data) if any(planes) else 0


def commonest(planes: Planes, pixels: Pixels) -> int:
    """The colour of most of these pixels."""
    return max(range(len(planes)), key=lambda colour: (planes[colour] & pixels).bit_count())


def grown(pixels: Pixels) -> Pixels:
    """With their neighbours, corners counting."""
    pixels |= pixels << 1 | pixels >> 1
    return (pixels | pixels << STRIDE | pixels >> STRIDE) & FRAME


def patches(pixels: Pixels) -> Iterator[Pixels]:
    """The connected parts, corners counting."""
    while pixels:
        patch = pixels & -pixels
        while (larger := grown(patch) & pixels) != patch:
            patch = larger
        yield patch
        pixels ^= patch


def box_of(pixels: Pixels) -> Box:
    top, bottom = ((pixels & -pixels).bit_length() - 1) // STRIDE, (pixels.bit_length() - 1) // STRIDE
    rows, columns = pixels >> STRIDE * top, 0
    while rows:
        columns |= rows & (1 << SIDE) - 1
        rows >>= STRIDE
    left = (columns & -columns).bit_length() - 1
    return Box(top, left, bottom + 1 - top, columns.bit_length() - left)
