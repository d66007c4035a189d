"""Perception: which kind the arrows really steer, where other things move as well."""

from collections import Counter

import numpy as np

from f3_agents.zoo.f3.grid.cells.rules import HEADINGS
from f3_agents.zoo.f3.grid.cells.scene import OBJECT_CELLS
from f3_envs.arrays import Bytes

LEAD = 2  # moves by which another kind must be more obedient, to be taken for the avatar
SETTLED = 8  # obedient moves after which the question is closed


class Steering:
    def __init__(self, width: int) -> None:
        self._width = width
        self._moves: dict[int, Counter[tuple[int, tuple[int, int]]]] = {}  # by kind: arrows and headings

    def watch(self, arrow: int, before: Bytes, after: Bytes) -> None:
        changed = before != after
        for kind in np.unique(before[changed]).tolist():
            old, new = ((changed & (cells == kind)).nonzero()[0] for cells in (before, after))
            if len(old) == len(new) == 1 and (before == kind).sum() <= OBJECT_CELLS:
                shift = np.subtract(divmod(new.item(), self._width), divmod(old.item(), self._width))
                if np.abs(shift).sum() == 1:
                    self._moves.setdefault(kind, Counter())[arrow, (shift.item(0), shift.item(1))] += 1

    def obedience(self, kind: int) -> float:
        """Moves that fit one heading for each arrow, less those that do not. Unusual controls count for half."""
        score = 0.0
        taken: set[object] = set()
        for (arrow, heading), count in self._moves.get(kind, Counter()).most_common():
            if taken.isdisjoint((arrow, heading)):
                taken |= {arrow, heading}
                score += count if heading == HEADINGS[arrow] else count / 2
            else:
                score -= count
        return score

    def likeliest(self, believed: int) -> int:
        best = max(self._moves, key=self.obedience, default=believed)
        return best if self.obedience(best) >= max(0, self.obedience(believed)) + LEAD else believed
