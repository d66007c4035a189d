"""Imagining one decision with the learned rules: free motion, then contacts, then the risk of death."""

import numpy as np

from f3_agents.zoo.f3.platformer.memory import (
    ABOVE,
    ACROSS,
    BELOW,
    DOWN,
    HOLDING,
    LANDING,
    LEAVING,
    MOVE,
    NEXT_SPEED,
    NEXT_STANCE,
    PATCH_SHIFT,
    SIDE,
    VOTES,
    WALL_LEFT,
    WALL_RIGHT,
)
from f3_agents.zoo.f3.platformer.rules import (
    BECOMES,
    DRIFT_X,
    DRIFT_Y,
    GRAVITY,
    GRIP,
    KILLS,
    LIFETIME,
    PACE,
    RATE,
    RESTLESS,
    SPREAD,
    TARGET,
    THROWS,
    Rules,
)
from f3_agents.zoo.f3.platformer.scene import (
    AGE,
    GRACE_STEP,
    GROUNDED,
    HELD,
    KIND,
    SHIFT,
    STANCE,
    TILE,
    TOP_SPEED,
    UNSEEN,
    UNTIMED,
    Body,
    Scene,
    X,
    Y,
    body_of,
    cell,
)
from f3_envs.arrays import Bytes, Ints
from f3_envs.runtime.jit import hot, inlined
from skyline.layout import COLUMNS, PLAYER_COLUMN, PLAYER_ROW, ROWS

# A thing is a row of like cells that travels. Its place is finer than the map's.
LEFT, TOP, WIDTH, THING_KIND = range(4)
MAX_THINGS = 12
TRUST = 16  # decisions for which a thing is expected to keep going
TEETER = 0.008  # the chance of a fall that is allowed for at the edge of a floor
MISS = 0.6  # and at the very end of one that moves sideways
LEAD = 0.625  # the share of a decision's change of speed that already shows in its move
_SUBSTEP = TILE // 2


