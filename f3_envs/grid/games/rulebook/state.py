"""Where a Rulebook level keeps its rules, and how rules read and change a position.

A level's rules stand in numbered slots, with the goal in slot 0. Each rule has a few things, numbered from 1. A thing
is a spot, which stays in its cell and may turn into another thing of its rule, or a piece, which moves. The player and
the pieces are bodies. A position holds nothing but what each spot is and where each body stands.
"""

from f3_envs.arrays import Bytes, Ints
from f3_envs.grid.board import AT, LEVEL_SIZE, MARKS, NOTES, NOWHERE, TALLY
from f3_envs.grid.screen import SIDE
from f3_envs.grid.tiles import FINAL, SOLID, TWIN
from f3_envs.runtime.jit import hot, inlined

MAX_RULES = 5
MAX_SPOTS = 48  # lamps included
MAX_PIECES = 8

# What a spot can be, beside its rule's own things 1 to 4. A lamp is a piece of the wall that shows a rule's state.
GONE = 0
LIT, UNLIT, RUBBLE = 5, 6, 7
FORMS = 8

# A thing's traits.
BLOCKS = 1  # no body enters it
ITEM = 2  # no piece enters it
DEADLY = 4  # the player is lost on it
PIECE = 8
WANTED = 16  # it counts as work left
AIM = 32  # progress counts the distance to it
LAMP = 64  # on UNLIT: the rule has a lamp

# A level, after the fields of every grid game. `level[cell]` is a colour, with SOLID and IS_SPOT. A spot's note is its
# number.
IS_SPOT = TWIN
SCENERY = LEVEL_SIZE  # background, wall, floor, and two for decorations
PLAYER_COLOUR, BLOCK_COLOUR, MARK_COLOUR, RULE_COUNT = range(SCENERY + 5, SCENERY + 9)
IS_BUSY = RULE_COUNT + 1  # whether a rule acts at every move
RULE = IS_BUSY + 1  # by slot, the rule's place in the registry
SETTING = RULE + MAX_RULES
LOOKS = SETTING + MAX_RULES  # by slot and thing, a colour
TRAITS = LOOKS + MAX_RULES * FORMS
SPOT_COUNT = TRAITS + MAX_RULES * FORMS  # from here on, all follows from the picture
PIECE_COUNT = SPOT_COUNT + 1
LAMP_CELL = PIECE_COUNT + 1  # by slot
SPOT_CELL = LAMP_CELL + MAX_RULES
SPOT_SLOT = SPOT_CELL + MAX_SPOTS
PIECE_KIND = SPOT_SLOT + MAX_SPOTS  # FORMS * slot + thing
RULEBOOK_SIZE = PIECE_KIND + MAX_PIECES

# A position's marks are four bits for each spot, and then a byte for each piece's cell.
PIECES = MARKS + MAX_SPOTS // 16

# A body is a piece's number, or one of these.
THE_PLAYER, NOBODY = -1, -2

MARK = 1  # the tile of a decoy that is floor with another look


def tile_of(slot: int, thing: int) -> int:
    """A thing's tile in a level's picture."""
    return FINAL | slot << 2 | thing - 1


@inlined
def kind_of(tile: int) -> int:
    """FORMS * slot + thing for a thing's tile, and 0 for any other."""
    return FORMS * (tile >> 2 & 7) + (tile & 3) + 1 if tile & FINAL else 0


@inlined
def form_of(position: Ints, spot: int) -> int:
    return int(position[MARKS + (spot >> 4)] >> 4 * (spot & 15) & 15)


@inlined
def thing_at(level: Bytes, position: Ints, cell: int) -> int:
    """What the spot in a cell is now. GONE if there is none."""
    return form_of(position, level[NOTES + cell] + 0) if level[cell] & IS_SPOT else GONE


@inlined
def slot_at(level: Bytes, cell: int) -> int:
    return int(level[SPOT_SLOT + level[NOTES + cell]] + 0)


@inlined
def traits_at(level: Bytes, position: Ints, cell: int) -> int:
    thing = thing_at(level, position, cell)
    return int(level[TRAITS + FORMS * slot_at(level, cell) + thing] + 0) if thing else 0


@hot
def change(level: Bytes, position: Ints, cell: int, thing: int) -> None:
    """Turn the spot in a cell into another thing of its rule."""
    spot, traits = level[NOTES + cell] + 0, TRAITS + FORMS * slot_at(level, cell)
    old = form_of(position, spot)
    position[MARKS + (spot >> 4)] ^= (old ^ thing) << 4 * (spot & 15)
    position[TALLY] += ((level[traits + thing] & WANTED) - (level[traits + old] & WANTED)) // WANTED


@hot
def find_spot(level: Bytes, position: Ints, slot: int, thing: int, after: int) -> int:
    """The first cell beyond `after` whose spot is now this thing, or NOWHERE."""
    for spot in range(level[SPOT_COUNT]):
        cell = level[SPOT_CELL + spot] + 0
        if level[SPOT_SLOT + spot] == slot and cell > after and form_of(position, spot) == thing:
            return int(cell)
    return NOWHERE


@inlined
def where(position: Ints, body: int) -> int:
    """A body's cell, or NOWHERE once it is gone."""
    return int(position[AT] if body == THE_PLAYER else position[PIECES] >> 8 * body & 255)


@inlined
def put(position: Ints, body: int, cell: int) -> None:
    if body == THE_PLAYER:
        position[AT] = cell
    else:
        position[PIECES] ^= (where(position, body) ^ cell) << 8 * body


@inlined
def body_at(level: Bytes, position: Ints, cell: int) -> int:
    if position[AT] == cell:
        return THE_PLAYER
    for piece in range(level[PIECE_COUNT] + 0):
        if position[PIECES] >> 8 * piece & 255 == cell:
            return piece
    return NOBODY


@inlined
def belongs(level: Bytes, body: int, slot: int) -> bool:
    """Whether a body is a piece of this rule."""
    return body >= 0 and bool(level[PIECE_KIND + body] // FORMS == slot)


@hot
def first_in_line(level: Bytes, position: Ints, cell: int, stride: int) -> int:
    """The nearest body in a direction, unless a wall or a thing that blocks comes first."""
    body = NOBODY
    for steps in range(1, SIDE):
        further = cell + steps * stride
        if body != NOBODY or level[further] & SOLID or traits_at(level, position, further) & BLOCKS:
            break
        body = body_at(level, position, further)
    return body


@hot
def exchange(level: Bytes, position: Ints, slot: int, one: int, other: int) -> None:
    """Turn each of two things of a rule into the other, everywhere. A body on one of them jams them all."""
    for changing in range(2):
        for spot in range(level[SPOT_COUNT]):
            cell, thing = level[SPOT_CELL + spot] + 0, form_of(position, spot)
            if level[SPOT_SLOT + spot] != slot or (thing != one and thing != other):
                continue
            if changing:
                change(level, position, cell, one + other - thing)
            elif body_at(level, position, cell) != NOBODY:
                return


@inlined
def is_lit(level: Bytes, position: Ints, slot: int) -> bool:
    return thing_at(level, position, level[LAMP_CELL + slot] + 0) == LIT


@inlined
def light(level: Bytes, position: Ints, slot: int, on: bool) -> None:
    change(level, position, level[LAMP_CELL + slot] + 0, LIT if on else UNLIT)
