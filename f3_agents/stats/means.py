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


def mean_over_worlds(pairs: Iterable[tuple[str, float | None]]) -> float | None:
    means = world_means(pairs)
    return fmean(means.values()) if means else None
