"""Statistics over runs and tasks (Agarwal et al., 2021). The tasks of one game share its runs, so runs stay whole."""

from collections.abc import Sequence
from statistics import median
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy.special import ndtri

from f3_agents.results.stats.intervals import RESAMPLES, Estimate
from f3_agents.results.stats.samples import Spread, half_width
from f3_envs.arrays import Array

Scores: TypeAlias = Sequence[Sequence[Sequence[float]]]  # by game, run and task
GAIN_IN_PROGRESS = 0.05


def _middle_mean(scores: Array) -> Array:
    """Of the middle half of the last axis."""
    cut = scores.shape[-1] // 4
    means: Array = np.sort(scores)[..., cut : scores.shape[-1] - cut].mean(-1)
    return means


def interquartile_mean(
    scores: Scores, bounds: tuple[float, float] = (0.0, 1.0), least: float = 0.0
) -> Estimate:
    """The mean of the middle half of all scores. One run of a game shows no spread, which gives the bounds.

    `least` is the narrowest that half the interval may be, however well the runs agree.
    """
    games, parts = [np.array(runs, float) for runs in scores], []
    value = float(_middle_mean(np.concatenate(games, axis=None)))
    if min(map(len, games)) < 2:
        return Estimate(value, *bounds)
    for varied, count in enumerate(map(len, games)):  # one game's runs are resampled at a time
        drawn = [np.broadcast_to(game, (RESAMPLES, *game.shape)) for game in games]
        drawn[varied] = games[varied][np.random.default_rng(0).integers(count, size=(RESAMPLES, count))]
        values = _middle_mean(np.hstack([own.reshape(RESAMPLES, -1) for own in drawn]))
        parts.append(Spread(values.var() * count / (count - 1), count - 1))
    half = max(half_width([Spread.joined(parts)]), least)
    return Estimate(value, max(value - half, bounds[0]), min(value + half, bounds[1]))


def probability_of_improvement(ours: Scores, theirs: Scores) -> Estimate:
    """The chance that one of our runs beats one of theirs on a random task. A tie counts a half.

    The interval is Newcombe's (2006) for each game's runs, and keeps its width when we win every pair.
    """
    tasks, chances = sum(len(runs[0]) for runs in ours), np.linspace(0, 1, 2001)
    value, spread = 0.0, np.zeros(len(chances))
    for a, b in zip(map(np.array, ours), map(np.array, theirs), strict=True):
        share, runs = a.shape[1] / tasks, (len(a) + len(b)) / 2
        leads = (a[:, None] - b[None]).round(9)  # or the order in which scores were added would break ties
        value += share * float(np.sign(leads).mean() + 1) / 2
        ties_between_pairs = (runs - 1) * ((1 - chances) / (2 - chances) + chances / (1 + chances))
        spread += share**2 * chances * (1 - chances) * (1 + ties_between_pairs) / (len(a) * len(b))
    fitting = chances[abs(chances - value) <= ndtri(0.975) * spread**0.5 + 1e-9]
    return Estimate(value, float(fitting.min(initial=value)), float(fitting.max(initial=value)))


class Stage(NamedTuple):
    """One seed's policy on the selection episodes."""

    completed: int
    progress: float


def meets_gain_rule(initial: Sequence[tuple[int, float]], selected: Sequence[tuple[int, float]]) -> bool:
    """From each seed's (completions, progress): on the median, more completions, or as many and +0.05 progress."""
    completions, progress = (median(s[k] for s in selected) - median(s[k] for s in initial) for k in (0, 1))
    return completions > 0 or (completions == 0 and progress >= GAIN_IN_PROGRESS - 1e-12)


def return_gain_is_clear(gains: Sequence[float], errors: Sequence[float], candidates: int) -> bool:
    """As `gain_is_clear`, from each seed's gain in return and the standard error of a candidate's."""
    equals = np.random.default_rng(0).normal(size=(RESAMPLES, len(gains), candidates + 1))
    return bool(np.mean(gains) > np.quantile(((equals.max(2) - equals[..., 0]) * errors).mean(1), 0.95))


def gain_is_clear(
    initial: Sequence[Stage], selected: Sequence[Stage], played: int, candidates: int, alike: int
) -> bool:
    """Whether the gain is beyond what the best of so many equal candidates gains by luck, one time in twenty.

    Each seed `played` so many episodes, of which `alike` on one world in one pass may be the same episode.
    """
    gains = [new.progress - old.progress for old, new in zip(initial, selected, strict=True)]
    if len(gains) > 1 and np.mean(gains) - half_width([Spread.of_mean(gains)]) > GAIN_IN_PROGRESS:
        return True
    seeds, units = len(initial), max(played // alike, 1)
    before, after = (
        sum(stage.completed for stage in stages) / seeds / played for stages in (initial, selected)
    )
    equals = np.random.default_rng(0).binomial(
        units, (before + after) / 2, (RESAMPLES, seeds, candidates + 1)
    )
    luck = np.quantile((equals.max(2) - equals[..., 0]).mean(1) / units, 0.95)
    return bool(after - before > luck + 1e-9)
