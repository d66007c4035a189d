"""The held-out mechanics. Whoever develops an agent must not read this file."""

import pytest

from f3_envs.grid.games.rulebook.registry import HELD_OUT
from tests.grid.rulebook_boards import played

CASES = [
    ("exit, hunter tame", "@...h/*####", "U", "@..h./*####"),
    ("exit, hunter fierce", "@.h/*##", "UU", "lost"),
    ("exit, wisp", "@..y/*###", "R", "y..@/*###"),
    ("exit, tide", "@Tt/*##", "R", "@tT/*##"),
    ("exit, boulder down", "@B./*#./##.", "R", ".@./*#./##B"),
]


@pytest.mark.parametrize(("rules", "before", "keys", "after"), CASES)
def test_each_does_what_it_says(rules, before, keys, after):
    assert played(rules, before, keys) == after


def test_each_has_a_case():
    assert {rule.name for rule in HELD_OUT} == {rules.split()[1] for rules, *_ in CASES}
