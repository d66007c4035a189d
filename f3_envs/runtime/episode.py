"""The fields at the head of every game's state array, and the steps that all games share."""

from f3_envs.arrays import Ints
from f3_envs.runtime.jit import hot
from f3_envs.runtime.streams import chance, mix

STATUS = 0
STEPS = 1
PROGRESS = 2  # progress is PROGRESS / PROGRESS_FULL, and the game keeps it within 0 to 1
PROGRESS_FULL = 3
LAST_ACTION = 4
STICKY_STREAM = 5
GAME_STREAM = 6  # for the game's own chance events
HEADER = 7  # a game's own fields start here

# Values of STATUS.
RUNNING, WON, LOST, OUT_OF_TIME = range(4)

NO_ACTION = -1


@hot
def begin_episode(state: Ints, seed: int) -> None:
    state[:] = 0
    state[PROGRESS_FULL] = 1
    state[LAST_ACTION] = NO_ACTION
    state[STICKY_STREAM] = mix(seed ^ 1)
    state[GAME_STREAM] = mix(seed ^ 2)


@hot
def begin_step(state: Ints, action: int, sticky: int) -> int:
    """Count the step, and return the action that really happens. `sticky` is in `chance` units."""
    state[STEPS] += 1
    if chance(state, STICKY_STREAM, sticky) and state[LAST_ACTION] != NO_ACTION:
        action = state[LAST_ACTION]
    state[LAST_ACTION] = action
    return action


@hot
def end_step(state: Ints, time_limit: int) -> None:
    if state[STATUS] == RUNNING and state[STEPS] >= time_limit:
        state[STATUS] = OUT_OF_TIME
