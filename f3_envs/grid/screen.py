"""The screen and the actions that all grid games share. Importing this loads no compiler."""

import numpy as np

from f3_envs.arrays import Ints

SIDE = 16  # cells along one side of the screen
CELLS = SIDE * SIDE
CELL_PIXELS = 4
FRAME_SIDE = SIDE * CELL_PIXELS

# Action `FIRST_CLICK + SIDE * row + column` clicks a cell.
UP, DOWN, LEFT, RIGHT, RESTART, FIRST_CLICK = range(6)


def _symmetries() -> tuple[Ints, Ints]:
    cells, middle = np.arange(CELLS).reshape(SIDE, SIDE), SIDE + 1
    turned = [np.rot90(side, turns).ravel() for side in (cells, cells.T) for turns in range(4)]
    strides = [-SIDE, SIDE, -1, 1]
    keys = [[strides.index(view[middle + stride] - view[middle]) for stride in strides] for view in turned]
    restarts = np.full((len(keys), 1), RESTART)
    return np.array(turned), np.hstack([keys, restarts, FIRST_CLICK + np.array(turned)])


# For each of the screen's eight turns and mirrors: the plain cell that each cell shows, and the plain action that
# each action stands for. The first changes nothing.
PLAIN_CELL, PLAIN_ACTION = _symmetries()

# ARC-AGI-3's sixteen colours.
WHITE, SILVER, GREY, SLATE, CHARCOAL, BLACK, MAGENTA, PINK = range(8)
RED, BLUE, SKY, YELLOW, ORANGE, MAROON, GREEN, PURPLE = range(8, 16)
COLOUR_NAMES = (
    *("white", "silver", "grey", "slate", "charcoal", "black", "magenta", "pink"),
    *("red", "blue", "sky", "yellow", "orange", "maroon", "green", "purple"),
)
_HEX = (
    "FFFFFF CCCCCC 999999 666666 333333 000000 E53AA3 FF7BCC "
    "F93C31 1E93FF 88D8F1 FFDC00 FF851B 921231 4FCC30 A356D6"
)
PALETTE = np.frombuffer(bytes.fromhex(_HEX), dtype=np.uint8).reshape(16, 3)
