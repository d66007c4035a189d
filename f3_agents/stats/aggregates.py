"""Statistics over runs and tasks (Agarwal et al., 2021). Scores come as one array of runs a task."""

from collections.abc import Sequence
from statistics import median

import numpy as np
from scipy.stats import trim_mean

from f3_agents.stats.intervals import RESAMPLES, Estimate
from f3_envs.arrays import Array

Scores = Sequence[Sequence[float]]
GAIN_IN_PROGRESS = 0.05


def _stratified(scores: Scores, seed: int) -> list[Array]:
    """For each task, its runs drawn again with replacement, one row a resample."""
    rng = np.random.default_rng(seed)
    return [rng.choice(np.array(runs, float), (RESAMPLES, len(runs))) for runs in scores]


def interquartile_mean(scores: Scores) -> Estimate:
    """The mean of the middle half of all runs' scores."""
    value = trim_mean(np.concatenate([np.array(runs, float) for runs in scores]), 0.25)
    return Estimate.from_resamples(value, trim_mean(np.hstack(_stratified(scores, 0)), 0.25, axis=1))


def _wins(ours: Sequence[Array], theirs: Sequence[Array]) -> Array:
    signs = [np.sign(x[:, :, None] - y[:, None, :]).mean((1, 2)) for x, y in zip(ours, theirs, strict=True)]
    shares: Array = (np.mean(signs, axis=0) + 1) / 2
    return shares


def probability_of_improvement(ours: Scores, theirs: Scores) -> Estimate:
    """The chance that one of our runs beats one of theirs on a random task. A tie counts a half."""
    as_one_row = [[np.array([runs], float) for runs in side] for side in (ours, theirs)]
    return Estimate.from_resamples(_wins(*as_one_row)[0], _wins(_stratified(ours, 0), _stratified(theirs, 1)))


def meets_gain_rule(initial: Sequence[tuple[int, float]], selected: Sequence[tuple[int, float]]) -> bool:
    """From each seed's (completions, progress): on the median, more completions, or as many and +0.05 progress."""
    completions, progress = (median(s[k] for s in selected) - median(s[k] for s in initial) for k in (0, 1))
    return completions > 0 or (completions == 0 and progress >= GAIN_IN_PROGRESS - 1e-12)
