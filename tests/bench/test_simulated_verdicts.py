"""Verdicts on simulated methods, whose true differences are known."""

import functools
import re

import numpy as np
import pytest
from scipy.stats import binom

from f3_agents.results.comparison import Comparison
from f3_agents.results.profiles import published_profiles
from f3_agents.results.report.tables import comparison_table
from f3_agents.results.stats.samples import Sample
from f3_agents.results.verdicts import memorisation
from f3_agents.storage.conditions import NOT_METERED


@functools.cache
def base():
    return next(profile for profile in published_profiles("ppo") if profile.env == "F3/Sokoban-v0")


def sample(scores, prefix="test", tiers=("easy",)):
    seeds, count = scores.shape
    worlds = np.array([f"{prefix}{k}" for k in range(count)])
    return Sample(list(map(str, range(seeds))), worlds, np.resize(tiers, count), scores, is_rate=True)


def method(label, steps=1000, tiers=("easy",), **tests):
    """Each test is an array of scores by seed and world. It trained on easy worlds."""
    own = {
        name: base()
        .tests[name]
        .replace(
            sample=sample(scores, name) if name in ("trained", "novel") else sample(scores, tiers=tiers),
            trained_on=False,
        )
        for name, scores in tests.items()
    }
    given = base().given.replace(steps=steps)
    return [base().replace(label=label, tests=own, given=given, plan_tiers=["easy"], levels_trained=None)]


def near(*means, worlds=100):
    return np.array(means)[:, None] + np.random.default_rng(0).normal(0, 0.01, (len(means), worlds))


def around(mean):
    return near(mean - 0.01, mean, mean + 0.01)


def test_a_clear_difference_is_named_and_an_unclear_one_is_bounded():
    weak, strong = (
        method("weak", unseen=near(0.35, 0.4, 0.45)),
        method("strong", unseen=near(0.75, 0.8, 0.85)),
    )
    found = Comparison.of(strong, weak)
    assert found.verdict.startswith("strong is better than weak on unseen worlds") and found.better == "a"
    assert found.estimate.value == pytest.approx(0.4)
    assert Comparison.of(weak, strong).verdict.startswith("weak is worse than strong")
    close = Comparison.of(method("close", unseen=near(0.43, 0.48, 0.53)), weak)
    assert (close.better, close.withheld) == (None, None)
    assert "close is at most 19.1 points better and at most 3.1 points worse" in close.verdict


@pytest.mark.parametrize(
    ("ours", "policy", "words"),
    [
        ({"unseen": near(0.9)}, "a", "ours has 1"),
        ({"unseen": near(0.9, 0.9)}, None, "ours has 2"),
        ({"unseen": around(0.9), "steps": 2000}, None, "it had a budget of 2,000 steps"),
    ],
)
def test_no_verdict_about_methods_rests_on_few_seeds_or_a_larger_budget(ours, policy, words):
    found = Comparison.of(method("ours", **ours), method("theirs", unseen=around(0.4)))
    assert (found.better, found.better_policy) == (None, policy) and words in found.withheld
    assert found.estimate.low > 0.4


def test_a_winner_with_the_smaller_budget_gets_its_verdict():
    assert Comparison.of(method("a", 10, unseen=around(0.9)), method("b", unseen=around(0.4))).better == "a"


def test_each_question_has_its_own_verdict_and_shifts_may_disagree():
    theirs = method("theirs", unseen=around(0.5), sticky=around(0.5), palette=around(0.5))
    found = Comparison.of(
        method("ours", unseen=around(0.66), sticky=around(0.6), palette=around(0.1)), theirs
    )
    assert found.better == "a" and found.estimate.value == pytest.approx(0.16)
    shifts = found.to_dict()["questions"]["shifts"]
    assert (
        shifts["better"] is None
        and "ours is ahead under sticky, and theirs under palette" in shifts["verdict"]
    )


@pytest.mark.parametrize(
    ("trained", "words"),
    [(0.9, r"is (higher).*is not clearly different"), (0.7, r"is not clearly different.*is (smaller)")],
)
def test_it_tells_learning_more_from_a_smaller_gap(trained, words):
    ours = method("ours", trained=around(trained), unseen=around(0.6))
    theirs = method("theirs", trained=around(0.7)[::-1], unseen=around(0.4))
    assert re.search(f"ours on training worlds {words}", Comparison.of(ours, theirs).explanation)
    turned = words.replace("higher", "lower").replace("smaller", "larger")
    assert re.search(f"theirs on training worlds {turned}", Comparison.of(theirs, ours).explanation)


@pytest.mark.parametrize("scores", [near(0.1), near(0.1, 0.1), around(0.1)])
def test_the_verdict_names_the_leaders_larger_budget_once_with_any_number_of_seeds(scores):
    found = Comparison.of(
        method("ours", unseen=scores, steps=20), method("theirs", unseen=around(0.6), steps=500)
    )
    assert found.verdict.count("had a budget of 500 steps, and ours had 20") == 1


