"""PairDist: how far a view is from the nearest of those already visited."""

import functools

import numpy as np

from f3_agents.zoo.f3.grid.kinds import KINDS
from f3_envs.arrays import Bytes, Floats

DIMENSIONS = 512
MAX_CELLS = 34 * 34
REMEMBERED = 64  # views, the latest


@functools.cache
def _signs() -> tuple[Floats, Floats]:
    """A cell of a kind projects to the product of their rows, which spares a matrix of all pairs."""
    signs = np.random.default_rng(0).choice(
        np.array([-1, 1], np.float32), (MAX_CELLS + KINDS + 1, DIMENSIONS)
    )
    return signs[:MAX_CELLS], signs[MAX_CELLS:]


class Novelty:
    """From 0 to 1. `projection` sees every cell; `objects` counts things in places where they have not been."""

    def __init__(self, mode: str, first: Bytes) -> None:
        self._mode, self._first = mode, first
        self._placed = np.zeros((len(first), KINDS + 1), bool)
        self._latents = np.zeros((0, DIMENSIONS), np.float32)
        by_cell, by_kind = _signs()
        self._origin = (by_cell[: len(first)] * by_kind[first]).sum(axis=0)
        self.visit(first, first)

    def _latent(self, cells: Bytes) -> Floats:
        by_cell, by_kind = _signs()
        changed = (cells != self._first).nonzero()[0]
        latent = self._origin + (
            by_cell[changed] * (by_kind[cells[changed]] - by_kind[self._first[changed]])
        ).sum(axis=0)
        unit: Floats = latent / np.sqrt(latent @ latent)
        return unit

    def of(self, cells: Bytes, view: Bytes) -> float:
        """`cells` is all that the frame shows, and `view` the same without the ignored regions."""
        if self._mode == "objects":
            return float(np.sqrt(np.mean(~self._placed[np.arange(len(view)), view])))
        if self._mode == "projection":
            nearest = (self._latents @ self._latent(cells)).max(initial=0.0)
            return float(np.sqrt(max(0.0, 1 - round(float(nearest), 5))))
        return 0.0

    def expected(self, view: Bytes, current: Bytes) -> float:
        """Of an imagined view, with the ignored regions as they were last seen."""
        return self.of(np.where(view == current, self._latest, view), view)

    def visit(self, cells: Bytes, view: Bytes) -> float:
        self._latest = cells
        novelty = self.of(cells, view)
        if novelty and self._mode == "objects":
            self._placed[np.arange(len(view)), view] = True
        elif novelty:
            self._latents = np.vstack([self._latents[1 - REMEMBERED :], self._latent(cells)])
        return novelty
