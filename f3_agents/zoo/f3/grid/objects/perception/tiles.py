"""A board whose tiles have no gaps looks like a few large shapes, until a click recolours one square of it."""

from typing import NamedTuple

from f3_agents.zoo.f3.grid.perception import pixels as px
from f3_agents.zoo.f3.grid.perception.pixels import Pixels, Planes
from f3_agents.zoo.f3.grid.perception.shapes import Thing, look_of, things_in

MOST_TILES = 150
FILLED = 0.6  # of a recoloured tile; a pointer or a badge may hide the rest


class Tiling(NamedTuple):
    side: int = 0
    corners: tuple[tuple[int, int], ...] = ()
    area: Pixels = 0  # of the tiles, without what the first frame draws over them

    def shapes(self, planes: Planes) -> list[Thing]:
        """Each tile whole, in its commonest colour, and the connected shapes of all else."""
        form = px.rectangle(0, 0, self.side, self.side)
        tiles = [
            look_of(px.commonest(planes, px.rectangle(y, x, self.side, self.side)), form).at(y, x)
            for y, x in self.corners
        ]
        return [*tiles, *things_in(tuple(plane & ~self.area for plane in planes))]


def find_tiling(first: Planes, before: Planes, after: Planes, x: int, y: int) -> Tiling | None:
    """From a click at this pixel, if it recoloured one square of a larger shape that is made of such squares."""
    clicked = px.rectangle(y, x, 1, 1)
    for old, new in zip(before, after, strict=True):
        for patch in px.patches(new & ~old):
            top, left, side, width = px.box_of(patch)
            square = px.rectangle(top, left, side, side)
            if side == width > 1 and square & clicked and patch.bit_count() > FILLED * side**2:
                plane = first[px.commonest(before, square)]
                shape = px.union(each for each in px.patches(plane) if each & square)
                if shape & ~square and (tiling := _cut(first, px.box_of(shape), top, left, side)):
                    return tiling
    return None


def _cut(first: Planes, board: px.Box, top: int, left: int, side: int) -> Tiling | None:
    if any(length % side for length in (top - board.y, left - board.x, board.height, board.width)):
        return None
    rows, columns = range(board.y, board.y + board.height, side), range(board.x, board.x + board.width, side)
    corners = tuple((y, x) for y in rows for x in columns)
    if not 1 < len(corners) <= MOST_TILES:
        return None
    squares = (px.rectangle(y, x, side, side) for y, x in corners)
    return Tiling(side, corners, px.union(square & first[px.commonest(first, square)] for square in squares))
