"""A whole grid game: pick every berry, and keep off the thorns.

f3 play examples/harvest.py:GAME
f3 train ppo --env examples/harvest.py:GAME
"""

from typing import ClassVar, NamedTuple

from f3_envs import check_game
from f3_envs import toolkit as t

BERRY, THORN = t.MAGENTA, t.RED | t.FINAL

CLASSICS = """
Title: Round the hedge
Tier: easy
#######
#@.x.b#
#..x..#
#b....#
#######
"""


@t.hot
def walk_and_pick(level: t.Bytes, position: t.Ints, stride: int, repeat: int) -> int:
    cell = position[t.AT] + stride
    if level[cell] & t.SOLID:
        return t.RUNNING
    position[t.AT] = cell
    if level[cell] == THORN:
        return t.LOST
    if level[cell] == BERRY and not t.is_marked(position, cell) and t.operate(position, cell, repeat):
        t.flip_mark(position, cell)
        position[t.TALLY] -= 1
    return t.RUNNING if position[t.TALLY] else t.WON


@t.hot
def count_berries(level: t.Bytes) -> None:
    for cell in range(t.CELLS):
        level[t.START_TALLY] += level[cell] == BERRY


class Recipe(NamedTuple):
    actions: t.Span  # of the shortest solution
    sides: t.Span
    berries: int
    thorns: int


@t.hot
def sketch_field(picture: t.Bytes, rng: t.Ints, recipe: Recipe) -> bool:
    t.lay_room(picture, rng, recipe.sides, t.FLOOR)
    return (
        t.scatter(picture, rng, BERRY, recipe.berries)
        and t.scatter(picture, rng, THORN, recipe.thorns)
        and t.scatter(picture, rng, t.PLAYER, 1)
    )


class Harvest(t.GridGame):
    name = "Harvest"
    tiles = (
        *t.BACKDROP,
        t.PLAIN_FLOOR,
        t.Tile(t.PLAYER, "player", "@", on=t.FLOOR),
        t.Tile(BERRY, "berry", "b"),
        t.Tile(THORN, "thorn", "x"),
    )
    cleared = (BERRY,)  # a marked berry shows as floor
    refused_twists = ("delay",)
    classics = CLASSICS
    recipes: ClassVar = {
        "easy": Recipe(actions=(4, 8), sides=(6, 7), berries=2, thorns=2),
        "medium": Recipe(actions=(9, 16), sides=(8, 9), berries=3, thorns=6),
        "hard": Recipe(actions=(17, 40), sides=(10, 11), berries=5, thorns=14),
    }

    def check(self, level: t.Bytes) -> None:
        t.require_one(t.picture_of(level), "player (@)", t.PLAYER)
        if BERRY not in t.picture_of(level):
            raise t.Malformed("there is nothing to pick. Add a berry (b)")


GAME = Harvest(move=walk_and_pick, furnish=count_berries, sketch=sketch_field)

if __name__ == "__main__":
    check_game(GAME)
