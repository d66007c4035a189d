"""Each expected value is worked out in its comment."""

import pytest

from f3_agents.results.stats.aggregates import interquartile_mean, meets_gain_rule, probability_of_improvement
from f3_agents.results.stats.intervals import mean_estimate


def test_the_interquartile_mean_drops_a_quarter_at_each_end():
    # Sorted: 0 1 | 2 3 4 7 | 50 100, and (2 + 3 + 4 + 7) / 4 = 4.
    assert interquartile_mean([[[0, 0.02], [1, 0.5]], [[0.03, 0.01], [0.07, 0.04]]]).value == pytest.approx(
        0.04
    )


def test_the_tiers_of_a_run_stay_together():
    # No run differs from another, however far apart the tiers are.
    assert interquartile_mean([[[0, 1]] * 4]) == (0.5, 0.5, 0.5)
    # Tiers that rise and fall together say no more than one of them does.
    one, three = (
        interquartile_mean([[[score] * tiers for score in (0.4, 0.42, 0.44, 0.46)]]) for tiers in (1, 3)
    )
    assert three == pytest.approx(one)
    assert interquartile_mean([[[0.2, 0.4]]]) == pytest.approx((0.3, 0, 1))


def test_the_probability_of_improvement_counts_pairs_and_halves_ties():
    # Game one: 1<2, 1<3, 3>2, 3=3 gives 1.5 / 4. Game two: 5>0 three times gives 1. Their mean is 0.6875.
    ours, theirs = [[[0.1], [0.3]], [[0.5]]], [[[0.2], [0.3]], [[0], [0], [0]]]
    assert probability_of_improvement(ours, theirs).value == 0.6875
    assert probability_of_improvement(theirs, ours).value == 0.3125
    assert probability_of_improvement([[[0.1 + 0.2]]], [[[0.3]]]).value == 0.5
    # Two equal agents give such an order one time in six.
    assert probability_of_improvement([[[0.2], [0.3]]], [[[0], [0.1]]]).low < 0.5


def test_the_interval_of_a_mean_is_near_the_binomial_one():
    # The standard error of 50 in 100 is 0.05, and 1.96 of those is 0.098.
    assert mean_estimate([0, 1] * 50) == pytest.approx((0.5, 0.402, 0.598), abs=0.012)


@pytest.mark.parametrize(
    ("selected", "met"),
    [
        ([(2, 0.0), (2, 0.0), (0, 0.0)], True),  # the median has one more completion
        ([(1, 0.25), (1, 0.25), (9, 0.2)], True),  # as many, and +0.05
        ([(1, 0.24), (1, 0.24), (9, 0.9)], False),  # one lucky seed moves no median
        ([(0, 0.9), (0, 0.9), (0, 0.9)], False),
    ],
)
def test_the_gain_rule(selected, met):
    assert meets_gain_rule([(1, 0.2)] * 3, selected) is met
