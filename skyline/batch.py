"""The kernels behind the engine: starts, decisions, rewards and observations for many slots."""

from f3_envs.arrays import Bytes, Doubles, Floats, Ints
from f3_envs.runtime.episode import GAME_STREAM, PROGRESS, STATUS, WON, begin_episode, begin_step, end_step
from f3_envs.runtime.jit import hot
from f3_envs.runtime.streams import as_odds, below, chance, mix
from skyline import fields as f
from skyline.physics import ACTIONS, HALF_WIDTH, decide, enter, start_position
from skyline.sight import see
from skyline.terrain import byte, things_near, tile_at

CHECKPOINT_REWARD = 2.0
GOAL_REWARD = 20.0
DEATH_COST = 2.0
DECISION_COST = 0.01

CASUAL_DELAY = 2  # decisions
CASUAL_SLIPS = as_odds(0.05)
ACTION_BITS = 3
RANDOM_TICKS = 1 << 16  # far longer than any thing's cycle


@hot
def is_safe(level: Bytes, x: int, y: int) -> bool:
    """Whether a runner could stand here for ever: on a firm floor, in open air, out of all things' reach."""
    for edge in (x - HALF_WIDTH, x + HALF_WIDTH - 1):
        floor, body = tile_at(level, edge, y), tile_at(level, edge, y - 1)
        if (floor != f.SOLID and floor != f.LEDGE) or (body != f.EMPTY and body != f.CHECKPOINT):
            return False
    first, last = things_near(level, x, x)
    return first >= last and x < byte(level, f.GOAL_COLUMN) * f.TILE


@hot
def safe_shift(level: Bytes, start: int, direction: int, pixels: int) -> int:
    """How many pixels, up to `pixels`, the safe ground at a start goes on in a direction."""
    x, y = start_position(level, start)
    room = 0
    while room < pixels and is_safe(level, x + direction * (room + 1) * f.PIXEL, y):
        room += 1
    return room


@hot
def reset_slots(
    levels: Bytes,
    states: Ints,
    slots: Ints,
    seeds: Ints,
    checkpoint_odds: int,
    start_shift: int,
    physics: Ints,
) -> None:
    for k in range(len(slots)):
        level, state = levels[slots[k]], states[slots[k]]
        begin_episode(state, seeds[k])
        for factor in range(len(physics)):
            least, most = physics[factor, 0], physics[factor, 1]
            state[f.GRAVITY + factor] = least + mix(state[GAME_STREAM] + factor) % (most - least + 1)
        start = shift = 0
        checkpoints = byte(level, f.START_COUNT) - 1
        if checkpoints > 0 and chance(state, GAME_STREAM, checkpoint_odds):
            start = 1 + below(state, GAME_STREAM, checkpoints)
        if start_shift > 0:
            left, right = safe_shift(level, start, -1, start_shift), safe_shift(level, start, 1, start_shift)
            shift = (below(state, GAME_STREAM, left + right + 1) - left) * f.PIXEL
            state[f.TICK] = below(state, GAME_STREAM, RANDOM_TICKS)
        enter(level, state, start, shift)


@hot
def fumble(state: Ints, action: int) -> int:
    """What a casual player's fingers do: an earlier decision, now and then replaced at random."""
    queue = state[f.PENDING] | action << ACTION_BITS * CASUAL_DELAY
    state[f.PENDING] = queue >> ACTION_BITS
    if chance(state, GAME_STREAM, CASUAL_SLIPS):
        return below(state, GAME_STREAM, ACTIONS)
    return int(queue % (1 << ACTION_BITS))


@hot
def reward_since(state: Ints, progress: int, checkpoints: int, deaths: int) -> float:
    """The reward for a decision, given these three fields as they stood before it."""
    return float(
        (state[PROGRESS] - progress) / f.TILE
        + CHECKPOINT_REWARD * (state[f.CHECKPOINTS] - checkpoints)
        + GOAL_REWARD * (state[STATUS] == WON)
        - DEATH_COST * (state[f.DEATHS] - deaths)
        - DECISION_COST
    )


@hot
def step_slots(
    levels: Bytes,
    states: Ints,
    slots: Ints,
    actions: Ints,
    rewards: Doubles,
    sticky: int,
    time_limit: int,
    casual: bool,
) -> None:
    for slot in slots:
        state = states[slot]
        action = begin_step(state, actions[slot], sticky)
        progress, checkpoints, deaths = state[PROGRESS], state[f.CHECKPOINTS], state[f.DEATHS]
        decide(levels[slot], state, fumble(state, action) if casual else action)
        rewards[slot] = reward_since(state, progress, checkpoints, deaths)
        end_step(state, time_limit)


@hot
def observe_slots(levels: Bytes, states: Ints, slots: Ints, out: Floats) -> None:
    for slot in slots:
        see(levels[slot], states[slot], out[slot])
