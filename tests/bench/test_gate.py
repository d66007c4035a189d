"""`f3 compare --margin`."""

import json
from pathlib import Path

import pytest

from f3_agents import score
from f3_agents.results.gate import gate
from tests.bench import crane
from tests.bench.crane import BY_RATE, BY_RETURN, Driver


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scored(out, game=BY_RATE, share=0.0, luck=0.0, **arguments):
    score(crane.imported(out, game, share, luck), agent=Driver, env=game, **arguments)


def outcomes(margin=0.05):
    return {check.test: check.outcome for check in gate("new", "old", margin)}


@pytest.mark.parametrize("game", [BY_RATE, BY_RETURN])
def test_an_unchanged_policy_passes_and_one_that_is_worse_by_twice_the_margin_fails(game):
    """benchmarks/limits.py does the same a hundred times."""
    assert crane.passes(Path(), game, 0.0, 0.0)
    assert not any(crane.passes(Path(), game, 0.1, luck / 5) for luck in range(5))


def test_identical_episodes_pass_however_few_and_a_missing_test_fails(f3):
    scored("old", tests=["unseen", "heavy"], worlds=6, shift_args={"heavy": {"load": 1.5}})
    scored("new", tests="unseen", like="old")
    done = f3("compare", "new", "old", "--margin", "5%")
    assert done.returncode == 1 and "f3 score new --like old" in done.stdout
    assert outcomes() == {"unseen": "identical", "heavy": "missing"}
    assert f3("compare", "new", "old", "--margin", "5%", "--tests", "unseen").returncode == 0
    scored("new", like="old")
    done = f3("compare", "new", "old", "--margin", "0%", "--json")
    assert done.returncode == 0 and json.loads(done.stdout)["passed"]


def test_a_few_of_the_old_worlds_or_other_options_do_not_pass():
    scored("old", BY_RETURN, tests=["unseen", "heavy"], shift_args={"heavy": {"load": 1.4}})
    scored("new", BY_RETURN, tests=["unseen", "heavy"], worlds=6, shift_args={"heavy": {"load": 1.1}})
    assert outcomes() == {"unseen": "undecided", "heavy": "missing"}


def test_an_undecided_test_fails_until_the_worlds_that_it_asks_for_are_played(f3):
    scored("old", share=0.02, tests="unseen", episodes=1)
    scored("new", share=0.02, luck=0.5, like="old")
    (check,), done = gate("new", "old", 0.02), f3("compare", "new", "old", "--margin", "2%")
    assert check.outcome == "undecided" and done.returncode == 1
    assert f"f3 score old --worlds {check.worlds}" in done.stdout
    scored("old", share=0.02, tests="unseen", worlds=1500)
    scored("new", share=0.02, luck=0.5, like="old")
    assert outcomes(0.02) == {"unseen": "within"}


def test_the_margin_of_a_return_is_a_share_of_the_old_score():
    scored("old", BY_RETURN, tests="unseen", episodes=1)
    scored("new", BY_RETURN, share=0.4, like="old")
    (check,) = gate("new", "old", 0.05)
    assert check.outcome == "worse" and check.margin == pytest.approx(0.5, abs=0.02)
    assert outcomes(0.7) == {"unseen": "within"}


@pytest.mark.parametrize("margin", ["0.05", "-5%", "100%", "nan%", ""])
def test_a_margin_is_a_percentage(f3, margin):
    done = f3("compare", "new", "old", f"--margin={margin}")
    assert done.returncode == 2 and "such as 5%" in done.stderr
