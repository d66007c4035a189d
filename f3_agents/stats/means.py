"""Means over worlds. A world's episodes are not independent, so they are averaged first."""

import collections
from collections.abc import Iterable
from statistics import fmean


def world_means(pairs: Iterable[tuple[str, float | None]]) -> dict[str, float]:
    """The mean of each world's values, leaving out None."""
    by_world = collections.defaultdict(list)
    for world, value in pairs:
        if value is not None:
            by_world[world].append(value)
    return {world: fmean(values) for world, values in by_world.items()}


def mean_over_runs(runs: Iterable[dict[str, float]]) -> float | None:
    """Of each run's mean over its worlds, leaving out runs that have none."""
    means = [fmean(worlds.values()) for worlds in runs if worlds]
    return fmean(means) if means else None
