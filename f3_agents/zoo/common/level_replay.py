"""Prioritized Level Replay (Jiang, Grefenstette and Rocktäschel, 2021), as a world sampler for any agent."""

import numpy as np
from numpy.typing import ArrayLike

from f3_agents.agents.interface import Tree
from f3_envs.arguments import probability, whole_number
from f3_envs.arrays import Doubles
from f3_envs.errors import F3Error

MAX_WORLDS = 1_000_000


class LevelReplay:
    """Pass it to `envs.set_world_sampler`, and call `update` after each rollout.

    A world's score is the mean absolute advantage of its last episode. Worlds are replayed as often as the share of
    them that has been drawn: by rank at `temperature`, or with probability `staleness` by how long they have waited.
    """

    def __init__(self, world_count: int, seed: int, temperature: float = 0.1, staleness: float = 0.1) -> None:
        count = whole_number("LevelReplay's number of worlds", world_count, 1, MAX_WORLDS)
        if not temperature > 0:
            raise F3Error(f"LevelReplay's temperature must be above 0, not {temperature!r}.")
        self._staleness, self._rng = probability("staleness", staleness), np.random.default_rng(seed)
        self._by_rank = np.cumsum(np.arange(1, count + 1) ** (-1 / temperature))
        self._fresh = self._rng.permutation(count)  # in the order of their first draws
        self.scores = np.zeros(count)  # by world index
        self._drawn_at = np.zeros(count, np.int64)  # 0 until drawn
        self._draws = self._met = 0
        self._ranked = self._fresh[:0]
        self._partial = np.zeros((2, 0))  # of each env's episode under way: the sum, and the steps

    def __call__(self, slot: int) -> int:
        self._draws += 1
        if self._rng.random() >= self._met / len(self.scores):
            world, self._met = self._fresh[self._met], self._met + 1
        elif len(self._ranked) and self._rng.random() >= self._staleness:
            world = self._ranked[self._pick(self._by_rank[: len(self._ranked)])]
        else:
            met = self._fresh[: self._met]
            world = met[self._pick(np.cumsum(self._draws - self._drawn_at[met]))]
        self._drawn_at[world] = self._draws
        return int(world)

    def _pick(self, running_total: Doubles) -> int:
        return int(running_total.searchsorted(self._rng.random() * running_total[-1]))

    def update(self, advantages: ArrayLike, ended: ArrayLike, worlds: ArrayLike) -> None:
        """Each is indexed by step and then by env. Where an episode `ended`, `worlds` has its `world_index`."""
        sizes, ends, indices = np.abs(advantages), np.asarray(ended, bool), np.asarray(worlds)
        if sizes.ndim != 2 or not sizes.shape == ends.shape == indices.shape:
            raise F3Error(
                "LevelReplay.update() takes three arrays of the shape (steps, envs), not "
                f"{sizes.shape}, {ends.shape} and {indices.shape}."
            )
        if self._partial.shape[1] != sizes.shape[1]:
            self._partial = np.zeros((2, sizes.shape[1]))
        total, steps = self._partial
        for size, done, world in zip(sizes, ends, indices, strict=True):
            total += size
            steps += 1
            self.scores[world[done]] = total[done] / steps[done]
            self._partial[:, done] = 0
        met = self._fresh[: self._met]
        self._ranked = met[np.argsort(-self.scores[met], kind="stable")]

    def checkpoint(self) -> Tree:
        kept = {"scores": self.scores, "drawn_at": self._drawn_at, "ranked": self._ranked}
        return kept | {"partial": self._partial, "generator": self._rng.bit_generator.state}

    def restore(self, saved: Tree) -> None:
        """Into one that was made with the same arguments."""
        self.scores, self._drawn_at, self._ranked, self._partial = (
            np.array(saved[name]) for name in ("scores", "drawn_at", "ranked", "partial")
        )
        self._draws, self._met = int(self._drawn_at.max()), int(np.count_nonzero(self._drawn_at))
        self._rng.bit_generator.state = saved["generator"]
