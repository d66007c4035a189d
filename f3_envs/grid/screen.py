"""The screen and the actions that all grid games share. Importing this loads no compiler."""

import numpy as np

SIDE = 16  # cells along one side of the screen
CELLS = SIDE * SIDE
CELL_PIXELS = 4
FRAME_SIDE = SIDE * CELL_PIXELS

# Action `FIRST_CLICK + SIDE * row + column` clicks a cell.
UP, DOWN, LEFT, RIGHT, RESTART, FIRST_CLICK = range(6)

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
