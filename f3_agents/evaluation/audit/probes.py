"""Policies that replace or wrap the one being audited."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from f3_agents.agents.interface import Policy
from f3_agents.agents.policies import PolicyWrapper
from f3_envs.arrays import Array, Bools, Ints
from f3_envs.runtime import batches

CHANGES = ("zeroed", "frozen", "shuffled")
_KEPT = 2000  # observations to shuffle in


class Collector(PolicyWrapper):
    """Keeps a uniform sample of the observations that pass."""

    def __init__(self, policy: Policy, seed: int) -> None:
        super().__init__(policy)
        self.sample: list[Array] = []
        self._rng, self._count = np.random.default_rng(seed), 0

    def alter(self, slots: Ints, obs: Array) -> Array:
        for row in batches.rows(obs):
            self._count += 1
            if len(self.sample) < _KEPT:
                self.sample.append(row)
            elif (place := self._rng.integers(self._count)) < _KEPT:
                self.sample[place] = row
        return obs


class Blindfold(PolicyWrapper):
    """Replaces a group with zeros, with its value at the episode's start, or with other moments' values."""

    def __init__(self, policy: Policy, group: Bools | None, change: str, sample: Array, seed: int) -> None:
        super().__init__(policy)
        self._group, self._change, self._sample = group, change, sample
        self._rng = np.random.default_rng(seed)
        self._first: Array | None = None

    def reset(self, slots: Ints, seeds: Ints) -> None:
        super().reset(slots, seeds)
        self._first = None  # an audit starts all slots together

    def alter(self, slots: Ints, obs: Array) -> Array:
        if self._first is None:
            self._first = batches.each_part(np.copy, obs)
        if self._change == "zeroed":
            other: Array = batches.each_part(lambda p: np.full_like(p, "" if p.dtype == object else 0), obs)
        elif self._change == "frozen":
            other = batches.take(self._first, slots)
        else:
            other = batches.take(
                self._sample, self._rng.integers(batches.length(self._sample), size=len(slots))
            )
        return other if self._group is None else np.where(self._group, other, obs)


class Reseeded(PolicyWrapper):
    """Makes other random choices, while the env's own chance stays the same."""

    def reset(self, slots: Ints, seeds: Ints) -> None:
        super().reset(slots, seeds + 1)

    def alter(self, slots: Ints, obs: Array) -> Array:
        return obs


class Replay(Policy):
    """Each slot plays a list of actions with its eyes shut, and then starts the list again."""

    def __init__(self, lists: Sequence[Sequence[Any]]) -> None:
        self._lists, self._step = lists, 0

    def reset(self, slots: Ints, seeds: Ints) -> None:
        self._step = 0

    def act(self, obs: Array) -> Array:
        self._step += 1
        lists = itertools.islice(itertools.cycle(self._lists), batches.length(obs))
        return np.array([actions[(self._step - 1) % len(actions)] for actions in lists])
