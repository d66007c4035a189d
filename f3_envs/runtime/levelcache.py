"""Worlds that were played lately, in arrays, so that starting them again takes no loop in Python."""

import numpy as np

from f3_envs.arrays import Bytes, Ints
from f3_envs.runtime.jit import kernel
from f3_envs.worlds.sets import World, WorldSet

MAX_BYTES, MAX_ROWS = 2**24, 2**14


@kernel
def _copy_out(held: Ints, kept: Bytes, slots: Ints, indices: Ints, levels: Bytes) -> tuple[Ints, Ints]:
    rows, missing, count = np.empty(len(slots), np.int64), np.empty(len(slots), np.int64), 0
    for k in range(len(slots)):
        rows[k] = row = indices[k] % len(held)
        if 0 <= indices[k] == held[row]:
            source, target = kept[row], levels[slots[k]]
            for place in range(len(source)):
                target[place] = source[place]
        else:
            missing[count] = k
            count += 1
    return rows, missing[:count]


class LevelCache:
    """World i has row i, counted round and round. It stays there until another takes that row."""

    def __init__(self, worlds: WorldSet) -> None:
        size = worlds.game.level_size
        rows = max(min(len(worlds), MAX_BYTES // max(size, 1), MAX_ROWS), 1)
        self._held, self._levels = np.full(rows, -1), np.zeros((rows, size), np.uint8)
        self.worlds, self.names = np.empty((2, rows), object)

    def put(self, index: int, world: World, level: Bytes) -> None:
        row = index % len(self._held)
        self._held[row], self._levels[row] = index, level
        self.worlds[row], self.names[row] = world, world.name

    def copy_out(self, slots: Ints, indices: Ints, levels: Bytes) -> tuple[Ints, Ints]:
        """Write each slot's level, if it is here. Give each one's row, and the places in `slots` of the others."""
        return _copy_out(self._held, self._levels, slots, indices, levels)
