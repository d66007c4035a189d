"""One decision for several runners in one world, with bumps between their ticks."""

import numpy as np

from f3_envs.arrays import Bytes, Doubles, Ints
from f3_envs.runtime.episode import PROGRESS, RUNNING, STATUS, begin_step, end_step
from f3_envs.runtime.jit import hot, kernel
from skyline import fields as f
from skyline import physics
from skyline.batch import fumble, reward_since
from skyline.physics import launch, tick

SHOVE = physics.RUN_SPEED  # the change in speed, away from the other runner


@hot
def touching(a: Ints, b: Ints) -> bool:
    return bool(abs(a[f.X] - b[f.X]) < 2 * physics.HALF_WIDTH and abs(a[f.Y] - b[f.Y]) < physics.BODY_HEIGHT)


@hot
def is_on_course(state: Ints, before: Ints) -> bool:
    return bool(state[STATUS] == RUNNING and state[f.DEATHS] == before[f.DEATHS])


@hot
def bump(states: Ints, before: Ints, runner: int) -> None:
    """Bounce off, or be shoved by, each runner that this one has just met.

    It reads only positions and writes only speeds, so the order of runners cannot matter. Runners that
    already overlapped, as at the start or after a respawn, pass through each other until they part.
    """
    state, shove = states[runner], 0
    for other in range(len(states)):
        is_new = touching(state, states[other]) and not touching(before[runner], before[other])
        if not (is_new and is_on_course(states[other], before[other])):
            continue
        if before[runner, f.Y] <= before[other, f.Y] - physics.BODY_HEIGHT:
            launch(state, physics.STOMP_SPEED)
        elif before[other, f.Y] > before[runner, f.Y] - physics.BODY_HEIGHT:
            shove += SHOVE if before[runner, f.X] > before[other, f.X] else -SHOVE
    state[f.SPEED_X] = min(max(state[f.SPEED_X] + shove, -physics.RUN_SPEED), physics.RUN_SPEED)


@kernel
def step_crowd(
    level: Bytes,
    states: Ints,
    runners: Ints,
    actions: Ints,
    sticky: int,
    time_limit: int,
    casual: bool,
    solid: bool,
) -> Doubles:
    """Advance the `runners` that are still in the race, and give every runner's reward."""
    start, keys = states.copy(), actions.copy()
    for runner in runners:
        action = begin_step(states[runner], actions[runner], sticky)
        keys[runner] = fumble(states[runner], action) if casual else action
    for _ in range(physics.TICKS_A_DECISION):
        before = states.copy()
        for runner in runners:
            if states[runner, STATUS] == RUNNING and tick(level, states[runner], keys[runner]):
                keys[runner] = physics.IDLE
        for runner in runners:
            if solid and is_on_course(states[runner], before[runner]):
                bump(states, before, runner)
    rewards = np.zeros(len(states))
    for runner in runners:
        was = start[runner]
        rewards[runner] = reward_since(states[runner], was[PROGRESS], was[f.CHECKPOINTS], was[f.DEATHS])
        end_step(states[runner], time_limit)
    return rewards
