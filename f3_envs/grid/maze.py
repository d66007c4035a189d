"""Mazes for the generators: a chain of rooms, each joined to the next by one cell and no other way."""

import numpy as np

from f3_envs.arrays import Bytes, Ints
from f3_envs.grid.board import NOWHERE, STRIDES, walk
from f3_envs.grid.screen import CELLS
from f3_envs.grid.sketch import Span, cut_corners, find, lay_room, open_sides, pick
from f3_envs.grid.tiles import FLOOR, GOAL, PLAYER, SOLID, TWIN, VOID, WALL
from f3_envs.runtime.jit import hot, kernel

_ROCK = WALL | TWIN  # wall that may still be dug
_JOINT = VOID | TWIN
_NO_ROOM = -1


@hot
def _dig(picture: Bytes, rng: Ints, trail: Ints) -> None:
    """Dig winding passages with no loops, by depth-first search."""
    trail[0] = find(picture, rng, _ROCK)
    if trail[0] == NOWHERE:
        return
    picture[trail[0]], depth = FLOOR, 1
    while depth:
        first = pick(rng, 4)
        for turn in range(4):
            cell = trail[depth - 1] + STRIDES[(first + turn) % 4]
            if picture[cell] == _ROCK and open_sides(picture, cell) == 1:
                picture[cell], trail[depth] = FLOOR, cell
                depth += 2
                break
        depth -= 1


@hot
def _widen(picture: Bytes, rng: Ints, rooms: Ints, percent: int) -> None:
    """Dig out some of the rock that lies within one room, and turn the rest to wall."""
    for cell in range(CELLS):
        if picture[cell] != _ROCK:
            continue
        room, is_safe = _NO_ROOM, True
        for stride in STRIDES:
            is_safe &= picture[cell + stride] != _JOINT
            if not picture[cell + stride] & SOLID:
                is_safe &= room in (_NO_ROOM, rooms[cell + stride])
                room = rooms[cell + stride]
        picture[cell] = WALL
        if is_safe and room != _NO_ROOM and pick(rng, 100) < percent:
            picture[cell], rooms[cell] = FLOOR, room


@kernel
def lay_maze(
    picture: Bytes, rng: Ints, sides: Span, notch: int, route: Span, openness: int, joints: Ints, rooms: Ints
) -> bool:
    """Draw a maze with the player in room 0 and the goal in the last, and number each cell's room.

    `joints[k]` becomes the cell between rooms k and k + 1, which the caller must fill. `route` is the length
    of the way to the goal before `openness` percent of the rock within rooms is dug out.
    """
    lay_room(picture, rng, sides, _ROCK)
    cut_corners(picture, rng, notch)
    path = np.empty(CELLS, np.int64)
    _dig(picture, rng, path)
    start = find(picture, rng, FLOOR)
    if start == NOWHERE:
        return False
    steps = walk(picture, start)
    goal, seen = NOWHERE, 0
    for cell in range(CELLS):
        rooms[cell] = _NO_ROOM
        if route[0] <= steps[cell] <= route[1]:
            seen += 1
            goal = goal if pick(rng, seen) else cell
    if not seen:
        return False
    length = steps[goal]
    path[length] = goal
    for k in range(length, 0, -1):
        for stride in STRIDES:
            if steps[path[k] + stride] == k - 1:
                path[k - 1] = path[k] + stride

    # One joint in each equal stretch of the path, and never in the stretch's first cell.
    stretch = length // len(joints)
    for k in range(len(joints)):
        joints[k] = path[k * stretch + 1 + pick(rng, stretch - 1)]
        if open_sides(picture, joints[k]) != 2:
            return False
        picture[joints[k]] = _JOINT
    for room in range(len(joints) + 1):
        steps = walk(picture, path[room * stretch])
        for cell in range(CELLS):
            if steps[cell] >= 0:
                rooms[cell] = room
    _widen(picture, rng, rooms, openness)
    picture[start], picture[goal] = PLAYER, GOAL
    return True


@hot
def put_in_room(picture: Bytes, rng: Ints, rooms: Ints, room: int, tile: int) -> bool:
    """Put a tile on a random floor cell of a room. False if it has none."""
    chosen, seen = NOWHERE, 0
    for cell in range(CELLS):
        if rooms[cell] == room and picture[cell] == FLOOR:
            seen += 1
            chosen = chosen if pick(rng, seen) else cell
    if seen:
        picture[chosen] = tile
    return seen > 0
