"""Statistics over runs and tasks (Agarwal et al., 2021). Scores come as one array of runs a task."""

from collections.abc import Sequence
from statistics import median

import numpy as np
from scipy.stats import trim_mean

from f3_agents.stats.intervals import Estimate, bootstrap
from f3_envs.arrays import Array

Scores = Sequence[Sequence[float]]
GAIN_IN_PROGRESS = 0.05


def interquartile_mean(scores: Scores) -> Estimate:
    """The mean of the middle half of all runs' scores."""
    return bootstrap(lambda tasks: trim_mean(np.concatenate(tasks, -1), 0.25, axis=-1), scores)


def probability_of_improvement(ours: Scores, theirs: Scores) -> Estimate:
    """The chance that one of our runs beats one of theirs on a random task. A tie counts a half."""

    def wins(both: list[Array]) -> Array:
        pairs = zip(both[: len(ours)], both[len(ours) :], strict=True)
        signs = [np.sign(x[..., :, None] - y[..., None, :]).mean((-2, -1)) for x, y in pairs]
        shares: Array = (np.mean(signs, axis=0) + 1) / 2
        return shares

    return bootstrap(wins, [*ours, *theirs])


def meets_gain_rule(initial: Sequence[tuple[int, float]], selected: Sequence[tuple[int, float]]) -> bool:
    """From each seed's (completions, progress): on the median, more completions, or as many and +0.05 progress."""
    completions, progress = (median(s[k] for s in selected) - median(s[k] for s in initial) for k in (0, 1))
    return completions > 0 or (completions == 0 and progress >= GAIN_IN_PROGRESS - 1e-12)
