"""Means and differences of scores by seed and world. There are few seeds, so the intervals rest on Student's t."""

import collections
import functools
import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from f3_agents.results.stats.intervals import RESAMPLES, Estimate
from f3_envs.arrays import Array, Bools, Doubles


@dataclass(frozen=True)
class Sample:
    """A method's scores on one test: a row for each independent seed, and a column for each world."""

    seeds: list[str]
    worlds: Array
    tiers: Array
    values: Doubles  # NaN where a seed has no score on a world
    is_rate: bool  # whether a score lies between 0 and 1
    shares: Mapping[str, float] | None = None  # what each tier weighs. By default, each world weighs the same

    @property
    def _counts(self) -> Doubles:
        counts = np.isfinite(self.values).astype(float)
        for tier, share in (self.shares or {}).items():
            own = counts[:, self.tiers == tier]
            counts[:, self.tiers == tier] = share * own / own.sum(1, keepdims=True).clip(1)
        return counts

    @property
    def weights(self) -> Doubles:
        """Each row adds up to 1."""
        counts = self._counts
        shares: Doubles = counts / counts.sum(1, keepdims=True)
        return shares

    @functools.cached_property
    def seed_means(self) -> Doubles:
        """The division comes last, so that a perfect score is exactly 1."""
        counts = self._counts
        means: Doubles = np.nansum(counts * self.values, 1) / counts.sum(1)
        return means

    @functools.cached_property
    def pulls(self) -> Doubles:
        """How far each world moves the sum of the seeds' means."""
        pulls: Doubles = np.nansum(self.weights * (self.values - self.seed_means[:, None]), 0)
        return pulls

    @functools.cached_property
    def levels(self) -> list[str]:
        """Each column's world, also where a column is one episode, as in `DIGEST#2`."""
        return [name.partition("#")[0] for name in self.worlds.tolist()]

    @functools.cached_property
    def mean(self) -> float:
        return float(self.seed_means.mean())

    @property
    def spread(self) -> float | None:
        """The standard deviation over seeds."""
        return float(self.seed_means.std(ddof=1)) if len(self.seeds) > 1 else None

    @functools.cached_property
    def estimate(self) -> Estimate:
        """Of the mean. With one seed it covers only the worlds."""
        value, low, high = Difference.of([Term(0, 1, self)]).estimate()
        return Estimate(value, max(low, 0.0) if self.is_rate else low, high)

    def _columns(self, kept: Bools) -> Self | None:
        """None unless every seed still has a score."""
        if kept.all():
            return self
        if not np.isfinite(self.values[:, kept]).any(1).all():
            return None
        return replace(self, worlds=self.worlds[kept], tiers=self.tiers[kept], values=self.values[:, kept])

    def on_tiers(self, tiers: Collection[str]) -> Self | None:
        return self._columns(np.isin(self.tiers, list(tiers)))

    def on_worlds_of(self, other: "Sample") -> Self | None:
        theirs = set(other.levels)
        return self._columns(np.array([level in theirs for level in self.levels]))

    def scaled(self, scale: tuple[float, float] | None) -> Self:
        """So that these two scores count as 0 and as 1."""
        low, high = scale or (0, 1)
        return self if (low, high) == (0, 1) else replace(self, values=(self.values - low) / (high - low))

    def with_tiers_as(self, other: "Sample") -> Self:
        """So that an easier mix of tiers is not read as a higher score."""
        return replace(self, shares=collections.Counter(other.tiers.tolist()))


class Spread(NamedTuple):
    """One source's share of an estimate's variance."""

    variance: float
    freedom: float  # degrees of

    @classmethod
    def of_mean(cls, values: Sequence[float]) -> "Spread":
        """One value shows no spread."""
        count = len(values)
        return cls(float(np.var(values, ddof=1)) / count, count - 1) if count > 1 else cls(0.0, 1)

    @classmethod
    def joined(cls, parts: Iterable["Spread"]) -> "Spread":
        """Welch and Satterthwaite's rule."""
        listed = [part for part in parts if part.variance > 1e-18]
        total = sum(part.variance for part in listed)
        return cls(total, total**2 / sum(part.variance**2 / part.freedom for part in listed) if listed else 1)


def half_width(spreads: Iterable[Spread], level: float = 0.95) -> float:
    """Each source is widened by its own t, so that many worlds cannot vouch for few seeds."""
    return math.sqrt(sum(stdtrit(part.freedom, (1 + level) / 2) ** 2 * part.variance for part in spreads))


def unmet_share(count: int) -> float:
    """How common a kind of world may be that so many never showed: about 3 / count, the "rule of three"."""
    return float(1 - 0.05 ** (1 / count))


class Term(NamedTuple):
    side: int  # two sides' seeds are independent, whatever they are called
    weight: float
    sample: Sample


