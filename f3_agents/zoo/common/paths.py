"""A layer that passes values across a grid game's board, as in a value iteration network (Tamar et al., 2016).

From each of the player's moves, costs add up along straight runs, and each cell keeps its cheapest total. Every cost
is a weight, and all colours start alike: what blocks, where a run can end and which colours lead to their like is
learned.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros, trailing_zeros

from f3_agents.zoo.common.views import Tokens, View
from f3_agents.zoo.common.views.cells import BACKGROUND, COLOURS, OBJECT, GridView, find_player
from f3_agents.zoo.common.views.compact import MOVES, NEIGHBOUR, OFF_SCREEN, on_rim
from f3_envs.arrays import Array, Bytes, Floats, Ints
from f3_envs.grid.screen import CELLS, DOWN, LEFT, RIGHT, SIDE, UP
from f3_envs.runtime.jit import hot, inlined, kernel
from f3_envs.runtime.simd import aligned, differ, least, load, repeated, store

# The rows of the costs, each by colour. Ending a run costs ON, of its last cell, times BEFORE, of the cell beyond.
ENTER, ON, BEFORE, JUMP = range(4)
FIRST_COSTS = np.array([[1], [1], [1], [4]], np.float32)
COST_SHAPE = (len(FIRST_COSTS), COLOURS)
GAIN = 10  # a cost is exp(GAIN * weight), so that it learns as fast as the other layers
FEATURES = 2 * COLOURS  # of a move: for each colour of object, how good a way to it this is, and how short
HALF_SHORT = 10.0  # the total of a way that counts as half short
SALT_BITS = 58
SALTS = np.random.default_rng(0).integers(2**SALT_BITS, size=CELLS)

# A cell's label is one 32-bit number, so that the least is the cheapest: its total in TICKs, and below that its
# source. A source is the cell where the last run began, plus CELLS times that run's move, or one of these.
JUMPED, FIRST_RUN = MOVES, MOVES + 1
TICK, TICKS_IN_ONE, MOST_COST = 2**12, 128, 100
NEVER = 2**29

BOARDS = 4  # swept side by side, with a lane for each move of each
LANES = BOARDS * MOVES
UNREACHED = np.full(LANES, NEVER, np.int32)
ENTERING = MOVES  # a group's costs, by cell and board, are those of ending each move's run and then these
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
        rows |= (kind != BACKGROUND) << cell // SIDE
        columns |= (kind != BACKGROUND) << cell % SIDE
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
            ending = ticks.end[colour_at(cells, cell), colour_at(cells, BEYOND[cell, move])]
            labels[cell, lane + move] = label + ending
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
def _label_group(boards: Bytes, kinds: Ints, ticks: Ticks, labels: Array, nearest: Array, room: Any) -> None:
    """Sweep rows and columns in turn, but only those in which a label has changed."""
    (costs, objects, counts), all_rows, all_columns = room, 0, 0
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
def _label_boards(packed: Bytes, kinds: Ints, ticks: Ticks, labels: Array) -> Array:
    """Write the labels, by group of boards, cell and lane. Give each board's nearest objects, by colour and move."""
    nearest = np.full((len(packed), COLOURS, MOVES), NEVER, np.int32)
    objects, counts = np.empty((BOARDS, CELLS), np.int64), np.empty(BOARDS, np.int64)
    room = np.zeros((MOVES + 1, CELLS, BOARDS), np.int32), objects, counts
    for group, first in enumerate(range(0, len(packed), BOARDS)):
        labels[group] = NEVER
        _label_group(packed[first : first + BOARDS], kinds, ticks, labels[group], nearest[first:], room)
    return nearest


