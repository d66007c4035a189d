"""What generators share: random placement, and the loop that throws away sketches outside their tier."""

from typing import Any

from f3_envs.arrays import Bytes, Ints
from f3_envs.errors import F3Error
from f3_envs.grid.board import NOWHERE, PICTURE, STRIDES, SWITCHED_OFF, on_screen, restart, settle
from f3_envs.grid.screen import CELLS, SIDE
from f3_envs.grid.solver import NO_SOLUTION, Search, explore
from f3_envs.grid.tiles import FLOOR, SOLID, VOID, WALL
from f3_envs.runtime.jit import hot
from f3_envs.runtime.streams import draw

SKETCH_LIMIT = 2000  # sketches for one candidate
_TRIES = 400  # random cells looked at for one placement
_TOO_LARGE = (
    f"A room must fit the {SIDE}x{SIDE} screen, walls included. Give lay_room() sides of at most {SIDE}."
)

Span = tuple[int, int]  # least and most


@hot
def pick(rng: Ints, bound: int) -> int:
    """A random integer below `bound`, without a division."""
    return (draw(rng, 0) >> 32) * bound >> 31


@hot
def within(rng: Ints, span: Span) -> int:
    return span[0] + pick(rng, span[1] - span[0] + 1)


@hot
def lay_room(picture: Bytes, rng: Ints, sides: Span, inside: int) -> None:
    """Draw a centred ring of wall, filled with `inside`."""
    if max(sides[0], sides[1]) > SIDE:
        raise F3Error(_TOO_LARGE)
    height, width = within(rng, sides), within(rng, sides)
    top, left = (SIDE - height) // 2, (SIDE - width) // 2
    for cell in range(CELLS):
        picture[cell] = VOID
    for row in range(height):
        for column in range(width):
            is_inside = 0 < row < height - 1 and 0 < column < width - 1
            picture[(top + row) * SIDE + left + column] = inside if is_inside else WALL


@hot
def cut_corners(picture: Bytes, rng: Ints, most: int) -> None:
    """Take a rectangle, of 2 to `most` cells each way, out of one or more corners of a room from `lay_room`."""
    if not most:
        return
    first, last = CELLS, 0
    for cell in range(CELLS):
        if picture[cell] != VOID:
            first, last = min(first, cell), cell
    corners = 1 + pick(rng, 15)  # a bit for each
    for corner in range(4):
        if not corners >> corner & 1:
            continue
        row, down = (last // SIDE, -1) if corner & 1 else (first // SIDE, 1)
        column, across = (last % SIDE, -1) if corner & 2 else (first % SIDE, 1)
        height, width = 2 + pick(rng, most - 1), 2 + pick(rng, most - 1)
        for y in range(height + 1):
            for x in range(width + 1):
                at_row, at_column = row + down * y, column + across * x
                if 0 <= at_row < SIDE and 0 <= at_column < SIDE:
                    picture[at_row * SIDE + at_column] = VOID if y < height and x < width else WALL


@hot
def find(picture: Bytes, rng: Ints, tile: int) -> int:
    """A random cell that holds `tile`, or NOWHERE."""
    for _ in range(_TRIES):
        cell = pick(rng, CELLS)
        if picture[cell] == tile:
            return cell
    return NOWHERE


@hot
def scatter(picture: Bytes, rng: Ints, tile: int, count: int) -> bool:
    """Put tiles on random floor cells. False if there was no room."""
    for _ in range(count):
        cell = find(picture, rng, FLOOR)
        if cell == NOWHERE:
            return False
        picture[cell] = tile
    return True


@hot
def open_sides(picture: Bytes, cell: int) -> int:
    count = 0
    for stride in STRIDES:
        count += on_screen(cell + stride) and not picture[cell + stride] & SOLID
    return count


@hot
def set_in_wall(picture: Bytes, rng: Ints, tile: int, count: int) -> bool:
    """Put solid tiles in place of walls that face an open cell. False if there was no room."""
    for _ in range(_TRIES):
        cell = pick(rng, CELLS)
        if count and picture[cell] == WALL and open_sides(picture, cell):
            picture[cell] = tile
            count -= 1
        if not count:
            return True
    return False


@hot
def sketch(picture: Bytes, rng: Ints, recipe: Any) -> bool:
    """A game's generator: draw a random picture, or return False."""
    return False


@hot
def furnish(level: Bytes) -> None:
    """A game's additions to a settled level: its starting tally and its notes."""


def draft(level: Bytes, layers: Bytes, rng: Ints, recipe: Any, search: Search) -> bool:
    """Template: sketch until a level needs its mechanic and has a shortest solution of the tier's length."""
    nodes, links, table, actions = search
    for _ in range(SKETCH_LIMIT):
        if not sketch(level[PICTURE:], rng, recipe):
            continue
        settle(level, layers)
        furnish(level)
        restart(level, nodes[0])
        node, length = explore(level, 0, 1, nodes, links, table, actions), 0
        while node > 0:
            node, length = links[node, 0], length + 1
        fits = recipe.actions[0] <= length <= recipe.actions[1]
        if fits and explore(level, 0, SWITCHED_OFF, nodes, links, table, actions) == NO_SOLUTION:
            return True
    return False
