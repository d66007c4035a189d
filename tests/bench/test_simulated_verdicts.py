"""Verdicts on simulated methods, whose true differences are known."""

import re

import numpy as np
import pytest

from f3_agents.results.comparison import against_the_last
from f3_agents.results.profiles import published_profiles


def method(label, env="F3/Sokoban-v0", **tests):
    """Each test is an array of scores by seed and world."""
    base = next(profile for profile in published_profiles() if profile.label == "ppo")
    own = {
        name: base.tests[name].replace(
            seeds={
                str(seed): {f"{name}{k}": score for k, score in enumerate(run)}
                for seed, run in enumerate(scores.tolist())
            }
        )
        for name, scores in tests.items()
    }
    return [base.replace(label=label, env=env, tests=own)]


def near(*means):
    return np.array(means)[:, None] + np.random.default_rng(0).normal(0, 0.01, (len(means), 50))


def verdict(ours, theirs):
    return against_the_last([ours, theirs])[0]


def test_it_says_when_seeds_cannot_tell_and_how_many_might():
    weak, strong = (
        method("weak", unseen=near(0.35, 0.4, 0.45)),
        method("strong", unseen=near(0.75, 0.8, 0.85)),
    )
    points = re.match(r"strong generalises better than weak: (\+[\d.]+)", verdict(strong, weak).verdict)[1]
    assert float(points) == pytest.approx(40, abs=0.5)
    assert "generalises worse" in verdict(weak, strong).verdict
    assert verdict(method("lone", unseen=near(0.9)), weak).verdict.startswith("One seed cannot tell")
    close = verdict(method("close", unseen=near(0.43, 0.48, 0.53)), weak)
    assert close.better is None and re.fullmatch(
        r"3 seeds cannot tell.*and about 5 each might\.", close.verdict
    )


@pytest.mark.parametrize(
    ("trained", "words"),
    [(0.9, r"learned more.*did not clearly lose less"), (0.7, r"did not clearly learn more.*lost less")],
)
def test_it_tells_learning_more_from_losing_less(trained, words):
    noise = near(-0.01, 0, 0.01)
    ours, theirs = (
        method("ours", trained=trained + noise, unseen=0.6 + noise),
        method("theirs", trained=0.7 + noise[::-1], unseen=0.4 + noise),
    )
    assert re.search(f"ours {words}", verdict(ours, theirs).explanation)
    assert verdict(theirs, ours).explanation == verdict(ours, theirs).explanation


@pytest.mark.parametrize(("seeds", "luck"), [(3, 0.15), (8, 0.15), (3, 0.0)])
def test_five_equal_methods_seldom_give_any_finding(seeds, luck):
    rng, trials, findings = np.random.default_rng(seeds), 300, 0
    for _ in range(trials):
        ease = rng.normal(0.5, 0.1, 20)
        sides = [
            method(str(k), unseen=ease + rng.normal(0, luck, (seeds, 1)) + rng.normal(0, 0.05, (seeds, 20)))
            for k in range(5)
        ]
        findings += any(comparison.better for comparison in against_the_last(sides))
    assert findings / trials <= 0.06
