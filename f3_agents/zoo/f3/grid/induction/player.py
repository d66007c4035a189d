"""Playing by induced rules: it follows a plan for as long as the plan's predictions hold."""

import random
from collections import deque
from collections.abc import Sequence

import numpy as np

from f3_agents.zoo.f3.grid.cells.kinds import NONE, members
from f3_agents.zoo.f3.grid.decision import ATP_PER_ACTION, Belief, Decision
from f3_agents.zoo.f3.grid.induction import wording
from f3_agents.zoo.f3.grid.induction.machine import BODY, install
from f3_agents.zoo.f3.grid.induction.model import Model
from f3_agents.zoo.f3.grid.induction.planner import Planner
from f3_agents.zoo.f3.grid.induction.replay import START
from f3_agents.zoo.f3.grid.induction.theory import Theory
from f3_envs.arrays import Bytes


class InductionPlayer:
    def __init__(self, theory: Theory, chance: random.Random) -> None:
        self.model = Model(theory)
        self.growth = 0.0  # what its last action added to the program's length and errors
        self._planner = Planner(self.model, chance)
        self._last: Decision | None = None
        self._pending: deque[int] = deque()

    def begin_level(self, frame: Bytes, kinds: Sequence[int]) -> None:
        self.model.begin_level(frame)
        self._planner.begin_level(kinds)
        self._pending.clear()

    def observe(self, decision: Decision, frame: Bytes | None, won: bool, lost: bool) -> None:
        """A step that another model chose is only recorded, until its own turn comes."""
        model, cost = self.model, self.model.fit.cost
        model.take(decision.action, frame, won, lost)
        self._planner.rest()
        if decision is not self._last:
            self._pending.clear()
            self.growth = 0.0
            return
        decision.surprised = model.reflect()
        before, after = model.learner.history.views[-2:]
        decision.had_effect = won or lost or bool((before != after).any())
        self.growth = max(0.0, model.fit.cost - cost)
        if decision.surprised or lost:
            self._pending.clear()

    def act(self) -> Decision:
        self.model.reflect()
        if not self._pending:
            self._plan = self._planner.plan()
            self._pending.extend(self._plan.actions)
        plan, action = self._plan, self._pending.popleft()
        self._last = Decision(
            self.model.reading.lattice.decode(action),
            "restart" if action == START else plan.reason,
            plan.pragmatic,
            plan.epistemic,
            ATP_PER_ACTION * len(plan.actions),
            self._planner.steps,
        )
        return self._last

    def rules(self) -> list[str]:
        return wording.sentences(self.model.goals, self.model.rules)

    def belief(self) -> Belief:
        """Its objects are the bodies."""
        model, lattice = self.model, self.model.reading.lattice
        view = model.learner.history.views[-1]
        wanted = [kind for goal in model.goals for kind in members(goal.gone | goal.covered)]
        install(model.learner.machine, model.rules)
        bodies, targets = (
            [lattice.box(cell) for cell in cells.nonzero()[0].tolist()]
            for cells in (model.learner.machine.looks[BODY][view] != NONE, np.isin(view, wanted))
        )
        goal = ", or ".join(wording.sentences(model.goals, ()))
        return Belief("induction", bodies, wording.sentences((), model.rules), goal or None, targets)
