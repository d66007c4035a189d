"""The induced rules as a source of plans: the way to a goal, and experiments."""

import random
from collections import deque
from collections.abc import Iterator, Sequence

import numpy as np

from f3_agents.zoo.f3.grid import actions
from f3_agents.zoo.f3.grid.actions import Action
from f3_agents.zoo.f3.grid.controls import Controls, Foresight
from f3_agents.zoo.f3.grid.decision import Belief
from f3_agents.zoo.f3.grid.induction import curiosity, cycles, wording
from f3_agents.zoo.f3.grid.induction import language as lang
from f3_agents.zoo.f3.grid.induction.curiosity import NEW, Experience
from f3_agents.zoo.f3.grid.induction.goals import Goal, shortfall, together
from f3_agents.zoo.f3.grid.induction.machine import BODIES, BODY, LOST, SUNK, Machine, install, run
from f3_agents.zoo.f3.grid.induction.model import Model
from f3_agents.zoo.f3.grid.induction.replay import DIED, START, WON_UNSEEN, History, Step, load
from f3_agents.zoo.f3.grid.induction.search import OPEN_STEPS, Problem, Routes, fingerprint, search
from f3_agents.zoo.f3.grid.induction.theory import Theory
from f3_agents.zoo.f3.grid.keys import KEYS
from f3_agents.zoo.f3.grid.kinds import KINDS, NONE, OUTSIDE, SCARCE, members
from f3_agents.zoo.f3.grid.plans import WIN, Plan, Review
from f3_envs.arrays import Bytes

# Searches draw on a store of simulated steps, to which each action adds. One may use a third of it.
RESERVE, INCOME = 6_000_000, 10_000
USUAL_CELLS = 324  # a step on a larger board counts for more
MAX_BOARDS = 400_000
OFFERS = 6  # experiments, the best
RESTART = 0.6  # what is left of an experiment's worth if it begins by giving up all that was reached
BITS = 6  # of new rules and errors, that count as an action that got nowhere
DULL = 0.03  # so does an experiment that is worth no more. A better one counts for less
PROVEN = 0.1  # multiplies both, where training has shown that the game has such rules


