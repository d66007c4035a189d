"""What the rules offer: the way to a goal or to an experiment, ranked by expected free energy."""

import random
from collections import Counter, deque

from f3_agents.zoo.f3.grid.cells.keys import RESTART, UNDO
from f3_agents.zoo.f3.grid.cells.learning.failures import MAX_TRIES
from f3_agents.zoo.f3.grid.cells.learning.learner import Learner
from f3_agents.zoo.f3.grid.cells.perception.novelty import Novelty
from f3_agents.zoo.f3.grid.cells.planning.candidates import (
    GOAL_LIMIT,
    OPEN_LIMIT,
    STAGES,
    Candidate,
    Prospects,
)
from f3_agents.zoo.f3.grid.cells.planning.plan import Plan
from f3_agents.zoo.f3.grid.cells.prediction import predict
from f3_agents.zoo.f3.settings import F3Settings
from f3_envs.arrays import Bytes

LEVEL_STEPS = 40_000_000  # simulated in a level; as they run out, searches get shorter
NOVELTY_WEIGHT = 0.2
SHORTLIST = 4  # candidates whose novelty is worked out
RESTART_LOSS = 0.3  # what a restart may throw away that the model cannot see
STALE = 0.5  # the worth that is left to an action which has already failed in this context
PATIENCE = 3  # times that a plan may start with the same action in the same state
NEGLIGIBLE = 0.04  # an experiment worth less than this gives way to the graph's untried actions
WORTHWHILE = 0.6  # a curious controller makes experiments worth this much before it goes for the goal


class Offers:
    def __init__(
        self, settings: F3Settings, keys: list[int], clicks: bool, chance: random.Random, curious: bool
    ) -> None:
        self._settings, self._keys, self._clicks = settings, keys, clicks
        self._chance, self._curious = chance, curious
        self.pursued: Counter[tuple[object, ...]] = Counter()  # by a candidate's name
        self._fruitless: set[tuple[int, int, bool]] = set()
        self._steps_left = LEVEL_STEPS
        self.simulated_steps = 0

    def attend(self, learner: Learner, novelty: Novelty) -> None:
        self._learner, self._novelty = learner, novelty

    def prospects(self, restart: bool) -> Prospects:
        learner = self._learner
        start = learner.moving_objects.without(
            learner.scene.situation(learner.scene.first_view) if restart else learner.settled()
        )
        keys = [key for key in self._keys if key != UNDO]
        return Prospects(learner, start, keys, self._clicks, 0 if restart else learner.context)

    def _seek(self, prospects: Prospects, ground: Bytes) -> Candidate | None:
        """A long search that fails is not repeated until the model changes, and shortens those that follow."""
        learner = self._learner
        key = (learner.memory.version, learner.scene.version, ground is learner.scene.first_view)
        limit = (
            OPEN_LIMIT if key in self._fruitless else max(OPEN_LIMIT, GOAL_LIMIT >> len(self._fruitless) // 2)
        )
        goal = prospects.goal(min(limit, max(OPEN_LIMIT, self._steps_left // STAGES)))
        self._steps_left -= prospects.steps
        if not goal and prospects.steps > OPEN_LIMIT:
            self._fruitless.add(key)
        elif goal and ground is learner.scene.first_view:
            self._fruitless.clear()
        return goal

    def best(self) -> Plan | None:
        scene = self._learner.scene
        here = self.prospects(restart=False)
        prospects, goal = [here], self._seek(here, scene.now.ground)
        if not goal and (scene.view != scene.first_view).any():
            prospects.append(afresh := self.prospects(restart=True))
            if goal := self._seek(afresh, scene.first_view):
                goal = goal._replace(actions=[RESTART, *goal.actions])
        options: list[Candidate] = []
        if not goal or self._curious:
            options = self._open(list(here.experiments()))
            if (
                not goal
                and len(prospects) > 1
                and max((c.epistemic for c in options), default=0) < WORTHWHILE
            ):
                names = {candidate.name[:2] for candidate in options}
                options += [
                    c._replace(actions=[RESTART, *c.actions], epistemic=c.epistemic - RESTART_LOSS)
                    for c in self._open(list(prospects[1].experiments()))
                    if c.epistemic > RESTART_LOSS and c.name[:2] not in names
                ]
        self.simulated_steps += sum(each.steps for each in prospects)
        if goal:
            options = [c for c in options if c.epistemic >= WORTHWHILE and c.signature] or [goal]
        if not options:
            return None
        self._chance.shuffle(options)
        ranked = sorted(((self.plan(c), c) for c in options), key=lambda pair: pair[0].free_energy)[
            :SHORTLIST
        ]
        for plan, candidate in ranked if len(ranked) > 1 and self._settings.choice == "full" else ():
            plan.epistemic += NOVELTY_WEIGHT * self._expected_novelty(candidate)
        return min((plan for plan, _ in ranked), key=lambda plan: plan.free_energy)

    def _open(self, candidates: list[Candidate]) -> list[Candidate]:
        """Those that the tracker allows, each worth less the more often it has been tried."""
        memory, context, tracker = self._learner.memory, self._learner.context, self._learner.memory.tracker
        allowed = []
        for candidate in candidates:
            signature, pursued = candidate.signature, self.pursued[candidate.name] // memory.tries
            if pursued > 2 * PATIENCE:
                continue
            worth = candidate.epistemic / (1 + max(0, pursued - 1))
            if signature:
                if tracker.blocks(signature, context, memory.tries, self._settings.blocking):
                    continue
                worth *= (STALE if tracker.is_stale(signature, context) else 1) / (
                    1 + 0.5 * tracker.rounds(signature)
                )
            if worth >= NEGLIGIBLE:
                allowed.append(candidate._replace(epistemic=worth))
        return allowed

    def plan(self, candidate: Candidate) -> Plan:
        """A second look at a dead signature presses harder, in case it needs several tries."""
        tracker, signature, presses = self._learner.memory.tracker, candidate.signature, 0
        if signature and tracker.is_stale(signature, self._learner.context):
            presses = min(2 * tracker.rounds(signature) - 1, MAX_TRIES - 1)
        reason = (
            "restart" if candidate.actions[0] == RESTART else "goal" if candidate.pragmatic else "experiment"
        )
        epistemic = candidate.epistemic if self._settings.choice == "full" else 0.0
        actions = deque(candidate.actions + candidate.actions[-1:] * presses)
        return Plan(reason, actions, candidate.pragmatic, epistemic, name=candidate.name, presses=presses)

    def _expected_novelty(self, candidate: Candidate) -> float:
        scene, situation = self._learner.scene, self._learner.settled()
        for action in candidate.actions:
            if action == RESTART:
                situation = scene.situation(scene.first_view)
            else:
                situation = predict(self._learner.model, situation, action).after
        self.simulated_steps += len(candidate.actions)
        view = scene.draw(situation)
        return self._novelty.expected(view, scene.view)
