"""Playing by the cell model."""

import random
from collections.abc import Sequence

from f3_agents.zoo.f3.grid.actions import CLICK, Action
from f3_agents.zoo.f3.grid.cells import wording
from f3_agents.zoo.f3.grid.cells.dynamics import NOWHERE
from f3_agents.zoo.f3.grid.cells.keys import KEYS
from f3_agents.zoo.f3.grid.cells.kinds import members
from f3_agents.zoo.f3.grid.cells.level import Level
from f3_agents.zoo.f3.grid.cells.memory import Memory
from f3_agents.zoo.f3.grid.cells.planning.choice import Chooser
from f3_agents.zoo.f3.grid.decision import Belief, Decision
from f3_agents.zoo.f3.settings import F3Settings
from f3_envs.arrays import Bytes


class CellPlayer:
    """One is made for each level. What it learns goes into `memory`."""

    def __init__(
        self,
        settings: F3Settings,
        memory: Memory,
        frame: Bytes,
        kinds: Sequence[int],
        chance: random.Random,
        curious: bool,
    ) -> None:
        self._memory, self._level = memory, Level(frame, memory, settings.novelty)
        keys = [KEYS[kind] for kind in kinds if kind != CLICK]
        self._chooser = Chooser(settings, keys, CLICK in kinds, chance, curious)
        self._attend()

    def _attend(self) -> None:
        self._chooser.attend(self._level.learner, self._level.novelty)

    def adopt_memory(self) -> None:
        """Read the level again, since the memory has learned elsewhere."""
        self._level.adopt(self._memory)
        self._attend()

    def drop_plan(self) -> None:
        self._chooser.plan.actions.clear()

    def act(self) -> Decision:
        chooser = self._chooser
        action, plan = self._level.lattice.decode(chooser.next_action()), chooser.plan
        return Decision(
            action, plan.reason, plan.pragmatic, plan.epistemic, plan.atp, chooser.simulated_steps
        )

    def blocked(self) -> tuple[Action, ...]:
        """What the tracker rules out in this state."""
        frontier, state = self._chooser.frontier, self._level.learner.state
        return tuple(
            self._level.lattice.decode(a) for a in frontier.options(state) if frontier.is_blocked(state, a)
        )

    def observe(self, decision: Decision, frame: Bytes | None, won: bool, lost: bool) -> None:
        """Learn from a step, whoever chose it, and note in the decision what came of it."""
        level, learner = self._level, self._level.learner
        decision.novelty = level.take(decision.action, frame, won, lost)
        decision.had_effect, decision.surprised = level.learner.had_effect, level.learner.surprised
        if level.learner is learner:
            self._chooser.check()
        else:
            self._attend()

    def belief(self) -> Belief:
        scene = self._level.learner.scene
        ground, at = scene.now
        goals = wording.goals(self._memory)
        wanted = {
            kind for goal in goals for kind in (goal.kind, *members(self._memory.goals[goal].also_clear))
        }
        cells = list(enumerate(ground.tolist()))
        objects = [cell for cell, kind in cells if scene.is_object(kind) or cell == at != NOWHERE]
        rules = [rule for rule in wording.beliefs(self._memory) if rule not in goals.values()]
        targets = [self._level.lattice.box(cell) for cell, kind in cells if kind in wanted]
        return Belief(
            "cells",
            [self._level.lattice.box(cell) for cell in objects],
            rules,
            " or ".join(goals.values()) or None,
            targets,
        )
