"""Bootstrap intervals."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
import scipy.stats

from f3_envs.arrays import Array

RESAMPLES = 2000


class Estimate(NamedTuple):
    """A value with its 95% interval."""

    value: float
    low: float
    high: float


def bootstrap(statistic: Callable[[list[Array]], Array], strata: Sequence[Sequence[float]]) -> Estimate:
    """The percentile interval of a statistic of the last axis, with each stratum resampled apart."""

    def of_strata(*drawn: Array, axis: int = -1) -> Array:
        return statistic([values[..., : len(own)] for values, own in zip(drawn, strata, strict=True)])

    padded = [np.resize(np.array(own, float), max(len(own), 2)) for own in strata]  # scipy refuses one value
    found = scipy.stats.bootstrap(padded, of_strata, n_resamples=RESAMPLES, method="percentile", rng=0)
    return Estimate(float(of_strata(*padded)), *map(float, found.confidence_interval))


def _mean_of_means(strata: Sequence[Array]) -> Array:
    means: Array = np.mean([values.mean(-1) for values in strata], axis=0)
    return means


def mean_estimate(*strata: Iterable[float]) -> Estimate:
    """Of the mean, in which strata weigh the same."""
    return bootstrap(_mean_of_means, [list(values) for values in strata])


def difference_estimate(ours: Sequence[Sequence[float]], theirs: Sequence[Sequence[float]]) -> Estimate:
    """Of one mean of strata minus another, which is independent of it."""
    split = len(ours)
    return bootstrap(
        lambda both: _mean_of_means(both[:split]) - _mean_of_means(both[split:]), [*ours, *theirs]
    )
