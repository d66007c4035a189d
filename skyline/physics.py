"""The rules: one tick of one runner. Runners share nothing but the level, so each is one state row."""

from f3_envs.arrays import Bytes, Ints
from f3_envs.runtime.episode import LOST, PROGRESS, PROGRESS_FULL, RUNNING, STATUS, WON
from f3_envs.runtime.jit import hot, inlined
from skyline import fields as f
from skyline import terrain
from skyline.terrain import beam_phase, byte, is_stomped, place, slab_phase, things_near, tile_at

TICKS_A_SECOND = 60
TICKS_A_DECISION = 4
LIVES = 8

IDLE, GO_LEFT, GO_RIGHT, JUMP = range(4)  # an action is a direction, plus JUMP or not
ACTIONS = 6

HALF_WIDTH = 5 * f.PIXEL
BODY_HEIGHT = 14 * f.PIXEL
HURT_HALF_WIDTH = 3 * f.PIXEL  # dangers must reach this near the middle, so a graze is forgiven
SPIKE_HEIGHT = 8 * f.PIXEL
HANGING_SPIKE_HEIGHT = 10 * f.PIXEL
BEAM_HALF_WIDTH = 3 * f.PIXEL
ENEMY_HALF_WIDTH = 6 * f.PIXEL
ENEMY_HEIGHT = 11 * f.PIXEL
STOMP_DEPTH = 5 * f.PIXEL

# Units a tick, and units a tick squared. Every speed stays below half a tile, so nothing tunnels.
RUN_SPEED = 36
GROUND_ACCELERATION, AIR_ACCELERATION = 5, 4
GROUND_FRICTION, AIR_FRICTION = 6, 2
JUMP_SPEED, SPRING_SPEED, STOMP_SPEED, FALL_SPEED = 84, 120, 56, 96
RISING_GRAVITY, RELEASED_GRAVITY, FALLING_GRAVITY = 4, 16, 6
CUT_SPEED = JUMP_SPEED - TICKS_A_DECISION * RISING_GRAVITY  # so no jump is lower than one decision's
GRACE_TICKS = 6


@inlined
def start_position(level: Bytes, start: int) -> tuple[int, int]:
    """Where a runner stands at the spawn (start 0) or at a checkpoint."""
    column, row = byte(level, f.STARTS + 2 * start), byte(level, f.STARTS + 2 * start + 1)
    return column * f.TILE + f.TILE // 2, (row + 1) * f.TILE


@hot
def respawn(state: Ints) -> None:
    """Stand at the last checkpoint, with enemies and slabs restored. The clock runs on."""
    state[f.X], state[f.Y] = state[f.RESPAWN_X], state[f.RESPAWN_Y]
    state[f.SPEED_X] = state[f.SPEED_Y] = state[f.CARRY_X] = state[f.CARRY_Y] = 0
    state[f.JUMP_HELD] = state[f.LAUNCHED] = state[f.STOMPED] = 0
    state[f.ON_GROUND] = 1
    state[f.GRACE] = GRACE_TICKS
    for slab in range(f.MAX_SLABS):
        state[f.SLAB_BACK + slab] = 0


@hot
def enter(level: Bytes, state: Ints, start: int, shift: int) -> None:
    """Put a new runner `shift` units to the right of a start, and count its progress from there."""
    x, y = start_position(level, start)
    state[f.START_X] = state[f.RESPAWN_X] = x + shift
    state[f.RESPAWN_Y] = y
    state[f.REACHED] = (2 << start) - 1
    state[PROGRESS_FULL] = byte(level, f.GOAL_COLUMN) * f.TILE - state[f.START_X]
    respawn(state)


@inlined
def is_wall(tile: int) -> bool:
    return tile == f.SOLID or tile == f.SPRING


@inlined
def is_floor(tile: int) -> bool:
    return is_wall(tile) or tile == f.LEDGE


@inlined
def wall_across(level: Bytes, x: int, y: int) -> bool:
    """Whether a wall meets the line across a runner at `x`, at height `y`."""
    return is_wall(tile_at(level, x - HALF_WIDTH, y)) or is_wall(tile_at(level, x + HALF_WIDTH - 1, y))


