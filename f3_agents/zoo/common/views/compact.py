"""The compact view of a grid game: a dozen facts about each action, the same facts in every game.

They say what lies where, and what the episode has tried. What a colour or an action does is left to the learner.
The view finds no paths: its distances ignore walls. We chose the facts with our five grid games in mind, so another
game may do better with the shared view.
"""

from typing import Any, NamedTuple

import numpy as np

from f3_agents.zoo.common.views.base import Tokens, ViewSettings
from f3_agents.zoo.common.views.cells import (
    BACKGROUND,
    COLOURS,
    FLOOR,
    OBJECT,
    SCENERY,
    GridView,
    find_player,
    lay_trails,
    same_board,
)
from f3_envs.arrays import Array, Bytes, Floats, Ints
from f3_envs.grid.screen import CELLS, DOWN, FIRST_CLICK, LEFT, RESTART, RIGHT, SIDE, UP
from f3_envs.runtime.jit import hot, inlined, kernel

Input = int | np.integer[Any]

MOVES = 4
OFF_SCREEN = -1
FAR = 2 * SIDE  # further than any two cells are apart

# A packed observation starts with the cells and their trail. Then come:
TRIES = CELLS  # for each cell, how often each move was tried from it since the board changed
USES = TRIES + CELLS  # for each cell, how often it was stood on or clicked since the last restart
DUDS = USES + CELLS  # a bit for each cell: whether its last click left the board as it was
LAST_ACTION = DUDS + CELLS // 8  # every click counts as FIRST_CLICK
AGE = LAST_ACTION + 1  # frames since the last restart, so 0 before an episode
TRY_BITS, MOST_TRIES, MOST_USES, MOST_AGE = 2, 3, 8, 255

# The inputs. The first are blocks of one a colour.
# A move's line runs over floor, and ends at the first cell that is not.
(
    AHEAD,  # the cell ahead
    BEHIND,  # the cell behind an object that is ahead
    LINE_END,
    FROM_END,  # objects in a straight line from the line's end
    NEARER,  # 1 if the cell ahead is nearer to an object of this colour, and -1 if it is further
    BEHIND_NEARER,  # the same for the cell behind an object that is ahead, against that object's own cell
    NEXT_NEARER,  # BEHIND_NEARER, summed over the objects that touch the cell ahead
    NEW_CLICK,  # a click on a cell that has not been clicked
    OLD_CLICK,
    TOUCHING,  # for a click, the objects that touch the player
    _SINGLES,
) = np.arange(11) * COLOURS  # NumPy's integers, since numba compiles a callee anew for each Python constant
(
    VISITED,  # the cell ahead, since the board changed
    VISITS,
    ALL_VISITS,  # the same since the last restart
    END_VISITED,
    TRIED,  # this move, from this cell
    REPEATS,  # the last action
    REVERSES,
    NO_SIDE_WAY,  # the line has scenery all along both sides, and at its end
    DUD,
    CLICK_VISITS,  # of the player's cell
    CLICK_ON_RIM,
    RIM_COLOUR,  # the clicked cell has a colour that the rim shows
    CLICK_AGAIN,  # the last action was a click too
    IS_RESTART,
    RESTART_VISITS,  # of the player's cell
    RESTART_AGE,
    LIKE_RIM,  # one input for each count, 0 to 4, of a click's neighbours whose colours the rim shows
) = _SINGLES + np.arange(17)
UNLIKE_RIM = LIKE_RIM + MOVES + 1  # the same for its other neighbouring objects
SIZE = int(UNLIKE_RIM) + MOVES + 1
MOST_MOVE_ENTRIES, MOST_CLICK_ENTRIES = 3 * COLOURS + 16, 16  # of a row


def _neighbours(down: int, right: int) -> Ints:
    framed = np.pad(np.arange(CELLS).reshape(SIDE, SIDE), 1, constant_values=OFF_SCREEN)
    return framed[1 + down :, 1 + right :][:SIDE, :SIDE].ravel()