@hot
def new_place(drift: int, age: int) -> int:
    """How far past its cell a thing is, from how long ago it entered it."""
    if drift == 0 or age >= UNTIMED:
        return 0
    ahead = min(abs(drift) * age + abs(drift) // 2, TILE) - TILE // 2
    return ahead if drift > 0 else -ahead


@hot
def find_things(rules: Rules, scene: Scene, things: Ints) -> tuple[int, bool]:
    """Fill `things`. Gives their number, and whether anything near changes by itself."""
    cells, kinds = scene.cells, rules.kinds
    x, y, _, _, stance = body_of(scene.pose)
    top, left = (y >> SHIFT) - PLAYER_ROW, (x >> SHIFT) - PLAYER_COLUMN
    count, lively = 0, False
    for row in range(top, top + ROWS):
        column = left
        while column < left + COLUMNS:
            kind, first, age = cell(cells, row, column, KIND), column, UNTIMED
            while column < left + COLUMNS and cell(cells, row, column, KIND) == kind:
                age, column = min(age, cell(cells, row, column, AGE)), column + 1
            travels = kinds[kind, RESTLESS] > 0
            lively |= travels or kinds[kind, LIFETIME] > 0
            if travels and count < MAX_THINGS:
                thing = things[count]
                thing[LEFT] = first * TILE + new_place(kinds[kind, DRIFT_X], age)
                thing[TOP] = row * TILE + new_place(kinds[kind, DRIFT_Y], age)
                thing[WIDTH], thing[THING_KIND] = (column - first) * TILE, kind
                if stance & GROUNDED and row == (y >> SHIFT) + 1 and first - 1 <= x >> SHIFT <= column:
                    thing[TOP] = y + rules.reach[BELOW]
                count += 1
    return count, lively


@inlined
def kind_at(kinds: Ints, cells: Bytes, row: int, column: int, time: int) -> int:
    """What a cell will hold `time` decisions from now. Things are not on the map."""
    kind = cell(cells, row, column, KIND)
    if kinds[kind, LIFETIME]:
        time += cell(cells, row, column, AGE) % UNTIMED
        while 0 < kinds[kind, LIFETIME] <= time:
            kind, time = kinds[kind, BECOMES], time - kinds[kind, LIFETIME]
    return UNSEEN if kinds[kind, RESTLESS] else kind


@inlined
def thing_at(kinds: Ints, things: Ints, index: int, time: int) -> tuple[int, int]:
    kind, time = things[index, THING_KIND], min(time, TRUST)
    return things[index, LEFT] + kinds[kind, DRIFT_X] * time, things[index, TOP] + kinds[kind, DRIFT_Y] * time


@hot
def motion_stance(axis: int, stance: int) -> int:
    """Sideways motion is rarely seen in some stances, so its rules share the finer ones."""
    return stance & (GROUNDED | HELD) if axis == ACROSS else stance


@hot
def contact_row(first: int, action: int, stance: int) -> int:
    return first + 2 * action + (stance & HELD > 0)


@hot
def _steered(rules: Rules, speed: int, action: int, stance: int) -> tuple[int, int]:
    """The sideways move and speed under another pace or grip."""
    usual, physics = rules.steering[stance & GROUNDED, action], rules.physics
    rate = usual[RATE] * (physics[GRIP] if stance & GROUNDED else 1.0)
    change = min(max(usual[TARGET] * physics[PACE] - speed, -rate), rate)
    share = min(1.0, LEAD + (1 - abs(change) / max(rate, 1.0)) / 2)  # a small change is over sooner
    return round(rules.stride * (speed + share * change)), round(speed + change)


@hot
def _pulled(rules: Rules, speed: int, action: int, stance: int) -> tuple[int, int]:
    """The move and speed downwards under another gravity. A jump sets off as it did."""
    rule = rules.motion[DOWN, stance, action, speed + TOP_SPEED]
    following = rule[NEXT_SPEED] + 0
    pull = following - speed
    if pull < 0:
        pull = rules.motion[DOWN, rule[NEXT_STANCE], action, following + TOP_SPEED, NEXT_SPEED] - following
    extra = min((rules.physics[GRAVITY] - 1) * pull, TOP_SPEED - following) * (following < TOP_SPEED)
    return round(rule[MOVE] + rules.stride * LEAD * extra), max(round(following + extra), -TOP_SPEED)


@inlined
def free_motion(rules: Rules, body: Body, action: int) -> tuple[Body, bool]:
    """Where the body would go with nothing in its way, and whether both rules used were tested."""
    x, y, speed_x, speed_y, stance = body
    shown = min(max(speed_x, -TOP_SPEED), TOP_SPEED)
    a = rules.motion[ACROSS, motion_stance(ACROSS, stance), action, shown + TOP_SPEED]
    d = rules.motion[DOWN, stance, action, speed_y + TOP_SPEED]
    across = int(np.int64(a[MOVE])), int(np.int64(a[NEXT_SPEED]))
    down = int(np.int64(d[MOVE])), int(np.int64(d[NEXT_SPEED]))
    if rules.physics[PACE] != 1 or rules.physics[GRIP] != 1:
        across = _steered(rules, speed_x, action, stance)
    if rules.physics[GRAVITY] != 1 and not d[NEXT_STANCE] & GROUNDED:
        down = _pulled(rules, speed_y, action, stance)
    free = x + across[0], y + down[0], across[1], down[1], int(np.int64(d[NEXT_STANCE]))
    return free, a[VOTES] > 0 and d[VOTES] > 0


@inlined
def _wall(kinds: Ints, cells: Bytes, row: int, column: int, side: int) -> bool:
    return bool(kinds[cell(cells, row, column, KIND), side])


@inlined
def _floor(
    rules: Rules, cells: Bytes, things: Ints, x: int, high: int, low: int, time: int
) -> tuple[int, int, float]:
    """The kind and top of a floor that feet meet between two heights, and the chance that they miss it."""
    kinds, reach = rules.kinds, rules.reach[SIDE]
    row = low >> SHIFT
    if high <= row * TILE:
        left = kind_at(kinds, cells, row, (x - reach) >> SHIFT, time)
        right = kind_at(kinds, cells, row, (x + reach - 1) >> SHIFT, time)
        if kinds[left, BELOW] or kinds[right, BELOW]:
            kind = right if kinds[right, THROWS] or not kinds[left, BELOW] else left
            return kind, row * TILE, 0.0 if kinds[left, BELOW] and kinds[right, BELOW] else TEETER
    for index in range(len(things)):
        kind = things[index, THING_KIND]
        left, top = thing_at(kinds, things, index, time)
        slack, inside = abs(kinds[kind, DRIFT_Y]), min(x - left, left + things[index, WIDTH] - x)
        if kinds[kind, BELOW] and high - slack <= top <= low + slack and inside > 0:
            doubt = TILE * 3 // 4 + min(kinds[kind, SPREAD] * time // 3, TILE * 3 // 4)
            return kind, top, max(1 - inside / doubt, 0.0) ** 2 * (MISS if kinds[kind, SPREAD] else TEETER)
    return UNSEEN, 0, 0.0


@hot
def imagine(
    rules: Rules, cells: Bytes, things: Ints, body: Body, action: int, time: int
) -> tuple[Body, float, bool]:
    """The body at `time`, one decision on; the chance that it misses its floor; and whether the move is tested."""
    kinds, (side, head, foot) = rules.kinds, (rules.reach[SIDE], rules.reach[ABOVE], rules.reach[BELOW])
    free, tested = free_motion(rules, body, action)
    x, y = body[X], body[Y]
    across, down, speed_x, speed_y, stance = free[X] - x, free[Y] - y, free[2], free[3], free[STANCE]
    if body[STANCE] & stance & GROUNDED and len(things):
        across += kinds[_floor(rules, cells, things, x, y + foot, y + foot, time - 1)[0], DRIFT_X]
    parts = 1 + max(abs(across), abs(down)) // _SUBSTEP
    falling = down > 0
    for part in range(parts):
        x += across * (part + 1) // parts - across * part // parts
        column = (x + side - 1 if across > 0 else x - side) >> SHIFT
        if across and (
            _wall(kinds, cells, (y - head) >> SHIFT, column, SIDE)
            or _wall(kinds, cells, (y + foot - 1) >> SHIFT, column, SIDE)
        ):
            x = column * TILE - side if across > 0 else (column + 1) * TILE + side
            across = speed_x = 0
        before, y = y, y + down * (part + 1) // parts - down * part // parts
        row = (y - head) >> SHIFT
        if down < 0 and (
            _wall(kinds, cells, row, (x - side) >> SHIFT, ABOVE)
            or _wall(kinds, cells, row, (x + side - 1) >> SHIFT, ABOVE)
        ):
            y, down, speed_y = (row + 1) * TILE + head, 0, 0
        elif falling and down:
            kind, top, _ = _floor(rules, cells, things, x, before + foot, y + foot, time)
            if kind != UNSEEN:
                y, down, stance = top - foot, 0, GROUNDED
    if not stance & GROUNDED:
        return (x, y, speed_x, speed_y, stance), 0.0, tested
    kind, top, miss = _floor(rules, cells, things, x, y + foot, y + foot, time)
    if kind == UNSEEN:
        row = contact_row(LEAVING, action, body[STANCE])
    elif kinds[kind, THROWS]:
        row, y = kind, top - foot
    elif falling:
        row, y = contact_row(LANDING, action, body[STANCE]), top - foot
    else:
        return (x, top - foot, speed_x, speed_y, stance), miss, tested
    usual = rules.contacts[row]
    stance = usual[NEXT_STANCE] & ~HELD | free[STANCE] & HELD if row < LANDING else usual[NEXT_STANCE]
    if kind == UNSEEN:  # how much grace is left depends on the very tick, so no plan may count on any
        stance %= GRACE_STEP
    y += 0 if stance & GROUNDED else usual[MOVE]
    return (x, y, speed_x, usual[NEXT_SPEED], stance), miss, tested


@inlined
def signature(
    kinds: Ints, cells: Bytes, things: Ints, body: Body, time: int, index: int
) -> tuple[int, int, int]:
    """The kind, and the runner's patch beside it, for one of the nine cells round the body or of the things."""
    x, y = body[X], body[Y]
    if index < 9:
        row, column = (y >> SHIFT) + index // 3 - 1, (x >> SHIFT) + index % 3 - 1
        kind, left, top = kind_at(kinds, cells, row, column, time), column * TILE, row * TILE
    else:
        kind = things[index - 9, THING_KIND]
        left, top = thing_at(kinds, things, index - 9, time)
        left += min(max((x - left) >> SHIFT, 0) * TILE, things[index - 9, WIDTH] - TILE)
        if not (-TILE <= x - left < 2 * TILE and -TILE <= y - top < 2 * TILE):
            return UNSEEN, 0, 0
    return kind, (y - top + TILE) >> PATCH_SHIFT, (x - left + TILE) >> PATCH_SHIFT


@hot
def danger(rules: Rules, cells: Bytes, things: Ints, body: Body, time: int) -> float:
    """The chance that a decision which ends here is fatal."""
    safe = 1.0
    for index in range(9 + len(things)):
        kind, down, across = signature(rules.kinds, cells, things, body, time, index)
        if rules.kinds[kind, KILLS]:
            safe *= 1 - rules.risk[kind, down, across]
    return 1 - safe


@hot
def situation(rules: Rules, scene: Scene, lively: bool) -> int:
    """The context of a dead signature, or -1 where waiting or momentum could make any action matter."""
    x, y, speed_x, _, stance = body_of(scene.pose)
    if lively or speed_x or not stance & GROUNDED:
        return -1
    left = _wall(rules.kinds, scene.cells, y >> SHIFT, (x - rules.reach[SIDE] - 1) >> SHIFT, SIDE)
    right = _wall(rules.kinds, scene.cells, y >> SHIFT, (x + rules.reach[SIDE]) >> SHIFT, SIDE)
    return HOLDING * (stance & HELD > 0) + WALL_LEFT * left + WALL_RIGHT * right
