"""Perception: one episode's map, pieced together from the windows, and the runner's place on it."""

from typing import NamedTuple, TypeAlias

import numpy as np

from f3_envs.arrays import Bytes, Floats, Ints
from f3_envs.runtime.jit import hot, inlined
from skyline.layout import COLUMNS, PLAYER_COLUMN, PLAYER_ROW, ROWS, SCALARS, TILE_SCALE, TILES

SHIFT = 8
TILE = 1 << SHIFT  # positions are whole numbers, this many to a tile
TOP_SPEED = 127  # and so are speeds, with this for a float of 1
UNSEEN = 2 * TILE_SCALE + 1  # a kind is a tile's code plus TILE_SCALE, or this
KINDS = UNSEEN + 1

# A stance is the observation's flags, and above them a coarse reading of `grace`.
GROUNDED, HELD, LAUNCHED, GRACE_STEP = 1, 2, 4, 8
GRACE_LEVELS = 3
STANCES = GRACE_STEP * (GRACE_LEVELS + 1)
Body: TypeAlias = tuple[int, int, int, int, int]  # x, y, speed x, speed y, stance

MAP_ROWS, MAP_COLUMNS = 64, 256  # the map wraps round, so a larger level overwrites its far side
KIND, AGE, VISITS, SCARS = range(4)  # what a cell of the map holds
OLDEST = 63  # an age counts the decisions for which the cell has held its kind
UNTIMED = 64  # added to the age of a cell whose last change was not seen

X, Y, SPEED_X, SPEED_Y, STANCE, MOVED_X, MOVED_Y, CLOCK, FURTHEST, GAINED_AT = range(10)
POSE_SIZE = GAINED_AT + 1

_SPEED_X, _SPEED_Y, _ON_GROUND, _OFFSET_X, _OFFSET_Y, _HELD, _GRACE, _LAUNCHED, CARRIED = (
    TILES + SCALARS.index(name)
    for name in (
        *("speed_x", "speed_y", "on_ground", "offset_x", "offset_y"),
        *("jump_held", "grace", "launched", "carried"),
    )
)
_STRIDE = 2  # cells that the window is searched for, each way, before the runner counts as carried elsewhere
_MISFITS = 14  # cells that may have changed in a window that is still the same place


class Scene(NamedTuple):
    cells: Bytes  # [row, column, KIND...]
    pose: Ints


def new_scenes(count: int) -> Scene:
    """One scene a slot, along a first axis."""
    return Scene(
        np.zeros((count, MAP_ROWS, MAP_COLUMNS, 4), np.uint8), np.zeros((count, POSE_SIZE), np.int64)
    )


@inlined
def cell(cells: Bytes, row: int, column: int, field: int) -> int:
    return int(np.int64(cells[row & (MAP_ROWS - 1), column & (MAP_COLUMNS - 1), field]))


@inlined
def mark(cells: Bytes, row: int, column: int, field: int, value: int) -> None:
    cells[row & (MAP_ROWS - 1), column & (MAP_COLUMNS - 1), field] = min(value, 255)


@inlined
def kind_seen(obs: Floats, row: int, column: int) -> int:
    return min(max(int(obs[row * COLUMNS + column] * TILE_SCALE + (TILE_SCALE + 0.5)), 0), UNSEEN - 1)


@hot
def body_of(pose: Ints) -> Body:
    return pose[X], pose[Y], pose[SPEED_X], pose[SPEED_Y], pose[STANCE]


@hot
def _scaled(value: float, low: int, high: int) -> int:
    """A float of -1 to 1 as a whole number of `low` to `high`."""
    return min(max(round(low + (value + 1) * (high - low) / 2), low), high)


@hot
def body_seen(obs: Floats, row: int, column: int) -> Body:
    """The body that an observation shows, given the map's cell that holds it."""
    stance = GROUNDED * (obs[_ON_GROUND] > 0) + HELD * (obs[_HELD] > 0) + LAUNCHED * (obs[_LAUNCHED] > 0)
    stance += GRACE_STEP * min(max(int(obs[_GRACE] * GRACE_LEVELS + 0.99), 0), GRACE_LEVELS)
    return (
        column * TILE + min(_scaled(obs[_OFFSET_X], 0, TILE), TILE - 1),
        row * TILE + min(_scaled(obs[_OFFSET_Y], 0, TILE), TILE - 1),
        _scaled(obs[_SPEED_X], -TOP_SPEED, TOP_SPEED),
        _scaled(obs[_SPEED_Y], -TOP_SPEED, TOP_SPEED),
        stance,
    )


