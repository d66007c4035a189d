"""The public names for writing a compiled game. docs/games.md explains them, and importing this loads numba."""

from f3_envs.arrays import Bools, Bytes, Doubles, Ints
from f3_envs.game import Engine, Game, Level, Preset, Shift, Unsolved
from f3_envs.grid.board import (
    AT,
    DEAD_END,
    NOTES,
    NOWHERE,
    START_CELL,
    START_TALLY,
    STRIDES,
    TALLY,
    flip_mark,
    is_marked,
    operate,
    picture_of,
    walk,
)
from f3_envs.grid.game import GridGame
from f3_envs.grid.screen import (
    CELLS,
    CHARCOAL,
    GREEN,
    GREY,
    MAGENTA,
    MAROON,
    ORANGE,
    PINK,
    RED,
    SIDE,
    SILVER,
    SKY,
    YELLOW,
)
from f3_envs.grid.sketch import Span, cut_corners, find, lay_room, pick, scatter, set_in_wall, within
from f3_envs.grid.text import require_one
from f3_envs.grid.tiles import (
    BACKDROP,
    CLICKABLE,
    DECOY,
    FINAL,
    FLOOR,
    GOAL,
    PLAIN_FLOOR,
    PLAYER,
    PLAYER_AND_GOAL,
    SOLID,
    WALL,
    Tile,
)
from f3_envs.runtime.episode import (
    HEADER,
    LOST,
    PROGRESS,
    PROGRESS_FULL,
    RUNNING,
    STATUS,
    WON,
    begin_episode,
    begin_step,
    end_step,
)
from f3_envs.runtime.jit import hot, kernel
from f3_envs.textfiles import Malformed

# fmt: off
__all__ = [
    "AT", "BACKDROP", "CELLS", "CHARCOAL", "CLICKABLE", "DEAD_END", "DECOY", "FINAL", "FLOOR", "GOAL",
    "GREEN", "GREY", "HEADER", "LOST", "MAGENTA", "MAROON", "NOTES", "NOWHERE", "ORANGE", "PINK",
    "PLAIN_FLOOR", "PLAYER", "PLAYER_AND_GOAL", "PROGRESS", "PROGRESS_FULL", "RED", "RUNNING", "SIDE",
    "SILVER", "SKY", "SOLID", "START_CELL", "START_TALLY", "STATUS", "STRIDES", "TALLY", "WALL", "WON",
    "YELLOW", "Bools", "Bytes", "Doubles", "Engine", "Game", "GridGame", "Ints", "Level", "Malformed",
    "Preset", "Shift", "Span", "Tile", "Unsolved", "begin_episode", "begin_step", "cut_corners", "end_step",
    "find", "flip_mark", "hot", "is_marked", "kernel", "lay_room", "operate", "pick", "picture_of",
    "require_one", "scatter", "set_in_wall", "walk", "within",
]
# fmt: on
