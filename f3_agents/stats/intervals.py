"""Uncertainty over worlds. A world's episodes are not independent, so worlds are what is resampled."""

import collections
from collections.abc import Iterable
from statistics import fmean
from typing import NamedTuple

import numpy as np

from f3_envs.arrays import Array

RESAMPLES = 2000


class Estimate(NamedTuple):
    """A value with its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def from_resamples(cls, value: float, resampled: Array) -> "Estimate":
        low, high = np.percentile(resampled, [2.5, 97.5])
        return cls(float(value), float(low), float(high))


def world_means(pairs: Iterable[tuple[str, float | None]]) -> dict[str, float]:
    """The mean of each world's values, leaving out None."""
    by_world = collections.defaultdict(list)
    for world, value in pairs:
        if value is not None:
            by_world[world].append(value)
    return {world: fmean(values) for world, values in by_world.items()}


def resampled_means(values: Iterable[float], seed: int = 0) -> Array:
    array = np.fromiter(values, float)
    means: Array = np.random.default_rng(seed).choice(array, (RESAMPLES, len(array))).mean(1)
    return means


def mean_estimate(values: Iterable[float]) -> Estimate:
    """The percentile bootstrap of a mean."""
    listed = list(values)
    return Estimate.from_resamples(fmean(listed), resampled_means(listed))
