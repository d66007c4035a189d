"""The search of the path layer: each cell's cheapest way from each of the player's moves, for many boards at once."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from f3_agents.zoo.common.views.cells import BACKGROUND, COLOURS, OBJECT, find_player
from f3_agents.zoo.common.views.compact import MOVES, NEIGHBOUR, OFF_SCREEN, on_rim
from f3_envs.arrays import Array, Bytes, Floats, Ints
from f3_envs.grid.screen import CELLS, DOWN, LEFT, RIGHT, SIDE, UP
from f3_envs.runtime.jit import hot, inlined, kernel
from f3_envs.runtime.simd import differ, least, load, repeated, store

# A cell's label is one 32-bit number, so that the least is the cheapest: its total in TICKs, and below that its
# source. A source is the cell where the last run began, plus CELLS times that run's move, or one of these.
JUMPED, FIRST_RUN = MOVES, MOVES + 1
TICK, TICKS_IN_ONE, MOST_COST = 2**12, 128, 100
NEVER = 2**29

BOARDS = 4  # swept side by side, with a lane for each move of each
LANES = BOARDS * MOVES
UNREACHED = np.full(LANES, NEVER, np.int32)
ENTERING = (
    MOVES  # a group's costs are those of ending each move's run, and then these; each by cell and board
)
BEYOND = np.where(NEIGHBOUR == OFF_SCREEN, np.arange(CELLS)[:, None], NEIGHBOUR)  # an edge is beyond itself
STRIDE = NEIGHBOUR[SIDE + 1] - (SIDE + 1)  # by move


class Ticks(NamedTuple):
    """The costs by colour, as they add to a label."""

    enter: Array
    end: Array  # by the colour beyond too
    jump: Array


@kernel
def in_ticks(costs: Floats) -> Array:
    ticks = np.empty(costs.shape, np.int32)
    for place, cost in np.ndenumerate(costs):
        ticks[place] = TICK * min(max(np.rint(cost * np.float32(TICKS_IN_ONE)), 1), MOST_COST * TICKS_IN_ONE)
    return ticks


@inlined
def colour_at(cells: Bytes, cell: int | np.uint64) -> np.uint8:
    return np.uint8(cells[np.uint64(cell)] % COLOURS)


@hot
def _survey(cells: Bytes, kinds: Ints, objects: Ints) -> tuple[int, int, int]:
    """List and count the objects off the rim. Give a bit for each row, and for each column, that is not empty."""
    count = rows = columns = 0
    for cell in range(CELLS):
        kind = kinds[colour_at(cells, cell)]
        rows, columns = (
            rows | (kind != BACKGROUND) << cell // SIDE,
            columns | (kind != BACKGROUND) << cell % SIDE,
        )
        if kind == OBJECT and not on_rim(cells, kinds, cell):
            objects[count] = cell
            count += 1
    return count, rows, columns


@inlined
def _span(bits: int) -> range:
    return range(trailing_zeros(bits), 64 - leading_zeros(bits))


@hot
def _lay_costs(cells: Bytes, ticks: Ticks, rows: int, columns: int, board: int, costs: Array) -> None:
    for row in _span(rows):
        for column in _span(columns):
            cell, lane = np.uint64(row * SIDE + column), np.uint64(board)
            colour = colour_at(cells, cell)
            costs[ENTERING, cell, lane] = ticks.enter[colour]
            for move in range(MOVES):
                costs[move, cell, lane] = ticks.end[colour, colour_at(cells, BEYOND[cell, move])]


@hot
def _start(cells: Bytes, kinds: Ints, ticks: Ticks, labels: Array, lane: int) -> None:
    """Label the first run of each move."""
    player = find_player(cells, kinds)
    for move in range(MOVES):
        cell, label = NEIGHBOUR[player, move], player + CELLS * (FIRST_RUN + move)
        while cell != OFF_SCREEN and kinds[colour_at(cells, cell)] != BACKGROUND:
            label += ticks.enter[colour_at(cells, cell)]
            labels[cell, lane + move] = (
                label + ticks.end[colour_at(cells, cell), colour_at(cells, BEYOND[cell, move])]
            )
            cell = NEIGHBOUR[cell, move]


@inlined
def _sweep(origin: int, move: int, places: int, costs: Array, labels: Array) -> int:
    """Pass the labels along the line that starts at `origin`. Give a bit for each of its `places` that changed."""
    run, changed, stride, span = load(UNREACHED, 0, LANES), 0, STRIDE[move], _span(places)
    for k in range(len(span)):
        place = span.start + k if stride > 0 else span.stop - 1 - k
        cell = origin + place * abs(stride)
        was = load(labels, cell * LANES, LANES)
        arrived = run + repeated(load(costs, (ENTERING * CELLS + cell) * BOARDS, BOARDS), MOVES)
        label = least(was, arrived + repeated(load(costs, (move * CELLS + cell) * BOARDS, BOARDS), MOVES))
        store(labels, cell * LANES, label)
        run = least(arrived, was & -TICK | cell + CELLS * move)
        changed |= differ(label, was) << place
    return changed


@inlined
def _jump(
    cells: Bytes, objects: Ints, jump: Array, labels: Array, lane: int, nearest: Array
) -> tuple[int, int]:
    """Note each colour's nearest object, as a label whose source is that object, and pass it on to the others.

    Give a bit for each row, and for each column, that changed.
    """
    rows = columns = 0
    for cell in objects:
        reached, place = load(labels, cell * LANES + lane, MOVES), colour_at(cells, cell) * MOVES
        store(nearest, place, least(load(nearest, place, MOVES), reached & -TICK | cell + CELLS * JUMPED))
    for cell in objects:
        was, colour = load(labels, cell * LANES + lane, MOVES), colour_at(cells, cell)
        label = least(was, load(nearest, colour * MOVES, MOVES) + jump[colour])
        if differ(label, was):
            store(labels, cell * LANES + lane, label)
            rows, columns = rows | 1 << cell // SIDE, columns | 1 << cell % SIDE
    return rows, columns


@hot
def _label_group(
    boards: Bytes,
    kinds: Ints,
    ticks: Ticks,
    labels: Array,
    nearest: Array,
    costs: Array,
    objects: Ints,
    counts: Ints,
) -> None:
    """Sweep rows and columns in turn, but only those in which a label has changed."""
    all_rows = all_columns = 0
    for board in range(len(boards)):
        counts[board], rows, columns = _survey(boards[board], kinds, objects[board])
        all_rows, all_columns = all_rows | rows, all_columns | columns
    for board in range(len(boards)):
        _lay_costs(boards[board], ticks, all_rows, all_columns, board, costs)
        _start(boards[board], kinds, ticks, labels, board * MOVES)
    rows, columns = all_rows, all_columns
    while rows | columns:
        pending, rows = rows, 0
        for row in _span(all_rows):
            if pending >> row & 1:
                columns |= _sweep(row * SIDE, RIGHT, all_columns, costs, labels)
                changed = _sweep(row * SIDE, LEFT, all_columns, costs, labels)
                rows, columns = rows | (changed != 0) << row, columns | changed
        pending, columns = columns, 0
        for column in _span(all_columns):
            if pending >> column & 1:
                rows |= _sweep(column, DOWN, all_rows, costs, labels)
                changed = _sweep(column, UP, all_rows, costs, labels)
                rows, columns = rows | changed, columns | (changed != 0) << column
        for board in range(len(boards)):
            own = objects[board, : counts[board]]
            jumped = _jump(boards[board], own, ticks.jump, labels, board * MOVES, nearest[board])
            rows, columns = rows | jumped[0], columns | jumped[1]


@kernel
def label_boards(packed: Bytes, kinds: Ints, ticks: Ticks, labels: Array) -> Array:
    """Write the labels, by group of boards, cell and lane. Give each board's nearest objects, by colour and move."""
    nearest = np.full((len(packed), COLOURS, MOVES), NEVER, np.int32)
    objects, counts = np.empty((BOARDS, CELLS), np.int64), np.empty(BOARDS, np.int64)
    costs = np.zeros((MOVES + 1, CELLS, BOARDS), np.int32)
    for group, first in enumerate(range(0, len(packed), BOARDS)):
        labels[group] = NEVER
        _label_group(
            packed[first : first + BOARDS],
            kinds,
            ticks,
            labels[group],
            nearest[first:],
            costs,
            objects,
            counts,
        )
    return nearest