@hot
def _misfits(cells: Bytes, obs: Floats, row: int, column: int, limit: int) -> int:
    """How many cells disagree if the runner is at this one. Counting stops soon after `limit`."""
    count = 0
    for turn in range(ROWS):
        r = (PLAYER_ROW + turn) % ROWS  # the rows near the runner tell the most
        for c in range(COLUMNS):
            known = cell(cells, row - PLAYER_ROW + r, column - PLAYER_COLUMN + c, KIND)
            count += (known != UNSEEN) & (known != kind_seen(obs, r, c))
        if count > limit:
            break
    return count


@hot
def follow(scene: Scene, obs: Floats) -> tuple[Body, bool]:
    """Where the runner now is, if that is near where it was. Of equal fits, the steadiest motion wins."""
    pose = scene.pose
    offset = body_seen(obs, 0, 0)
    likely_row = (pose[Y] + pose[MOVED_Y] - offset[Y] + TILE // 2) >> SHIFT
    likely_column = (pose[X] + pose[MOVED_X] - offset[X] + TILE // 2) >> SHIFT
    row, column = likely_row, likely_column
    fewest = min(_misfits(scene.cells, obs, row, column, _MISFITS), _MISFITS + 1)
    for r in range(likely_row - _STRIDE, likely_row + _STRIDE + 1):
        for c in range(likely_column - 1, likely_column + 2):
            count = _misfits(scene.cells, obs, r, c, fewest - 1) if fewest else 0
            if count < fewest:
                row, column, fewest = r, c, count
    return body_seen(obs, row, column), fewest <= _MISFITS


@hot
def absorb(scene: Scene, obs: Floats, body: Body, followed: bool) -> None:
    """Write the window onto the map. If the runner was not `followed` here, ages are no longer known."""
    cells, pose = scene
    top, left = (body[Y] >> SHIFT) - PLAYER_ROW, (body[X] >> SHIFT) - PLAYER_COLUMN
    down, across = (body[Y] >> SHIFT) - (pose[Y] >> SHIFT), (body[X] >> SHIFT) - (pose[X] >> SHIFT)
    for r in range(ROWS):
        for c in range(COLUMNS):
            kind, age = kind_seen(obs, r, c), cell(cells, top + r, left + c, AGE)
            if not (followed and 0 <= r + down < ROWS and 0 <= c + across < COLUMNS):
                age = UNTIMED
            elif kind != cell(cells, top + r, left + c, KIND):
                age = 0
            elif age % UNTIMED < OLDEST:
                age += 1
            mark(cells, top + r, left + c, KIND, kind)
            mark(cells, top + r, left + c, AGE, age)
    row, column = top + PLAYER_ROW, left + PLAYER_COLUMN
    mark(cells, row, column, VISITS, cell(cells, row, column, VISITS) + 1)
    pose[MOVED_X], pose[MOVED_Y] = (body[X] - pose[X], body[Y] - pose[Y]) if followed else (0, 0)
    pose[X], pose[Y], pose[SPEED_X], pose[SPEED_Y], pose[STANCE] = body
    pose[CLOCK] += 1
    if body[X] > pose[FURTHEST] or not followed:
        pose[FURTHEST], pose[GAINED_AT] = body[X], pose[CLOCK]


@hot
def begin(scene: Scene, obs: Floats) -> None:
    """Start a blank map."""
    for row in range(MAP_ROWS):
        for column in range(MAP_COLUMNS):
            for field in (AGE, VISITS, SCARS):
                scene.cells[row, column, field] = 0
            scene.cells[row, column, KIND] = UNSEEN
    absorb(scene, obs, body_seen(obs, 0, 0), False)


@hot
def find_again(scene: Scene, obs: Floats) -> None:
    """After a death: scar the place, and look for the new window among the cells already visited."""
    cells, pose = scene
    here_row, here_column = pose[Y] >> SHIFT, pose[X] >> SHIFT
    mark(cells, here_row, here_column, SCARS, cell(cells, here_row, here_column, SCARS) + 1)
    row, column, fewest = 0, 0, 2 * _MISFITS + 1
    for r in range(here_row - MAP_ROWS // 2, here_row + MAP_ROWS // 2):
        for c in range(here_column - MAP_COLUMNS // 2, here_column + MAP_COLUMNS // 2):
            count = _misfits(cells, obs, r, c, fewest - 1) if cell(cells, r, c, VISITS) else fewest
            if count < fewest:
                row, column, fewest = r, c, count
    if fewest > 2 * _MISFITS:
        begin(scene, obs)
        return
    for r in range(MAP_ROWS):  # the way back is not stale ground
        for c in range(MAP_COLUMNS):
            cells[r, c, VISITS] = min(cells[r, c, VISITS], 1)
    absorb(scene, obs, body_seen(obs, row, column), False)
