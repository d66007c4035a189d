"""IceSlide: slide to the goal. Only a wall or a stop pad stops you, and a hole ends the episode."""

from typing import ClassVar, NamedTuple

import numpy as np

from f3_envs.arrays import Bools, Bytes, Ints
from f3_envs.grid.board import AT, NOWHERE, START_CELL, STRIDES, operate, picture_of
from f3_envs.grid.game import GridGame
from f3_envs.grid.screen import CELLS, RED, SKY, YELLOW
from f3_envs.grid.sketch import Span, cut_corners, lay_room, scatter, set_in_wall, within
from f3_envs.grid.text import require_one
from f3_envs.grid.tiles import DECOY, FINAL, FLOOR, GOAL, PLAYER, SOLID, WALL, WAY_TO_A_GOAL, Tile
from f3_envs.runtime.episode import LOST, RUNNING, WON
from f3_envs.runtime.jit import hot

PAD = YELLOW
PLAYER_ON_PAD = SKY
HOLE = RED | FINAL

TILES = (
    *WAY_TO_A_GOAL,
    Tile(PAD, "pad", "o"),
    Tile(PLAYER_ON_PAD, "player_on_pad", "+", on=PAD),
    Tile(HOLE, "hole", "x"),
)

CLASSICS = """
Title: Stop on the pad
Tier: easy
#######
#@.o..#
#.....?
#.....#
#..*..#
#.....#
#######

Title: Mind the holes
Tier: easy
####?###
#@....x#
#......#
#...*..#
#......#
#...o..#
##..x..#
########

Title: A decoy stops you too
Tier: easy
########
#@...?.#
#......#
#x*....#
#....x.#
#.o.o.x#
#...x..#
########
"""


@hot
def slide(level: Bytes, position: Ints, stride: int, repeat: int) -> int:
    cell = position[AT]
    while not level[cell + stride] & SOLID:
        cell += stride
        if level[cell] == HOLE:
            position[AT] = NOWHERE
            return LOST
        if level[cell] == GOAL or (level[cell] == PAD and operate(position, cell, repeat)):
            break
    position[AT] = cell
    return WON if level[cell] == GOAL else RUNNING


@hot
def trace_slides(level: Bytes, crossed: Bools, stops: Ints) -> None:
    """Mark every cell that some slide enters."""
    stops[0], head, tail = level[START_CELL], 0, 1
    crossed[stops[0]] = True
    while head < tail:
        for stride in STRIDES:
            cell = stops[head]
            while not level[cell + stride] & SOLID:
                cell += stride
                crossed[cell] = True
                if level[cell] != FLOOR:
                    break
            is_new = not level[cell] & FINAL
            for known in range(tail):
                is_new &= stops[known] != cell
            if is_new:
                stops[tail] = cell
                tail += 1
        head += 1


class Recipe(NamedTuple):
    actions: Span
    sides: Span  # of the board, walls included
    rocks: Span
    pads: Span
    holes: Span
    notch: int = 0  # the most that `cut_corners` takes


@hot
def sketch_rink(picture: Bytes, rng: Ints, recipe: Recipe) -> bool:
    lay_room(picture, rng, recipe.sides, FLOOR)
    cut_corners(picture, rng, recipe.notch)
    for tile, span in (
        (WALL, recipe.rocks),
        (PAD, recipe.pads),
        (HOLE, recipe.holes),
        (GOAL, (1, 1)),
        (PLAYER, (1, 1)),
    ):
        if not scatter(picture, rng, tile, within(rng, span)):
            return False
    return set_in_wall(picture, rng, DECOY, within(rng, (1, 2)))


class IceSlide(GridGame):
    name = "IceSlide"
    tiles = TILES
    classics = CLASSICS
    swapped = ((PAD, DECOY),)
    refused_twists = ("delay", "repeat")
    draft_node_limit = 128
    recipes: ClassVar = {
        "easy": Recipe(actions=(3, 4), sides=(7, 8), rocks=(2, 4), pads=(1, 2), holes=(0, 2)),
        "medium": Recipe(actions=(6, 8), sides=(9, 10), rocks=(5, 8), pads=(3, 5), holes=(5, 7)),
        "hard": Recipe(actions=(10, 16), sides=(11, 12), rocks=(9, 13), pads=(5, 8), holes=(9, 12)),
        "novel": Recipe((6, 12), sides=(13, 14), rocks=(14, 18), pads=(9, 11), holes=(13, 15), notch=4),
    }

    def check(self, level: Bytes) -> None:
        require_one(picture_of(level), "player (@)", PLAYER, PLAYER_ON_PAD)
        require_one(picture_of(level), "goal (*)", GOAL)

    def reachable(self, level: Bytes) -> Bools:
        crossed = np.zeros(CELLS, np.bool_)
        trace_slides(level, crossed, np.empty(CELLS, np.int64))
        return crossed


GAME = IceSlide(move=slide, sketch=sketch_rink)