def test_sides_that_have_only_campaigns_lead_with_that_verdict():
    def adapting(label, scores, **tests):
        (profile,), own = method(label, **tests), sample(scores)
        adapt = base().tests["unseen"].replace(sample=own, by_level=[own])
        given = profile.given.replace(departures=[] if tests else [NOT_METERED])
        return [profile.replace(tests=profile.tests | {"adapt": adapt}, given=given)]

    rival = adapting("rival", around(0.405), unseen=around(0.5))
    found = Comparison.of(adapting("model", near(0.905)), rival)
    first, last = found.findings
    assert first.startswith("At adapting to new rules, the policy model scores higher than rival")
    assert last.endswith("is one training, however often it plays.")
    assert (found.better_policy, found.to_dict()["questions"]["adapt"]["better_policy"]) == (None, "a")
    table = comparison_table([found, Comparison.of(adapting("other", near(0.205)), rival)])
    assert [row[1][:2] for row in table.rows] == ["90", "20", "40"]


def test_harder_tiers_are_not_read_as_memorisation():
    unseen = around(0.9) * np.resize([1, 0.1], 100)
    (profile,) = method("easy only", tiers=("easy", "hard"), trained=around(0.9), unseen=unseen)
    assert profile.means == pytest.approx({"trained": 0.9, "unseen": 0.9, "other tiers": 0.09}, abs=0.005)
    assert "did not memorise" in memorisation(profile)


@pytest.mark.parametrize(
    ("trained", "unseen", "words"),
    [
        (around(0.95), around(0.2), "Sokoban memorised"),
        (around(0.95), around(0.7), "partly memorised"),
        (around(0.05), around(0.03), "has learned little"),
        (np.ones((3, 1)), np.tile(np.arange(100) < 20, (3, 1)) * 1.0, "and not the game"),
        (near(0.5, 0.7, 0.9), near(0.7, 0.3, 0.8), "may or may not"),
    ],
)
def test_the_answer_on_memorisation(trained, unseen, words):
    assert words in memorisation(method("it", trained=trained, unseen=unseen)[0])


def test_a_side_that_was_tested_on_more_tiers_is_compared_on_the_shared_ones():
    (wide,) = method("wide", tiers=("easy", "hard"), unseen=around(0.9))
    trained = sample(around(0.9) * np.resize([1, 0.1], 100), "trained", ("easy", "hard"))
    wide = wide.replace(tests=wide.tests | {"trained": wide.tests["unseen"].replace(sample=trained)})
    rows = Comparison.of(method("narrow", trained=around(0.9), unseen=around(0.9)), [wide]).rows
    assert {row.test: row.difference for row in rows} == pytest.approx({"trained": 0, "unseen": 0}, abs=0.01)


def test_a_shift_is_paired_on_the_worlds_that_it_shares_with_unseen():
    unseen = np.tile(np.linspace(1, 0.1, 100), (3, 1))
    (profile,) = method("it", unseen=unseen, sticky=unseen[:, :40] - 0.1)
    assert profile.means["sticky"] > profile.means["unseen"]
    assert profile.changes["sticky"].value == pytest.approx(-0.1) and profile.changes["sticky"].high < 0


def test_a_rate_on_which_all_agree_still_has_an_interval():
    found = Comparison.of(method("a", unseen=np.ones((3, 20))), method("b", unseen=np.ones((3, 20))))
    assert found.estimate.low < -0.1 and found.estimate.high > 0.1


def normal(rng, seeds, ease):
    return np.clip(ease + rng.normal(0, 0.1, (seeds, 1)) + rng.normal(0, 0.05, (seeds, len(ease))), 0, 1)


def has_verdict(ours, theirs):
    return Comparison.of(method("a", unseen=ours), method("b", unseen=theirs)).better is not None


@pytest.mark.parametrize("seeds", [3, 5, 10])
def test_equal_methods_seldom_get_a_verdict(seeds):
    rng = np.random.default_rng(seeds)
    eases = rng.normal(0.5, 0.1, (500, 40))
    rate = np.mean([has_verdict(normal(rng, seeds, ease), normal(rng, seeds, ease)) for ease in eases])
    assert rate <= 0.07  # 5%, and two standard errors of the simulation


@pytest.mark.parametrize("seeds", [3, 5, 10])
def test_equal_methods_whose_seeds_solve_all_or_nothing_seldom_get_a_verdict(seeds):
    """Every outcome is tried, so the rates are exact."""
    sides = [np.tile(1.0 * (np.arange(seeds) < solved)[:, None], 100) for solved in range(seeds + 1)]
    found = np.array([[has_verdict(ours, theirs) for theirs in sides] for ours in sides])
    for chance in (0.1, 0.3, 0.5):
        odds = binom.pmf(range(seeds + 1), seeds, chance)
        assert odds @ found @ odds <= 0.055


def test_five_equal_methods_seldom_give_any_finding():
    rng, findings = np.random.default_rng(0), []
    for ease in rng.normal(0.5, 0.1, (200, 20)):
        *others, last = (method(k, unseen=normal(rng, 8, ease)) for k in "abcde")
        findings.append(any(Comparison.of(side, last, among=4).better for side in others))
    assert np.mean(findings) <= 0.07
