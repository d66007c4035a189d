"""SwitchDoor: walk to the goal. A click on a switch opens its doors, and one on the lever flips all gates."""

from typing import ClassVar, NamedTuple

import numpy as np

from f3_envs.arrays import Bytes, Ints
from f3_envs.grid.board import AT, START_TALLY, TALLY, flip_mark, is_marked, picture_of
from f3_envs.grid.game import GridGame
from f3_envs.grid.maze import lay_maze
from f3_envs.grid.screen import CELLS, GREY, MAGENTA, MAROON, ORANGE, PINK, RED, SILVER, SKY, YELLOW
from f3_envs.grid.sketch import Span, pick, set_in_wall, within
from f3_envs.grid.text import require_one, require_with
from f3_envs.grid.tiles import CLICKABLE, DECOY, GOAL, PLAYER, SOLID, WAY_TO_A_GOAL, Tile
from f3_envs.runtime.episode import RUNNING, WON
from f3_envs.runtime.jit import hot, kernel

SWITCH_A, DOOR_A = RED | SOLID | CLICKABLE, MAROON
SWITCH_B, DOOR_B = PINK | SOLID | CLICKABLE, MAGENTA
LEVER, SHUT_GATE, OPEN_GATE = YELLOW | SOLID | CLICKABLE, ORANGE, SILVER

# A marked door or gate is open.
TILES = (
    *WAY_TO_A_GOAL,
    Tile(SWITCH_A, "switch_a", "a"),
    Tile(DOOR_A, "door_a", "A"),
    Tile(SWITCH_B, "switch_b", "b"),
    Tile(DOOR_B, "door_b", "B"),
    Tile(LEVER, "lever", "/"),
    Tile(SHUT_GATE, "shut_gate", "="),
    Tile(OPEN_GATE, "open_gate", ":", on=SHUT_GATE),
    Tile(SKY, "player_on_open_gate", on=OPEN_GATE),
    Tile(GREY, "player_on_shut_gate", on=SHUT_GATE),
)

CLASSICS = """
Title: One switch, one door
Tier: easy
#a#####
#..#..#
#@.A.*#
#..#..#
#####?#

Title: Two pairs
Tier: easy
#b###?##
#.#.#..#
#@A.B.*#
#.#.#..#
###a####

Title: What opens one gate shuts the other
Tier: easy
#/###?##
#..#.#.#
#.@=.:.#
#..#.#A#
####.#*#
####a###
"""


@hot
def is_barrier(tile: int) -> bool:
    return tile in (DOOR_A, DOOR_B, SHUT_GATE)


@hot
def step_through(level: Bytes, position: Ints, stride: int, repeat: int) -> int:
    cell = position[AT] + stride
    if level[cell] & SOLID or (is_barrier(level[cell] + 0) and not is_marked(position, cell)):
        return RUNNING
    position[AT] = cell
    return WON if level[cell] == GOAL else RUNNING


@hot
def press(level: Bytes, position: Ints, switch: int) -> int:
    """A door stays open for good. A gate may shut on the player, who can still step off it."""
    worked = DOOR_A if level[switch] == SWITCH_A else DOOR_B if level[switch] == SWITCH_B else SHUT_GATE
    for cell in range(CELLS):
        if level[cell] != worked:
            continue
        if worked == SHUT_GATE:
            flip_mark(position, cell)
        elif not is_marked(position, cell):
            flip_mark(position, cell)
            position[TALLY] -= 1
    return RUNNING


@hot
def count_doors(level: Bytes) -> None:
    for cell in range(CELLS):
        level[START_TALLY] += level[cell] == DOOR_A or level[cell] == DOOR_B


class Recipe(NamedTuple):
    actions: Span
    sides: Span  # of the board, walls included
    route: Span
    openness: int
    barriers: Span  # 1 or 2: doors; 3: a door and two gates; more: two doors, and gates
    decoys: Span
    notch: int = 0  # the most that `cut_corners` takes


@kernel
def sketch_maze(picture: Bytes, rng: Ints, recipe: Recipe) -> bool:
    count = within(rng, recipe.barriers)
    joints, rooms = np.empty(count, np.int64), np.empty(CELLS, np.int64)
    if not lay_maze(picture, rng, recipe.sides, recipe.notch, recipe.route, recipe.openness, joints, rooms):
        return False
    gates = 2 if count == 3 else max(0, count - 2)
    doors = count - gates
    placed = set_in_wall(picture, rng, DECOY, within(rng, recipe.decoys))
    placed &= set_in_wall(picture, rng, SWITCH_A, 1) & set_in_wall(picture, rng, SWITCH_B, doors - 1)
    placed &= set_in_wall(picture, rng, LEVER, min(gates, 1))
    # Barriers come in a random order. Gates alternate, so that the lever is needed between any two.
    gate = SHUT_GATE if within(rng, (0, 1)) else OPEN_GATE
    door = DOOR_B if doors == 2 and within(rng, (0, 1)) else DOOR_A
    for k in range(count):
        if pick(rng, count - k) < gates:
            picture[joints[k]], gate, gates = gate, SHUT_GATE + OPEN_GATE - gate, gates - 1
        else:
            picture[joints[k]], door = door, DOOR_A + DOOR_B - door
    return placed


class SwitchDoor(GridGame):
    name = "SwitchDoor"
    tiles = TILES
    cleared = (DOOR_A, DOOR_B)
    classics = CLASSICS
    swapped = ((SWITCH_A, DECOY),)
    interchangeable = ({SWITCH_A: SWITCH_B, DOOR_A: DOOR_B},)
    draft_node_limit = 1024
    recipes: ClassVar = {
        "easy": Recipe(
            actions=(5, 10), sides=(6, 8), route=(4, 9), openness=60, barriers=(1, 1), decoys=(1, 2)
        ),
        "medium": Recipe(
            (15, 24), sides=(8, 10), route=(13, 22), openness=30, barriers=(2, 3), decoys=(2, 3)
        ),
        "hard": Recipe((28, 44), sides=(11, 12), route=(25, 40), openness=20, barriers=(4, 5), decoys=(3, 4)),
        "novel": Recipe(
            (20, 44), (13, 14), route=(18, 36), openness=45, barriers=(6, 6), decoys=(5, 7), notch=4
        ),
    }

    def check(self, level: Bytes) -> None:
        picture = picture_of(level)
        require_one(picture, "player (@)", PLAYER)
        require_one(picture, "goal (*)", GOAL)
        require_with(picture, "door A", (DOOR_A,), "switch (a)", SWITCH_A)
        require_with(picture, "door B", (DOOR_B,), "switch (b)", SWITCH_B)
        require_with(picture, "a gate", (SHUT_GATE, OPEN_GATE), "lever (/)", LEVER)


GAME = SwitchDoor(move=step_through, click=press, furnish=count_doors, sketch=sketch_maze)
