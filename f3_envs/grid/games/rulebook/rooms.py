"""Boards for the generator: walled rooms, numbered in the order in which they are opened, and places in them."""

from f3_envs.arrays import Bytes, Ints
from f3_envs.grid.board import NOWHERE, STRIDES
from f3_envs.grid.screen import CELLS, SIDE
from f3_envs.grid.sketch import Span, lay_room, open_sides, pick, within
from f3_envs.grid.tiles import FLOOR, SOLID, WALL
from f3_envs.runtime.jit import hot

NO_ROOM = -1
UNNUMBERED = 16  # and up: a room before it has its number
LEAST_SIDE = 2  # of a room's floor
CHAIN_ODDS = 6  # how much likelier a gap is from the room just before than from any other
_TRIES = 300  # random cells looked at for one place


@hot
def find_floor(picture: Bytes, rooms: Ints, rng: Ints, among: Span, sides: int) -> int:
    """A random floor cell with at least so many open sides in one of these rooms, or NOWHERE."""
    for _ in range(_TRIES):
        cell = pick(rng, CELLS)
        is_floor = picture[cell] == FLOOR
        if is_floor and among[0] <= rooms[cell] <= among[1] and open_sides(picture, cell) >= sides:
            return cell
    return NOWHERE


@hot
def find_gap(picture: Bytes, rooms: Ints, rng: Ints, into: Span) -> tuple[int, int]:
    """A random piece of wall between floor in one of these rooms and in an earlier one, and the stride through it."""
    chosen, total = (NOWHERE, 0), 0
    for cell in range(SIDE, CELLS - SIDE):
        if picture[cell] != WALL:
            continue
        for stride in STRIDES:
            near, far = rooms[cell - stride], rooms[cell + stride]
            if (
                NO_ROOM < near < into[0] <= far <= into[1]
                and picture[cell - stride] == picture[cell + stride] == FLOOR
            ):
                odds = CHAIN_ODDS if near == into[0] - 1 else 1
                total += odds
                if pick(rng, total) < odds:
                    chosen = cell, stride
    return chosen


@hot
def find_neck(picture: Bytes, rng: Ints) -> int:
    """A random floor cell between two walls, or NOWHERE."""
    for _ in range(_TRIES):
        cell, across = pick(rng, CELLS), 1 if pick(rng, 2) else SIDE
        is_pinched = picture[cell] == FLOOR and picture[cell - across] & picture[cell + across] & SOLID
        if is_pinched and open_sides(picture, cell) == 2:
            return cell
    return NOWHERE


@hot
def _divide(picture: Bytes, rooms: Ints, rng: Ints, label: int) -> bool:
    """Put a wall across a room, more likely a large one and across its length. The far part gets `label`."""
    first = last = find_floor(picture, rooms, rng, (UNNUMBERED, label), 0)
    room = rooms[first]
    for cell in range(CELLS):
        if rooms[cell] == room:
            first, last = min(first, cell), cell
    height, width = last // SIDE - first // SIDE + 1, last % SIDE - first % SIDE + 1
    by_rows = height + pick(rng, 4) > width + pick(rng, 4)
    length = height if by_rows else width
    if room == NO_ROOM or length <= 2 * LEAST_SIDE:
        return False
    span = (LEAST_SIDE, length - 1 - LEAST_SIDE)
    line = (within(rng, span) + within(rng, span) + pick(rng, 2)) // 2  # mostly near the middle
    for cell in range(first, last + 1):
        offset = cell // SIDE - first // SIDE if by_rows else cell % SIDE - first % SIDE
        if rooms[cell] == room and offset == line:
            picture[cell], rooms[cell] = WALL, NO_ROOM
        elif rooms[cell] == room and offset > line:
            rooms[cell] = label
    return True


@hot
def lay_rooms(picture: Bytes, rooms: Ints, rng: Ints, sides: Span, rocks: Span, count: int) -> bool:
    """Draw closed rooms, each beside an earlier one. `rocks` is the percentage of their floor that is wall."""
    lay_room(picture, rng, sides, FLOOR)
    for cell in range(CELLS):
        rooms[cell] = UNNUMBERED if picture[cell] == FLOOR else NO_ROOM
    made = 1
    for _ in range(3 * count):
        if made < count:
            made += _divide(picture, rooms, rng, UNNUMBERED + made)
    percent = within(rng, rocks)
    for cell in range(CELLS):
        if picture[cell] == FLOOR and pick(rng, 100) < percent:
            picture[cell] = WALL
    label = UNNUMBERED + pick(rng, made)
    for room in range(count):
        if room:
            gap, stride = find_gap(picture, rooms, rng, (room, UNNUMBERED + made))
            if gap == NOWHERE:
                return False
            label = rooms[gap + stride]
        for cell in range(CELLS):
            if rooms[cell] == label:
                rooms[cell] = room
    return True
