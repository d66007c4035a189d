"""A search for a deathless run, through the real physics.

It is best-first on the distance to the goal, the time spent, and how crowded a place already is. States
that look alike are merged, so it is quick but not complete: failing proves nothing.
"""

from collections.abc import Sequence

import numpy as np

from f3_envs.arrays import Bytes, Ints
from f3_envs.game import Unsolved
from f3_envs.runtime.episode import STATUS, STEPS, WON
from f3_envs.runtime.jit import hot
from f3_envs.runtime.streams import mix
from skyline import fields as f
from skyline.physics import (
    ACTIONS,
    BODY_HEIGHT,
    GO_RIGHT,
    IDLE,
    JUMP,
    TICKS_A_DECISION,
    decide,
    enter,
    is_floor,
    is_wall,
)
from skyline.terrain import byte, column_of, things_near, tile_at

# Each attempt's decisions a move, and its limit in nodes. Generated worlds must yield to the first two:
# a run that changes keys only every other decision shows that no jump needs perfect timing.
GENERATED_ATTEMPTS = ((2, 8_000), (2, 60_000))
ALL_ATTEMPTS = (*GENERATED_ATTEMPTS, (1, 500_000))

MOVES = (GO_RIGHT, JUMP + GO_RIGHT, 0, 3, 1, 4, IDLE)  # the last is a long wait
WAIT = 6  # decisions
DISTANCE_COST, STEP_COST, CROWD_COST = 8, 1, 3
PRIORITIES = 1 << 14
FAR = 1000  # tiles
SKY = 8  # rows above the level that the distance map covers
JUMP_REACH, SPRING_REACH = 3, 7  # tiles
PARENT, ACTION, NEXT = range(3)  # a node's links
NO_NODE = -1


@hot
def mark_rise(rise: Ints, column: int, row: int, reach: int) -> None:
    """Note that a runner can rise into the cells above this floor, and beside them."""
    for r in range(max(row + SKY - reach, 0), row + SKY):
        for c in range(max(column - 1, 0), min(column + 2, rise.shape[1])):
            rise[r, c] = 1


@hot
def map_distances(level: Bytes, distances: Ints, rise: Ints, queue: Ints) -> None:
    """Tiles to the goal for a runner that can glide sideways, but rise only near a floor."""
    rows, width = distances.shape
    count = 0
    for row in range(-SKY, rows - SKY):
        for column in range(width):
            tile = tile_at(level, column * f.TILE, row * f.TILE)
            if tile == f.GOAL:
                distances[row + SKY, column] = 0
                queue[count] = (row + SKY) * width + column
                count += 1
            elif is_floor(tile) and not is_wall(tile_at(level, column * f.TILE, (row - 1) * f.TILE)):
                mark_rise(rise, column, row, SPRING_REACH if tile == f.SPRING else JUMP_REACH)
    for index in range(byte(level, f.THING_COUNT)):
        thing = f.THINGS + index * f.THING_SIZE
        kind, span = byte(level, thing + f.KIND), byte(level, thing + f.SPAN)
        across, down = (0, span) if kind == f.LIFT else (span, 0)
        if kind != f.BEAM:
            left, bottom = byte(level, thing + f.LEFT), byte(level, thing + f.TOP) + down
            for column in range(left, left + byte(level, thing + f.LENGTH) + across):
                mark_rise(rise, column, bottom, JUMP_REACH + down)
    done = 0
    while done < count:
        row, column = divmod(queue[done], width)
        done += 1
        for r, c in ((row, column - 1), (row, column + 1), (row - 1, column), (row + 1, column)):
            if not (0 <= r < rows and 0 <= c < width) or distances[r, c] != FAR:
                continue
            tile = tile_at(level, c * f.TILE, (r - SKY) * f.TILE)
            if is_wall(tile) or (r > row and not rise[row, column]) or (r < row and tile == f.LEDGE):
                continue
            distances[r, c] = distances[row, column] + 1
            queue[count] = r * width + c
            count += 1


@hot
def is_timed(level: Bytes, state: Ints) -> bool:
    """Whether the tick can matter here."""
    first, last = things_near(level, state[f.X] - f.TILE, state[f.X] + 2 * f.TILE)
    return first < last


@hot
def likeness(state: Ints, timed: bool, stride: int) -> int:
    """A hash that states share if they are near enough in place, speed and time."""
    grain = 4 + stride
    key = (state[f.X] >> grain) * 4096 + (state[f.Y] >> grain)
    key = (key * 64 + (state[f.SPEED_X] >> grain - 2)) * 64 + (state[f.SPEED_Y] >> grain - 2)
    key = (key * 2 + state[f.JUMP_HELD]) * 2 + state[f.ON_GROUND]
    return mix(key * 4096 + (state[f.TICK] >> 4 if timed else 0)) | 1


