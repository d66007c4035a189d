"""Intervals that cover the seeds of training. There are few, so these rest on Student's t and not on percentiles."""

import collections
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean, variance
from typing import NamedTuple, TypeAlias

import scipy.stats

from f3_agents.stats.intervals import Estimate

Runs: TypeAlias = Sequence[Mapping[str, float]]  # for each run, its score on each world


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


def spreads(ours: Runs, theirs: Runs = ()) -> tuple[float, Spread, Spread]:
    """Our mean less theirs, and its spread over seeds and over worlds. Worlds that both played are paired."""
    pull: dict[str, float] = collections.defaultdict(float)  # how far each world moves the value
    value, over_seeds = 0.0, []
    for sign, runs in ((1, ours), (-1, theirs)):
        means = [fmean(run.values()) for run in runs]
        value += sign * fmean(means or [0])
        over_seeds.append(Spread.of_mean(means))
        for run, mean in zip(runs, means, strict=True):
            for world, score in run.items():
                pull[world] += sign * (score - mean) / len(run) / len(runs)
    freedom = max(len(pull) - 1, 1)
    return (
        value,
        Spread.joined(over_seeds),
        Spread(sum(x * x for x in pull.values()) * len(pull) / freedom, freedom),
    )


def mean_over_runs(runs: Runs) -> Estimate:
    """Of a score from 0 to 1. With one run it covers only the worlds."""
    value, *parts = spreads(runs)
    return student(value, parts, 0, 1)


def paired_difference(ours: Runs, theirs: Runs, level: float = 0.95) -> Estimate:
    """Of scores from 0 to 1. It covers the worlds, and the seeds of each side that has several."""
    value, *parts = spreads(ours, theirs)
    return student(value, parts, -1, 1, level)


def surely_better(ours: Runs, theirs: Runs) -> bool:
    """A one-sided test that an equal agent passes at most one time in twenty."""
    return paired_difference(ours, theirs, 0.90).low > 0
