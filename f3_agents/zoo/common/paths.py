"""A layer that passes values across a grid game's board, as in a value iteration network (Tamar et al., 2016).

From each of the player's moves, costs add up along straight runs, and each cell keeps its cheapest total. Every cost
is a weight, and all colours start alike: what blocks, where a run can end and which colours lead to their like is
learned.
"""

import numpy as np

from f3_agents.zoo.common.sweeps import (
    BEYOND,
    BOARDS,
    FIRST_RUN,
    JUMPED,
    LANES,
    NEVER,
    STRIDE,
    TICK,
    TICKS_IN_ONE,
    Ticks,
    colour_at,
    in_ticks,
    label_boards,
)
from f3_agents.zoo.common.views import Tokens, View
from f3_agents.zoo.common.views.cells import BACKGROUND, COLOURS, GridView
from f3_agents.zoo.common.views.compact import MOVES
from f3_envs.arrays import Array, Bytes, Floats, Ints
from f3_envs.grid.screen import CELLS, SIDE
from f3_envs.runtime.jit import inlined, kernel
from f3_envs.runtime.simd import aligned

# The rows of the costs, each by colour. Ending a run costs ON, of its last cell, times BEFORE, of the cell beyond.
ENTER, ON, BEFORE, JUMP = range(4)
FIRST_COSTS = np.array([[1], [1], [1], [4]], np.float32)
COST_SHAPE = (len(FIRST_COSTS), COLOURS)
GAIN = 10  # a cost is exp(GAIN * weight), so that it learns as fast as the other layers
FEATURES = 2 * COLOURS  # of a move: for each colour of object, how good a way to it this is, and how short
HALF_SHORT = 10.0  # the total of a way that counts as half short
SALT_BITS = 58
SALTS = np.random.default_rng(0).integers(2**SALT_BITS, size=CELLS)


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
                    _follow_back(
                        own,
                        swept,
                        board % BOARDS * MOVES + move,
                        ways[move] % CELLS,
                        pulls[move],
                        used,
                        ended,
                    )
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
        self._costs = FIRST_COSTS * np.exp(np.minimum(np.maximum(GAIN * weights, -8), 8))
        self._endings = self._costs[ON, :, None] * self._costs[BEFORE]
        plain = in_ticks(self._costs)
        plain[ENTER, view.kinds == BACKGROUND] = NEVER
        ticks = Ticks(plain[ENTER], in_ticks(self._endings), plain[JUMP])
        self._labels = aligned((-(-len(firsts) // BOARDS), CELLS, LANES), np.int32)
        self._nearest = label_boards(self._cells, view.kinds, ticks, self._labels)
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
