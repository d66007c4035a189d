"""An episode of any grid game. The plain functions are templates, compiled once for each game's rules."""

from f3_envs.arrays import Bytes, Doubles, Ints
from f3_envs.errors import F3Error
from f3_envs.grid import board
from f3_envs.grid.board import AT, DEAD_END, GOAL_CELL, OFF_SCREEN, PENDING, POSITION_SIZE, STRIDES, TALLY
from f3_envs.grid.layout import CENTRED, OFF_BOARD, board_cell
from f3_envs.grid.screen import FIRST_CLICK, RESTART
from f3_envs.grid.tiles import CLICKABLE
from f3_envs.grid.twists import DRAWN
from f3_envs.runtime import episode
from f3_envs.runtime.episode import GAME_STREAM, HEADER, LOST, PROGRESS, PROGRESS_FULL, RUNNING, STATUS, WON
from f3_envs.runtime.jit import hot
from f3_envs.runtime.streams import chance, mix

LOOK_SEED = HEADER  # for all that is drawn differently in each episode
POSITION = HEADER + 1
STATE_SIZE = POSITION + POSITION_SIZE

ACTION_COST = 0.01
COMPLETION_REWARD = 1.0
TALLY_WORTH = 4  # in progress, a door or a key counts as this many steps towards the goal

IDLE = RESTART  # to `advance`, which never restarts, this action only lets time pass
PENDING_BITS = 9  # a cell plus one


@hot
def move(level: Bytes, position: Ints, stride: int, repeat: int) -> int:
    """A game's rule for the arrow keys. Returns RUNNING, WON, LOST or DEAD_END."""
    return RUNNING


@hot
def click(level: Bytes, position: Ints, cell: int) -> int:
    """A game's rule for a click on a clickable tile."""
    return RUNNING


def advance(level: Bytes, position: Ints, action: int, delay: int, repeat: int) -> int:
    """Play one action, with clicks in the level's own cells, and return the outcome."""
    outcome, due = RUNNING, 0
    if action < RESTART:
        outcome = move(level, position, STRIDES[action], repeat)
    elif action >= FIRST_CLICK:
        cell = action - FIRST_CLICK
        if level[cell] & CLICKABLE and board.operate(position, cell, repeat):
            due = cell + 1
    if delay:
        queue = position[PENDING] | due << PENDING_BITS * delay
        due, position[PENDING] = queue & (1 << PENDING_BITS) - 1, queue >> PENDING_BITS
    if due and outcome == RUNNING:
        outcome = click(level, position, due - 1)
    if not board.on_screen(position[AT]):
        raise F3Error(OFF_SCREEN)
    return outcome


@hot
def work_left(level: Bytes, position: Ints) -> int:
    """How far the frame looks from a win. Walls are ignored, so this gives no solution away."""
    steps = board.distance(position[AT], level[GOAL_CELL] + 0) if level[GOAL_CELL] else 0
    return int(TALLY_WORTH * position[TALLY] + steps)


@hot
def update_progress(level: Bytes, state: Ints) -> None:
    if state[STATUS] == WON:
        state[PROGRESS] = state[PROGRESS_FULL]
    elif state[STATUS] == LOST:
        state[PROGRESS] = 0
    else:
        state[PROGRESS] = max(0, state[PROGRESS_FULL] - work_left(level, state[POSITION:]))


@hot
def episode_layout(state: Ints, layout: int) -> int:
    return int(state[LOOK_SEED]) if layout == DRAWN else layout


@hot
def reset(levels: Bytes, states: Ints, slots: Ints, seeds: Ints) -> None:
    for k in range(len(slots)):
        level, state = levels[slots[k]], states[slots[k]]
        episode.begin_episode(state, seeds[k])
        board.restart(level, state[POSITION:])
        state[LOOK_SEED] = mix(state[GAME_STREAM])
        state[PROGRESS_FULL] = work_left(level, state[POSITION:])


def step(
    levels: Bytes,
    states: Ints,
    slots: Ints,
    actions: Ints,
    rewards: Doubles,
    sticky: int,
    time_limit: int,
    layout: int,
    delay: int,
    repeat: int,
    slip: int,
) -> None:
    for k in range(len(slots)):
        slot = slots[k]
        level, state = levels[slot], states[slot]
        action = episode.begin_step(state, actions[slot], sticky)
        slipped = chance(state, GAME_STREAM, slip)
        if action == RESTART and not slipped:
            board.restart(level, state[POSITION:])
        else:
            if slipped:
                action = IDLE
            elif action >= FIRST_CLICK and layout != CENTRED:
                cell = board_cell(level, episode_layout(state, layout), action - FIRST_CLICK)
                action = IDLE if cell == OFF_BOARD else FIRST_CLICK + cell
            outcome = advance(level, state[POSITION:], action, delay, repeat)
            state[STATUS] = RUNNING if outcome == DEAD_END else outcome
        before = state[PROGRESS]
        update_progress(level, state)
        gain = (state[PROGRESS] - before) / state[PROGRESS_FULL]
        rewards[slot] = gain - ACTION_COST + COMPLETION_REWARD * (state[STATUS] == WON)
        episode.end_step(state, time_limit)
