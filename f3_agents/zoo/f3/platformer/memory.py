"""The evidence that training gathers. Rules are drawn from it, and the policy file holds it."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from f3_agents.agents.interface import Arrays
from f3_agents.zoo.f3.platformer.scene import KINDS, OLDEST, STANCES, TILE, TOP_SPEED
from f3_envs.arrays import Array, Floats, Ints
from f3_envs.errors import F3Error

PREFIX = "runner."
ACTIONS = 6
SPEEDS = 2 * TOP_SPEED + 1

ACROSS, DOWN = range(2)  # axes
MOVE, NEXT_SPEED, NEXT_STANCE, VOTES = range(4)  # a motion rule; failures take its votes away
SIDE, ABOVE, BELOW = range(3)  # where a tile is, from the runner
TRIES, HITS = range(2)
COUNT, TOTAL_MOVE, TOTAL_SPEED = range(3)

# Rows of `contacts`: landing on each kind; then landing, and losing the floor, by action and held button.
LANDING = KINDS
LEAVING = LANDING + 2 * ACTIONS
CONTACTS = LEAVING + 2 * ACTIONS

# A deadly signature is a kind of tile and the patch, of the three tiles by three round it, that holds the runner.
PATCH_SHIFT = 5
PATCHES = 3 * TILE >> PATCH_SHIFT
# A dead signature is an action and these bits, for a runner at rest where nothing in view changes by itself.
HOLDING, WALL_LEFT, WALL_RIGHT = 1, 2, 4
SITUATIONS = 8
HEADINGS = ((0, 1), (0, -1), (1, 0), (-1, 0))  # rows and columns: right, left, down, up


class Memory(NamedTuple):
    motion: Array  # [axis, stance, action, speed, MOVE...]: what an action does when nothing is in the way
    stops: Ints  # [kind, SIDE..., TRIES or HITS]: moves into a kind, and those that it stopped
    closest: Ints  # [kind, SIDE...]: how near the runner's centre has been
    contacts: Ints  # [row, next stance, COUNT...]
    deadly: Floats  # [kind, patch down, patch across, TRIES or HITS]: visits, and the blame for deaths
    last_death: Ints  # [kind]: the step at which it last took a real share of the blame
    dead: Ints  # [situation, action, TRIES or HITS]: tries, and those that had no effect
    last_dead: Ints  # [situation, action]: the step at which it last had none
    shifts: Ints  # [kind, heading, TRIES or HITS]: edges seen, and those that advanced by a cell
    changes: Ints  # [kind, next kind]
    lifetimes: Ints  # [kind, age at a change]
    wins: Ints  # [kind, TRIES or HITS]: decisions that ended inside it, and those that won
    steps: Ints  # [0]: all the steps that it has learned from

    def arrays(self) -> Arrays:
        return {PREFIX + name: array.copy() for name, array in self._asdict().items()}


def blank_memory() -> Memory:
    def counts(*shape: int) -> Ints:
        return np.zeros(shape, np.int64)

    return Memory(
        motion=np.zeros((2, STANCES, ACTIONS, SPEEDS, 4), np.int16),
        stops=counts(KINDS, 3, 2),
        closest=counts(KINDS, 3) + TILE,
        contacts=counts(CONTACTS, STANCES, 3),
        deadly=np.zeros((KINDS, PATCHES, PATCHES, 2), np.float32),
        last_death=counts(KINDS),
        dead=counts(SITUATIONS, ACTIONS, 2),
        last_dead=counts(SITUATIONS, ACTIONS),
        shifts=counts(KINDS, len(HEADINGS), 2),
        changes=counts(KINDS, KINDS),
        lifetimes=counts(KINDS, OLDEST + 1),
        wins=counts(KINDS, 2),
        steps=counts(1),
    )


def read_memory(arrays: Mapping[str, Array]) -> Memory:
    """A checked copy: compiled code uses some of these numbers as indices."""
    memory = blank_memory()
    for name, target in memory._asdict().items():
        array = arrays.get(PREFIX + name)
        if array is None or array.shape != target.shape or array.dtype != target.dtype:
            raise F3Error(
                f"These arrays are not F3's memory of Skyline Run: {PREFIX + name} is missing or has another "
                "shape or type. Use a policy from `f3 train f3 --env SkylineRun`."
            )
        target[...] = array
    move, speed, stance = (memory.motion[..., field].astype(int) for field in (MOVE, NEXT_SPEED, NEXT_STANCE))
    sound = (abs(move) <= 4 * TILE) & (abs(speed) <= TOP_SPEED) & (stance >= 0) & (stance < STANCES)
    counts = (a for a in memory if a is not memory.motion and a is not memory.contacts)
    if not sound.all() or not all(np.isfinite(a).all() and a.min() >= 0 for a in counts):
        raise F3Error(
            "F3's memory of Skyline Run holds impossible numbers. The file is damaged: train again."
        )
    return memory
