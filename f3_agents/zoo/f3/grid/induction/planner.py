"""What to do next: go for a goal, or make the best experiment."""

import random
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from f3_agents.zoo.f3.grid import actions
from f3_agents.zoo.f3.grid.cells.keys import FIRST_CLICK, KEYS
from f3_agents.zoo.f3.grid.cells.kinds import KINDS, NONE, members
from f3_agents.zoo.f3.grid.decision import WIN
from f3_agents.zoo.f3.grid.induction import curiosity, cycles
from f3_agents.zoo.f3.grid.induction import language as lang
from f3_agents.zoo.f3.grid.induction.clues import SCARCE
from f3_agents.zoo.f3.grid.induction.curiosity import NEW, Experience
from f3_agents.zoo.f3.grid.induction.goals import Goal
from f3_agents.zoo.f3.grid.induction.machine import install
from f3_agents.zoo.f3.grid.induction.model import Model
from f3_agents.zoo.f3.grid.induction.replay import DIED, START
from f3_agents.zoo.f3.grid.induction.search import Problem, Routes, fingerprint, search
from f3_agents.zoo.f3.grid.induction.theory import Theory

# Searches draw on a store of simulated steps, to which each action adds. One may use a third of it.
RESERVE, INCOME = 6_000_000, 10_000
USUAL_CELLS = 324  # a step on a larger board counts for more
OPEN_STEPS = 40_000  # for a search with no goal
MAX_BOARDS = 400_000


class Plan(NamedTuple):
    actions: list[int]
    reason: str
    pragmatic: float = 0.0
    epistemic: float = 0.0


class Planner:
    def __init__(self, model: Model, chance: random.Random) -> None:
        self._model, self._chance, self._reserve = model, chance, RESERVE
        self.steps = 0  # simulated for the last plan

    def begin_level(self, kinds: Sequence[int]) -> None:
        self._keys, self._clicks = (
            [KEYS[kind] for kind in kinds if kind < actions.CLICK],
            actions.CLICK in kinds,
        )
        self._fruitless: set[object] = set()  # the beliefs under which it found no way to a goal

    def rest(self) -> None:
        """An action has passed."""
        self._reserve, self.steps = min(self._reserve + INCOME, RESERVE), 0

    def plan(self) -> Plan:
        model = self._model
        start = model.fit.replay.shown.item(model.learner.history.firsts.item(-1))
        goals = [goal for goal in model.goals if goal.suits(start)]
        experience = self._recall()
        if plan := self._by_cycles(goals):
            return plan
        belief = (model.rules, tuple(goals), len(model.fit.wrong_steps))
        sought = [] if belief in self._fruitless else goals
        routes = self._search(sought, experience, RESERVE if sought else OPEN_STEPS)
        if routes.goal and (cell := self._stranger(experience)) != NONE:
            return Plan([FIRST_CLICK + cell], "experiment", epistemic=NEW)
        if routes.goal:
            return Plan(routes.goal, "goal", WIN)
        self._fruitless.add(belief)
        if routes.experiment:
            return Plan(routes.experiment, "experiment", epistemic=routes.worth)
        return Plan([self._chance.choice([*self._keys, START])], "random")

    def _by_cycles(self, goals: list[Goal]) -> Plan | None:
        """With no goal, it tries to leave none of a kind that has always shown."""
        model, machine = self._model, self._model.learner.machine
        kinds = members(max(self._clickable(), 0))
        buttons = np.isin(machine.shown, list(kinds)).nonzero()[0].tolist()
        if not buttons or model.fit.replay.errors[-1]:
            return None
        self.steps += len(buttons)
        if way := cycles.clicks_to(machine, buttons, goals):
            return Plan(way, "goal", WIN)
        always = int(np.bitwise_and.reduce(model.fit.replay.shown[model.learner.history.firsts[-1] :]))
        way = cycles.clicks_to(machine, buttons, [Goal(1 << kind, 0) for kind in members(always)])
        return Plan(way, "experiment", epistemic=NEW) if way else None

    def _recall(self) -> Experience:
        """It also leaves the machine with the believed program, at the present board."""
        history, machine = self._model.learner.history, self._model.learner.machine
        census = np.bincount(history.views[history.firsts[-1]], minlength=KINDS + 1)
        experience = Experience(np.zeros(curiosity.TABLE, np.int64), (SCARCE / census.clip(SCARCE)) ** 2)
        install(machine, self._model.rules)
        curiosity.recall(machine, history, experience)
        return experience

    def _search(self, goals: list[Goal], experience: Experience, steps: int) -> Routes:
        history, played = self._model.learner.history, self._model.fit.replay
        first, weight = history.firsts.item(-1), max(1.0, history.views.shape[1] / USUAL_CELLS)
        grounds = played.grounds[first:]  # what a body hid at the start may have been seen before a restart
        revealed = grounds[(grounds != lang.UNSEEN).argmax(axis=0), np.arange(grounds.shape[1])]
        boards = np.hstack([played.boards[first:], np.where(grounds == lang.UNSEEN, revealed, grounds)])
        boards = boards.view(np.int64)
        marks = np.array([fingerprint(board) for board in boards[:-1]], np.int64)
        taken = marks + history.actions[first + 1 :]
        known = np.column_stack([taken, history.outcomes[first + 1 :] == DIED, boards[1:]])
        self._chance.shuffle(self._keys)
        problem = Problem(
            boards[-1],
            boards[0],
            played.shown.item(first),
            np.array(self._keys, np.int64),
            self._clickable(),
            np.array(goals, np.int64).reshape(-1, len(Goal._fields)),
            np.sort(taken),
            known[played.errors[first + 1 :] > 0],
            int(min(steps, max(self._reserve / 3, INCOME)) / weight),
        )
        routes = search(self._model.learner.machine, problem, experience, min(problem.steps, MAX_BOARDS))
        self._reserve -= round(weight * routes.steps)
        self.steps += routes.steps
        return routes

    def _clickable(self) -> int:
        """The set of kinds on which some rule expects a click to do something, or NONE in a game without clicks."""
        if not self._clicks:
            return NONE
        rules = [rule for rule in self._model.rules if rule.event == lang.CLICK]
        kinds = {rule.kind for rule in rules}
        swaps = [{rule.old, rule.new} for rule in rules if rule.effect == lang.SWAP]
        kinds = kinds.union(*(pair for pair in swaps if pair & kinds))
        return (1 << KINDS) - 1 if lang.ANY in kinds else sum(1 << kind for kind in kinds)

    def _stranger(self, experience: Experience) -> int:
        """A cell of a scarce kind of which nothing is known. A click is cheaper than a walk in vain."""
        model, view = self._model, self._model.learner.history.views[-1]
        unknown = set(view.tolist()) - Theory(model.rules, tuple(model.goals)).kinds
        for kind in sorted(unknown) if self._clicks else ():
            clicked = experience.tried[curiosity.encounter_slot(lang.CLICK, lang.ANY, kind)]
            if experience.interest[kind] == 1 and not clicked:
                return int((view == kind).argmax())
        return NONE
