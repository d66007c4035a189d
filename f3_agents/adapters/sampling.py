"""Sampling actions with a generator for each slot, so that an episode does not depend on those beside it."""

from collections.abc import Iterable

import numpy as np

from f3_envs.arrays import Array, Ints


class SlotSampler:
    def __init__(self) -> None:
        self._generators: dict[int, np.random.Generator] = {}

    def reset(self, slots: Ints, seeds: Ints) -> None:
        self._generators.update(
            zip(np.asarray(slots).tolist(), map(np.random.default_rng, seeds), strict=True)
        )

    def sample(self, slots: Iterable[int], logits: Array) -> Array:
        """From each row's softmax."""
        noise = []
        for slot in slots:
            if slot not in self._generators:  # it is played without a reset
                self._generators[slot] = np.random.default_rng(slot)
            noise.append(self._generators[slot].gumbel(size=logits.shape[1]))
        actions: Array = (logits + np.array(noise)).argmax(1)
        return actions
