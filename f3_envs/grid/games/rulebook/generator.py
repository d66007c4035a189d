"""Levels for any rule set: lay rooms, put each rule's things where it asks, and move those that fail a search.

`fewest`, `idle_slot` and `compose` are templates, compiled with the game's own step and search.
"""

from typing import NamedTuple

import numpy as np

from f3_envs.arrays import Bytes, Ints
from f3_envs.grid.board import AT, NOWHERE, PICTURE, STRIDES, restart, settle
from f3_envs.grid.games.rulebook.picture import furnish
from f3_envs.grid.games.rulebook.rooms import find_floor, find_gap, find_neck, lay_rooms
from f3_envs.grid.games.rulebook.rule import ACROSS, ANYWHERE, BEFORE, BRINK, GAP, PASSAGE, PATCH
from f3_envs.grid.games.rulebook.rule_sets import Choices
from f3_envs.grid.games.rulebook.state import FORMS, ITEM, MARK, PIECE, RULE_COUNT, TRAITS, kind_of, tile_of
from f3_envs.grid.play import advance
from f3_envs.grid.screen import CELLS
from f3_envs.grid.sketch import Span, pick, scatter, set_in_wall, within
from f3_envs.grid.solver import GAVE_UP, NO_SOLUTION, Search, explore
from f3_envs.grid.tiles import DECOY, FLOOR, PLAYER, WALL
from f3_envs.runtime.episode import RUNNING, WON
from f3_envs.runtime.jit import hot

REPAIRS = 16  # of one set of rooms
NO_SLOT = -1

SLOT, TILE, PLACE, LEAST, MOST, THING_TRAITS = range(6)  # the columns of a parts list


class Recipe(NamedTuple):
    actions: Span
    mechanics: Span
    sides: Span  # of the board, walls included
    rocks: Span  # in percent of the floor
    positions: int  # the most that a search may keep
    layouts: int = 6  # sets of rooms in one draw. Rules that get no level in so many give way to others
    entwined: bool = False  # whether some piece must cross or work a thing of another mechanic
    held_out: int = 0  # how many of the mechanics


def parts_list(choices: Choices) -> Ints:
    """A row for each thing to be placed. A piece that serves another mechanic bars no way of its own."""
    served = {name for choice in choices for name in choice.rule.partners}
    rows = []
    for slot, choice in enumerate(choices):
        for number, thing in choice.things.items():
            serves = thing.place == GAP and thing.traits & PIECE and choice.name in served
            place = ANYWHERE if serves else thing.place
            if thing.count[1]:
                rows.append((slot, tile_of(slot, number), place, *thing.count, thing.traits))
    return np.array(rows, np.int64)


@hot
def _find_place(
    picture: Bytes, rooms: Ints, rng: Ints, part: Ints, room: int, last: int, previous: int
) -> int:
    """A cell for a thing of the rule that opens `room`. `previous` holds the one before it of its kind, if any."""
    place, among = part[PLACE], (0, last)
    if previous == NOWHERE and place in (GAP, PATCH, BRINK):
        gap, stride = find_gap(picture, rooms, rng, (room, room))
        return gap - stride if place == BRINK else gap
    if place in (GAP, PASSAGE):
        other = within(rng, (1, max(last, 1)))
        return find_gap(picture, rooms, rng, (other, other))[0] if pick(rng, 2) else find_neck(picture, rng)
    if place == PATCH:
        for _ in range(3):
            beside = previous + STRIDES[pick(rng, len(STRIDES))]
            if picture[beside] == FLOOR:
                return int(beside)
    elif place == ACROSS and previous != NOWHERE:
        among = (room, room)
    elif place in (ACROSS, BEFORE):
        among = (pick(rng, 2) * (room - 1), room - 1)
    return find_floor(picture, rooms, rng, among, 3 if part[THING_TRAITS] & PIECE else 1)


