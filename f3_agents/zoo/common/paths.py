"""A layer that passes values across a grid game's board, as in a value iteration network (Tamar et al., 2016).

From each of the player's moves, costs add up along straight runs, and each cell keeps its cheapest total. Every cost
is a weight, and all colours start alike: what blocks, where a run can end and which colours lead to their like is
learned.
"""

import numpy as np

from f3_agents.zoo.common.views import Tokens, View
from f3_agents.zoo.common.views.cells import BACKGROUND, COLOURS, OBJECT, GridView, find_player
from f3_agents.zoo.common.views.compact import MOVES, NEIGHBOUR, OFF_SCREEN, OPPOSITE
from f3_envs.arrays import Array, Bytes, Floats, Ints
from f3_envs.grid.screen import CELLS, DOWN, LEFT, RIGHT, SIDE, UP
from f3_envs.runtime.jit import hot, kernel

# The rows of the costs, each by colour. Ending a run costs ON, of its last cell, times BEFORE, of the cell beyond.
ENTER, ON, BEFORE, JUMP = range(4)
FIRST_COSTS = np.array([[1], [1], [1], [4]], np.float32)
COST_SHAPE = (len(FIRST_COSTS), COLOURS)
GAIN = 10  # a cost is exp(GAIN * weight), so that it learns as fast as the other layers
FEATURES = 2 * COLOURS  # of a move: for each colour of object, how good a way to it this is, and how short
HALF_SHORT = 10.0  # the total of a way that counts as half short

# A cell's label is one 32-bit number, so that the least is the cheapest: its total in TICKs, and below that its
# source. A source is the cell where the last run began, plus CELLS times that run's move, or one of these.
JUMPED, FIRST_RUN = MOVES, MOVES + 1
TICK, TICKS_IN_ONE, MOST_COST = 2**12, 128, 100
NEVER = 2**29

BOARDS = 32  # swept side by side, with a lane for each move of each
BEYOND = np.where(NEIGHBOUR == OFF_SCREEN, np.arange(CELLS)[:, None], NEIGHBOUR)  # an edge is beyond itself


def _in_ticks(costs: Floats) -> Array:
    return TICK * np.clip(np.rint(costs * TICKS_IN_ONE), 1, MOST_COST * TICKS_IN_ONE).astype(np.int32)


@hot
def _colour(cells: Bytes, cell: int) -> int:
    return int(cells[cell] % COLOURS)


