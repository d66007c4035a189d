"""Teleporter: walk to the goal. A portal carries you to its twin, and a key opens the locks of its kind."""

from typing import ClassVar, NamedTuple

import numpy as np

from f3_envs.arrays import Bools, Bytes, Ints
from f3_envs.grid import board
from f3_envs.grid.board import AT, NOTES, START_CELL, START_TALLY, TALLY
from f3_envs.grid.game import GridGame
from f3_envs.grid.maze import lay_maze, put_in_room
from f3_envs.grid.screen import CELLS, GREY, MAGENTA, MAROON, ORANGE, PINK, RED, SILVER, SKY, YELLOW
from f3_envs.grid.sketch import Span, pick, set_in_wall, within
from f3_envs.grid.text import require_one, require_with, rows_holding
from f3_envs.grid.tiles import DECOY, FINAL, GOAL, PLAYER, SOLID, TWIN, WALL, WAY_TO_A_GOAL, Tile
from f3_envs.runtime.episode import RUNNING, WON
from f3_envs.runtime.jit import hot, kernel
from f3_envs.textfiles import Malformed

PORTAL_A, PORTAL_B = MAGENTA, PINK
KEY_A, LOCK_A, HOOK_A = YELLOW, ORANGE, WALL | TWIN
KEY_B, LOCK_B, HOOK_B = RED, MAROON, WALL | TWIN | FINAL  # it is solid, so FINAL only sets it apart

PORTALS = (PORTAL_A, PORTAL_B)
KEYS = (KEY_A, KEY_B)
LOCKS = (LOCK_A, LOCK_B)
HOOKS = (HOOK_A, HOOK_B)  # pieces of wall that show a held key

# A marked key has been taken, a marked lock opened, and a marked hook holds its key.
TILES = (
    *WAY_TO_A_GOAL,
    Tile(PORTAL_A, "portal_a", "1"),
    Tile(PORTAL_B, "portal_b", "2"),
    Tile(SKY, "player_on_portal", on=PORTAL_A),
    Tile(SKY, "player_on_portal", on=PORTAL_B),
    Tile(KEY_A, "key_a", "a"),
    Tile(LOCK_A, "lock_a", "A"),
    Tile(SILVER | SOLID, "held_key_a", on=HOOK_A),
    Tile(KEY_B, "key_b", "b"),
    Tile(LOCK_B, "lock_b", "B"),
    Tile(GREY | SOLID, "held_key_b", on=HOOK_B),
)

CLASSICS = """
Title: Through the wall
Tier: easy
########
#@.1#1.#
#...#..?
#...#.*#
########

Title: Key first
Tier: easy
########
#@a#1..#
#.1#...#
#..##A##
?..#.*.#
########

Title: Two portal pairs
Tier: easy
########
#@.1#1.#
#...#a2?
########
#.2A.*.#
########
"""


@hot
def travel(level: Bytes, position: Ints, stride: int, repeat: int) -> int:
    """A portal's note is its twin. The note of a key or a lock is its hook."""
    cell = position[AT] + stride
    tile, note = level[cell], level[NOTES + cell] + 0
    if tile & SOLID:
        return RUNNING
    if tile in PORTALS:
        if not board.operate(position, cell, repeat):
            return RUNNING
        cell = note
    elif tile in KEYS and not board.is_marked(position, cell):
        board.flip_mark(position, cell)
        board.flip_mark(position, note)
        position[TALLY] -= 1
    elif tile in LOCKS and not board.is_marked(position, cell):
        if not board.is_marked(position, note) or not board.operate(position, cell, repeat):
            return RUNNING
        board.flip_mark(position, cell)
    position[AT] = cell
    return WON if tile == GOAL else RUNNING


@hot
def link_pairs(level: Bytes) -> None:
    for kind in range(2):
        hook = 0
        while level[hook] != WALL:
            hook += 1
        level[hook] = HOOKS[kind]
        twin = 0
        for cell in range(CELLS):
            level[START_TALLY] += level[cell] == KEYS[kind]
            if level[cell] == KEYS[kind] or level[cell] == LOCKS[kind]:
                level[NOTES + cell] = hook
            elif level[cell] == PORTALS[kind]:
                if twin:
                    level[NOTES + cell], level[NOTES + twin] = twin, cell
                twin = cell


