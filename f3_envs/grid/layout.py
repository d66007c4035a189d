"""Where a board is drawn. Levels are stored centred; the `layout` twist moves and enlarges them."""

from f3_envs.arrays import Bytes
from f3_envs.grid.board import HEIGHT, LEFT_EDGE, START_CELL, START_TALLY, TOP, WIDTH
from f3_envs.grid.screen import SIDE
from f3_envs.runtime.jit import hot
from f3_envs.runtime.streams import mix

CENTRED = -1  # in place of a layout seed
OFF_BOARD = -1


@hot
def box(level: Bytes) -> tuple[int, int, int, int]:
    """The stored board's top, left, height and width. Adding 0 makes the bytes signed."""
    return level[TOP] + 0, level[LEFT_EDGE] + 0, level[HEIGHT] + 0, level[WIDTH] + 0


@hot
def placement(level: Bytes, layout: int) -> tuple[int, int, int]:
    """The board's top and left on the screen, and how many screen cells wide each of its cells is."""
    top, left, height, width = box(level)
    if layout == CENTRED:
        return top, left, 1
    scale = 2 if 2 * max(height, width) <= SIDE else 1
    rows = max(1, SIDE - scale * height)  # the bottom row stays free for the counter, if it can
    columns = SIDE - scale * width + 1
    shape = ((height * 256 + width) * 256 + level[START_CELL]) * 256 + level[START_TALLY]
    spot = mix(mix(layout) ^ shape) % (rows * columns)
    if scale == 1 and spot == top * columns + left:
        spot = (spot + 1) % (rows * columns)
    return spot // columns, spot % columns, scale


@hot
def board_cell(level: Bytes, layout: int, screen_cell: int) -> int:
    """The cell of the level that is drawn at `screen_cell`, or OFF_BOARD."""
    top, left, height, width = box(level)
    screen_top, screen_left, scale = placement(level, layout)
    row = (screen_cell // SIDE - screen_top) // scale
    column = (screen_cell % SIDE - screen_left) // scale
    return (top + row) * SIDE + left + column if 0 <= row < height and 0 <= column < width else OFF_BOARD


def screen_cell(level: Bytes, layout: int, cell: int) -> int:
    top, left, _, _ = box(level)
    screen_top, screen_left, scale = placement(level, layout)
    return (screen_top + scale * (cell // SIDE - top)) * SIDE + screen_left + scale * (cell % SIDE - left)
