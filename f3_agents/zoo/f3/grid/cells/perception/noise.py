"""Perception: the regions that change whatever the controller does."""

import numpy as np

from f3_agents.zoo.f3.grid.actions import Action
from f3_agents.zoo.f3.grid.cells.kinds import OUTSIDE
from f3_agents.zoo.f3.grid.cells.lattice import Lattice, shapes
from f3_envs.arrays import Bools, Bytes

COUNTER_TICKS = 3  # unprovoked changes that mark a line as a counter, unless it changes at every action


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
        self._actions: set[Action] = set()
        self._steps = 0
        self.flicker: Bools = np.zeros(len(first), bool)
        self.counter: Bools = np.zeros(len(first), bool)

    def watch(self, action: Action, cells: Bytes, touched: list[int]) -> bool:
        """Take in a step, with the cells that it acted on. True if the ignored regions are now different."""
        changed, self._last = cells != self._last, cells
        self._steps += 1
        self._actions.add(action)
        self._played_in[touched] = True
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

    def _first_tick(self, changed: Bools) -> Bools:
        """At the first step every change is still restless, and may be a counter's too."""
        return np.asarray((self._lines & self._at_the_edge(changed & (self._steps == 1))).any(axis=1))

    def _at_the_edge(self, changed: Bools) -> Bools:
        """The changes that are no part of one which reaches into the board."""
        if not (changed & self._edge).any():
            return changed & self._edge
        labels = shapes(changed.reshape(-1, self._width).astype(np.uint8))[0].ravel()
        return changed & ~np.isin(labels, labels[changed & ~self._edge])

    def skip(self, cells: Bytes) -> None:
        """A reset changes anything, and says nothing about noise."""
        self._last = cells

    def hide(self, cells: Bytes) -> Bytes:
        shown = np.where(self.counter, self._first, cells)
        shown[self.flicker] = OUTSIDE
        return shown