@kernel
def _features(nearest: Array) -> Floats:
    features = np.zeros((len(nearest), MOVES, FEATURES), np.float32)
    for board in range(len(nearest)):
        for colour in range(COLOURS):
            best = NEVER
            for move in range(MOVES):
                best = min(best, nearest[board, colour, move])
            for move in range(MOVES if best < NEVER else 0):
                if nearest[board, colour, move] < NEVER:
                    total = nearest[board, colour, move] // TICK / TICKS_IN_ONE
                    features[board, move, colour] = 1 / (1 + total - best // TICK / TICKS_IN_ONE)
                    features[board, move, COLOURS + colour] = HALF_SHORT / (HALF_SHORT + total)
    return features


@inlined
def _follow_back(
    cells: Bytes, labels: Array, lane: int, cell: int, pull: float, used: Array, ended: Array
) -> None:
    """Add `pull` for each cost on the way to a cell."""
    how = 0
    while how < FIRST_RUN:
        source = labels[np.uint64(cell), np.uint64(lane)] % TICK
        how, start = source // CELLS, source % CELLS
        if how == JUMPED:
            used[JUMP, colour_at(cells, cell)] += pull
        else:
            move = np.uint64(how - FIRST_RUN * (how >= FIRST_RUN))
            ended[colour_at(cells, cell), colour_at(cells, BEYOND[np.uint64(cell), move])] += pull
            while cell != start:
                used[ENTER, colour_at(cells, cell)] += pull
                cell -= STRIDE[move]
        cell = start


@kernel
def _pulls(
    cells: Bytes, nearest: Array, labels: Array, features: Floats, boards: Ints, upstream: Floats
) -> tuple[Array, Array]:
    """The gradient of each cost but those of ending a run; and of these, by last cell and the cell beyond."""
    used, ended, pulls = np.zeros(COST_SHAPE), np.zeros((COLOURS, COLOURS)), np.empty(MOVES)
    for sample, board in enumerate(boards):
        own, swept, found, asked = cells[board], labels[board // BOARDS], features[board], upstream[sample]
        for colour in range(COLOURS):
            ways, short = nearest[board, colour], COLOURS + colour
            best = ways.argmin()
            for move in range(MOVES):
                pulls[move] = -asked[move, short] * found[move, short] ** 2 / HALF_SHORT
            for move in range(MOVES):
                regret = asked[move, colour] * found[move, colour] ** 2
                pulls[move] -= regret
                pulls[best] += regret
            for move in range(MOVES):
                if ways[move] < NEVER:
                    lane = board % BOARDS * MOVES + move
                    _follow_back(own, swept, lane, ways[move] % CELLS, pulls[move], used, ended)
    return used, ended


@kernel
def _board_keys(packed: Bytes, owners: Ints, kinds: Ints) -> Ints:
    """Equal for boards of equal colours, and least for the largest: a group's sweeps cover its largest board."""
    keys = np.empty(len(owners), np.int64)
    for k, owner in enumerate(owners):
        cells, digest, emptiness = packed[owner], 0, 0
        for cell in range(CELLS):
            digest += SALTS[cell] * colour_at(cells, cell)
        for cell in range(0, CELLS, SIDE + 1):
            emptiness += kinds[colour_at(cells, cell)] == BACKGROUND
        keys[k] = emptiness << SALT_BITS | digest % 2**SALT_BITS
    return keys


@kernel
def _with_features(tokens: Tokens, boards: Ints, features: Floats, first: int) -> tuple[Ints, Array, Floats]:
    """Each row's entries, and after a move's, its board's features as the inputs from `first` on."""
    starts, room = np.zeros_like(tokens.starts), len(tokens.inputs) + len(boards) * MOVES * FEATURES + 1
    inputs, value, used, moves = np.empty(room, np.int32), np.empty(room, np.float32), np.uint64(0), 0
    for row, action in enumerate(tokens.action):
        for entry in range(np.uint64(tokens.starts[row]), np.uint64(tokens.starts[row + 1])):
            inputs[used], value[used] = tokens.inputs[entry], tokens.value[entry]
            used += np.uint64(1)
        if action < MOVES:
            for k, feature in enumerate(features[boards[moves // MOVES], action]):
                inputs[used], value[used] = first + k, feature
                used += np.uint64(feature != 0)
            moves += 1
        starts[row + 1] = used
    return starts, inputs[:used], value[:used]


class Paths:
    """The layer's pass over a batch. Its `tokens` are the view's, with features added to the `rows` of moves."""

    def __init__(self, view: View, packed: Bytes, tokens: Tokens, weights: Floats) -> None:
        assert isinstance(view, GridView)
        self.rows = (tokens.action < MOVES).nonzero()[0]
        owners = tokens.owner[self.rows[::MOVES]]
        keys = _board_keys(packed, owners, view.kinds)
        _, firsts, self._boards = np.unique(keys, return_index=True, return_inverse=True)
        self._cells = packed[owners[firsts], :CELLS]
        self._costs = FIRST_COSTS * np.exp((GAIN * weights).clip(-8, 8))
        self._endings = self._costs[ON, :, None] * self._costs[BEFORE]
        plain = in_ticks(self._costs)
        plain[ENTER, view.kinds == BACKGROUND] = NEVER
        ticks = Ticks(plain[ENTER], in_ticks(self._endings), plain[JUMP])
        self._labels = aligned((-(-len(firsts) // BOARDS), CELLS, LANES), np.int32)
        self._nearest = _label_boards(self._cells, view.kinds, ticks, self._labels)
        self._features = _features(self._nearest)
        self.tokens = Tokens(*_with_features(tokens, self._boards, self._features, view.size), *tokens[3:])

    @property
    def features(self) -> Floats:
        """Of each of the `rows`."""
        return self._features[self._boards].reshape(-1, FEATURES)

    def gradient(self, upstream: Floats) -> Floats:
        """Of `(upstream * features).sum()`, for each weight, as if costs were not rounded."""
        found = self._cells, self._nearest, self._labels, self._features
        used, ended = _pulls(*found, self._boards, upstream.reshape(-1, MOVES, FEATURES))
        used, ended = used * self._costs, ended * self._endings
        used[ON], used[BEFORE] = ended.sum(1), ended.sum(0)
        gradient: Floats = (GAIN * used).astype(np.float32)
        return gradient


def find_paths(view: View, packed: Bytes, tokens: Tokens, costs: Floats | None) -> Paths | None:
    """None for a network without the layer, and for a batch without a player."""
    return Paths(view, packed, tokens, costs) if costs is not None and (tokens.action < MOVES).any() else None
