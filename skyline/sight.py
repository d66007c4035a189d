"""The observation: the window of tiles around a runner, and its scalars."""

import numpy as np

from f3_envs.arrays import Bytes, Floats, Ints
from f3_envs.runtime.jit import inlined
from f3_envs.runtime.simd import load, signed_floats, store
from skyline import fields as f
from skyline import terrain
from skyline.layout import COLUMNS, PLAYER_COLUMN, PLAYER_ROW, ROWS, SCALARS, TILE_CODES, TILE_SCALE, TILES
from skyline.physics import BODY_HEIGHT, GRACE_TICKS, RUN_SPEED, SPRING_SPEED
from skyline.terrain import beam_phase, byte, column_of, is_stomped, place, row_start, slab_phase, things_near

NEAR = 4 * f.TILE  # the reach of the two distance scalars
CODE_STEP = np.float32(1 / TILE_SCALE)

# By heading + 1.
FERRY_CODES = (TILE_CODES["mover_left"], TILE_CODES["mover_resting"], TILE_CODES["mover_right"])
LIFT_CODES = (TILE_CODES["mover_down"], TILE_CODES["mover_resting"], TILE_CODES["mover_up"])
ENEMY_CODES = (TILE_CODES["enemy_left"], TILE_CODES["enemy_left"], TILE_CODES["enemy_right"])

(
    SPEED_X,
    SPEED_Y,
    ON_GROUND,
    OFFSET_X,
    OFFSET_Y,
    JUMP_HELD,
    GRACE,
    LAUNCHED,
    CARRIED,
    ENEMY_DISTANCE,
    MOVER_DISTANCE,
) = range(TILES, TILES + len(SCALARS))


@inlined
def window_corner(level: Bytes, state: Ints) -> tuple[int, int]:
    """The level's column and row at the window's top left."""
    row = (state[f.Y] - BODY_HEIGHT // 2) >> f.TILE_SHIFT
    return column_of(level, state[f.X]) - PLAYER_COLUMN, row - PLAYER_ROW


@inlined
def paint(out: Floats, column: int, row: int, width: int, height: int, code: int) -> None:
    for r in range(max(row, 0), min(row + height, ROWS)):
        for c in range(max(column, 0), min(column + width, COLUMNS)):
            out[np.uint64(r * COLUMNS + c)] = np.float32(code) * CODE_STEP


@inlined
def nearer(distance: int, other: int) -> int:
    return other if abs(other) < abs(distance) else distance


@inlined
def see_things(level: Bytes, state: Ints, left: int, top: int, out: Floats) -> None:
    enemy = mover = NEAR
    first, last = things_near(level, left * f.TILE, (left + COLUMNS - 1) * f.TILE)
    for thing in range(first, last, f.THING_SIZE):
        kind, width, height = byte(level, thing + f.KIND), byte(level, thing + f.LENGTH), 1
        x, y, heading = place(level, thing, state[f.TICK])
        distance = x + width * f.TILE // 2 - state[f.X] if abs(y - state[f.Y]) <= NEAR else NEAR
        if kind == f.BEAM:
            code, width, height = beam_phase(level, thing, state[f.TICK]), 1, width
        elif kind == f.SLAB:
            code = slab_phase(level, thing, state)
        elif kind == f.ENEMY:
            if is_stomped(level, thing, state):
                continue
            code, enemy = ENEMY_CODES[heading + 1], nearer(enemy, distance)
        else:
            code = FERRY_CODES[heading + 1] if kind == f.FERRY else LIFT_CODES[heading + 1]
            mover = nearer(mover, distance)
        # Rounded so that a platform underfoot is always in the row below the runner.
        row = (y + f.TILE - BODY_HEIGHT // 2) >> f.TILE_SHIFT
        paint(out, ((x + f.TILE // 2) >> f.TILE_SHIFT) - left, row - top, width, height, code)
    out[ENEMY_DISTANCE] = enemy / NEAR
    out[MOVER_DISTANCE] = mover / NEAR


@inlined
def see(level: Bytes, state: Ints, out: Floats) -> None:
    """Write one runner's whole observation."""
    left, top = window_corner(level, state)
    for row in range(ROWS):
        codes = load(level, row_start(level, top + row) + left, COLUMNS)
        store(out, row * COLUMNS, signed_floats(codes) * (1 / TILE_SCALE))
    see_things(level, state, left, top, out)
    out[SPEED_X] = min(max(state[f.SPEED_X], -RUN_SPEED), RUN_SPEED) * (1 / RUN_SPEED)
    out[SPEED_Y] = state[f.SPEED_Y] * (1 / SPRING_SPEED)
    out[ON_GROUND] = state[f.ON_GROUND]
    out[OFFSET_X] = state[f.X] % f.TILE * (2 / f.TILE) - 1
    out[OFFSET_Y] = (state[f.Y] - BODY_HEIGHT // 2) % f.TILE * (2 / f.TILE) - 1
    out[JUMP_HELD] = state[f.JUMP_HELD]
    out[GRACE] = state[f.GRACE] * (1 / GRACE_TICKS)
    out[LAUNCHED] = state[f.LAUNCHED]
    out[CARRIED] = state[f.CARRY_X] / terrain.MOVER_SPEED
