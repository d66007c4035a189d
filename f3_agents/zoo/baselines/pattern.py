"""Skyline Run with shut eyes: the best fixed, repeating pattern of keys."""

import itertools

import numpy as np

from f3_agents.agents.interface import Arrays, Policy
from f3_agents.training.run import Run
from f3_agents.zoo.baselines.variants import SLOTS, compare_variants
from f3_envs.arrays import Array, Ints

_RUN_RIGHT, _JUMP_RIGHT = 2, 5


def key_patterns() -> list[tuple[int, ...]]:
    """Every cycle of up to three actions, and every run to the right with a jump every 2 to 24 decisions."""
    hops = [
        (_JUMP_RIGHT,) * held + (_RUN_RIGHT,) * (period - held)
        for period in range(2, 25)
        for held in range(1, min(period, 9))
    ]
    short = [keys for length in (1, 2, 3) for keys in itertools.product(range(6), repeat=length)]
    goes_right = [keys for keys in short if sum(k % 3 == 2 for k in keys) > sum(k % 3 == 1 for k in keys)]
    return list(dict.fromkeys(hops + goes_right))


class PatternPolicy(Policy):
    def __init__(self, keys: Array) -> None:
        self._keys = keys
        self._played: dict[int, int] = {}

    def reset(self, slots: Ints, seeds: Ints) -> None:
        self._played |= dict.fromkeys(np.asarray(slots).tolist(), 0)

    def act(self, obs: Array) -> Array:
        return self.act_on(np.arange(len(obs)), obs)

    def act_on(self, slots: Ints, obs: Array) -> Array:
        steps = np.array([self._played.get(slot, 0) for slot in slots.tolist()])
        self._played.update(zip(slots.tolist(), (steps + 1).tolist(), strict=True))
        return np.take(self._keys, steps, mode="wrap")

    def arrays(self) -> Arrays:
        return {"keys": self._keys}


class PatternAgent:
    """The best of `key_patterns`, found by successive halving on training worlds."""

    def __init__(self) -> None:
        self._patterns = key_patterns()
        self._best = 0

    def train(self, run: Run) -> None:
        envs = run.make_envs(SLOTS)
        run.declare(view="blind", curriculum="none")
        lengths = np.array([len(keys) for keys in self._patterns])
        table = np.array([np.resize(keys, lengths.max()) for keys in self._patterns])
        entrants, totals = np.arange(len(table)), np.zeros(len(table))
        while len(entrants) > 1:
            worlds = max(1, run.budget // (1500 * len(entrants)))
            merit = compare_variants(
                run, envs, entrants, worlds, lambda who, steps, _: table[who, steps % lengths[who]]
            )
            if merit is None:
                return
            totals[entrants] += merit
            entrants = entrants[np.argsort(-totals[entrants], kind="stable")[: max(1, len(entrants) // 4)]]
            self._best = int(entrants[0])

    def freeze(self) -> Policy:
        return PatternPolicy(np.array(self._patterns[self._best]))

    def load(self, arrays: Arrays) -> Policy:
        return PatternPolicy(arrays["keys"])
