"""The regions that change whatever the controller does."""

import numpy as np

from f3_agents.zoo.f3.grid.keys import FIRST_CLICK
from f3_agents.zoo.f3.grid.kinds import KINDS, OUTSIDE, SCARCE
from f3_agents.zoo.f3.grid.perception.lattice import Lattice, shapes
from f3_envs.arrays import Bools, Bytes

COUNTER_TICKS = 3  # unprovoked changes that mark a line as a counter, unless it changes at every action
FEW = 4  # changed cells, which away from the edge are taken for play


class Noise:
    """Flicker is what has changed at every action; a counter is a line at the edge that keeps changing."""

    def __init__(self, lattice: Lattice, first: Bytes) -> None:
        self._first = self._last = first
        self._lines = np.zeros((len(lines := lattice.margin_lines()), len(first)), bool)
        for row, line in zip(self._lines, lines, strict=True):
            row[line] = True
        self._edge, self._width = np.asarray(self._lines.any(axis=0)), lattice.width
        self._ticks = np.zeros(len(lines), int)
        self._restless, self._played_in = np.ones(len(first), bool), np.zeros(len(first), bool)
        self._actions: set[int] = set()
        self._steps = 0
        self.flicker: Bools = np.zeros(len(first), bool)
        self.counter: Bools = np.zeros(len(first), bool)

    @property
    def unreliable(self) -> Bools:
        """The ignored cells, and those that the next steps may show to be noise."""
        return np.asarray(self.flicker | self.counter | self._restless & (self._steps > 0))

    def watch(self, action: int, cells: Bytes) -> bool:
        """Take in a step. True if the ignored regions are now different."""
        self._played_in |= self._play(action, self._last, cells)
        changed, self._last = cells != self._last, cells
        self._steps += 1
        self._actions.add(action)
        self._restless &= changed & ~self._played_in
        flicker = self._restless & (len(self._actions) > 1)
        unprovoked = self._at_the_edge(changed & ~self._restless & ~self._played_in)
        self._ticks += (self._lines & unprovoked).any(axis=1) | self._first_tick(changed)
        ticking = (self._ticks >= COUNTER_TICKS) | (self._ticks == self._steps) & (self._steps > 1)
        counter = (
            self._lines[ticking].any(axis=0) & ~self._played_in if ticking.any() else self.counter & False
        )
        different = bool(((flicker != self.flicker) | (counter != self.counter)).any())
        self.flicker, self.counter = flicker, counter
        return different

    def _play(self, action: int, before: Bytes, after: Bytes) -> Bools:
        """The cells whose change is no noise: where something moved, round a click that worked, or a few."""
        changed, clicked = before != after, action - FIRST_CLICK
        was, now = (np.bincount(view, minlength=KINDS) for view in (before, after))
        is_mover, inner = (was == now) & (was <= SCARCE), changed & ~self._edge
        played: Bools = changed & (is_mover[before] | is_mover[after]) | inner & (inner.sum() <= FEW)
        if clicked >= 0 and changed[clicked]:
            played[clicked + np.add.outer((-self._width, 0, self._width), (-1, 0, 1))] = True
        return played

    def _first_tick(self, changed: Bools) -> Bools:
        """At the first step every change is still restless, and may be a counter's too."""
        return np.asarray((self._lines & self._at_the_edge(changed & (self._steps == 1))).any(axis=1))

    def _at_the_edge(self, changed: Bools) -> Bools:
        """The changes that are no part of one which reaches into the board."""
        if not (changed & self._edge).any():
            return changed & self._edge
        labels = shapes(changed.reshape(-1, self._width))[0].ravel()
        return changed & ~np.isin(labels, labels[changed & ~self._edge])

    def skip(self, cells: Bytes) -> None:
        """A reset changes anything, and says nothing about noise."""
        self._last = cells

    def hide(self, cells: Bytes) -> Bytes:
        shown = np.where(self.counter, self._first, cells)
        shown[self.flicker] = OUTSIDE
        return shown