def _over_worlds(terms: Sequence[Term]) -> tuple[Spread, float]:
    """Of terms that share worlds: their spread, and what a kind of world that none of these shows could change."""
    worlds, places = np.unique(np.concatenate([term.sample.worlds for term in terms]), return_inverse=True)
    pulls = np.concatenate([weight * sample.pulls / len(sample.seeds) for _, weight, sample in terms])
    count, freedom = len(worlds), max(len(worlds) - 1, 1)
    rates = np.array([term.weight for term in terms if term.sample.is_rate])
    spread = Spread(float(np.square(np.bincount(places, pulls)).sum()) * count / freedom, freedom)
    return spread, float(unmet_share(count) * max(rates[rates > 0].sum(), -rates[rates < 0].sum()))


class Difference(NamedTuple):
    """A weighted sum of mean scores, with its spread over seeds and over worlds."""

    value: float
    seeds: Spread  # nothing from a side that has one run
    worlds: Spread
    least: float  # of its interval's half width, however well the worlds agree
    limit: float  # the most that it can be, either way

    @classmethod
    def of(cls, terms: Iterable[Term]) -> "Difference":
        """A world or a seed that several terms have is one draw, so terms on the same worlds are paired."""
        listed, pools = list(terms), list[tuple[set[str], list[Term]]]()
        sides: dict[int, dict[str, float]] = collections.defaultdict(lambda: collections.defaultdict(float))
        for term in listed:
            side, weight, sample = term
            for seed, mean in zip(sample.seeds, sample.seed_means.tolist(), strict=True):
                count = len(sample.seeds)
                sides[side][seed] += weight * (mean - sample.mean) / math.sqrt(count * max(count - 1, 1))
            worlds = set(sample.worlds.tolist())
            if (pool := next((pool for pool in pools if pool[0] & worlds), None)) is None:
                pools.append(pool := (set(), []))
            pool[0].update(worlds)
            pool[1].append(term)
        fewest = {side: min(len(term.sample.seeds) for term in listed if term.side == side) for side in sides}
        over_seeds = (
            Spread(sum(x * x for x in own.values()), max(fewest[k] - 1, 1)) for k, own in sides.items()
        )
        over_worlds, least = zip(*(_over_worlds(own) for _, own in pools), strict=True)
        return cls(
            sum(term.weight * term.sample.mean for term in listed),
            Spread.joined(over_seeds),
            Spread.joined(over_worlds),
            max(least),
            1.0 if all(term.sample.is_rate for term in listed) else math.inf,
        )

    @classmethod
    def between(cls, ours: Sample, theirs: Sample) -> "Difference":
        """Of two methods."""
        return cls.of([Term(0, 1, ours), Term(1, -1, theirs)])

    @classmethod
    def over_games(cls, games: Iterable[Sequence[Sequence[Term]]]) -> "Difference":
        """From the terms of each plan. Games weigh the same, and within a game its plans."""
        each = [
            cls.of(term._replace(weight=term.weight / len(plans)) for terms in plans for term in terms)
            for plans in games
        ]
        count = len(each)

        def shared(parts: Iterable[Spread]) -> Spread:
            """Games have runs and worlds of their own."""
            return Spread.joined(Spread(part.variance / count**2, part.freedom) for part in parts)

        values, seeds, worlds, least, limits = zip(*each, strict=True)
        return cls(sum(values) / count, shared(seeds), shared(worlds), max(least) / count, max(limits))

    def estimate(self, level: float = 0.95) -> Estimate:
        half = max(half_width([self.seeds, self.worlds], level), self.least)
        return Estimate(self.value, max(self.value - half, -self.limit), min(self.value + half, self.limit))


def on_shared_worlds(ours: Sample, theirs: Sample) -> tuple[Sample, Sample] | None:
    first, second = ours.on_worlds_of(theirs), theirs.on_worlds_of(ours)
    return (first, second) if first and second else None


def change(shifted: Sample, usual: Sample, paired: bool) -> Estimate:
    """Of one method, from its usual test to another. A `paired` change is taken on the worlds that both have."""
    shifted, usual = (paired and on_shared_worlds(shifted, usual)) or (shifted, usual)
    return Difference.of([Term(0, 1, shifted), Term(0, -1, usual)]).estimate()


def gap(trained: Sample, unseen: Sample) -> Estimate:
    """Of one method, from unseen to training worlds, of which there may be only one.

    A few training worlds may just be easy or hard ones, and their own scores cannot show that. So the interval also
    covers what as many unseen worlds would differ from their mean by luck.
    """
    found = Difference.of([Term(0, 1, trained), Term(0, -1, unseen)])
    value, low, high = found._replace(least=unmet_share(len(unseen.worlds)) * unseen.is_rate).estimate()
    rng, luck = np.random.default_rng(0), np.zeros(RESAMPLES)
    for tier in np.unique(trained.tiers):
        scores = unseen.values[:, unseen.tiers == tier]
        scores, weights = scores[np.isfinite(scores)], trained.weights[:, trained.tiers == tier].mean(0)
        luck += rng.choice(scores - scores.mean(), (RESAMPLES, len(weights))) @ weights
    unlucky, lucky = np.quantile(luck, [0.025, 0.975]).tolist()
    low, high = min(low, value - lucky), max(high, value - unlucky)
    return Estimate(value, max(low, -found.limit), min(high, found.limit))