@inlined
def scaled(state: Ints, field: int, rate: int) -> int:
    """A rate under the `physics` option. It is too small a number to round, so fractions add up over the ticks."""
    if state[field] == 0:
        return rate
    hundredths = rate * (100 + state[field])
    return int(hundredths * (state[f.TICK] + 1) // 100 - hundredths * state[f.TICK] // 100)


@inlined
def steer(state: Ints, direction: int) -> None:
    if direction == IDLE:
        wanted, change = 0, GROUND_FRICTION if state[f.ON_GROUND] else AIR_FRICTION
    else:
        pace = RUN_SPEED * (100 + state[f.PACE]) // 100 if state[f.PACE] else RUN_SPEED
        wanted = pace if direction == GO_RIGHT else -pace
        change = GROUND_ACCELERATION if state[f.ON_GROUND] else AIR_ACCELERATION
    if state[f.ON_GROUND]:
        change = scaled(state, f.GRIP, change)
    state[f.SPEED_X] += min(max(wanted - state[f.SPEED_X], -change), change)


@inlined
def jump_and_fall(state: Ints, pressed: bool) -> None:
    """One press is one jump. A press made in the air waits for the landing."""
    if not pressed:
        state[f.JUMP_HELD] = 0
    elif state[f.GRACE] > 0 and not state[f.JUMP_HELD]:
        state[f.SPEED_Y] = -JUMP_SPEED
        state[f.JUMP_HELD] = 1
        state[f.GRACE] = state[f.CARRY_Y] = 0
    state[f.GRACE] = max(state[f.GRACE] - 1, 0)
    if state[f.SPEED_Y] >= 0:
        state[f.LAUNCHED] = 0
        state[f.SPEED_Y] = min(state[f.SPEED_Y] + scaled(state, f.GRAVITY, FALLING_GRAVITY), FALL_SPEED)
    elif state[f.JUMP_HELD] or state[f.LAUNCHED] or state[f.SPEED_Y] < -CUT_SPEED:
        state[f.SPEED_Y] += scaled(state, f.GRAVITY, RISING_GRAVITY)
    else:
        state[f.SPEED_Y] = min(state[f.SPEED_Y] + scaled(state, f.GRAVITY, RELEASED_GRAVITY), 0)


@inlined
def move_sideways(level: Bytes, state: Ints, distance: int) -> None:
    """Move by less than a tile, and stop at a wall."""
    x, y = state[f.X] + distance, state[f.Y]
    edge = x + HALF_WIDTH - 1 if distance > 0 else x - HALF_WIDTH
    if is_wall(tile_at(level, edge, y - 1)) or is_wall(tile_at(level, edge, y - BODY_HEIGHT)):
        wall = edge & -f.TILE
        x = wall - HALF_WIDTH if distance > 0 else wall + f.TILE + HALF_WIDTH
        state[f.SPEED_X] = 0
    state[f.X] = x


@inlined
def land(state: Ints, y: int) -> None:
    state[f.Y] = y
    state[f.SPEED_Y] = 0
    state[f.ON_GROUND] = 1
    state[f.GRACE] = GRACE_TICKS


@inlined
def launch(state: Ints, speed: int) -> None:
    state[f.SPEED_Y] = -speed
    state[f.LAUNCHED] = 1
    state[f.ON_GROUND] = state[f.GRACE] = state[f.CARRY_X] = state[f.CARRY_Y] = 0


@inlined
def move_vertically(level: Bytes, state: Ints, distance: int) -> None:
    x, before = state[f.X], state[f.Y]
    y = state[f.Y] = before + distance
    state[f.ON_GROUND] = state[f.CARRY_X] = state[f.CARRY_Y] = 0
    if distance < 0:
        if wall_across(level, x, y - BODY_HEIGHT):
            state[f.Y] = ((y - BODY_HEIGHT) & -f.TILE) + f.TILE + BODY_HEIGHT
            state[f.SPEED_Y] = 0
    elif before <= y & -f.TILE:
        left, right = tile_at(level, x - HALF_WIDTH, y), tile_at(level, x + HALF_WIDTH - 1, y)
        if is_floor(left) or is_floor(right):
            land(state, y & -f.TILE)
            if left == f.SPRING or right == f.SPRING:
                launch(state, SPRING_SPEED)


@inlined
def meet_platform(level: Bytes, state: Ints, thing: int, before: int) -> None:
    """Land on a mover or a slab. Like ledges they only hold from above, so they never crush."""
    now = state[f.TICK]
    left, top, _ = place(level, thing, now)
    right = left + byte(level, thing + f.LENGTH) * f.TILE
    if state[f.SPEED_Y] < 0 or state[f.Y] < top or not left - HALF_WIDTH < state[f.X] < right + HALF_WIDTH:
        return
    was_below = before > max(top, place(level, thing, now - 1)[1])
    if was_below or wall_across(level, state[f.X], top - BODY_HEIGHT):
        return
    if byte(level, thing + f.KIND) == f.SLAB:
        phase = slab_phase(level, thing, state)
        if phase == terrain.SLAB_GONE:
            return
        if phase == terrain.SLAB_WHOLE:
            state[f.SLAB_BACK + byte(level, thing + f.SLOT)] = now + terrain.SLAB_HOLDS + terrain.SLAB_AWAY
    land(state, top)
    next_left, next_top, _ = place(level, thing, now + 1)
    state[f.CARRY_X], state[f.CARRY_Y] = next_left - left, max(next_top - top, 0)


@inlined
def meet_enemy(level: Bytes, state: Ints, thing: int, before: int) -> bool:
    """Stomp an enemy from above. True if it catches the runner instead."""
    feet = (byte(level, thing + f.TOP) + 1) * f.TILE
    head = feet - ENEMY_HEIGHT
    if not head < state[f.Y] < feet + BODY_HEIGHT or is_stomped(level, thing, state):
        return False
    apart = abs(place(level, thing, state[f.TICK])[0] + f.TILE // 2 - state[f.X])
    if apart < ENEMY_HALF_WIDTH + HALF_WIDTH and before < state[f.Y] and before <= head + STOMP_DEPTH:
        state[f.STOMPED] |= 1 << byte(level, thing + f.SLOT)
        launch(state, STOMP_SPEED)
        return False
    return bool(apart < ENEMY_HALF_WIDTH + HURT_HALF_WIDTH)


@inlined
def in_beam(level: Bytes, state: Ints, thing: int) -> bool:
    middle = byte(level, thing + f.LEFT) * f.TILE + f.TILE // 2
    if abs(middle - state[f.X]) >= BEAM_HALF_WIDTH + HURT_HALF_WIDTH:
        return False
    top = byte(level, thing + f.TOP) * f.TILE
    if not top < state[f.Y] < top + byte(level, thing + f.LENGTH) * f.TILE + BODY_HEIGHT:
        return False
    phase = beam_phase(level, thing, state[f.TICK])
    return phase in (terrain.BEAM_ON, terrain.BEAM_FADING)


@hot
def meet_things(level: Bytes, state: Ints, first: int, last: int, before: int) -> bool:
    """True if one of them kills. `before` is the height of the runner's feet a tick ago."""
    killed = False
    for thing in range(first, last, f.THING_SIZE):
        kind = byte(level, thing + f.KIND)
        if kind == f.ENEMY:
            killed |= meet_enemy(level, state, thing, before)
        elif kind == f.BEAM:
            killed |= in_beam(level, state, thing)
        else:
            meet_platform(level, state, thing, before)
    return killed


@inlined
def spiked_or_fallen(level: Bytes, state: Ints) -> bool:
    left, right = state[f.X] - HURT_HALF_WIDTH, state[f.X] + HURT_HALF_WIDTH - 1
    feet, head = state[f.Y] - 1, state[f.Y] - BODY_HEIGHT
    if feet % f.TILE >= f.TILE - SPIKE_HEIGHT and (
        tile_at(level, left, feet) == f.SPIKES or tile_at(level, right, feet) == f.SPIKES
    ):
        return True
    if head % f.TILE < HANGING_SPIKE_HEIGHT and (
        tile_at(level, left, head) == f.HANGING_SPIKES or tile_at(level, right, head) == f.HANGING_SPIKES
    ):
        return True
    return bool(head >= byte(level, f.HEIGHT) * f.TILE)


@inlined
def pass_flags(level: Bytes, state: Ints) -> None:
    tile = tile_at(level, state[f.X], state[f.Y] - BODY_HEIGHT // 2)
    if tile == f.GOAL:
        state[STATUS] = WON
    elif tile == f.CHECKPOINT:
        for start in range(1, byte(level, f.START_COUNT)):
            x, y = start_position(level, start)
            if x >> f.TILE_SHIFT == state[f.X] >> f.TILE_SHIFT and not state[f.REACHED] >> start & 1:
                state[f.REACHED] |= 1 << start
                state[f.CHECKPOINTS] += 1
                state[f.RESPAWN_X], state[f.RESPAWN_Y] = x, y


@inlined
def tick(level: Bytes, state: Ints, action: int) -> bool:
    """Advance a running runner by a sixtieth of a second. True if it died; it respawns if it has a life."""
    state[f.TICK] += 1
    before = state[f.Y]
    steer(state, action - JUMP if action >= JUMP else action)
    jump_and_fall(state, action >= JUMP)
    move_sideways(level, state, state[f.SPEED_X] + state[f.CARRY_X])
    move_vertically(level, state, state[f.SPEED_Y] + state[f.CARRY_Y])
    state[PROGRESS] = min(max(state[PROGRESS], state[f.X] - state[f.START_X]), state[PROGRESS_FULL])
    first, last = things_near(level, state[f.X], state[f.X])
    if (first < last and meet_things(level, state, first, last, before)) or spiked_or_fallen(level, state):
        state[f.DEATHS] += 1
        if state[f.DEATHS] >= LIVES:
            state[STATUS] = LOST
        else:
            respawn(state)
        return True
    pass_flags(level, state)
    return False


@hot
def decide(level: Bytes, state: Ints, action: int) -> None:
    """Hold the keys for one decision. After a death the runner stands still for the rest of it."""
    for _ in range(TICKS_A_DECISION):
        if state[STATUS] == RUNNING and tick(level, state, action):
            action = IDLE
