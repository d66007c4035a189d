"""Intervals that cover the seeds of training. There are few, so these rest on Student's t and not on percentiles."""

import collections
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean, variance
from typing import NamedTuple, TypeAlias

import scipy.stats

from f3_agents.results.stats.intervals import Estimate

Runs: TypeAlias = Sequence[Mapping[str, float]]  # for each run, its score on each world
Seeds: TypeAlias = Mapping[str, Mapping[str, float]]  # the same, by the run's seed
MOST_SEEDS = 100  # that are ever suggested


class Spread(NamedTuple):
    """One source's share of an estimate's variance."""

    variance: float
    freedom: float  # degrees of

    @classmethod
    def of_mean(cls, values: Sequence[float]) -> "Spread":
        """One value shows no spread."""
        return cls(variance(values) / len(values), len(values) - 1) if len(values) > 1 else cls(0.0, 1)

    @classmethod
    def joined(cls, parts: Iterable["Spread"]) -> "Spread":
        """Welch and Satterthwaite's rule."""
        listed = [part for part in parts if part.variance > 1e-18]
        total = sum(part.variance for part in listed)
        return cls(total, total**2 / sum(part.variance**2 / part.freedom for part in listed) if listed else 1)


def student(
    value: float, spreads: Iterable[Spread], low: float, high: float, level: float = 0.95
) -> Estimate:
    """Each source is widened by its own t, so that many worlds cannot vouch for few seeds. It stays in the bounds."""
    half = (
        sum(scipy.stats.t.ppf((1 + level) / 2, part.freedom) ** 2 * part.variance for part in spreads) ** 0.5
    )
    return Estimate(value, float(max(value - half, low)), float(min(value + half, high)))


class Term(NamedTuple):
    side: int  # two sides' seeds are independent, whatever they are called
    weight: float
    runs: Seeds


def _numbered(runs: Runs) -> Seeds:
    return {str(number): run for number, run in enumerate(runs)}


class Difference(NamedTuple):
    """Of mean scores, with its spread over seeds and over worlds."""

    value: float
    seeds: Spread  # nothing from a side that has one run
    worlds: Spread
    limit: float = 1  # the most that it can be, either way

    @classmethod
    def of(cls, terms: Iterable[Term]) -> "Difference":
        """A weighted sum of mean scores on one game. A world or a seed that several terms have is one draw."""
        value, pulls = 0.0, collections.defaultdict[str, float](float)  # how far each world moves the value
        sides: dict[int, dict[str, float]] = collections.defaultdict(lambda: collections.defaultdict(float))
        fewest: dict[int, int] = {}
        for side, weight, runs in terms:
            means, count = {seed: fmean(run.values()) for seed, run in runs.items()}, len(runs)
            value += weight * (overall := fmean(means.values()))
            fewest[side] = min(fewest.get(side, count), count)
            for seed, run in runs.items():
                sides[side][seed] += weight * (means[seed] - overall) / (count * max(count - 1, 1)) ** 0.5
                for world, score in run.items():
                    pulls[world] += weight * (score - means[seed]) / len(run) / count
        over_seeds = (
            Spread(sum(x * x for x in own.values()), max(fewest[k] - 1, 1)) for k, own in sides.items()
        )
        freedom = max(len(pulls) - 1, 1)
        over_worlds = Spread(sum(x * x for x in pulls.values()) * len(pulls) / freedom, freedom)
        return cls(value, Spread.joined(over_seeds), over_worlds)

    @classmethod
    def mean(cls, games: Sequence["Difference"]) -> "Difference":
        """Over games, which have runs and worlds of their own."""

        def shared(parts: Iterable[Spread]) -> Spread:
            return Spread.joined(Spread(part.variance / len(games) ** 2, part.freedom) for part in parts)

        return cls(
            fmean(g.value for g in games), shared(g.seeds for g in games), shared(g.worlds for g in games)
        )

    def estimate(self, level: float = 0.95) -> Estimate:
        return student(self.value, [self.seeds, self.worlds], -self.limit, self.limit, level)

    def seeds_to_tell(self, seeds: int, level: float = 0.95) -> int | None:
        """The seeds a side, up from these, with which this value would be clear. None if over `MOST_SEEDS`."""
        for count in range(seeds + 1, MOST_SEEDS + 1):
            more = Spread(
                self.seeds.variance * seeds / count, self.seeds.freedom * (count - 1) / max(seeds - 1, 1)
            )
            _, low, high = self._replace(seeds=more).estimate(level)
            if low > 0 or high < 0:
                return count
        return None


def mean_over_runs(runs: Runs, bounds: tuple[float, float] = (0, 1)) -> Estimate:
    """With one run it covers only the worlds."""
    mean = Difference.of([Term(0, 1, _numbered(runs))])
    return student(mean.value, [mean.seeds, mean.worlds], *bounds)


def paired_difference(ours: Runs, theirs: Runs, level: float = 0.95) -> Estimate:
    return Difference.of([Term(0, 1, _numbered(ours)), Term(1, -1, _numbered(theirs))]).estimate(level)


def surely_better(ours: Runs, theirs: Runs) -> bool:
    """A one-sided test that an equal agent passes at most one time in twenty."""
    return paired_difference(ours, theirs, 0.90).low > 0
