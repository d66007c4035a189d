"""Tiles: a tile's code is its colour and a few traits, so that drawing a board is little more than a copy."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from f3_envs.arrays import Bytes
from f3_envs.grid.screen import BLACK, BLUE, GREEN, PURPLE, SLATE, WHITE

COLOUR = 0x0F
TWIN = 0x10  # tells apart two tiles that are otherwise the same
SOLID = 0x20
CLICKABLE = 0x40
FINAL = 0x80  # entering it ends the episode
CODES = 256

VOID = BLACK | SOLID
WALL = SLATE | SOLID
DECOY = PURPLE | SOLID
FLOOR = WHITE
PLAYER = BLUE
GOAL = GREEN | FINAL


@dataclass(frozen=True)
class Tile:
    """One thing that a cell can show."""

    code: int
    role: str  # the name of its colour; tiles that show the player start with "player"
    symbols: str = ""  # in a level file; the first is the one written
    on: int | None = None  # for the player and for marks, the ground beneath


BACKDROP = (Tile(VOID, "background"), Tile(WALL, "wall", "#"), Tile(DECOY, "decoy", "?"))
PLAIN_FLOOR = Tile(FLOOR, "floor", ". -_")
PLAYER_AND_GOAL = (Tile(PLAYER, "player", "@", on=FLOOR), Tile(GOAL, "goal", "*"))
WAY_TO_A_GOAL = (*BACKDROP, PLAIN_FLOOR, *PLAYER_AND_GOAL)  # what every game with a goal cell starts from

# Rows of the table that `layering` makes.
BENEATH, IS_PLAYER, WHEN_MARKED, WHEN_OCCUPIED = range(4)


def layering(tiles: Sequence[Tile], cleared: Sequence[int]) -> Bytes:
    """How tiles stack, by code. A mark on any of the `cleared` tiles shows as floor."""
    table = np.tile(np.arange(CODES, dtype=np.uint8), (4, 1))
    table[IS_PLAYER] = 0
    table[WHEN_OCCUPIED] = PLAYER
    table[WHEN_MARKED, list(cleared)] = FLOOR
    for tile in tiles:
        if tile.on is not None:
            is_player = tile.role.startswith("player")
            table[BENEATH, tile.code] = tile.on
            table[IS_PLAYER, tile.code] = is_player
            table[WHEN_OCCUPIED if is_player else WHEN_MARKED, tile.on] = tile.code
    return table