@hot
def _bounds(boards: Bytes, kinds: Ints) -> tuple[int, int, int, int]:
    """The first and last row and column in which any board has more than background."""
    top, bottom, left, right = SIDE, -1, SIDE, -1
    for cell in range(CELLS):
        for board in range(len(boards)):
            if kinds[boards[board, cell] % COLOURS] != BACKGROUND:
                top, bottom = min(top, cell // SIDE), max(bottom, cell // SIDE)
                left, right = min(left, cell % SIDE), max(right, cell % SIDE)
                break
    return top, bottom, left, right


@hot
def _sweep(
    first: int, step: int, length: int, move: int, enter: Array, end: Array, labels: Array, run: Array
) -> int:
    """Pass the labels along one line. The result is 0 if none changed."""
    run[:] = NEVER
    changes = np.int32(0)
    for k in range(length):
        cell = first + k * step
        entering, ending, own, here = enter[cell], end[cell], labels[cell], np.int32(cell + CELLS * move)
        for lane in range(len(run)):
            was, arrived = own[lane], np.int32(run[lane] + entering[lane])
            own[lane] = label = min(was, np.int32(arrived + ending[lane]))
            run[lane] = min(arrived, np.int32(was & -TICK | here))
            changes = np.int32(changes | label ^ was)
    return int(changes)


@hot
def _jump(cells: Bytes, objects: Ints, jump: Array, labels: Array, lane: int, nearest: Array) -> int:
    """Note each colour's nearest object, as a label whose source is that object, and pass it on to the others."""
    changes = 0
    for cell in objects:
        for move in range(MOVES):
            reached = labels[cell, lane + move] & -TICK | cell + CELLS * JUMPED
            nearest[_colour(cells, cell), move] = min(nearest[_colour(cells, cell), move], reached)
    for cell in objects:
        for move in range(MOVES):
            jumped = nearest[_colour(cells, cell), move] + jump[_colour(cells, cell)]
            if jumped < labels[cell, lane + move]:
                labels[cell, lane + move], changes = jumped, 1
    return changes


@hot
def _start(cells: Bytes, kinds: Ints, enter: Array, end: Array, labels: Array, lane: int) -> None:
    """Label the first run of each move."""
    player = find_player(cells, kinds)
    for move in range(MOVES if player >= 0 else 0):
        cell, label = NEIGHBOUR[player, move], player + CELLS * (FIRST_RUN + move)
        while cell != OFF_SCREEN and kinds[_colour(cells, cell)] != BACKGROUND:
            label += enter[_colour(cells, cell)]
            labels[cell, lane + move] = label + end[_colour(cells, cell), _colour(cells, BEYOND[cell, move])]
            cell = NEIGHBOUR[cell, move]


@hot
def _list_objects(cells: Bytes, kinds: Ints, objects: Ints) -> int:
    """Those on the rim, where games show status, are left out."""
    count = 0
    for cell in range(CELLS):
        if kinds[_colour(cells, cell)] == OBJECT:
            inside = True
            for move in range(MOVES):
                inside &= kinds[_colour(cells, BEYOND[cell, move])] != BACKGROUND
            objects[count] = cell
            count += inside
    return count


@kernel
def _label(packed: Bytes, kinds: Ints, enter: Array, end: Array, jump: Array) -> tuple[Array, Array]:
    """Each board's nearest objects, by colour and move; and all labels, by group of boards, cell and lane."""
    lanes = min(len(packed), BOARDS) * MOVES
    nearest = np.full((len(packed), COLOURS, MOVES), NEVER, np.int32)
    all_labels = np.full((-(-len(packed) // BOARDS), CELLS, lanes), NEVER, np.int32)
    entering, ending = np.zeros((CELLS, lanes), np.int32), np.zeros((MOVES, CELLS, lanes), np.int32)
    objects, counts = np.empty((BOARDS, CELLS), np.int64), np.zeros(BOARDS, np.int64)
    run = np.empty(lanes, np.int32)
    for group in range(len(all_labels)):
        boards, labels = packed[group * BOARDS : (group + 1) * BOARDS], all_labels[group]
        top, bottom, left, right = _bounds(boards, kinds)
        for board in range(len(boards)):
            cells, lane = boards[board], board * MOVES
            counts[board] = _list_objects(cells, kinds, objects[board])
            _start(cells, kinds, enter, end, labels, lane)
            for row in range(top, bottom + 1):
                for cell in range(row * SIDE + left, row * SIDE + right + 1):
                    colour = _colour(cells, cell)
                    for k in range(MOVES):
                        entering[cell, lane + k] = enter[colour]
                    for move in range(MOVES):
                        cost = end[colour, _colour(cells, BEYOND[cell, move])]
                        for k in range(MOVES):
                            ending[move, cell, lane + k] = cost
        changes, height, width = 1, bottom - top + 1, right - left + 1
        while changes:
            changes = 0
            for move, step, edge in (
                (RIGHT, 1, left),
                (DOWN, SIDE, top),
                (LEFT, -1, right),
                (UP, -SIDE, bottom),
            ):
                across = abs(step) == 1
                for line in range(top, bottom + 1) if across else range(left, right + 1):
                    first, length = (line * SIDE + edge, width) if across else (edge * SIDE + line, height)
                    changes |= _sweep(first, step, length, move, entering, ending[move], labels, run)
            for board in range(len(boards)):
                found = nearest[group * BOARDS + board]
                changes |= _jump(
                    boards[board], objects[board, : counts[board]], jump, labels, board * MOVES, found
                )
    return nearest, all_labels


@kernel
def _features(nearest: Array) -> Floats:
    features = np.zeros((len(nearest), MOVES, FEATURES), np.float32)
    for board in range(len(nearest)):
        for colour in range(COLOURS):
            best = nearest[board, colour].min() // TICK / TICKS_IN_ONE
            for move in range(MOVES):
                if nearest[board, colour, move] < NEVER:
                    total = nearest[board, colour, move] // TICK / TICKS_IN_ONE
                    features[board, move, colour] = 1 / (1 + total - best)
                    features[board, move, COLOURS + colour] = HALF_SHORT / (HALF_SHORT + total)
    return features


@hot
def _follow_back(
    cells: Bytes, labels: Array, lane: int, cell: int, pull: float, used: Array, ended: Array
) -> None:
    """Add `pull` for each cost on the way to a cell."""
    how = 0
    while how < FIRST_RUN:
        how, start = divmod(labels[cell, lane] % TICK, CELLS)
        if how == JUMPED:
            used[JUMP, _colour(cells, cell)] += pull
            cell = start
            continue
        move = how % FIRST_RUN
        ended[_colour(cells, cell), _colour(cells, BEYOND[cell, move])] += pull
        while cell != start:
            used[ENTER, _colour(cells, cell)] += pull
            cell = NEIGHBOUR[cell, OPPOSITE[move]]


@kernel
def _pulls(
    packed: Bytes, nearest: Array, labels: Array, features: Floats, upstream: Floats
) -> tuple[Array, Array]:
    """The gradient of each cost but those of ending a run; and of these, by last cell and the cell beyond."""
    used, ended, pulls = np.zeros(COST_SHAPE), np.zeros((COLOURS, COLOURS)), np.empty(MOVES)
    for board in range(len(packed)):
        for colour in range(COLOURS):
            ways, short = nearest[board, colour], COLOURS + colour
            best = ways.argmin()
            pulls[:] = 0
            for move in range(MOVES if ways[best] < NEVER else 0):
                regret = upstream[board, move, colour] * features[board, move, colour] ** 2
                pulls[move] -= (
                    regret + upstream[board, move, short] * features[board, move, short] ** 2 / HALF_SHORT
                )
                pulls[best] += regret
            for move in range(MOVES):
                if ways[move] < NEVER:
                    lane, cell = board % BOARDS * MOVES + move, ways[move] % CELLS
                    _follow_back(packed[board], labels[board // BOARDS], lane, cell, pulls[move], used, ended)
    return used, ended


class Paths:
    """The layer's pass over a batch. It finds `features` for the `rows` of its tokens that are moves."""

    def __init__(self, view: View, packed: Bytes, tokens: Tokens, weights: Floats) -> None:
        assert isinstance(view, GridView)
        rows = np.flatnonzero(tokens.action < MOVES).reshape(-1, MOVES)
        diagonals = packed[tokens.owner[rows[:, 0]], : CELLS : SIDE + 1] % COLOURS
        emptiness = (view.kinds[diagonals] == BACKGROUND).sum(1)
        rows = rows[emptiness.argsort(kind="stable")]  # a group's sweeps cover its largest board
        self.rows, self._packed = rows.ravel(), packed[tokens.owner[rows[:, 0]]]
        self._costs = FIRST_COSTS * np.exp(np.clip(GAIN * weights, -8, 8))
        self._endings = np.outer(self._costs[ON], self._costs[BEFORE])
        ticks = _in_ticks(self._costs)
        ticks[ENTER, view.kinds == BACKGROUND] = NEVER
        self._found = _label(self._packed, view.kinds, ticks[ENTER], _in_ticks(self._endings), ticks[JUMP])
        self.features: Floats = _features(self._found[0]).reshape(-1, FEATURES)

    def gradient(self, upstream: Floats) -> Floats:
        """Of `(upstream * features).sum()`, for each weight, as if costs were not rounded."""
        features, upstream = (array.reshape(-1, MOVES, FEATURES) for array in (self.features, upstream))
        used, ended = _pulls(self._packed, *self._found, features, upstream)
        used, ended = used * self._costs, ended * self._endings
        used[ON], used[BEFORE] = ended.sum(1), ended.sum(0)
        gradient: Floats = (GAIN * used).astype(np.float32)
        return gradient