@hot
def _deal(picture: Bytes, bare: Bytes, rooms: Ints, rng: Ints, parts: Ints, slot: int, opens: Ints) -> bool:
    """Take a rule's things away, and place them anew. The goal's turn moves the player too."""
    last = opens[0]
    for cell in range(CELLS):
        kind = kind_of(picture[cell] + 0)
        if (kind and kind // FORMS == slot) or (slot == 0 and picture[cell] == PLAYER):
            picture[cell] = bare[cell]
    farthest, seen = NOWHERE, 0
    for row in range(len(parts)):
        part, cell = parts[row], NOWHERE
        for number in range(within(rng, (part[LEAST], part[MOST])) if part[SLOT] == slot else 0):
            found = _find_place(picture, rooms, rng, part, opens[slot], last, cell)
            if found != NOWHERE:
                picture[found], cell = part[TILE], found
                seen += not part[THING_TRAITS] & PIECE
                if not part[THING_TRAITS] & PIECE and not pick(rng, seen):
                    farthest = found
            elif number < part[LEAST]:
                return False
    if slot:
        return True
    start = find_floor(picture, rooms, rng, (0, 0), 0)
    end = find_floor(picture, rooms, rng, (last, last), 0)
    if NOWHERE in (start, end) or start == end:
        return False
    picture[start], picture[end], picture[farthest] = PLAYER, picture[farthest], FLOOR
    return True


@hot
def _assign_rooms(rng: Ints, parts: Ints, opens: Ints) -> int:
    """Write the room that each mechanic opens, and in the goal's slot the last. Returns one with a plain gap, or 0."""
    for slot in range(len(opens)):
        opens[slot] = 0
    last = 0
    for row in range(len(parts)):
        slot = parts[row, SLOT]
        if slot and parts[row, PLACE] != ANYWHERE and not opens[slot]:
            last += 1
            room = 1 + pick(rng, last)
            for other in range(len(opens)):
                opens[other] += opens[other] >= room
            opens[slot] = room
    plain = 1 + pick(rng, last + 1) if last < 3 and pick(rng, 2) else 0
    for slot in range(len(opens)):
        opens[slot] += 0 < plain <= opens[slot]
    opens[0] = last + (plain > 0)
    return plain


@hot
def _culprit(rng: Ints, parts: Ints, opens: Ints, rooms: Ints, search: Search) -> int:
    """After a search that found no win: the rule that opens the first room not reached, or else one with a piece."""
    reached = 0
    for node in range(search.links[0, 0]):
        reached |= 1 << rooms[search.nodes[node, AT]] + 1
    culprit = 0
    for slot in range(1, len(opens)):
        is_shut = opens[slot] > 0 and not reached >> opens[slot] + 1 & 1
        if is_shut and (not culprit or opens[slot] < opens[culprit]):
            culprit = slot
    other = parts[pick(rng, len(parts))]
    return int(other[SLOT]) if other[THING_TRAITS] & PIECE or not pick(rng, 8) else culprit


@hot
def _replaced(level: Bytes, trial: Bytes, slot: int, tile: int) -> None:
    """Make `trial` the level with this tile in place of each thing of a rule."""
    for field in range(len(level)):
        trial[field] = level[field]
    for cell in range(PICTURE, PICTURE + CELLS):
        if slot and kind_of(level[cell] + 0) // FORMS == slot:
            trial[cell] = tile
    furnish(trial)


@hot
def _keep_pieces_off(level: Bytes) -> None:
    """Let no piece enter a thing of a mechanic, but for those of a mechanic with a piece of its own."""
    for slot in range(1, level[RULE_COUNT]):
        traits = 0
        for field in range(TRAITS + FORMS * slot, TRAITS + FORMS * (slot + 1)):
            traits |= level[field]
        for field in range(TRAITS + FORMS * slot, TRAITS + FORMS * (slot + 1)):
            level[field] |= 0 if traits & PIECE else ITEM


@hot
def _add_decoys(picture: Bytes, rooms: Ints, rng: Ints, last: int) -> None:
    """One to four. A block may stand where a door could."""
    blocks, marks = divmod(1 + pick(rng, 8), 3)
    scatter(picture, rng, MARK, marks)
    for _ in range(blocks):
        room = within(rng, (1, last + 1))
        gap = find_gap(picture, rooms, rng, (room, room))[0]
        if gap:
            picture[gap] = DECOY
        else:
            set_in_wall(picture, rng, DECOY, 1)


def fewest(level: Bytes, search: Search, path: Ints) -> int:
    """The length of a shortest solution, NO_SOLUTION or GAVE_UP. `path` gets its actions, last first, if they fit."""
    restart(level, search.nodes[0])
    node, length = explore(level, 0, 1, search.nodes, search.links, search.table, search.actions), 0
    while node > 0:
        if length < len(path):
            path[length] = search.links[node, 1]
        node, length = search.links[node, 0], length + 1
    return length or node


def idle_slot(level: Bytes, trial: Bytes, search: Search, path: Ints) -> int:
    """A mechanic that the level does not need, or NO_SLOT. `path` is its shortest solution, last action first.

    A mechanic is needed if it cannot be ignored: with floor for its things, that is no longer a shortest solution.
    Nor may it be avoided: with wall for its things, there is none.
    """
    position = search.nodes[0]
    for slot in range(1, level[RULE_COUNT]):
        _replaced(level, trial, slot, FLOOR)
        restart(trial, position)
        outcome, left = RUNNING, len(path)
        while left and outcome == RUNNING:
            left -= 1
            outcome = advance(trial, position, path[left], 0, 1)
        if outcome == WON and not left and not 0 < fewest(trial, search, path[:0]) < len(path):
            return slot
    for slot in range(1, level[RULE_COUNT]):
        _replaced(level, trial, slot, WALL)
        if fewest(trial, search, path[:0]) != NO_SOLUTION:
            return slot
    return NO_SLOT


def compose(level: Bytes, layers: Bytes, rng: Ints, recipe: Recipe, parts: Ints, search: Search) -> bool:
    """Draw a picture that fits the recipe in a level that has only its rules."""
    picture = level[PICTURE : PICTURE + CELLS]
    bare, trial = np.empty(CELLS, np.uint8), np.empty(len(level), np.uint8)
    rooms, opens = np.empty(CELLS, np.int64), np.empty(level[RULE_COUNT] + 0, np.int64)
    path = np.empty(recipe.actions[1], np.int64)
    for _ in range(recipe.layouts):
        plain = _assign_rooms(rng, parts, opens)
        is_whole = lay_rooms(bare, rooms, rng, recipe.sides, recipe.rocks, opens[0] + 1)
        if plain and is_whole:
            gap = find_gap(bare, rooms, rng, (plain, plain))[0]
            bare[gap], is_whole = FLOOR, gap != NOWHERE
        for cell in range(CELLS):
            picture[cell] = bare[cell]
        for slot in range(len(opens) - 1, -1, -1):
            is_whole = is_whole and _deal(picture, bare, rooms, rng, parts, slot, opens)
        settle(level, layers)
        for _ in range(REPAIRS if is_whole else 0):
            furnish(level)
            length = fewest(level, search, path)
            if length == GAVE_UP:
                break
            if length == NO_SOLUTION:
                slot = _culprit(rng, parts, opens, rooms, search)
            elif not recipe.actions[0] <= length <= recipe.actions[1]:
                slot = pick(rng, 2) * pick(rng, len(opens))
            else:
                slot = idle_slot(level, trial, search, path[:length])
                if slot != NO_SLOT and not pick(rng, 3):
                    slot = 0
            if slot == NO_SLOT and recipe.entwined:
                _replaced(level, trial, 0, 0)
                _keep_pieces_off(trial)
                if fewest(trial, search, path[:0]) != NO_SOLUTION:
                    slot = pick(rng, len(opens))
            if slot == NO_SLOT:
                _add_decoys(picture, rooms, rng, opens[0])
                furnish(level)
                return True
            if not _deal(picture, bare, rooms, rng, parts, slot, opens):
                break
    return False
