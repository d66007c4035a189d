"""A level's frames as steps of the history. When perception changes its mind, they are read again."""

import numpy as np

from f3_agents.zoo.f3.grid import actions
from f3_agents.zoo.f3.grid.actions import Action
from f3_agents.zoo.f3.grid.cells import lattice
from f3_agents.zoo.f3.grid.cells.keys import FIRST_CLICK
from f3_agents.zoo.f3.grid.cells.kinds import KINDS
from f3_agents.zoo.f3.grid.cells.perception.noise import Noise
from f3_agents.zoo.f3.grid.induction.clues import SCARCE
from f3_agents.zoo.f3.grid.induction.replay import DIED, GOES_ON, START, WON, WON_UNSEEN, Step
from f3_envs.arrays import Bytes

FEW = 4  # changed cells, which away from the edge are taken for play


class Reading:
    def __init__(self, frame: Bytes, patterns: dict[str, int]) -> None:
        self._patterns, self._has_moved = patterns, False
        self._frames = [(Action(actions.RESET), frame, GOES_ON)]
        self._read(lattice.fit(frame))

    def _read(self, grid: lattice.Lattice) -> None:
        self.lattice, self._margin = grid, np.concatenate([[0], *grid.margin_lines()])
        self._seen = [self._step(*each) for each in self._frames]
        self._noise, self.steps = Noise(grid, self._seen[0].view), list(self._seen)
        self._noise.skip(self._seen[-1].view)

    def _step(self, action: Action, frame: Bytes, outcome: int) -> Step:
        number = max(self.lattice.encode(action), START)  # an undo is no more foreseen than a restart
        return Step(number, self.lattice.read(frame, self._patterns), self.lattice.width, outcome)

    def take(self, action: Action, frame: Bytes | None, won: bool, lost: bool) -> bool:
        """True if the earlier steps have changed."""
        last = self._frames[-1][1]
        outcome = DIED if lost else GOES_ON if not won else WON_UNSEEN if frame is None else WON
        self._frames.append((action, last if frame is None else frame, outcome))
        self._seen.append(step := self._step(*self._frames[-1]))
        self.steps.append(step._replace(view=self._noise.hide(step.view)))
        # The first thing to move shows the true size of a cell, where sprites have several colours.
        may_tell = action.kind in actions.MOVES and outcome == GOES_ON and not self._has_moved
        if may_tell and frame is not None and (grid := lattice.fit_to_motion(last, frame)):
            self._has_moved, old = True, self.lattice
            if (grid.size, grid.top, grid.left) != (old.size, old.top, old.left):
                self._read(grid)
                return True
        if step.action == START or outcome != GOES_ON:
            self._noise.skip(step.view)
        elif self._noise.watch(action, step.view, self._played_in(self._seen[-2].view, step)):
            self.steps = [each._replace(view=self._noise.hide(each.view)) for each in self._seen]
            return True
        return False

    def repeat(self) -> None:
        """Read the last step as another of the action before it."""
        self._frames[-1] = (self._frames[-2][0], *self._frames[-1][1:])
        for steps in (self._seen, self.steps):
            steps[-1] = steps[-1]._replace(action=steps[-2].action)

    def _played_in(self, before: Bytes, step: Step) -> list[int]:
        """The cells whose change is no noise: where something moved, round a click that worked, or a few."""
        changed, clicked = before != step.view, step.action - FIRST_CLICK
        was, now = (np.bincount(view, minlength=KINDS) for view in (before, step.view))
        is_mover = (was == now) & (was <= SCARCE)
        moved = (changed & (is_mover[before] | is_mover[step.view])).nonzero()[0].tolist()
        inner = np.setdiff1d(changed.nonzero()[0], self._margin).tolist()
        moved += inner * (len(inner) <= FEW)
        around = [clicked + row + column for row in (-step.width, 0, step.width) for column in (-1, 0, 1)]
        return [*moved, *around * bool(clicked >= 0 and changed[clicked])]
