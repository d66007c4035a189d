"""From a level's picture to its spots and pieces, and from a position back to cells."""

from f3_envs.arrays import Bytes, Ints
from f3_envs.grid.board import AT, GOAL_CELL, NOTES, NOWHERE, PICTURE, START_CELL, START_MARKS, START_TALLY
from f3_envs.grid.games.rulebook import state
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
    for field in range(state.SPOT_COUNT, state.RULEBOOK_SIZE):
        level[field] = 0
    level[START_TALLY], level[GOAL_CELL] = 0, NOWHERE
    spots, pieces, lamps = 0, 0, 0  # `lamps` counts the slots that have got theirs, or need none
    for cell in range(CELLS):
        tile, level[NOTES + cell] = level[PICTURE + cell], 0
        if tile == VOID:
            level[cell] = level[state.SCENERY + BACKGROUND_COLOUR] | SOLID
            continue
        kind, level[cell] = state.kind_of(tile + 0), level[state.SCENERY + FLOOR_COLOUR]
        if tile == FLOOR:
            continue
        if tile == WALL:
            level[cell] = level[state.SCENERY + WALL_COLOUR] | SOLID
            while lamps < level[state.RULE_COUNT] and not kind and cell != NOWHERE:
                if level[state.TRAITS + state.FORMS * lamps + state.UNLIT] & state.LAMP:
                    kind, level[state.LAMP_CELL + lamps] = state.FORMS * lamps + state.UNLIT, cell
                lamps += 1
        elif tile == DECOY:
            level[cell] = level[state.BLOCK_COLOUR] | SOLID
        elif tile == state.MARK:
            level[cell] = level[state.MARK_COLOUR]
        elif tile == PLAYER:
            level[START_CELL] = cell
        traits = level[state.TRAITS + kind]
        if traits & state.PIECE and pieces < state.MAX_PIECES:
            level[state.PIECE_KIND + pieces], level[START_MARKS + state.MAX_SPOTS // 2 + pieces] = kind, cell
            pieces += 1
        elif kind and spots < state.MAX_SPOTS:
            level[cell] |= state.IS_SPOT
            level[NOTES + cell] = spots
            level[state.SPOT_CELL + spots], level[state.SPOT_SLOT + spots] = cell, kind // state.FORMS
            level[START_MARKS + spots // 2] |= kind % state.FORMS << 4 * (spots % 2)
            level[START_TALLY] += traits & state.WANTED > 0
            if traits & state.AIM:
                level[GOAL_CELL] = cell
            spots += 1
    level[state.SPOT_COUNT], level[state.PIECE_COUNT] = spots, pieces


@hot
def paint(levels: Bytes, states: Ints, slots: Ints, layers: Bytes, out: Bytes) -> None:
    for k in range(len(slots)):
        level, position, cells = levels[slots[k]], states[slots[k]][POSITION:], out[slots[k]]
        for cell in range(CELLS):
            cells[cell] = level[cell] & COLOUR
        for spot in range(level[state.SPOT_COUNT] + 0):
            kind = state.FORMS * level[state.SPOT_SLOT + spot] + state.form_of(position, spot)
            cells[level[state.SPOT_CELL + spot]] = level[state.LOOKS + kind]
        for piece in range(level[state.PIECE_COUNT] + 0):
            cell = state.where(position, piece)
            if cell:
                cells[cell] = level[state.LOOKS + level[state.PIECE_KIND + piece]]
        cell = position[AT] % CELLS
        if cell:
            cells[cell] = level[state.PLAYER_COLOUR]
