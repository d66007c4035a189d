"""ColorToggle: give every node the colour of the corners. A click flips a node and the nodes beside it."""

import itertools
import operator
from typing import ClassVar, NamedTuple

import numpy as np

from f3_envs.arrays import Bytes, Ints
from f3_envs.game import Level, Unsolved
from f3_envs.grid import board
from f3_envs.grid.board import MARKS, NOTES, PENDING, PICTURE, START_TALLY, STRIDES, TALLY, USES
from f3_envs.grid.game import GridGame
from f3_envs.grid.screen import BLUE, CELLS, FIRST_CLICK, GREEN, ORANGE, SIDE, UP
from f3_envs.grid.sketch import Span, find, lay_room, scatter, set_in_wall, within
from f3_envs.grid.solver import NODE_LIMIT
from f3_envs.grid.text import rows_holding
from f3_envs.grid.tiles import BACKDROP, CLICKABLE, DECOY, FLOOR, PLAIN_FLOOR, SOLID, WALL, Tile
from f3_envs.runtime.episode import RUNNING, WON
from f3_envs.runtime.jit import hot
from f3_envs.textfiles import Malformed

NODE_A, SWATCH_A = ORANGE | CLICKABLE, ORANGE | SOLID
NODE_B, SWATCH_B = BLUE | CLICKABLE, BLUE | SOLID
OTHER_DECOY = GREEN | SOLID
REACH = (0, *STRIDES)  # of a click

# Every node's ground is NODE_A, and a mark gives it the other colour.
TILES = (
    *BACKDROP,
    PLAIN_FLOOR,
    Tile(NODE_A, "node_a", "o"),
    Tile(NODE_B, "node_b", "x", on=NODE_A),
    Tile(SWATCH_A, "node_a", "O"),
    Tile(SWATCH_B, "node_b", "X"),
    Tile(OTHER_DECOY, "decoy", "!"),
)

CLASSICS = """
Title: Two patches
Tier: easy
X##?##X
#ooxoo#
#...o.#
#.o...!
#ooo..#
X#####X

Title: The other colour
Tier: medium
O##!##O
#.x.x.#
#xxoxx#
#.o.o.?
#xxoxx#
#.x...#
O#####O

Title: Neighbours, around a gap
Tier: medium
X######X
#oxxxx.#
#x..oo.#
?xo.x..#
#ooxoox!
#.o..x.#
X######X
"""


@hot
def toggle(level: Bytes, position: Ints, clicked: int) -> int:
    for stride in REACH:
        cell = clicked + stride
        if level[cell] == NODE_A:
            board.flip_mark(position, cell)
            position[TALLY] += -1 if board.is_marked(position, cell) == level[NOTES + cell] else 1
    return WON if position[TALLY] == 0 else RUNNING


@hot
def note_target(level: Bytes) -> None:
    """Note the nodes that must end up marked, and count those of the wrong colour."""
    wants_marks = False
    for cell in range(CELLS):
        wants_marks |= level[cell] == SWATCH_B
    for cell in range(CELLS):
        level[NOTES + cell] = wants_marks and level[cell] == NODE_A
        level[START_TALLY] += level[PICTURE + cell] == (NODE_A if wants_marks else NODE_B)


class Recipe(NamedTuple):
    actions: Span
    sides: Span  # of the board, walls included
    nodes: Span


_GROWTH_TRIES = 400


@hot
def sketch_nodes(picture: Bytes, rng: Ints, recipe: Recipe) -> bool:
    """Grow one irregular patch in the target colour, and scramble it by clicks."""
    lay_room(picture, rng, recipe.sides, FLOOR)
    first, last = CELLS, 0
    for cell in range(CELLS):
        if picture[cell] == WALL:
            first, last = min(first, cell), cell
    right, swatch = (NODE_A, SWATCH_A) if within(rng, (0, 1)) else (NODE_B, SWATCH_B)
    across = last % SIDE - first % SIDE
    for corner in (first, first + across, last - across, last):
        picture[corner] = swatch

    missing = within(rng, recipe.nodes) - scatter(picture, rng, right, 1)
    for _ in range(_GROWTH_TRIES):
        if not missing:
            break
        cell = find(picture, rng, FLOOR)
        if cell and picture[cell + STRIDES[within(rng, (0, 3))]] == right:
            picture[cell], missing = right, missing - 1

    for _ in range(within(rng, recipe.actions)):
        clicked = within(rng, (first, last))
        while not missing and not picture[clicked] & CLICKABLE:
            clicked = within(rng, (first, last))
        for stride in REACH:
            if picture[clicked + stride] & CLICKABLE:
                picture[clicked + stride] ^= NODE_A ^ NODE_B
    return not missing and set_in_wall(picture, rng, DECOY, 1) and set_in_wall(picture, rng, OTHER_DECOY, 1)


