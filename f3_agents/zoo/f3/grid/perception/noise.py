"""The cells that change whatever the controller does."""

import numpy as np

from f3_agents.zoo.f3.grid.keys import FIRST_CLICK
from f3_agents.zoo.f3.grid.kinds import KINDS, OUTSIDE, SCARCE
from f3_agents.zoo.f3.grid.perception.lattice import Lattice, shapes
from f3_envs.arrays import Bools, Bytes

MOSTLY = 0.75  # the share of actions at which a counter changes. Thin bars, however slow, are overlays
FEW = 4  # changed cells in one patch, which away from the edge are taken for play


class Noise:
    """Flicker is what has changed at every action; a counter is a line at the edge that changes at most of them."""

    def __init__(self, lattice: Lattice, first: Bytes) -> None:
        self._first = self._last = self._fill = first
        self._lines, self._width = lattice.margin_lines(), lattice.width
        self._edge, self._ticks = self._lines.any(axis=0), np.zeros(len(self._lines), int)
        self._flicker, self._played_in = np.ones(len(first), bool), np.zeros(len(first), bool)
        self._steps, self._background = 0, np.bincount(first)[:OUTSIDE].argmax()
        self.ignored: Bools = np.zeros(len(first), bool)

    def watch(self, action: int, cells: Bytes) -> bool:
        """Take in a step. True if other cells are ignored now."""
        before, changed, self._last = self._last, cells != self._last, cells
        was, now = (np.bincount(view, minlength=KINDS) for view in (before, cells))
        is_mover, clicked = (was == now) & (was <= SCARCE), action - FIRST_CLICK
        self._played_in |= changed & (is_mover[before] | is_mover[cells])
        if clicked >= 0 and changed[clicked] and not self.ignored[clicked]:
            self._played_in[clicked + np.add.outer((-self._width, 0, self._width), (-1, 0, 1))] = True
        if (changed & ~self._played_in).any():
            patches = shapes((changed & ~self._played_in).reshape(-1, self._width))[0].ravel()
            inner = np.bincount(patches, ~self._edge)[
                patches
            ]  # by cell: how much of its patch is off the edge
            self._played_in |= changed & (inner > 0) & (inner <= FEW)
            self._ticks += (self._lines & changed & ~self._played_in & (inner == 0)).any(axis=1)
        self._steps += 1
        self._flicker &= changed
        ticking = self._ticks > MOSTLY * self._steps
        ignored = (self._flicker | self._lines[ticking].any(axis=0)) & ~self._played_in
        fill = np.where(self._flicker & ignored & (self._steps > 1), self._background, self._first).astype(
            np.uint8
        )
        is_news = bool((ignored != self.ignored).any() or (fill != self._fill).any())
        self.ignored, self._fill = ignored, fill
        return is_news

    def skip(self, cells: Bytes) -> None:
        """A reset changes anything, and says nothing about noise."""
        self._last = cells

    def hide(self, cells: Bytes) -> Bytes:
        """Ignored cells stay as they first were, until a second step shows flicker to be no more than background."""
        return np.where(self.ignored, self._fill, cells)