_STEPS = {UP: (-1, 0), DOWN: (1, 0), LEFT: (0, -1), RIGHT: (0, 1)}
NEIGHBOUR = np.column_stack([_neighbours(*_STEPS[move]) for move in range(MOVES)])  # by cell and move
OPPOSITE = np.array([{UP: DOWN, DOWN: UP, LEFT: RIGHT, RIGHT: LEFT}[move] for move in range(MOVES)])


class _Board(NamedTuple):
    cells: Bytes  # one packed observation
    kinds: Ints
    objects: Ints  # their cells
    player: int


class _Entries(NamedTuple):
    inputs: Array
    value: Floats
    used: Ints  # one number


@hot
def _remember(packed: Bytes, before: Bytes, actions: Ints, kinds: Ints) -> None:
    """Fill in what follows the cells, whose trail is laid."""
    for sample in range(len(packed)):
        now, earlier = packed[sample], before[sample]
        action = actions[sample] if earlier[AGE] else RESTART
        player, came_from = find_player(now, kinds), find_player(earlier, kinds)
        if action != RESTART:
            for place in range(USES, AGE + 1):
                now[place] = earlier[place]
        same = earlier[AGE] > 0 and same_board(now, earlier, kinds)
        if same:
            for place in range(TRIES, USES):
                now[place] = earlier[place]
            if action < MOVES and came_from >= 0 and _tries(now, came_from, action) < MOST_TRIES:
                now[TRIES + came_from] += 1 << TRY_BITS * action
        used = action - FIRST_CLICK if action >= FIRST_CLICK else player
        if action >= FIRST_CLICK:
            now[DUDS + used // 8] = now[DUDS + used // 8] & ~(1 << used % 8) | same << used % 8
        if used >= 0 and now[USES + used] < MOST_USES:
            now[USES + used] += 1
        now[LAST_ACTION], now[AGE] = min(action, FIRST_CLICK), min(now[AGE] + 1, MOST_AGE)


@hot
def _tries(cells: Bytes, cell: int, move: int) -> int:
    return int(cells[TRIES + cell] >> TRY_BITS * move & MOST_TRIES)


@hot
def _put(entries: _Entries, index: Input, value: float) -> None:
    entries.inputs[entries.used[0]], entries.value[entries.used[0]] = index, value
    entries.used[0] += value != 0


@hot
def _put_colours(entries: _Entries, block: Input, colours: int) -> None:
    """`colours` has a bit for each."""
    colour = 0
    while colours >> colour:
        _put(entries, block + colour, colours >> colour & 1)
        colour += 1


@hot
def _colour(board: _Board, cell: int) -> int:
    return int(board.cells[cell] % COLOURS)


@hot
def _kind(board: _Board, cell: int) -> int:
    return BACKGROUND if cell == OFF_SCREEN else int(board.kinds[_colour(board, cell)])


@hot
def _is_open(board: _Board, cell: int) -> bool:
    return _kind(board, cell) != SCENERY and _kind(board, cell) != BACKGROUND


@hot
def _object_bit(board: _Board, cell: int) -> int:
    return 1 << _colour(board, cell) if _kind(board, cell) == OBJECT else 0


@inlined
def on_rim(cells: Bytes, kinds: Ints, cell: int) -> bool:
    """Whether a cell touches the background. Games show their status there."""
    beside = False
    for move in range(MOVES):
        other = NEIGHBOUR[cell, move]
        beside |= other == OFF_SCREEN or kinds[cells[other] % COLOURS] == BACKGROUND
    return beside


@hot
def _visits_here(board: _Board) -> float:
    """Those before this one."""
    return float(board.cells[board.player] // COLOURS - 1) / 2 if board.player >= 0 else 0.0


@hot
def _line_end(board: _Board, cell: int, move: int) -> int:
    cell = NEIGHBOUR[cell, move]
    while _kind(board, cell) == FLOOR:
        cell = NEIGHBOUR[cell, move]
    return int(cell)


@hot
def _add_nearer(board: _Board, start: int, move: int, distances: Ints, totals: Ints) -> None:
    """Add, by colour, how much nearer a step from `start` is to the nearest other object, whatever is between."""
    end = NEIGHBOUR[start, move]
    distances[:] = FAR
    for cell in board.objects:
        if cell != start:
            colour = _colour(board, cell)
            for k, origin in enumerate((start, end)):
                steps = abs(cell // SIDE - origin // SIDE) + abs(cell % SIDE - origin % SIDE)
                distances[k, colour] = min(distances[k, colour], steps)
    for colour in range(COLOURS):
        totals[colour] += distances[0, colour] - distances[1, colour]


@hot
def _put_totals(entries: _Entries, block: Input, totals: Ints) -> None:
    for colour in range(COLOURS):
        _put(entries, block + colour, totals[colour])
        totals[colour] = 0


@hot
def _describe_line(board: _Board, move: int, entries: _Entries) -> None:
    end = _line_end(board, board.player, move)
    if end == OFF_SCREEN:
        return
    _put(entries, LINE_END + _colour(board, end), 1)
    last = end if _kind(board, end) == OBJECT else NEIGHBOUR[end, OPPOSITE[move]]
    _put(entries, END_VISITED, board.cells[last] >= COLOURS)
    seen, side_ways = 0, 0
    for turn in range(MOVES):
        if turn != OPPOSITE[move]:
            seen |= _object_bit(board, _line_end(board, last, turn))
            cell = last
            while turn != move and cell != board.player:
                side_ways += _is_open(board, NEIGHBOUR[cell, turn])
                cell = NEIGHBOUR[cell, OPPOSITE[move]]
    _put_colours(entries, FROM_END, seen)
    _put(entries, NO_SIDE_WAY, side_ways == 0 and last != end)


@hot
def _describe_move(board: _Board, move: int, entries: _Entries, distances: Ints, totals: Ints) -> None:
    cells, ahead = board.cells, NEIGHBOUR[board.player, move]
    _put(entries, TRIED, _tries(cells, board.player, move))
    if ahead != OFF_SCREEN:
        _put(entries, AHEAD + _colour(board, ahead), 1)
    if not _is_open(board, ahead):
        return
    visits = cells[ahead] // COLOURS
    _put(entries, VISITED, visits > 0)
    _put(entries, VISITS, visits / 2)
    _put(entries, ALL_VISITS, cells[USES + ahead] / 2)
    _put(entries, REPEATS, cells[LAST_ACTION] == move)
    _put(entries, REVERSES, cells[LAST_ACTION] == OPPOSITE[move])
    _describe_line(board, move, entries)
    _add_nearer(board, board.player, move, distances, totals)
    _put_totals(entries, NEARER, totals)
    if _kind(board, ahead) == OBJECT and NEIGHBOUR[ahead, move] != OFF_SCREEN:
        _put(entries, BEHIND + _colour(board, NEIGHBOUR[ahead, move]), 1)
        _add_nearer(board, ahead, move, distances, totals)
        _put_totals(entries, BEHIND_NEARER, totals)
    for turn in range(MOVES):
        beside = NEIGHBOUR[ahead, turn]
        if _kind(board, beside) == OBJECT and _is_open(board, NEIGHBOUR[beside, turn]):
            _add_nearer(board, beside, turn, distances, totals)
    _put_totals(entries, NEXT_NEARER, totals)


@hot
def _describe_click(board: _Board, cell: int, rim_colours: int, touching: int, entries: _Entries) -> None:
    _put(entries, (OLD_CLICK if board.cells[USES + cell] else NEW_CLICK) + _colour(board, cell), 1)
    _put(entries, CLICK_AGAIN, board.cells[LAST_ACTION] == FIRST_CLICK)
    _put(entries, DUD, board.cells[DUDS + cell // 8] >> cell % 8 & 1)
    _put(entries, CLICK_VISITS, _visits_here(board))
    _put_colours(entries, TOUCHING, touching)
    if on_rim(board.cells, board.kinds, cell):
        _put(entries, CLICK_ON_RIM, 1)
        return
    _put(entries, RIM_COLOUR, rim_colours >> _colour(board, cell) & 1)
    like = unlike = 0
    for move in range(MOVES):
        beside = NEIGHBOUR[cell, move]
        if _kind(board, beside) == OBJECT and not on_rim(board.cells, board.kinds, beside):
            shown = rim_colours >> _colour(board, beside) & 1
            like, unlike = like + shown, unlike + 1 - shown
    _put(entries, LIKE_RIM + like, 1)
    _put(entries, UNLIKE_RIM + unlike, 1)


@hot
def _describe(
    board: _Board, clicks: int, entries: _Entries, ends: Ints, actions: Ints, distances: Ints, totals: Ints
) -> int:
    """Write one observation's rows, with each one's action and where it ends, and count them."""
    rows = rim_colours = touching = 0
    for move in range(MOVES if board.player >= 0 else 0):
        touching |= _object_bit(board, NEIGHBOUR[board.player, move])
        _describe_move(board, move, entries, distances, totals)
        actions[rows], ends[rows] = move, entries.used[0]
        rows += 1
    _put(entries, IS_RESTART, 1)
    _put(entries, RESTART_AGE, np.log2(np.float64(board.cells[AGE])) / 4)
    _put(entries, RESTART_VISITS, _visits_here(board))
    actions[rows], ends[rows] = RESTART, entries.used[0]
    rows += 1
    for cell in board.objects[:clicks]:
        if on_rim(board.cells, board.kinds, cell):
            rim_colours |= _object_bit(board, cell)
    for cell in board.objects[:clicks]:
        _describe_click(board, cell, rim_colours, touching, entries)
        actions[rows], ends[rows] = FIRST_CLICK + cell, entries.used[0]
        rows += 1
    return rows


@kernel
def _tokens(packed: Bytes, kinds: Ints, clicks: int) -> tuple[Ints, Array, Floats, Ints, Ints]:
    rows = len(packed) * (MOVES + 1 + clicks)
    starts, owner, action = np.zeros(rows + 1, np.int64), np.empty(rows, np.int64), np.empty(rows, np.int64)
    room = len(packed) * ((MOVES + 1) * MOST_MOVE_ENTRIES + clicks * MOST_CLICK_ENTRIES) + 1
    entries = _Entries(np.empty(room, np.int32), np.empty(room, np.float32), np.zeros(1, np.int64))
    objects, distances = np.empty(CELLS, np.int64), np.empty((2, COLOURS), np.int64)
    totals, row = np.zeros(COLOURS, np.int64), 0
    for sample in range(len(packed)):
        cells, count = packed[sample], 0
        for cell in range(CELLS):
            objects[count] = cell
            count += kinds[cells[cell] % COLOURS] == OBJECT
        board = _Board(cells, kinds, objects[:count], find_player(cells, kinds))
        added = _describe(board, clicks, entries, starts[row + 1 :], action[row:], distances, totals)
        owner[row : row + added] = sample
        row += added
    used = entries.used[0]
    return starts[: row + 1], entries.inputs[:used], entries.value[:used], owner[:row], action[:row]


class CompactView(GridView):
    """A row for each move, for the restart and for each object that can be clicked."""

    shared = True
    outputs = 1
    size, width = SIZE, AGE + 1

    def __init__(self, settings: ViewSettings, action_count: int, kinds: Ints) -> None:
        super().__init__(settings, action_count, kinds)
        self.description = "compact, with a trail of visits and actions"

    def pack(self, obs: Array, before: Bytes | None = None, actions: Ints | None = None) -> Bytes:
        packed = np.zeros((len(obs), self.width), np.uint8)
        packed[:, :CELLS] = super().pack(obs)
        if before is None:
            before, actions = np.zeros_like(packed), np.full(len(obs), RESTART)
        if actions is None or before.shape != packed.shape or actions.shape != (len(obs),):
            raise ValueError("The compact view needs each episode's last packed observation and action.")
        lay_trails(packed, before, self.kinds)
        _remember(packed, before, actions, self.kinds)
        return packed

    def tokens(self, packed: Bytes) -> Tokens:
        return Tokens(*_tokens(packed, self.kinds, self._clicks), len(packed))
