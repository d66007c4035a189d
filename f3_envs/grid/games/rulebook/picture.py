"""From a level's picture to its spots and pieces, and from a position back to cells."""

from f3_envs.arrays import Bytes, Ints
from f3_envs.grid.board import AT, GOAL_CELL, NOTES, NOWHERE, PICTURE, START_CELL, START_MARKS, START_TALLY
from f3_envs.grid.games.rulebook.state import (
    AIM,
    BLOCK_COLOUR,
    FORMS,
    IS_SPOT,
    LAMP,
    LAMP_CELL,
    LOOKS,
    MARK,
    MARK_COLOUR,
    MAX_PIECES,
    MAX_SPOTS,
    PIECE,
    PIECE_COUNT,
    PIECE_KIND,
    PLAYER_COLOUR,
    RULE_COUNT,
    RULEBOOK_SIZE,
    SCENERY,
    SPOT_CELL,
    SPOT_COUNT,
    SPOT_SLOT,
    TRAITS,
    UNLIT,
    WANTED,
    form_of,
    kind_of,
    where,
)
from f3_envs.grid.paint import BACKGROUND_COLOUR, FLOOR_COLOUR, WALL_COLOUR
from f3_envs.grid.play import POSITION
from f3_envs.grid.screen import CELLS
from f3_envs.grid.tiles import COLOUR, DECOY, FLOOR, PLAYER, SOLID, VOID, WALL
from f3_envs.runtime.jit import hot


@hot
def furnish(level: Bytes) -> None:
    """Fill in a level from its rules and its picture, which holds no more than MAX_SPOTS and MAX_PIECES."""
    for field in range(START_MARKS, START_MARKS + CELLS // 8):
        level[field] = 0
    for field in range(SPOT_COUNT, RULEBOOK_SIZE):
        level[field] = 0
    level[START_TALLY], level[GOAL_CELL] = 0, NOWHERE
    spots, pieces, lamps = 0, 0, 0  # `lamps` counts the slots that have got theirs, or need none
    for cell in range(CELLS):
        tile, level[NOTES + cell] = level[PICTURE + cell], 0
        if tile == VOID:
            level[cell] = level[SCENERY + BACKGROUND_COLOUR] | SOLID
            continue
        kind, level[cell] = kind_of(tile + 0), level[SCENERY + FLOOR_COLOUR]
        if tile == FLOOR:
            continue
        if tile == WALL:
            level[cell] = level[SCENERY + WALL_COLOUR] | SOLID
            while lamps < level[RULE_COUNT] and not kind and cell != NOWHERE:
                if level[TRAITS + FORMS * lamps + UNLIT] & LAMP:
                    kind, level[LAMP_CELL + lamps] = FORMS * lamps + UNLIT, cell
                lamps += 1
        elif tile == DECOY:
            level[cell] = level[BLOCK_COLOUR] | SOLID
        elif tile == MARK:
            level[cell] = level[MARK_COLOUR]
        elif tile == PLAYER:
            level[START_CELL] = cell
        traits = level[TRAITS + kind]
        if traits & PIECE and pieces < MAX_PIECES:
            level[PIECE_KIND + pieces], level[START_MARKS + MAX_SPOTS // 2 + pieces] = kind, cell
            pieces += 1
        elif kind and spots < MAX_SPOTS:
            level[cell] |= IS_SPOT
            level[NOTES + cell], level[SPOT_CELL + spots], level[SPOT_SLOT + spots] = (
                spots,
                cell,
                kind // FORMS,
            )
            level[START_MARKS + spots // 2] |= kind % FORMS << 4 * (spots % 2)
            level[START_TALLY] += traits & WANTED > 0
            if traits & AIM:
                level[GOAL_CELL] = cell
            spots += 1
    level[SPOT_COUNT], level[PIECE_COUNT] = spots, pieces


@hot
def paint(levels: Bytes, states: Ints, slots: Ints, layers: Bytes, out: Bytes) -> None:
    for k in range(len(slots)):
        level, position, cells = levels[slots[k]], states[slots[k]][POSITION:], out[slots[k]]
        for cell in range(CELLS):
            cells[cell] = level[cell] & COLOUR
        for spot in range(level[SPOT_COUNT] + 0):
            kind = FORMS * level[SPOT_SLOT + spot] + form_of(position, spot)
            cells[level[SPOT_CELL + spot]] = level[LOOKS + kind]
        for piece in range(level[PIECE_COUNT] + 0):
            cell = where(position, piece)
            if cell:
                cells[cell] = level[LOOKS + level[PIECE_KIND + piece]]
        cell = position[AT] % CELLS
        if cell:
            cells[cell] = level[PLAYER_COLOUR]
