"""Actions in ARC-AGI-3's vocabulary, and their numbers in our grid envs."""

from typing import NamedTuple

from f3_envs.grid import screen

RESET, UP, DOWN, LEFT, RIGHT, INTERACT, CLICK, UNDO = range(8)
MOVES = (UP, DOWN, LEFT, RIGHT)
NAMES = ("reset", "up", "down", "left", "right", "interact", "click", "undo")


class Action(NamedTuple):
    kind: int
    x: int = 0  # of the clicked pixel
    y: int = 0


def grid_kinds(action_count: int) -> tuple[int, ...]:
    """The kinds of action that one of our grid envs accepts."""
    return (RESET, *MOVES, CLICK) if action_count > screen.FIRST_CLICK else (RESET, *MOVES)


def to_grid_action(action: Action) -> int:
    if action.kind == CLICK:
        row, column = action.y // screen.CELL_PIXELS, action.x // screen.CELL_PIXELS
        return screen.FIRST_CLICK + screen.SIDE * row + column
    return (screen.RESTART, screen.UP, screen.DOWN, screen.LEFT, screen.RIGHT)[action.kind]