class Recipe(NamedTuple):
    actions: Span
    sides: Span  # of the board, walls included
    route: Span
    openness: int
    portals: Span  # pairs
    keys: Span
    notch: int = 0  # the most that `cut_corners` takes


@kernel
def sketch_rooms(picture: Bytes, rng: Ints, recipe: Recipe) -> bool:
    """Each room leads to the next by a portal pair, or by a lock whose key lies in some earlier room."""
    portals, keys = within(rng, recipe.portals), within(rng, recipe.keys)
    joints, rooms = np.empty(portals + keys, np.int64), np.empty(CELLS, np.int64)
    placed = lay_maze(picture, rng, recipe.sides, recipe.notch, recipe.route, recipe.openness, joints, rooms)
    for room in range(len(joints)):
        if not placed:
            return False
        if pick(rng, portals + keys) < portals:
            portals -= 1
            picture[joints[room]] = WALL
            placed = put_in_room(picture, rng, rooms, room, PORTALS[portals])
            placed &= put_in_room(picture, rng, rooms, room + 1, PORTALS[portals])
        else:
            keys -= 1
            picture[joints[room]] = LOCKS[keys]
            placed = put_in_room(picture, rng, rooms, pick(rng, room + 1), KEYS[keys])
    return placed and set_in_wall(picture, rng, DECOY, within(rng, (1, 2)))


class Teleporter(GridGame):
    name = "Teleporter"
    tiles = TILES
    cleared = (*KEYS, *LOCKS)
    classics = CLASSICS
    swapped = ((PORTAL_A, DECOY),)
    interchangeable = ({PORTAL_A: PORTAL_B}, {KEY_A: KEY_B, LOCK_A: LOCK_B})
    refused_twists = ("delay",)
    draft_node_limit = 1024
    recipes: ClassVar = {
        "easy": Recipe((5, 10), sides=(7, 8), route=(6, 14), openness=80, portals=(1, 1), keys=(0, 1)),
        "medium": Recipe((20, 30), sides=(9, 10), route=(15, 30), openness=50, portals=(1, 2), keys=(1, 1)),
        "hard": Recipe((36, 70), sides=(11, 12), route=(28, 50), openness=40, portals=(2, 2), keys=(2, 2)),
        "novel": Recipe(
            (20, 50), (13, 14), route=(15, 36), openness=90, portals=(1, 2), keys=(1, 2), notch=4
        ),
    }

    def check(self, level: Bytes) -> None:
        picture = board.picture_of(level)
        require_one(picture, "player (@)", PLAYER)
        require_one(picture, "goal (*)", GOAL)
        if len(rows_holding(picture, WALL)) < len(HOOKS):
            raise Malformed("a level needs two plain walls (#), in which held keys are shown")
        for number, letter, portal, key, lock in zip("12", "ab", PORTALS, KEYS, LOCKS, strict=True):
            rows = rows_holding(picture, portal)
            if len(rows) not in (0, 2):
                raise Malformed(f"portal {number} needs two ends, and has {len(rows)}", rows[-1])
            if key in picture:
                require_one(picture, f"key {letter}", key)
            require_with(picture, f"lock {letter.upper()}", (lock,), f"key ({letter})", key)

    def reachable(self, level: Bytes) -> Bools:
        reached = board.walk(level, int(level[START_CELL])) >= 0
        ends = np.flatnonzero((level[:CELLS] == PORTAL_A) | (level[:CELLS] == PORTAL_B)).tolist()
        for end in ends * len(PORTALS):
            twin = int(level[NOTES + end])
            if reached[end] and not reached[twin]:
                reached |= board.walk(level, twin) >= 0
        return reached


GAME = Teleporter(move=travel, furnish=link_pairs, sketch=sketch_rooms)
