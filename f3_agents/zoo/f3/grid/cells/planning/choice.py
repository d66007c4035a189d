"""Choosing: the candidate with the least expected free energy, followed while its predictions hold."""

import random
from collections import Counter, deque

from f3_agents.zoo.f3.grid.cells.dynamics import NOWHERE
from f3_agents.zoo.f3.grid.cells.keys import RESTART
from f3_agents.zoo.f3.grid.cells.learning.failures import MAX_TRIES
from f3_agents.zoo.f3.grid.cells.learning.learner import Learner
from f3_agents.zoo.f3.grid.cells.perception.novelty import Novelty
from f3_agents.zoo.f3.grid.cells.planning.frontier import FORESEEN, Frontier
from f3_agents.zoo.f3.grid.cells.planning.offers import PATIENCE, Offers
from f3_agents.zoo.f3.grid.cells.planning.plan import Plan
from f3_agents.zoo.f3.grid.cells.planning.reflexes import Reflexes
from f3_agents.zoo.f3.settings import F3Settings

DETOUR = 8  # untried actions taken before a model that went in circles is asked again
UNTRIED_ACTION = 0.5  # the worth of an action that is sure to lead to a new state


class Chooser:
    def __init__(
        self, settings: F3Settings, keys: list[int], clicks: bool, chance: random.Random, curious: bool
    ) -> None:
        self._settings, self._keys, self._clicks = settings, keys, clicks
        self._chance, self._offers = chance, Offers(settings, keys, clicks, chance, curious)
        self._begun: Counter[tuple[object, ...]] = Counter()  # plans, by their start
        self._detour = self._detours = 0
        self.plan = Plan("random", deque())

    @property
    def simulated_steps(self) -> int:
        """For the last action."""
        return self._offers.simulated_steps

    def attend(self, learner: Learner, novelty: Novelty) -> None:
        self._learner, self._reflexes = learner, Reflexes(learner, self._keys)
        self._offers.attend(learner, novelty)
        self.frontier = Frontier(learner, self._keys, self._clicks, self._settings.blocking)
        self.plan.actions.clear()

    def check(self) -> None:
        """Drop the plan if the last step did not go as it said."""
        plan, learner = self.plan, self._learner
        if plan.states:
            holds = plan.states.popleft() == learner.state
        elif len(plan.actions) < plan.presses:
            holds = not learner.had_effect
        else:
            holds = not learner.surprised or (
                plan.presses > 0 and len(plan.actions) == plan.presses and not learner.had_effect
            )
        if not holds:
            plan.actions.clear()

    def next_action(self) -> int:
        self._offers.simulated_steps = 0
        if not self.plan.actions:
            self.plan = self._choose()
        if self._reflexes.is_fatal(self.plan.actions[0]):
            self.plan = self._random()
        if (dodge := self._reflexes.dodge(self.plan.actions[0])) is not None:
            self.plan.actions, self.plan.name = deque([dodge]), ()
        if self._reflexes.must_wait(self.plan.actions[0]):
            self.plan.actions.appendleft(self._reflexes.idle())
            self.plan.states.clear()
        self._offers.pursued[self.plan.name] += len(self.plan.actions) == self.plan.presses + 1
        return self.plan.actions.popleft()

    def _choose(self) -> Plan:
        learner = self._learner
        if self._settings.choice == "greedy":
            return self._greedy()
        settled = learner.settled()
        if (settled.ground != learner.scene.now.ground).any() and learner.scene.now.at == NOWHERE:
            goal = self._offers.prospects(restart=False).goal()
            return self._offers.plan(goal) if goal else Plan("goal", deque([self._reflexes.idle()]))
        plan = None if self._detour else self._offers.best()
        if plan and self._goes_in_circles(plan):
            self._detours += 1
            plan, self._detour = None, DETOUR * self._detours
        self._detour = max(0, self._detour - 1)
        # An avatar's moves are the model's business for as long as it has any question left.
        if plan is None or (
            learner.scene.now.at == NOWHERE and plan.epistemic + plan.pragmatic < UNTRIED_ACTION
        ):
            plan = min(
                filter(None, (plan, self._from_graph())), key=lambda each: each.free_energy, default=None
            )
        if self._is_spent(plan) and self._chance.random() < 0.5:
            plan = self._wander() or plan
        return plan or self._random(self._chance.randrange(MAX_TRIES))

    def _is_spent(self, plan: Plan | None) -> bool:
        return plan is None or (bool(plan.states) and plan.epistemic <= UNTRIED_ACTION * FORESEEN)

    def _wander(self) -> Plan | None:
        """All that shows has been tried, so the cause may be unseen, such as an order: visit any object."""
        prospects = self._offers.prospects(restart=False)
        paths = prospects.ways_to_objects()
        self._offers.simulated_steps += prospects.steps
        return Plan("random", deque(self._chance.choice(paths))) if paths else None

    def _goes_in_circles(self, plan: Plan) -> bool:
        learner = self._learner
        key = (learner.state, plan.actions[0], len(plan.actions), plan.reason)
        self._begun[key] += not learner.sticky.repeats
        if (
            min(learner.graph.taken[learner.state, plan.actions[0]], self._begun[key] - 1)
            < PATIENCE * learner.memory.tries
        ):
            return False
        self._begun[key] = 0
        return True

    def _from_graph(self) -> Plan | None:
        if (route := self.frontier.route(self._chance)) is None:
            return None
        reason = "restart" if route.actions[0] == RESTART else "frontier"
        epistemic = UNTRIED_ACTION * route.promise * (self._settings.choice == "full")
        return Plan(reason, deque(route.actions), 0.0, epistemic, deque(route.states))

    def _greedy(self) -> Plan:
        """Win if one action does it, and otherwise take any."""
        here = self._offers.prospects(restart=False)
        goal = here.goal(limit=len(self._learner.scene.view))
        self._offers.simulated_steps += here.steps
        return self._offers.plan(goal) if goal and len(goal.actions) == 1 else self._random()

    def _random(self, presses: int = 0) -> Plan:
        state = self._learner.state
        options = [action for action in self.frontier.options(state) if not self._reflexes.is_fatal(action)]
        allowed = [action for action in options if not self.frontier.is_blocked(state, action)]
        if not allowed:
            allowed = [RESTART] if self._settings.blocking == "never_reopen" else [*options, RESTART]
        action = self._chance.choice(allowed)
        presses = 0 if action == RESTART else presses
        return Plan("random", deque([action] * (1 + presses)), presses=presses)
