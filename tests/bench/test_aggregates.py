"""Each expected value is worked out in its comment."""

import pytest

from f3_agents.stats.aggregates import interquartile_mean, meets_gain_rule, probability_of_improvement
from f3_agents.stats.intervals import mean_estimate


def test_the_interquartile_mean_drops_a_quarter_at_each_end():
    # Sorted: 0 1 | 2 3 4 7 | 50 100, and (2 + 3 + 4 + 7) / 4 = 4.
    assert interquartile_mean([[0, 100, 3, 7], [2, 50, 1, 4]]).value == 4


def test_the_bootstrap_keeps_each_task_in_every_resample():
    # No task's runs differ, so every stratified resample is 0 0 | 0 0 1 1 | 1 1, however far apart the tasks are.
    assert interquartile_mean([[0] * 4, [1] * 4]) == (0.5, 0.5, 0.5)
    # Two runs resample to 0, 0.5 or 1, and each end has the chance 1/4, far above 2.5%.
    assert interquartile_mean([[0, 1]]) == (0.5, 0, 1)


def test_the_probability_of_improvement_counts_pairs_and_halves_ties():
    # Task one: 1<2, 1<3, 3>2, 3=3 gives 1.5 / 4. Task two: 5>0 three times gives 1. Their mean is 0.6875.
    ours, theirs = [[1, 3], [5]], [[2, 3], [0, 0, 0]]
    assert probability_of_improvement(ours, theirs).value == 0.6875
    assert probability_of_improvement(theirs, ours).value == 0.3125
    assert probability_of_improvement([[2, 3]], [[0, 1]]) == (1, 1, 1)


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
