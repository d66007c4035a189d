"""One question about two methods, such as which is better on unseen worlds, and what the scores allow us to say."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from f3_agents.results.groups import grouped
from f3_agents.results.matching import Match
from f3_agents.results.profiles import Profile
from f3_agents.results.stats.intervals import Estimate
from f3_agents.results.stats.samples import Difference, Term
from f3_envs.game import Metric

Side: TypeAlias = Literal["a", "b"]
Obstacle: TypeAlias = Literal["untested", "failed", "seeds", "budget"]

SIDES: tuple[Side, Side] = ("a", "b")
LEAST_SEEDS = 3  # two a side give 13% false findings where a seed either solves a task or fails it
SAME_BUDGET = 1.05  # a ratio. Libraries round a budget up to whole rollouts


def clear_side(estimate: Estimate) -> Side | None:
    return "a" if estimate.low > 0 else "b" if estimate.high < 0 else None


@dataclass(frozen=True)
class Question:
    subject: str  # such as "on unseen worlds"
    parts: Sequence[tuple[Match, Sequence[str]]]  # each with the one or more tests that answer it
    among: int = 1  # comparisons, which share the 5% chance of a false finding (Bonferroni)
    ignore_failed: bool = False
    is_split: bool = False  # whether its tests are shifts, whose mean means little if they disagree

    def name(self, side: Side) -> str:
        return self.profiles(side)[0].label

    @functools.cached_property
    def games(self) -> dict[str, Match]:
        return {match.env: match for match, _ in self.parts}

    @property
    def scaled(self) -> bool:
        """Whether returns stand beside other games' scores."""
        return len(self.games) > 1 and any(match.a.metric == "return" for match in self.games.values())

    @property
    def unit(self) -> Metric:
        """A metric in whose units its figures are."""
        return "completion" if self.scaled else self.parts[0][0].a.metric

    @functools.cached_property
    def by_env(self) -> list["Question"]:
        """In place of one answer, where a return has no scale."""
        if not self.scaled or all(match.scale for match, _ in self.parts):
            return []
        games = grouped(self.parts, lambda part: part[0].env).values()
        return [replace(self, parts=own, among=self.among * len(games)) for own in games]

    @property
    def has_figure(self) -> bool:
        """Whether one difference answers it."""
        return bool(self.parts) and not self.by_env

    def weighed(self, signs: Mapping[Side, int], tests: Mapping[str, int] | None = None) -> Difference:
        """The sum of the sides' scores, each times its sign. `tests` are weights in place of its own tests'."""

        def terms(match: Match, names: Sequence[str]) -> list[Term]:
            scale = match.scale if self.scaled else None
            return [
                Term(number, signs[side] * weight, match.tests[name][number].scaled(scale))
                for name, weight in (tests or match.weights(names)).items()
                for number, side in enumerate(SIDES)
                if side in signs
            ]

        games = grouped(self.parts, lambda part: part[0].env).values()
        return Difference.over_games([terms(*part) for part in own] for own in games)

    @functools.cached_property
    def difference(self) -> Difference:
        return self.weighed({"a": 1, "b": -1})

    @property
    def level(self) -> float:
        return 1 - 0.05 / self.among

    @property
    def estimate(self) -> Estimate:
        return self.difference.estimate(self.level)

    def profiles(self, side: Side) -> list[Profile]:
        return [getattr(match, side) for match, _ in self.parts]

    def seeds(self, side: Side) -> int:
        """The fewest independent trainings that it has on any game."""
        return min(profile.seeds for profile in self.profiles(side))

    @property
    def failed(self) -> list[str]:
        """The runs that have no scores. The seeds that survive are no fair sample."""
        lacks = {run for side in SIDES for own in self.profiles(side) for run in own.lacks}
        return [] if self.ignore_failed else sorted(lacks)

    @functools.cached_property
    def leaders(self) -> dict[str, Side]:
        """The shifts under which a side is clearly ahead."""
        found = {}
        for family in dict.fromkeys(match.family(name) for match, tests in self.parts for name in tests):
            own = [(match, [t for t in tests if match.family(t) == family]) for match, tests in self.parts]
            if side := clear_side(replace(self, parts=[part for part in own if part[1]]).estimate):
                found[family] = side
        return found

    @property
    def disagrees(self) -> bool:
        return self.is_split and len(set(self.leaders.values())) > 1

    @property
    def larger_budget(self) -> tuple[Profile, Profile] | None:
        """The apparent winner and the other side, on a game where the winner had more steps. A baseline needs none."""
        sides = (self.profiles("a"), self.profiles("b"))[:: 1 if self.difference.value > 0 else -1]
        for ahead, behind in zip(*sides, strict=True) if self.difference.value else ():
            if 0 < SAME_BUDGET * behind.given.steps < ahead.given.steps and not behind.is_baseline:
                return ahead, behind
        return None

    @property
    def obstacle(self) -> Obstacle | None:
        """Why there is no verdict about the methods."""
        if not self.parts:
            return "untested"
        if self.by_env:
            return next((own.obstacle for own in self.by_env if own.obstacle), None)
        if self.failed:
            return "failed"
        if min(map(self.seeds, SIDES)) < LEAST_SEEDS:
            return "seeds"
        return "budget" if self.larger_budget else None

    @property
    def _ahead(self) -> Side | None:
        if not self.by_env:
            return None if self.disagrees else clear_side(self.estimate)
        found = {own._ahead for own in self.by_env}
        return found.pop() if len(found) == 1 else None

    @property
    def better(self) -> Side | None:
        """The better method."""
        return None if self.obstacle else self._ahead

    @property
    def has_single_policy(self) -> bool:
        return self.obstacle == "seeds" and min(map(self.seeds, SIDES)) == 1

    @property
    def better_policy(self) -> Side | None:
        """Where a side is one policy. This says nothing of the method that trained it."""
        return self._ahead if self.has_single_policy else None