def _marks(position: Ints) -> int:
    return int.from_bytes(position[MARKS:].astype("<i8").tobytes(), "little")


class ColorToggle(GridGame):
    name = "ColorToggle"
    tiles = TILES
    classics = CLASSICS
    swapped = ((NODE_A, DECOY), (NODE_B, OTHER_DECOY))
    recipes: ClassVar = {
        "easy": Recipe(actions=(2, 3), sides=(6, 7), nodes=(9, 12)),
        "medium": Recipe(actions=(4, 5), sides=(7, 7), nodes=(14, 18)),
        "hard": Recipe(actions=(7, 10), sides=(8, 8), nodes=(23, 29)),
        "novel": Recipe(actions=(4, 7), sides=(10, 12), nodes=(32, 40)),
    }

    def check(self, level: Bytes) -> None:
        picture = board.picture_of(level)
        if (SWATCH_A in picture) == (SWATCH_B in picture):
            row = max(rows_holding(picture, SWATCH_A, SWATCH_B), default=0)
            raise Malformed("show one target colour in the wall, with either O or X", row)
        if (NODE_B if SWATCH_A in picture else NODE_A) not in picture:
            raise Malformed("there is nothing to do. Give a node the other colour")

    def essence(self, level: Bytes) -> Bytes:
        """Only the nodes, with the target colour as NODE_A."""
        recoloured = board.picture_of(level) ^ level[NOTES:PICTURE] * np.uint8(NODE_A ^ NODE_B)
        return np.where(level[:CELLS] == NODE_A, recoloured, np.uint8(WALL))

    def shortest(
        self, level: Bytes, position: Ints, delay: int = 0, repeat: int = 1, node_limit: int = NODE_LIMIT
    ) -> tuple[int, ...]:
        """Clicks commute and undo themselves, so a solution is a set of nodes that solves linear equations.

        That is exact for boards far beyond a breadth-first search. The twists only stretch a solution.
        """
        position, waited = position.copy(), 0
        while position[PENDING]:  # these clicks land before any new one
            waited += 1
            if self.advance(level, position, UP, delay, repeat) == WON:
                return (UP,) * waited
        basis: list[tuple[int, int]] = []  # a change of marks, and the set of nodes whose clicks make it

        def reduce(change: int, clicks: int) -> tuple[int, int]:
            for known, its_clicks in basis:
                if change ^ known < change:
                    change, clicks = change ^ known, clicks ^ its_clicks
            return change, clicks

        idle = []  # sets of clicks that change nothing
        nodes = np.flatnonzero(level[:CELLS] == NODE_A).tolist()
        before = _marks(position)
        for node in nodes:
            after = position.copy()
            toggle(level, after, node)
            change, clicks = reduce(before ^ _marks(after), 1 << node)
            if change:
                basis.append((change, clicks))
            else:
                idle.append(clicks)
        wanted = sum(1 << node for node in nodes if level[NOTES + node])
        unmet, best = reduce(before ^ wanted, 0)
        if unmet or not repeat:
            raise Unsolved("This level cannot be won: no set of clicks gives the target colour.")
        if 2 ** len(idle) > node_limit:
            raise Unsolved(
                f"The solver reached its limit of {node_limit:,} sets of clicks. "
                "The level can be played, but it has no RHAE, because its shortest solution is unknown."
            )
        # A Gray code visits every other solution with one change each.
        changes = (idle[(k & -k).bit_length() - 1] for k in range(1, 2 ** len(idle)))
        uses, begun = divmod(int(position[USES]), CELLS)  # under `repeat`, a node may have had clicks
        every = itertools.accumulate(changes, operator.xor, initial=best)
        best = min(every, key=lambda clicks: repeat * clicks.bit_count() - uses * (clicks >> begun & 1))
        order = sorted((node for node in nodes if best >> node & 1), key=lambda node: node != begun)
        clicks_due = (FIRST_CLICK + node for node in order for _ in range(repeat - uses * (node == begun)))
        return (*clicks_due, *[UP] * delay)

    def prove(self, level: Level) -> Level | None:
        """As for any game, and two of the solution's clicks must share a node."""
        proved = super().prove(level)
        if proved is None or proved.solution is None:
            return None
        touched = [a - FIRST_CLICK + stride for a in proved.solution for stride in REACH]
        touched = [cell for cell in touched if level.data[cell] == NODE_A]
        return proved if len(set(touched)) < len(touched) else None


GAME = ColorToggle(click=toggle, furnish=note_target, sketch=sketch_nodes)
