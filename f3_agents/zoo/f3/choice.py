"""Choosing: the candidate with the least expected free energy, followed while its predictions hold."""

import random
from collections import Counter, deque
from dataclasses import dataclass, field

from f3_agents.zoo.f3.candidates import GOAL_LIMIT, OPEN_LIMIT, STAGES, Candidate, Prospects
from f3_agents.zoo.f3.decision import ATP_PER_ACTION
from f3_agents.zoo.f3.dynamics import ARROWS, FATAL, FIRST_CLICK, NOWHERE, ON_CLICK
from f3_agents.zoo.f3.failures import MAX_TRIES
from f3_agents.zoo.f3.frontier import FORESEEN, Frontier
from f3_agents.zoo.f3.graph import LOST
from f3_agents.zoo.f3.kinds import NONE, OUTSIDE
from f3_agents.zoo.f3.learner import RESTART, UNDO, Learner
from f3_agents.zoo.f3.model import predict
from f3_agents.zoo.f3.novelty import Novelty
from f3_agents.zoo.f3.settings import F3Settings
from f3_envs.arrays import Bytes

LEVEL_STEPS = 40_000_000  # simulated in a level; as they run out, searches get shorter
NOVELTY_WEIGHT = 0.2
SHORTLIST = 4  # candidates whose novelty is worked out
RESTART_LOSS = 0.3  # what a restart may throw away that the model cannot see
STALE = 0.5  # the worth that is left to an action which has already failed in this context
PATIENCE = 3  # times that a plan may start with the same action in the same state
DETOUR = 8  # untried actions taken before a model that went in circles is asked again
NEGLIGIBLE = 0.04  # an experiment worth less than this gives way to the graph's untried actions
UNTRIED_ACTION = 0.5  # the worth of an action that is sure to lead to a new state
WORTHWHILE = 0.6  # a curious controller makes experiments worth this much before it goes for the goal


@dataclass
class Plan:
    reason: str
    actions: deque[int]
    pragmatic: float = 0.0
    epistemic: float = 0.0
    states: deque[int | None] = field(default_factory=deque)  # expected on a route through the graph
    name: tuple[object, ...] = ()  # its candidate's
    presses: int = 0  # of the last action, to be dropped as soon as one has an effect

    def __post_init__(self) -> None:
        self.atp = ATP_PER_ACTION * (len(self.actions) - self.presses)

    @property
    def free_energy(self) -> float:
        return self.atp - self.pragmatic - self.epistemic


