"""A grid's cells as text. It depends on the frame alone, so it tells no more than the picture does."""

import numpy as np

from f3_envs.arrays import Array

SYMBOLS = "AbEfGhJkMnQsTwYz"  # by colour. None suggests a role, or looks like another, a move or a label


def board_text(cells: Array) -> str:
    """Without the margin in the colour of the screen's corner. The labels are the screen's, as those of clicks are."""
    shown = cells != cells[0, 0]
    rows, columns = (range(own.min(), own.max() + 1) for own in np.nonzero(shown if shown.any() else ~shown))
    lines = ["  " + "".join(f"{column:3}" for column in columns)]
    lines += [f"{row:2}" + "".join(f"{SYMBOLS[cells[row, c]]:>3}" for c in columns) for row in rows]
    return "\n".join(lines)


def changes_text(before: Array, after: Array) -> str:
    return ", ".join(
        f"({row},{column}) {SYMBOLS[before[row, column]]}>{SYMBOLS[after[row, column]]}"
        for row, column in np.argwhere(before != after)
    )