@hot
def is_new(seen: Ints, key: int) -> bool:
    """Add a key to an open-addressed table, whose size is a power of two."""
    slot = (key >> 1) & (len(seen) - 1)
    while seen[slot] != 0:
        if seen[slot] == key:
            return False
        slot = (slot + 1) & (len(seen) - 1)
    seen[slot] = key
    return True


@hot
def search(
    level: Bytes,
    distances: Ints,
    nodes: Ints,
    links: Ints,
    heads: Ints,
    seen: Ints,
    crowds: Ints,
    stride: int,
    max_steps: int,
) -> int:
    """The first winning node grown from node 0, or NO_NODE. `heads` holds a stack for each priority."""
    count, lowest = 1, 0
    heads[0], links[0, NEXT] = 0, NO_NODE
    while lowest < PRIORITIES and count + len(MOVES) <= len(nodes):
        parent = heads[lowest]
        if parent == NO_NODE:
            lowest += 1
            continue
        heads[lowest] = links[parent, NEXT]
        may_wait = nodes[parent, f.ON_GROUND] and is_timed(level, nodes[parent])
        for move in range(len(MOVES) if may_wait else ACTIONS):
            state = nodes[count]
            for field in range(f.STATE_SIZE):
                state[field] = nodes[parent, field]
            for _ in range(stride if move < ACTIONS else WAIT):
                if state[STATUS] != WON:
                    decide(level, state, MOVES[move])
                    state[STEPS] += 1
            if state[f.DEATHS] > 0 or state[STEPS] > max_steps:
                continue
            links[count, PARENT], links[count, ACTION] = parent, MOVES[move]
            if state[STATUS] == WON:
                return count
            timed = is_timed(level, state)
            if not is_new(seen, likeness(state, timed, stride)):
                continue
            column = column_of(level, state[f.X])
            row = min(max(((state[f.Y] - BODY_HEIGHT // 2) >> f.TILE_SHIFT) + SKY, 0), len(distances) - 1)
            spot = ((column * 64 + row) * 2 + state[f.ON_GROUND]) * 256 + (state[f.TICK] >> 5 if timed else 0)
            crowd = mix(spot) & (len(crowds) - 1)
            cost = DISTANCE_COST * distances[row, column] + STEP_COST * state[STEPS]
            cost = min(cost + CROWD_COST * crowds[crowd], PRIORITIES - 1)
            crowds[crowd] += 1
            links[count, NEXT], heads[cost] = heads[cost], count
            lowest = min(lowest, cost)
            count += 1
    return NO_NODE


def _attempt(
    level: Bytes, distances: Ints, stride: int, limit: int, max_steps: int, delay: int, physics: Sequence[int]
) -> list[int]:
    nodes, links = np.empty((limit, f.STATE_SIZE), np.int64), np.empty((limit, 3), np.int64)
    nodes[0] = 0
    nodes[0, f.GRAVITY : f.GRAVITY + len(physics)] = physics
    enter(level, nodes[0], 0, 0)
    nodes[0, STEPS], nodes[0, f.TICK] = delay, delay * TICKS_A_DECISION
    heads = np.full(PRIORITIES, NO_NODE, np.int64)
    seen, crowds = np.zeros((2, 2 << limit.bit_length()), np.int64)
    node = search(level, distances, nodes, links, heads, seen, crowds, stride, max_steps)
    actions: list[int] = []
    while node > 0:
        parent = links.item(node, PARENT)
        actions += [links.item(node, ACTION)] * (nodes.item(node, STEPS) - nodes.item(parent, STEPS))
        node = parent
    return actions[::-1]


def find_run(
    level: Bytes,
    max_steps: int,
    attempts: tuple[tuple[int, int], ...] = ALL_ATTEMPTS,
    delay: int = 0,
    physics: Sequence[int] = (),
) -> tuple[int, ...]:
    """Actions that win without a death, for a player whose keys act `delay` decisions late."""
    shape = (int(level[f.HEIGHT]) + SKY, int(level[f.WIDTH]))
    distances = np.full(shape, FAR, np.int64)
    map_distances(level, distances, np.zeros(shape, np.int64), np.empty(distances.size, np.int64))
    for stride, limit in attempts:
        if actions := _attempt(level, distances, stride, limit, max_steps, delay, physics):
            return (*actions, *[IDLE] * delay)
    raise Unsolved(
        f"The solver found no deathless run of at most {max_steps} actions within its limit of "
        f"{attempts[-1][1]:,} nodes. The level may have none: shorten its jumps or lower its walls."
    )
