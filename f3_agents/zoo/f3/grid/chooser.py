"""Choosing: the plan with the least expected free energy for each action, followed while its predictions hold."""

import random
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from f3_agents.zoo.f3.grid.actions import CLICK, RESET, Action
from f3_agents.zoo.f3.grid.controls import MAX_TRIES, Controls, Foresight, Press
from f3_agents.zoo.f3.grid.decision import ATP_PER_ACTION, OVERHEAD, Decision
from f3_agents.zoo.f3.grid.explorer import Explorer
from f3_agents.zoo.f3.grid.perception.novelty import Novelty
from f3_agents.zoo.f3.grid.plans import Plan, Source
from f3_agents.zoo.f3.settings import F3Settings

NOVELTY_WEIGHT = 0.2
WORTHWHILE = 0.6  # a curious controller makes experiments worth this much before it goes for a goal
HOPELESS = 0.005  # below this worth, half of the choices are random, since the cause may be unseen
LOYALTY = 2.0  # bits of doubt that the source of the last plan is spared
DOUBT = 0.25  # bits, for an action that gets nowhere
CIRCLING = 1.0  # and for a plan that it has twice made before, in the same state
PRESSES = {1: 2, 2: 4, 3: MAX_TRIES}  # in a row, by how often a signature has failed
IDLE = Action(CLICK)  # in the frame's corner, to let time pass


class Offer(NamedTuple):
    rate: float  # its worth for each action
    source: Source
    plan: Plan


class Chooser:
    """For one level. Each bit of a source's `doubts` halves the worth of its plans."""

    def __init__(
        self,
        settings: F3Settings,
        controls: Controls,
        explorer: Explorer,
        doubts: Mapping[Source, float],
        chance: random.Random,
        curious: bool,
    ) -> None:
        self._settings, self._controls, self._explorer = settings, controls, explorer
        self.doubts, self._chance, self._curious = dict(doubts), chance, curious
        self.source = min(doubts, key=doubts.__getitem__)
        self._plan: Plan | None = None
        self._begun: Counter[object] = Counter()
        self._length, self._is_waiting, self._was_wrong = 0, False, False
        self._see_afresh()

    def _see_afresh(self) -> None:
        perception = self._controls.perception
        self._lattice = perception.lattice
        self._novelty = Novelty(self._settings.novelty, perception.sights[0].cells)

    def decide(self) -> Decision:
        simulated = sum(source.simulated_steps for source in self.doubts)
        if not ((followed := self._plan) and self._plan.moves):
            self._plan = self._choose()
            self._length = len(self._plan.moves)
            self._begun[key := (self._controls.steps[-1].sight.state, *self._plan.moves)] += 1
            self.doubts[self.source] += CIRCLING * (self._begun[key] > 2)
        plan, move = self._plan, self._plan.moves[0]
        if not (self._controls.must_retry and self._plan is followed):
            self._action = self.source.action(move) if move is not None else IDLE
        # A move that needs a late click's effect lets time pass until that has come.
        may_wait = bool(self._controls.pending) and self._action.kind != CLICK
        self._is_waiting = may_wait and not self.source.foresee(self._action).changes
        reason = "restart" if self._action.kind == RESET else plan.reason
        simulated = sum(source.simulated_steps for source in self.doubts) - simulated
        atp = ATP_PER_ACTION * self._length
        return Decision(self._action, reason, plan.pragmatic, plan.epistemic, atp, simulated)

    def _choose(self) -> Plan:
        if self._settings.choice == "greedy":
            trusted = min(self.doubts, key=self.doubts.__getitem__)
            win = next(
                (plan for plan in trusted.plans(False) if plan.pragmatic and len(plan.moves) == 1), None
            )
            self.source = trusted if win else self._explorer
            return win or self._explorer.random_plan(1)
        offers = list(self._offers())
        if self._curious:
            tests = [offer for offer in offers if offer.plan.epistemic >= WORTHWHILE > offer.plan.pragmatic]
            offers = tests or offers
        self._chance.shuffle(offers)
        if offers:
            _, self.source, plan = max(offers, key=lambda offer: offer.rate)
            is_dull = plan.pragmatic + plan.epistemic < HOPELESS and self._settings.choice == "full"
            if not is_dull or self._chance.random() < 0.5:
                return plan
        self.source = self._explorer
        return self._explorer.random_plan()

    def _offers(self) -> Iterator[Offer]:
        """A source is asked only if a test of something new could be the best."""
        doubts = {source: bits - LOYALTY * (source is self.source) for source, bits in self.doubts.items()}
        best = 0.0
        least = min(doubts.values())
        for source in sorted(doubts, key=doubts.__getitem__):
            if (trust := 2 ** (least - doubts[source])) / (1 + OVERHEAD) <= best:
                break
            for plan in source.plans(self._curious):
                if worth := self._worth(plan):
                    best = max(best, rate := trust * worth / (len(plan.moves) + OVERHEAD))
                    yield Offer(rate, source, plan)

    def _worth(self, plan: Plan) -> float:
        """It also sets the plan's epistemic value. Without that term, all plans but wins are worth the same."""
        if plan.test:
            if self._explorer.blocks(*plan.test):
                return 0.0
            plan.epistemic *= self._explorer.appeal(*plan.test) / (1 + self._explorer.failures(*plan.test))
        if plan.outcome is not None:
            novelty = self._novelty.expected(plan.outcome, self._controls.steps[-1].sight.view)
            plan.epistemic += round(NOVELTY_WEIGHT * novelty, 2)  # finer differences are the projection's own
        plan.epistemic *= self._settings.choice == "full"
        return plan.pragmatic + (plan.epistemic if self._settings.choice == "full" else 1.0)

    def foresee(self, action: Action) -> Foresight:
        """A source that was wrong about the last step has no say."""
        return self.source.foresee(action) if self._plan and not self._was_wrong else Foresight(False, True)

    def press(self, action: Action) -> Press:
        """A second look at a dead signature presses harder, in case it needs several tries."""
        plan, view, patience = self._plan, self._controls.steps[-1].sight.view, 1
        if plan and plan.test and len(plan.moves) == 1 and action.kind != RESET:
            patience = PRESSES.get(self._explorer.failures(view, action), 1)
        return Press(action, patience=patience, idle=bool(plan and plan.moves[0] is None))

    def drop_plan(self) -> None:
        self._plan = None

    def review(self, decision: Decision, was_done: bool, has_ended: bool) -> None:
        """Note in the decision what came of it. `was_done` is false if the game did another action."""
        sight, plan = self._controls.perception.sights[-1], self._plan
        if self._lattice != self._controls.perception.lattice:
            self._see_afresh()
            self.drop_plan()
        decision.novelty = self._novelty.visit(sight.cells, sight.view)
        if not plan or self._controls.must_retry:
            decision.surprised = bool(plan and self.foresee(decision.action).changes)
            return
        move = plan.moves[0] if self._is_waiting else plan.moves.popleft()
        holds, surprised, waste = self.source.review(move, plan)
        decision.surprised, self._was_wrong = surprised or not was_done, surprised
        self.doubts[self.source] += DOUBT * waste
        if has_ended or not (holds and was_done):
            self.drop_plan()
