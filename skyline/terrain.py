"""Reading a level in kernels: its tiles, and where each thing is at a tick.

Every lookup is clamped to the level, so no position can index out of bounds.
"""

import numpy as np

from f3_envs.arrays import Bytes, Ints
from f3_envs.runtime.jit import inlined
from skyline import fields as f
from skyline.layout import TILE_CODES

MOVER_SPEED = 16  # units a tick
MOVER_REST = 32  # ticks at each end of a track
MOVER_NOTICE = 16  # the last ticks of a rest, in which it shows where it will go
ENEMY_SPEED = 8

BEAM_PERIOD = 160  # ticks: off, charging (still harmless), on, fading (still deadly)
BEAM_CHARGES, BEAM_FIRES, BEAM_FADES = 64, 104, 140

SLAB_HOLDS = 36  # ticks from the first touch until it falls
SLAB_AWAY = 120

BEAM_OFF = TILE_CODES["beam_off"]
BEAM_CHARGING = TILE_CODES["beam_charging"]
BEAM_ON = TILE_CODES["beam_on"]
BEAM_FADING = TILE_CODES["beam_fading"]
SLAB_WHOLE = TILE_CODES["slab"]
SLAB_CRACKING = TILE_CODES["slab_cracking"]
SLAB_GONE = TILE_CODES["slab_gone"]


@inlined
def byte(level: Bytes, index: int) -> int:
    # An unsigned index spares numba's test for a negative one.
    return np.int64(level[np.uint64(index)])  # type: ignore[return-value]


@inlined
def column_of(level: Bytes, x: int) -> int:
    return min(max(x >> f.TILE_SHIFT, 0), byte(level, f.WIDTH) - 1)


@inlined
def row_start(level: Bytes, row: int) -> int:
    """The index of a row's column 0. The sky and the void go on for ever."""
    stored = min(max(row, -1), byte(level, f.HEIGHT)) + 1
    return f.GRID + stored * (byte(level, f.WIDTH) + f.BORDER_WIDTH) + f.BORDER_LEFT


@inlined
def tile_at(level: Bytes, x: int, y: int) -> int:
    column = min(max(x >> f.TILE_SHIFT, -1), byte(level, f.WIDTH))
    return np.int64(np.int8(byte(level, row_start(level, y >> f.TILE_SHIFT) + column)))  # type: ignore[return-value]


@inlined
def things_near(level: Bytes, left: int, right: int) -> tuple[int, int]:
    """Where the records begin and end that hold every thing within a tile of x = `left` to `right`."""
    first = byte(level, f.FIRST_THING + column_of(level, left))
    last = byte(level, f.LAST_THING + column_of(level, right))
    return f.THINGS + first * f.THING_SIZE, f.THINGS + last * f.THING_SIZE


@inlined
def place(level: Bytes, thing: int, tick: int) -> tuple[int, int, int]:
    """A thing's left and top, and its heading: 1 right or up, -1 left or down, 0 at rest."""
    x = byte(level, thing + f.LEFT) * f.TILE
    y = byte(level, thing + f.TOP) * f.TILE
    kind = byte(level, thing + f.KIND)
    span = byte(level, thing + f.SPAN)
    if span == 0:
        return x, y, 0
    if kind == f.ENEMY:
        speed, ticks_a_tile, rest = ENEMY_SPEED, f.TILE // ENEMY_SPEED, 0
    else:
        speed, ticks_a_tile, rest = MOVER_SPEED, f.TILE // MOVER_SPEED, MOVER_REST
    leg = rest + span * ticks_a_tile
    elapsed = tick + rest + byte(level, thing + f.PHASE) * ticks_a_tile
    clock: int = np.int64(np.uint32(elapsed) % np.uint32(2 * leg))  # type: ignore[assignment]
    if clock < leg:
        heading, along = 1, max(clock - rest, 0) * speed
    else:
        clock -= leg
        heading, along = -1, span * f.TILE - max(clock - rest, 0) * speed
    if clock < rest - MOVER_NOTICE:
        heading = 0
    if kind == f.LIFT:
        return x, y + span * f.TILE - along, heading
    return x + along, y, heading


@inlined
def beam_phase(level: Bytes, thing: int, tick: int) -> int:
    clock = (tick + byte(level, thing + f.PHASE) * (BEAM_PERIOD // 2)) % BEAM_PERIOD
    if clock < BEAM_FIRES:
        return BEAM_OFF if clock < BEAM_CHARGES else BEAM_CHARGING
    return BEAM_ON if clock < BEAM_FADES else BEAM_FADING


@inlined
def slab_phase(level: Bytes, thing: int, state: Ints) -> int:
    wait = state[f.SLAB_BACK + byte(level, thing + f.SLOT)] - state[f.TICK]
    if wait <= 0:
        return SLAB_WHOLE
    return SLAB_CRACKING if wait > SLAB_AWAY else SLAB_GONE


@inlined
def is_stomped(level: Bytes, thing: int, state: Ints) -> bool:
    return bool(state[f.STOMPED] >> byte(level, thing + f.SLOT) & 1)
