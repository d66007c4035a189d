"""The two arrays that rules work on: a level, which never changes, and a position on it.

A cell is `SIDE * row + column`. Walls enclose every board, so a step from an open cell stays on the screen.
"""

import numpy as np

from f3_envs.arrays import Bytes, Ints
from f3_envs.errors import F3Error
from f3_envs.grid.screen import CELLS, SIDE
from f3_envs.grid.tiles import BENEATH, FINAL, GOAL, IS_PLAYER, SOLID, VOID
from f3_envs.runtime.jit import hot, kernel

# A level. It starts with each cell's ground, so `level[cell]` is a tile.
NOTES = CELLS  # one byte a cell for the game's own use
PICTURE = 2 * CELLS  # each cell as it looks at the start
START_MARKS = 3 * CELLS
START_CELL, START_TALLY, GOAL_CELL, TOP, LEFT_EDGE, HEIGHT, WIDTH = range(
    START_MARKS + CELLS // 8, START_MARKS + CELLS // 8 + 7
)
LEVEL_SIZE = WIDTH + 2

# A position.
AT = 0  # the player's cell
TALLY = 1  # what is visibly left to do: boxes off their targets, shut doors
PENDING = 2  # clicks that the `delay` twist holds back
USES = 3  # the mechanism that the `repeat` twist is counting, and its count
MARKS = 4  # one bit a cell: a box, an open door, a node's colour
POSITION_SIZE = MARKS + CELLS // 64

NOWHERE = 0  # a corner of the screen, where no player or goal can be
STRIDES = (-SIDE, SIDE, -1, 1)  # by action
DEAD_END = -1  # a rule's outcome beside RUNNING, WON and LOST: play goes on, but only a restart can win
SWITCHED_OFF = 0  # a value of `repeat` under which no mechanism ever works

OFF_SCREEN = f"A cell is off the {SIDE}x{SIDE} screen. Enclose the board in walls, and let no rule pass them."


@hot
def on_screen(cell: int) -> bool:
    return 0 <= cell < CELLS


@hot
def is_marked(position: Ints, cell: int) -> bool:
    return on_screen(cell) and bool(position[MARKS + (cell >> 6)] >> (cell & 63) & 1)


@hot
def flip_mark(position: Ints, cell: int) -> None:
    if not on_screen(cell):
        raise F3Error(OFF_SCREEN)
    position[MARKS + (cell >> 6)] ^= 1 << (cell & 63)


@hot
def operate(position: Ints, cell: int, repeat: int) -> bool:
    """Use the mechanism in a cell, and say whether it works: it does every `repeat` uses."""
    if repeat <= 1:
        return repeat != SWITCHED_OFF
    uses = position[USES] // CELLS + 1 if position[USES] % CELLS == cell else 1
    position[USES] = 0 if uses == repeat else uses * CELLS + cell
    return bool(uses == repeat)


@hot
def restart(level: Bytes, position: Ints) -> None:
    for field in range(POSITION_SIZE):
        position[field] = 0
    position[AT] = level[START_CELL]
    position[TALLY] = level[START_TALLY]
    for byte in range(CELLS // 8):
        position[MARKS + (byte >> 3)] |= np.int64(level[START_MARKS + byte]) << 8 * (byte & 7)


@hot
def distance(cell: int, other: int) -> int:
    return abs(cell // SIDE - other // SIDE) + abs(cell % SIDE - other % SIDE)


@hot
def settle(level: Bytes, layers: Bytes) -> None:
    """Fill in a level from its picture."""
    for field in range(START_MARKS, LEVEL_SIZE):
        level[field] = 0
    top, left, bottom, right = SIDE, SIDE, 0, 0
    for cell in range(CELLS):
        tile = level[PICTURE + cell]
        level[NOTES + cell] = 0
        level[cell] = tile
        if tile == VOID:
            continue
        top, bottom = min(top, cell // SIDE), cell // SIDE
        left, right = min(left, cell % SIDE), max(right, cell % SIDE)
        if layers[IS_PLAYER, tile]:
            level[START_CELL] = cell
            tile = layers[BENEATH, tile]
        if tile == GOAL:
            level[GOAL_CELL] = cell
        if layers[BENEATH, tile] != tile:
            level[START_MARKS + (cell >> 3)] |= 1 << (cell & 7)
        level[cell] = layers[BENEATH, tile]
    level[TOP], level[LEFT_EDGE] = top, left
    level[HEIGHT], level[WIDTH] = bottom - top + 1, right - left + 1


@kernel
def walk(tiles: Bytes, start: int) -> Ints:
    """Steps from `start` to each cell, or -1, around solid tiles and never past a goal."""
    if not on_screen(start):
        raise F3Error(OFF_SCREEN)
    steps = np.empty(CELLS, np.int64)
    queue = np.empty(CELLS, np.int64)
    for cell in range(CELLS):
        steps[cell] = -1
    steps[start], queue[0] = 0, start
    head, tail = 0, 1
    while head < tail:
        cell = queue[head]
        head += 1
        if tiles[cell] & FINAL and cell != start:
            continue
        for stride in STRIDES:
            if on_screen(cell + stride) and steps[cell + stride] < 0 and not tiles[cell + stride] & SOLID:
                steps[cell + stride] = steps[cell] + 1
                queue[tail] = cell + stride
                tail += 1
    return steps


def start_position(level: Bytes) -> Ints:
    position = np.empty(POSITION_SIZE, np.int64)
    restart(level, position)
    return position


def picture_of(level: Bytes) -> Bytes:
    return level[PICTURE : PICTURE + CELLS]
