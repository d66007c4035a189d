"""Which goal to go for: guesses are tried in the order of their merit, and dropped if meeting them wins nothing."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from f3_agents.zoo.f3.grid.objects.goals import GOALS
from f3_agents.zoo.f3.grid.objects.goals.goal import Goal
from f3_agents.zoo.f3.grid.objects.level import Level
from f3_agents.zoo.f3.grid.objects.perception.things import Things
from f3_agents.zoo.f3.grid.objects.planning.search import Path, Search

SEARCH_STEPS = 12_000  # simulated in one search, for a goal of merit 1
CONFIRMED = 0.3  # the merit of an idea that has won a level
SAME_COLOURS = 0.1  # more, if it did so in these colours
RIVAL = 0.5  # what is left of another goal's merit, where one that has won is to be had again
SETBACK = 0.15  # how fast its merit falls with the searches that come no nearer to it
LONGEST_REST = 40  # actions before it is searched for again
REPEATS = 8  # approaches that come no nearer than before, for a goal of merit 1; far fewer for a lesser one


@dataclass
class _Trial:
    setbacks: int = 0
    repeats: int = 0
    record: float = math.inf  # the least distance that had been seen at the last approach
    refuted: bool = False
    rests_until: int = 0


class Pursuit:
    def __init__(self, level: Level, names: Sequence[str], wins: Counter[str]) -> None:
        self._level, self._names, self._wins = level, names, wins
        self._trials: dict[tuple[str, tuple[int, ...]], _Trial] = {}
        self._goals: list[Goal] = []
        self._proposed_for: tuple[object, ...] = ()
        self._has_favourite, self._most_rules = False, 0
        self.current: Goal | None = None
        self.steps = 0  # simulated in the last call of `plan`

    def _proposals(self) -> list[Goal]:
        scene = self._level.scene
        if (key := (scene, len(scene.changing), len(scene.paths), len(scene.repaints))) != self._proposed_for:
            self._proposed_for = key
            self._goals = [goal for name in self._names for goal in GOALS[name](scene)]
            self._has_favourite = any(map(self._confirmed, self._goals))
        return self._goals

    def _trial(self, goal: Goal) -> _Trial:
        return self._trials.setdefault((goal.text, goal.things), _Trial())

    def _belief(self, goal: Goal) -> float:
        confirmed = self._confirmed(goal)
        belief = goal.prior + CONFIRMED * (goal.idea in self._wins) + SAME_COLOURS * confirmed
        return belief * RIVAL if self._has_favourite and not confirmed else belief

    def _confirmed(self, goal: Goal) -> int:
        return sum(claim in self._wins for claim in goal.claims or (goal.text,))

    def _merit(self, goal: Goal) -> float:
        return self._belief(goal) / (1 + SETBACK * self._trial(goal).setbacks)

    def _stage(self, goal: Goal) -> int:
        """How many of its stages this attempt has met."""
        met = 0
        for things in self._level.attempt:
            met += met < len(goal.stages) and not goal.stages[met](things)
        return met

    def _nearest_yet(self, goal: Goal) -> float:
        return min(map(goal.stages[-1], self._level.record.seen))

    def is_met(self) -> bool:
        goal = self.current
        return goal is not None and not goal.stages[-1](self._level.state.things)

    def plan(self, now: int, allowance: int, least_merit: float) -> Path | None:
        """The way to the best goal that can be met, or brought nearer than ever."""
        self.steps = 0
        if (rules := sum(1 for _ in self._level.model.describe())) > self._most_rules:
            self._most_rules = rules  # what was out of reach may no longer be
            for trial in self._trials.values():
                trial.setbacks, trial.rests_until = trial.setbacks // 2, 0
        for goal in sorted(
            self._proposals(), key=lambda goal: (not self._wins[goal.idea], -self._merit(goal))
        ):
            trial, merit = self._trial(goal), self._merit(goal)
            if trial.rests_until > now or self.steps >= allowance or merit <= least_merit:
                continue
            # A goal that has won before is worth longer and longer searches.
            effort = 1 + trial.setbacks if self._confirmed(goal) else merit**3
            limit = min(int(SEARCH_STEPS * effort), allowance // 2 + SEARCH_STEPS // 10)
            if path := self._approach(goal, limit):
                self.current = goal
                return path
            trial.setbacks += 1
            trial.rests_until = now + min(2**trial.setbacks, LONGEST_REST)
        return None

    def _approach(self, goal: Goal, limit: int) -> Path | None:
        trial, staged = self._trial(goal), len(goal.stages) > 1
        stage, record = (self._stage(goal), math.inf) if staged else (0, self._nearest_yet(goal))
        # Perception errs, and a goal may be only part of the truth, so a likely one is met in a few ways.
        may_repeat = trial.repeats < REPEATS * self._belief(goal) ** 4 - 1
        trial.refuted |= stage == len(goal.stages) or not (record or may_repeat)
        if trial.refuted:
            return None
        trial.setbacks += not staged and record >= trial.record
        trial.record = record
        search = Search(self._level, may_restart=not stage)
        found = search.nearest(goal.stages[stage], [*goal.things, *self._level.scene.steered], limit, staged)
        self.steps += search.steps
        if not record and not (found and found[0] == 0):
            trial.refuted = trial.setbacks > 1
            return None
        if found and found[0] >= record:
            no_nearer = found[0] >= goal.stages[stage](self._level.state.things)
            if not may_repeat or (found[0] and (no_nearer or not self._wins[goal.idea])):
                return None
            trial.repeats += 1
        return found[1] if found else None

    def credit(self, endings: Sequence[Things], earlier: set[Things]) -> None:
        """A win confirms the likeliest goal that it came nearer to than any state before it."""
        for goal in sorted(
            self._proposals(), key=lambda goal: (goal is self.current, goal.prior), reverse=True
        ):
            distance = goal.stages[-1]
            if min(map(distance, endings)) < min(map(distance, earlier)) or (
                len(goal.stages) > 1 and goal is self.current
            ):
                self._wins.update((goal.idea, goal.text, *goal.claims))
                return
