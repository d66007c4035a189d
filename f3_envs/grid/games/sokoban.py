"""Sokoban: push every box onto a target. Boxes cannot be pulled, and only one moves at a time."""

from typing import ClassVar, NamedTuple

import numpy as np

from f3_envs.arrays import Bytes, Ints
from f3_envs.grid import board
from f3_envs.grid.board import AT, DEAD_END, NOTES, NOWHERE, PICTURE, START_TALLY, STRIDES, TALLY
from f3_envs.grid.game import GridGame
from f3_envs.grid.screen import CELLS, GREEN, ORANGE, PINK, SKY
from f3_envs.grid.sketch import Span, cut_corners, find, lay_room, pick, scatter, set_in_wall, within
from f3_envs.grid.text import require_one, rows_holding
from f3_envs.grid.tiles import BACKDROP, DECOY, FLOOR, PLAYER, SOLID, TWIN, WALL, Tile
from f3_envs.runtime.episode import RUNNING, WON
from f3_envs.runtime.jit import hot, kernel
from f3_envs.textfiles import Malformed

TARGET = PINK
BOX = ORANGE
BOX_ON_TARGET = GREEN
PLAYER_ON_TARGET = SKY

# A mark is a box. The symbols are those of XSB and .sok files.
TILES = (
    *BACKDROP,
    Tile(FLOOR, "floor", " -_"),
    Tile(TARGET, "target", "."),
    Tile(BOX, "box", "$b", on=FLOOR),
    Tile(BOX_ON_TARGET, "box_on_target", "*B", on=TARGET),
    Tile(PLAYER, "player", "@p", on=FLOOR),
    Tile(PLAYER_ON_TARGET, "player_on_target", "+P", on=TARGET),
)

CLASSICS = """
Title: Push it home
Tier: easy
########
#@     ?
#  $  .#
#      #
########

Title: Round the corner
Tier: easy
###?####
#      #
#@ $   #
#      #
#      #
#   .  #
########

Title: Two boxes
Tier: easy
#######
#@$ . #
#     #
# . $ ?
#     #
#######
"""


@hot
def push_or_step(level: Bytes, position: Ints, stride: int, repeat: int) -> int:
    cell = position[AT] + stride
    if level[cell] & SOLID:
        return RUNNING
    if not board.is_marked(position, cell):
        position[AT] = cell
        return RUNNING
    beyond = cell + stride
    if (
        level[beyond] & SOLID
        or board.is_marked(position, beyond)
        or not board.operate(position, cell, repeat)
    ):
        return RUNNING
    board.flip_mark(position, cell)
    board.flip_mark(position, beyond)
    position[AT] = cell
    position[TALLY] += np.int64(level[cell] == TARGET) - np.int64(level[beyond] == TARGET)
    if position[TALLY] == 0:
        return WON
    return RUNNING if level[NOTES + beyond] else DEAD_END


@hot
def note_live_cells(level: Bytes) -> None:
    """Count the loose boxes, and note each cell from which a lone box could be pushed to a target."""
    for cell in range(CELLS):
        level[START_TALLY] += level[PICTURE + cell] == BOX
        level[NOTES + cell] = level[cell] == TARGET
    spreading = True
    while spreading:
        spreading = False
        for cell in range(CELLS):
            if level[cell] & SOLID or level[NOTES + cell]:
                continue
            for stride in STRIDES:
                if level[NOTES + cell + stride] and not level[cell - stride] & SOLID:
                    level[NOTES + cell], spreading = 1, True


class Recipe(NamedTuple):
    actions: Span
    sides: Span  # of the board, walls included
    rocks: Span
    boxes: int
    pulls: int  # tries at pulling a box away from where it stands
    notch: int = 0  # the most that `cut_corners` takes


_CRATE = WALL | TWIN  # a box while the level is being played backwards


@kernel
def pull_boxes(picture: Bytes, rng: Ints, boxes: Ints, player: int, pulls: int) -> int:
    """Play backwards, so that the level can be won. Returns the player's cell."""
    steps = board.walk(picture, player)
    for _ in range(pulls):
        k, stride = pick(rng, len(boxes)), STRIDES[within(rng, (0, 3))]
        if steps[boxes[k] + stride] < 0 or picture[boxes[k] + 2 * stride] != FLOOR:
            continue
        for _ in range(within(rng, (1, 3))):
            if picture[boxes[k] + 2 * stride] == FLOOR:
                picture[boxes[k]], picture[boxes[k] + stride] = FLOOR, _CRATE
                boxes[k] += stride
        player = boxes[k] + stride
        steps = board.walk(picture, player)
    elsewhere = find(picture, rng, FLOOR)
    return elsewhere if steps[elsewhere] >= 0 else player


@kernel
def sketch_store(picture: Bytes, rng: Ints, recipe: Recipe) -> bool:
    targets, boxes = np.empty(recipe.boxes, np.int64), np.empty(recipe.boxes, np.int64)
    lay_room(picture, rng, recipe.sides, FLOOR)
    cut_corners(picture, rng, recipe.notch)
    if not scatter(picture, rng, WALL, within(rng, recipe.rocks)):
        return False
    for k in range(recipe.boxes):
        targets[k] = boxes[k] = find(picture, rng, FLOOR)
        if boxes[k] == NOWHERE:
            return False
        picture[boxes[k]] = _CRATE
    player = find(picture, rng, FLOOR)
    if player == NOWHERE:
        return False
    player = pull_boxes(picture, rng, boxes, player, recipe.pulls)
    picture[player] = PLAYER
    for k in range(recipe.boxes):
        if picture[targets[k]] == _CRATE:
            return False
        picture[targets[k]] = PLAYER_ON_TARGET if targets[k] == player else TARGET
    for k in range(recipe.boxes):
        picture[boxes[k]] = BOX
    return set_in_wall(picture, rng, DECOY, within(rng, (1, 2)))


class Sokoban(GridGame):
    name = "Sokoban"
    tiles = TILES
    ornaments = (BOX_ON_TARGET,)
    classics = CLASSICS
    swapped = ((BOX, DECOY),)
    refused_twists = ("delay",)
    recipes: ClassVar = {
        "easy": Recipe(actions=(4, 10), sides=(6, 7), rocks=(1, 4), boxes=1, pulls=6),
        "medium": Recipe(actions=(14, 24), sides=(7, 8), rocks=(3, 7), boxes=2, pulls=24),
        "hard": Recipe(actions=(25, 60), sides=(8, 9), rocks=(11, 15), boxes=3, pulls=80),
        "novel": Recipe((14, 45), sides=(10, 10), rocks=(14, 18), boxes=4, pulls=50, notch=3),
    }

    def check(self, level: Bytes) -> None:
        picture = board.picture_of(level)
        require_one(picture, "player (@)", PLAYER, PLAYER_ON_TARGET)
        boxes = len(rows_holding(picture, BOX, BOX_ON_TARGET))
        targets = len(rows_holding(picture, TARGET, BOX_ON_TARGET, PLAYER_ON_TARGET))
        if boxes != targets:
            raise Malformed(f"a level needs as many boxes as targets, and this has {boxes} and {targets}")
        if BOX not in picture:
            raise Malformed("there is nothing to do. Put a box ($) off its target")
        walled_off = np.where(self.reachable(level) | ~np.isin(picture, (BOX, TARGET)), picture, _CRATE)
        if rows := rows_holding(walled_off, _CRATE):
            raise Malformed("a box or target is walled off from the player", rows[0])


GAME = Sokoban(move=push_or_step, furnish=note_live_cells, sketch=sketch_store)
