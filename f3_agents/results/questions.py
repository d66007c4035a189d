"""One question about two methods, such as which is better on unseen worlds, and what the scores allow us to say."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal, TypeAlias

from f3_agents.results.matching import Match
from f3_agents.results.profiles import Profile
from f3_agents.results.stats.intervals import Estimate
from f3_agents.results.stats.samples import Difference, Term
from f3_envs.game import Metric

Side: TypeAlias = Literal["a", "b"]
Obstacle: TypeAlias = Literal["untested", "failed", "seeds", "budget"]
Weights: TypeAlias = Iterable[tuple[Match, Mapping[str, float]]]  # of each match's tests

LEAST_SEEDS = 3  # two a side give 13% false findings where a seed either solves a task or fails it
SAME_BUDGET = 1.05  # a ratio. Libraries round a budget up to whole rollouts


def difference_of(weights: Weights, scaled: bool = False) -> Difference:
    """Of weighted sums of tests. Games weigh the same, and within a game its plans."""
    games: dict[str, list[list[Term]]] = {}
    for match, own in weights:
        low, high = (scaled and match.scale) or (0, 1)
        games.setdefault(match.env, []).append(
            [
                Term(side, sign * weight / (high - low), match.tests[name][side])
                for name, weight in own.items()
                for side, sign in ((0, 1), (1, -1))
            ]
        )
    return Difference.mean(
        [
            Difference.of(term._replace(weight=term.weight / len(plans)) for terms in plans for term in terms)
            for plans in games.values()
        ]
    )


def clear_side(estimate: Estimate) -> Side | None:
    return "a" if estimate.low > 0 else "b" if estimate.high < 0 else None


@dataclass(frozen=True)
class Question:
    subject: str  # such as "on unseen worlds"
    parts: Sequence[
        tuple[Match, Sequence[str]]
    ]  # each with the tests that answer it, of which there are some
    among: int = 1  # comparisons, which share the 5% chance of a false finding (Bonferroni)
    ignore_failed: bool = False
    is_split: bool = False  # whether its tests are shifts, whose mean means little if they disagree

    @functools.cached_property
    def games(self) -> dict[str, Match]:
        return {match.env: match for match, _ in self.parts}

    @property
    def scaled(self) -> bool:
        """Whether returns stand beside other games' scores."""
        return len(self.games) > 1 and any(match.metric == "return" for match in self.games.values())

    @property
    def unit(self) -> Metric:
        """A metric in whose units its figures are."""
        return "completion" if self.scaled else self.parts[0][0].metric

    @functools.cached_property
    def by_env(self) -> list["Question"]:
        """In place of one answer, where a return has no scale."""
        if not self.scaled or all(match.scale for match, _ in self.parts):
            return []
        among = self.among * len(self.games)
        return [
            replace(self, parts=[p for p in self.parts if p[0].env == env], among=among) for env in self.games
        ]

    @functools.cached_property
    def difference(self) -> Difference:
        return difference_of(((match, match.weights(tests)) for match, tests in self.parts), self.scaled)

    @property
    def estimate(self) -> Estimate:
        return self.difference.estimate(1 - 0.05 / self.among)

    def mean(self, side: Side) -> float:
        games: dict[str, list[float]] = {}
        for match, tests in self.parts:
            low, high = (self.scaled and match.scale) or (0, 1)
            score = sum(w * match.tests[name][side == "b"].mean for name, w in match.weights(tests).items())
            games.setdefault(match.env, []).append((score - low) / (high - low))
        return fmean(map(fmean, games.values()))

    def profiles(self, side: Side) -> list[Profile]:
        return [getattr(match, side) for match, _ in self.parts]

    def seeds(self, side: Side) -> int:
        """The fewest independent trainings that it has on any game."""
        return min(profile.seeds for profile in self.profiles(side))

    def failed(self, side: Side) -> list[str]:
        """Its runs that have no scores. The seeds that survive are no fair sample."""
        return [] if self.ignore_failed else sorted({run for own in self.profiles(side) for run in own.lacks})

    @functools.cached_property
    def leaders(self) -> dict[str, Side]:
        """The shifts under which a side is clearly ahead."""
        found = {}
        for family in dict.fromkeys(match.family(name) for match, tests in self.parts for name in tests):
            own = [
                (match, [name for name in tests if match.family(name) == family])
                for match, tests in self.parts
            ]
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
        if self.failed("a") or self.failed("b"):
            return "failed"
        return (
            "seeds"
            if min(self.seeds("a"), self.seeds("b")) < LEAST_SEEDS
            else "budget"
            if self.larger_budget
            else None
        )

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
        return self.obstacle == "seeds" and min(self.seeds("a"), self.seeds("b")) == 1

    @property
    def better_policy(self) -> Side | None:
        """Where a side is one policy. This says nothing of the method that trained it."""
        return self._ahead if self.has_single_policy else None