class Chooser:
    def __init__(
        self, settings: F3Settings, keys: list[int], clicks: bool, chance: random.Random, curious: bool
    ) -> None:
        self._settings, self._keys, self._clicks = settings, keys, clicks
        self._chance, self._curious = chance, curious
        self._pursued: Counter[tuple[object, ...]] = Counter()
        self._fruitless: set[tuple[int, int, bool]] = set()
        self._detour = self._detours = 0
        self._steps_left = LEVEL_STEPS
        self.plan = Plan("random", deque())
        self.simulated_steps = 0

    def attend(self, learner: Learner, novelty: Novelty) -> None:
        self._learner, self._novelty = learner, novelty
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
        self.simulated_steps = 0
        if not self.plan.actions:
            self.plan = self._choose()
        if self._is_fatal(self.plan.actions[0]):
            self.plan = self._random()
        if (dodge := self._dodge(self.plan.actions[0])) is not None:
            self.plan.actions, self.plan.name = deque([dodge]), ()
        if self._must_wait(self.plan.actions[0]):
            self.plan.actions.appendleft(self._idle())
            self.plan.states.clear()
        self._pursued[self.plan.name] += len(self.plan.actions) == self.plan.presses + 1
        return self.plan.actions.popleft()

    def _is_fatal(self, action: int) -> bool:
        return self._learner.graph.edges.get(self._learner.state, {}).get(action) == LOST

    def _dodge(self, action: int) -> int | None:
        """A safer arrow, if this one leads into the path of something that roams."""
        learner = self._learner
        if not (0 <= action < ARROWS and learner.moving_objects.kinds()):
            return None
        clear = learner.moving_objects.without(learner.scene.now)

        def risk(arrow: int) -> tuple[int, bool, bool]:
            outcome = predict(learner.model, clear, arrow)
            danger = learner.moving_objects.danger(outcome.after.at)
            return (
                danger + (self._is_fatal(arrow) or outcome.trust == FATAL) * 2,
                bool(outcome.trust),
                outcome.has_effect,
            )

        if learner.moving_objects.danger(predict(learner.model, clear, action).after.at) < 2:
            return None
        return min((key for key in self._keys if 0 <= key < ARROWS), key=risk)

    def _must_wait(self, action: int) -> bool:
        """Whether a delayed click has to take effect before this action does what was planned."""
        learner = self._learner
        if all(cell == NONE for cell in learner.scene.pending) or action >= FIRST_CLICK:
            return False
        now, later = learner.scene.now, learner.settled()
        if action < 0 or now.at == NOWHERE:
            return bool((now.ground != later.ground).any())
        return predict(learner.model, now, action).after.at != predict(learner.model, later, action).after.at

    def _idle(self) -> int:
        """A move into a wall, or else a click on the commonest kind that clicks leave alone."""
        learner, model = self._learner, self._learner.model
        ground = learner.scene.now.ground
        for arrow in (key for key in self._keys if 0 <= key < ARROWS):
            outcomes = [
                predict(model, situation, arrow) for situation in (learner.scene.now, learner.settled())
            ]
            if not any(outcome.has_effect or outcome.trust for outcome in outcomes):
                return arrow
        calm = (ground != OUTSIDE) & ~model.local[ground] & ~model.triggers[ON_CLICK, ground]
        return FIRST_CLICK + int(((learner.scene.census[ground] + 1) * calm + (ground != OUTSIDE)).argmax())

    def _choose(self) -> Plan:
        learner = self._learner
        if self._settings.choice == "greedy":
            return self._greedy()
        settled = learner.settled()
        if (settled.ground != learner.scene.now.ground).any() and learner.scene.now.at == NOWHERE:
            goal = self._prospects(restart=False).goal()
            return self._plan(goal) if goal else Plan("goal", deque([self._idle()]))
        plan = None if self._detour else self._from_model()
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
        prospects = self._prospects(restart=False)
        paths = prospects.ways_to_objects()
        self.simulated_steps += prospects.steps
        return Plan("random", deque(self._chance.choice(paths))) if paths else None

    def _goes_in_circles(self, plan: Plan) -> bool:
        learner = self._learner
        key = (learner.state, plan.actions[0], len(plan.actions), plan.reason)
        self._pursued[key] += not learner.repeats
        if (
            min(learner.graph.taken[learner.state, plan.actions[0]], self._pursued[key] - 1)
            < PATIENCE * learner.memory.tries
        ):
            return False
        self._pursued[key] = 0
        return True

    def _from_graph(self) -> Plan | None:
        if (route := self.frontier.route(self._chance)) is None:
            return None
        reason = "restart" if route.actions[0] == RESTART else "frontier"
        epistemic = UNTRIED_ACTION * route.promise * (self._settings.choice == "full")
        return Plan(reason, deque(route.actions), 0.0, epistemic, deque(route.states))

    def _prospects(self, restart: bool) -> Prospects:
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

    def _from_model(self) -> Plan | None:
        scene = self._learner.scene
        here = self._prospects(restart=False)
        prospects, goal = [here], self._seek(here, scene.now.ground)
        if not goal and (scene.view != scene.first_view).any():
            prospects.append(afresh := self._prospects(restart=True))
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
        ranked = sorted(((self._plan(c), c) for c in options), key=lambda pair: pair[0].free_energy)[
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
            signature, pursued = candidate.signature, self._pursued[candidate.name] // memory.tries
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

    def _plan(self, candidate: Candidate) -> Plan:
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

    def _greedy(self) -> Plan:
        """Win if one action does it, and otherwise take any."""
        here = self._prospects(restart=False)
        goal = here.goal(limit=len(self._learner.scene.view))
        self.simulated_steps += here.steps
        return self._plan(goal) if goal and len(goal.actions) == 1 else self._random()

    def _random(self, presses: int = 0) -> Plan:
        state = self._learner.state
        options = [action for action in self.frontier.options(state) if not self._is_fatal(action)]
        allowed = [action for action in options if not self.frontier.is_blocked(state, action)]
        if not allowed:
            allowed = [RESTART] if self._settings.blocking == "never_reopen" else [*options, RESTART]
        action = self._chance.choice(allowed)
        presses = 0 if action == RESTART else presses
        return Plan("random", deque([action] * (1 + presses)), presses=presses)
