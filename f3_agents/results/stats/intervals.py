"""Bootstrap intervals over worlds, for one policy."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import scipy  # which loads scipy.stats, the slowest of our imports, only when it is used

from f3_envs.arrays import Array

Bounds: TypeAlias = tuple[float, float]

RESAMPLES = 2000


class Estimate(NamedTuple):
    """A value with its 95% interval."""

    value: float
    low: float
    high: float


def resampled(statistic: Callable[[list[Array]], Array], strata: Sequence[Sequence[float]]) -> Array:
    """A statistic of the last axis, on the strata and then on each resample. Each stratum is resampled apart."""

    def of_strata(*drawn: Array, axis: int = -1) -> Array:
        return statistic([values[..., : len(own)] for values, own in zip(drawn, strata, strict=True)])

    padded = [np.resize(own, max(len(own), 2)) for own in strata]  # scipy refuses one value
    found = scipy.stats.bootstrap(padded, of_strata, n_resamples=RESAMPLES, method="percentile", rng=0)
    return np.append(of_strata(*padded), found.bootstrap_distribution)


def _percentile_interval(values: Array, count: int) -> Estimate:
    """Expanded for a small `count` of independent values, whose percentiles are too near (Hesterberg, 2015)."""
    freedom = max(count - 1, 1)
    tail = scipy.stats.norm.cdf(scipy.stats.t.ppf(0.025, freedom) * (count / freedom) ** 0.5)
    return Estimate(float(values[0]), *map(float, np.quantile(values[1:], [tail, 1 - tail])))


def _mean_of_means(strata: Sequence[Array]) -> Array:
    means: Array = np.mean([values.mean(-1) for values in strata], axis=0)
    return means


def _widened(found: Estimate, strata: Sequence[Sequence[float]], bounds: Bounds | None) -> Estimate:
    """Resampling never draws an outcome that the sample missed, so values that agree would give no width.

    This allows for the largest share of such outcomes that 2.5% of samples miss, at either bound. Where all values
    are at one bound, the result is the Clopper-Pearson interval.
    """
    if bounds is None:
        return found
    count = len(strata) ** 2 / sum(1 / len(values) for values in strata)  # a small stratum weighs as much
    low, high = (found.value + (1 - 0.025 ** (1 / count)) * (bound - found.value) for bound in bounds)
    return Estimate(found.value, min(found.low, low), max(found.high, high))


def mean_estimate(*strata: Iterable[float], bounds: Bounds | None = None) -> Estimate:
    """Of the mean, in which strata weigh the same. A rate has `bounds`."""
    listed = [list(map(float, values)) for values in strata]
    found = _percentile_interval(resampled(_mean_of_means, listed), sum(map(len, listed)))
    return _widened(found, listed, bounds)


def gap_estimate(
    few: Sequence[Sequence[float]], many: Sequence[Sequence[float]], bounds: Bounds | None = None
) -> Estimate:
    """One mean of strata minus another, where a stratum of the first may be only a world or two.

    Resampling those says nothing of how easy they happen to be. So the low end is also no higher than the gap less
    what as many of the other side's worlds would gain over their own mean by luck, one time in twenty.
    """
    split = len(few)

    def difference(both: list[Array]) -> Array:
        return _mean_of_means(both[:split]) - _mean_of_means(both[split:])

    def luck(both: list[Array]) -> Array:
        stand_ins = [values[..., : len(own)] for values, own in zip(both, few, strict=False)]
        return _mean_of_means(stand_ins) - _mean_of_means(both[split:])

    gap = _percentile_interval(resampled(difference, [*few, *many]), sum(map(len, many)))
    alike = many if len(many) == split else [[value for values in many for value in values]] * split
    lucky = float(np.quantile(resampled(luck, [*alike, *many])[1:], 0.95))
    return _widened(gap._replace(low=min(gap.low, gap.value - lucky)), many, bounds)