class RuleModel:
    """Its moves are actions as numbers on the lattice, or None to let time pass."""

    def __init__(self, theory: Theory, chance: random.Random) -> None:
        self.model, self._chance, self._reserve = Model(theory), chance, RESERVE
        self.simulated_steps, self._strictness = 0, PROVEN if theory.forms else 1

    @property
    def _history(self) -> History:
        return self.model.learner.history

    @property
    def _machine(self) -> Machine:
        return self.model.learner.machine

    def begin_level(self, controls: Controls, kinds: Sequence[int]) -> None:
        self._controls, self._clicks, self._paid = controls, actions.CLICK in kinds, 0
        self._keys = [KEYS[kind] for kind in kinds if kind < actions.CLICK]
        self._sought: dict[object, bool] = {}  # by belief: whether it found a way to a goal
        self.model.begin_level(controls)

    def plans(self, curious: bool) -> Iterator[Plan]:
        model, steps = self.model, len(self._controls.steps)
        model.reflect()
        self._reserve, self._paid = min(self._reserve + INCOME * abs(steps - self._paid), RESERVE), steps
        start = model.fit.replay.shown.item(self._history.firsts.item(-1))
        goals, experience = [goal for goal in model.goals if goal.suits(start)], self._recall()
        machine = self._machine
        root = machine.words.copy()
        if self._controls.pending:
            is_met = not all(shortfall(*goal, machine.shown, machine.ground) for goal in goals)
            yield Plan("goal" if is_met else "experiment", deque([None]), WIN * is_met, curiosity.IN_CONTEXT)
        if plan := self._by_cycles(goals):
            yield plan
        # Where nothing is steered, a search of the clicks would only be a slower way to the same end.
        is_solved, routes = bool(plan and (plan.pragmatic or not model.steered.any())), None
        for sought in () if is_solved else (together(goals, self._history, model.fit.replay), goals):
            belief = (model.rules, tuple(sought), len(model.fit.wrong_steps), self._untested(experience))
            if sought and self._sought.get(belief, True):
                routes = self._search(sought, experience, RESERVE)
                machine.words[:] = root
                # Finding the way again under the same beliefs, after the controls have misbehaved, is free.
                is_free = routes.goal and belief in self._sought and not model.fit.wrong_steps
                self._reserve -= 0 if is_free else round(routes.steps * self._weight)
                self._sought[belief] = bool(routes.goal)
                if routes.goal:
                    yield Plan("goal", deque(routes.goal), WIN)
                    break
        if ((plan and plan.pragmatic) or (routes and routes.goal)) and not curious:
            return
        if not routes or routes.goal:
            routes = self._search([], experience, OPEN_STEPS)
        for way, worth in routes.experiments[:OFFERS]:
            machine.words[:] = root
            before, after = self._imagine(way[:-1]), self._imagine(way[-1:])
            worth *= RESTART if way[0] == START else 1
            yield Plan("experiment", deque(way), 0.0, worth, (before, self.action(way[-1])), after)

    def _imagine(self, moves: Sequence[int]) -> Bytes:
        """The view after the machine has made these moves."""
        history, machine = self._history, self._machine
        for move in moves:
            if move == START:
                first = history.firsts.item(-1)
                load(machine, history, first, history.views[first], history.views[first])
            else:
                run(machine, move)
        return machine.shown[: len(self._controls.steps[-1].sight.view)].copy()

    def _by_cycles(self, goals: list[Goal]) -> Plan | None:
        """With no goal, it tries to leave none of a kind that has always shown."""
        model, machine = self.model, self._machine
        kinds = members(max(self._clickable(), 0))
        buttons = np.isin(machine.shown, list(kinds)).nonzero()[0].tolist()
        if not buttons or model.fit.replay.errors[-1]:
            return None
        self.simulated_steps += len(buttons)
        if way := cycles.clicks_to(machine, buttons, goals):
            return Plan("goal", deque(way), WIN)
        always = int(np.bitwise_and.reduce(model.fit.replay.shown[self._history.firsts[-1] :]))
        way = cycles.clicks_to(machine, buttons, [Goal(1 << kind, 0) for kind in members(always)])
        return Plan("experiment", deque(way), epistemic=NEW) if way else None

    def _recall(self) -> Experience:
        """It also leaves the machine with the believed program, at the board that any late clicks will lead to."""
        history, machine = self._history, self._machine
        for click in self._controls.pending:
            number = self._controls.perception.lattice.encode(click)
            history = history.extended(Step(number, history.views[-1], history.widths[-1], WON_UNSEEN))
        census = np.bincount(history.views[history.firsts[-1]], minlength=KINDS + 1)
        experience = Experience(np.zeros(curiosity.TABLE, np.int64), (SCARCE / census.clip(SCARCE)) ** 2)
        if earlier := int(np.bitwise_or.reduce(self.model.fit.replay.shown[: history.firsts[-1]])):
            experience.interest[list(members(~earlier & (1 << KINDS) - 1))] *= curiosity.UNFAMILIAR
        install(machine, self.model.rules)
        curiosity.recall(machine, history, experience)
        return experience

    @property
    def _weight(self) -> float:
        """What a simulated step counts for."""
        return max(1.0, len(self._machine.shown) / USUAL_CELLS)

    def _search(self, goals: list[Goal], experience: Experience, steps: int) -> Routes:
        """From the machine's board."""
        history, played, machine = self._history, self.model.fit.replay, self._machine
        first = history.firsts.item(-1)
        grounds = played.grounds[first:]  # what a body hid at the start may have been seen before a restart
        revealed = grounds[(grounds != lang.UNSEEN).argmax(axis=0), np.arange(grounds.shape[1])]
        shown = np.vstack([played.boards[first:], machine.shown])
        grounds = np.vstack([grounds, machine.ground])
        boards = np.hstack([shown, np.where(grounds == lang.UNSEEN, revealed, grounds)]).view(np.int64)
        taken, died = history.actions[first + 1 :], history.outcomes[first + 1 :] == DIED
        wrong = played.errors[first + 1 :].nonzero()[0]
        exceptions = [
            (fingerprint(boards[step]) + taken[step], died[step], *boards[step + 1]) for step in wrong
        ]
        self._chance.shuffle(self._keys)
        problem = Problem(
            boards[-1],
            boards[0],
            played.shown.item(first),
            np.array(self._keys, np.int64),
            self._clickable(),
            self._untested(experience),
            np.array(goals, np.int64).reshape(-1, len(Goal._fields)),
            np.array(exceptions, np.int64).reshape(-1, 2 + boards.shape[1]),
            int(min(steps, max(self._reserve / 3, INCOME)) / self._weight),
        )
        routes = search(machine, problem, experience, min(problem.steps, MAX_BOARDS))
        self.simulated_steps += routes.steps
        return routes

    def _clickable(self) -> int:
        """The set of kinds on which some rule expects a click to do something, or NONE in a game without clicks."""
        if not self._clicks:
            return NONE
        rules = [rule for rule in self.model.rules if rule.event == lang.CLICK]
        kinds = {rule.kind for rule in rules}
        swaps = [{rule.old, rule.new} for rule in rules if rule.effect == lang.SWAP]
        kinds = kinds.union(*(pair for pair in swaps if pair & kinds))
        return (1 << KINDS) - 1 - (1 << OUTSIDE) if lang.ANY in kinds else sum(1 << kind for kind in kinds)

    def _untested(self, experience: Experience) -> int:
        """The set of kinds that are not familiar, and that no body has met."""
        machine, familiar = self._machine, self.model.familiar
        bodies = list(members(machine.registers.item(BODIES)))
        return sum(
            1 << kind
            for kind in set(machine.shown.tolist()) - familiar - {*bodies, OUTSIDE, lang.UNSEEN}
            if not any(experience.tried[curiosity.encounter_slot(lang.MEET, body, kind)] for body in bodies)
        )

    def action(self, move: int) -> Action:
        return self._controls.perception.lattice.decode(move)

    def foresee(self, action: Action) -> Foresight:
        history, played, machine = self._history, self.model.fit.replay, self._machine
        perception = self._controls.perception
        before, seen = self._controls.steps[-1].sight.view, perception.sights[-1].view
        if len(before) != len(seen):  # the lattice has changed
            return Foresight(False, True)
        install(machine, self.model.rules)
        load(machine, history, len(played.errors) - 1, played.boards[-1], played.grounds[-1])
        machine.registers[LOST] = False
        after = self._imagine([max(perception.lattice.encode(action), START)])
        ground = machine.ground[: len(seen)]
        after = np.where(machine.registers[SUNK] >> after & history.roofs[-1] >> ground & 1, ground, after)
        fits = ((after == seen) | (after == lang.UNSEEN) | perception.noise.ignored).all()
        return Foresight(bool((after != before).any()), bool(fits or machine.registers[LOST]))

    def review(self, move: int | None, plan: Plan) -> Review:
        cost = self.model.fit.cost
        surprised = self.model.reflect()
        growth = max(0.0, self.model.fit.cost - cost)
        worth = plan.pragmatic + plan.epistemic
        return Review(not surprised, surprised, self._strictness * (growth / BITS + DULL / max(worth, DULL)))

    def rules(self) -> list[str]:
        return wording.sentences(self.model.goals, self.model.rules)

    def belief(self) -> Belief:
        """Its objects are the bodies."""
        model, lattice = self.model, self._controls.perception.lattice
        model.reflect()
        view = self._history.views[-1]
        wanted = [kind for goal in model.goals for kind in members(goal.gone | goal.covered)]
        install(self._machine, model.rules)
        bodies, targets = (
            [lattice.box(cell) for cell in cells.nonzero()[0].tolist()]
            for cells in (self._machine.looks[BODY][view] != NONE, np.isin(view, wanted))
        )
        goal = ", or ".join(wording.sentences(model.goals, ()))
        return Belief("induction", bodies, wording.sentences((), model.rules), goal or None, targets)
