"""Kinds of cell. A kind is an appearance: a plain colour, or a pattern of several. Sets of kinds are bit masks."""

from collections.abc import Iterator

from f3_envs.arrays import Bytes
from f3_envs.runtime.jit import hot

COLOURS = 16
OUTSIDE = 16  # beyond the frame, or in an ignored region
FIRST_PATTERN = 17
KINDS = 63  # so that a set of them fits a signed 64-bit integer
NONE = -1  # in place of a kind or a cell
SCARCE = 12  # cells. A kind with more is scenery

_NAMES = "white silver grey slate charcoal black magenta pink red blue sky yellow orange maroon green purple"


@hot
def kinds_in(cells: Bytes) -> int:
    mask = 0
    for kind in cells:
        mask |= 1 << kind
    return mask


def members(mask: int) -> Iterator[int]:
    while mask:
        yield (mask & -mask).bit_length() - 1
        mask &= mask - 1


def names(kinds: int) -> str:
    return " and ".join(map(name, members(kinds)))


def name(kind: int) -> str:
    if kind >= FIRST_PATTERN:
        return f"pattern {kind - OUTSIDE}"
    return "the edge" if kind == OUTSIDE else _NAMES.split()[kind]
