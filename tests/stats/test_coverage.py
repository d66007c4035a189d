"""Each interval, on simulated agents whose true score is known. The bounds allow for the simulation's noise."""

import numpy as np
import pytest
from scipy.stats import norm, trim_mean

from f3_agents.results.stats import intervals
from f3_agents.results.stats.aggregates import (
    Stage,
    gain_is_clear,
    interquartile_mean,
    meets_gain_rule,
    probability_of_improvement,
)
from f3_agents.results.stats.intervals import mean_estimate
from f3_agents.results.stats.samples import Difference, gap
from tests.bench.test_simulated_verdicts import sample

TRIALS = 300
TIERS = np.array([0.7, 0.45, 0.25])


@pytest.fixture
def rng(monkeypatch):
    monkeypatch.setattr(intervals, "RESAMPLES", 300)
    return np.random.default_rng(0)


def rate(trial):
    return np.mean([trial() for _ in range(TRIALS)])


def covers(estimate, truth):
    return estimate.low <= truth <= estimate.high


def runs(rng, seeds, ease, skill=0.0, spread=0.05):
    """Three episodes a world. All agents share a world's `ease`, and each seed is a little better or worse."""
    chances = np.clip(ease + skill + rng.normal(0, spread, (seeds, 1)), 0, 1)
    return sample(rng.binomial(3, chances) / 3)


def paired_difference(ours, theirs):
    return Difference.between(ours, theirs).estimate()


def tiered(rng, seeds, skill=0.0):
    """One game's scores by run and tier. A good run is good on every tier."""
    return TIERS + skill + rng.normal(0, 0.04, (seeds, 1)) + rng.normal(0, 0.015, (seeds, 3))


@pytest.mark.parametrize("worlds", [8, 30, 100])
def test_a_mean_over_worlds(rng, worlds):
    assert (
        0.9 <= rate(lambda: covers(mean_estimate(rng.binomial(3, rng.beta(1, 1, worlds)) / 3), 0.5)) <= 0.985
    )


@pytest.mark.parametrize(("seeds", "games"), [(3, 1), (3, 3), (10, 1)])
def test_the_interquartile_mean(rng, seeds, games):
    truth = trim_mean(tiered(rng, 100_000).ravel(), 0.25)
    assert (
        0.9
        <= rate(lambda: covers(interquartile_mean([tiered(rng, seeds) for _ in range(games)]), truth))
        <= 0.995
    )


@pytest.mark.parametrize(("seeds", "skill"), [(3, 0), (3, 0.08), (10, 0.04)])
def test_the_probability_of_improvement(rng, seeds, skill):
    truth = norm.cdf(skill / np.hypot(0.04, 0.015) / 2**0.5)
    assert (
        rate(
            lambda: covers(
                probability_of_improvement([tiered(rng, seeds, skill)], [tiered(rng, seeds)]), truth
            )
        )
        >= 0.93
    )


@pytest.mark.parametrize("seeds", [3, 10])
def test_a_mean_over_seeds_and_worlds(rng, seeds):
    assert rate(lambda: covers(runs(rng, seeds, rng.uniform(0.2, 0.8, 100)).estimate, 0.5)) >= 0.93


@pytest.mark.parametrize("spread", [0, 0.05, 0.12])
@pytest.mark.parametrize("seeds", [3, 10])
def test_equal_agents_are_seldom_called_different(rng, seeds, spread):
    eases = rng.uniform(0.2, 0.8, (TRIALS, 100))
    pairs = [[runs(rng, seeds, ease, spread=spread) for _ in range(2)] for ease in eases]
    assert np.mean([not covers(paired_difference(*pair), 0) for pair in pairs]) <= 0.07


def test_ten_seeds_find_a_gap_of_ten_points(rng):
    eases = rng.uniform(0.2, 0.7, (100, 300))
    assert (
        np.mean([paired_difference(runs(rng, 10, ease, 0.1), runs(rng, 10, ease)).low > 0 for ease in eases])
        >= 0.9
    )


@pytest.mark.parametrize("worlds", [1, 3, 10])
@pytest.mark.parametrize("solved", [0.1, 0.3, 0.6])
def test_easy_training_worlds_are_seldom_taken_for_a_gap(rng, worlds, solved):
    assert (
        rate(
            lambda: (
                gap(*(sample(1.0 * (rng.random((1, n)) < solved), f"{n}/") for n in (worlds, 90))).low > 0.1
            )
        )
        <= 0.07
    )


def test_the_best_of_equal_candidates_meets_the_gain_rule_and_is_marked_as_noise(rng):
    def stages():
        wins = 3 * rng.binomial(72, 0.1, (3, 11))  # a greedy policy plays one episode three times
        return [Stage(row[0], 0.3) for row in wins], [Stage(row.max(), 0.3) for row in wins]

    assert rate(lambda: meets_gain_rule(*stages())) > 0.8
    assert rate(lambda: gain_is_clear(*stages(), 216, 10, 3)) <= 0.05
    assert gain_is_clear([Stage(20, 0.3)] * 3, [Stage(80, 0.5)] * 3, 216, 10, 3)
