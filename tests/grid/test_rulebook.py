"""Rulebook's rules, and what its generated worlds promise."""

import collections
import itertools

import numpy as np
import pytest
import scipy.stats

from benchmarks import tiers
from benchmarks.rulebook import fewest_actions
from f3_envs import F3Error
from f3_envs.grid.games.rulebook.game import GAME
from f3_envs.grid.games.rulebook.registry import GOALS, HELD_OUT, MECHANICS, RULES
from f3_envs.grid.games.rulebook.rule_sets import RuleSet, roles
from f3_envs.worlds.generation import split_of
from f3_envs.worlds.sets import WorldSet
from tests.grid.rulebook_boards import played

CASES = [
    ("exit", "@,*", "RR", "won"),
    ("exit", "@?*", "RR", "@?*"),
    ("collect", "%@%", "L", "@.%"),
    ("collect", "%@%", "LRR", "won"),
    ("order wait", "@213", "RRRL", ".2@3"),
    ("order wait", "@213", "RRLRR", "won"),
    ("order block", "@213", "R", "@213"),
    ("deliver", "@q.Q", "R", ".@qQ"),
    ("deliver", "@q.Q", "RR", "won"),
    ("lights line", "@uU/.#./u#u", "R", "@Uu/.#./u#u"),
    ("lights others", "@uU/.#./u#u", "R", "@uu/.#./U#U"),
    ("exit, ice near", "@~~../*####", "R", ".~~@./*####"),
    ("exit, ice far", "@~.../*####", "R", ".~..@/*####"),
    ("exit, portal onto", "@O#O./*####", "R", ".O#@./*####"),
    ("exit, portal through", "@O#O./*####", "R", ".O#O@/*####"),
    ("exit, key kept", "@Kk/*##", "R", "@Kk/*##"),
    ("exit, key kept", "@kKK/*###", "RRR", "...@/*###"),
    ("exit, key spent", "@kKK/*###", "RRR", "..@K/*###"),
    ("exit, switch step", "@sDd/*###", "R", ".@dD/*###"),
    ("exit, switch bump", "@SDd/*###", "R", "@SdD/*###"),
    ("exit, crate push, plate", "@cpP/*###", "R", ".@c+/*###"),
    ("exit, plate", "@pP/*##", "RL", "@pP/*##"),
    ("exit, valve left", "@v./*##", "R", "@v./*##"),
    ("exit, valve right", "@v./*##", "RRL", ".v@/*##"),
    ("exit, belt down", "@=/*.", "R", ".=/*@"),
    ("exit, crumble wall", "@x./*##", "RRL", ".#@/*##"),
    ("exit, crumble pit", "@x./*##", "RRL", "lost"),
    ("exit, water bar", "@w/*#", "R", "@w/*#"),
    ("exit, water drown", "@w/*#", "R", "lost"),
    ("exit, crate push, water bar", "@cw/*##", "RR", "..@/*##"),
    ("exit, spring two", "@^#../*####", "R", ".^#@./*####"),
    ("exit, spring three", "@^#../*####", "R", ".^#.@/*####"),
    ("exit, dial reverse", "@&./*##", "RL", ".&@/*##"),
    ("exit, dial clockwise", "@&/*.", "RR", ".&/*@"),
    ("exit, dial anticlockwise", "@&/*.", "RL", ".&/*@"),
    ("exit, crate push", "@c../*###", "R", ".@c./*###"),
    ("exit, crate kick", "@c../*###", "R", "@..c/*###"),
    ("exit, barrel tow", "b@../*###", "LR", ".b@./*###"),
    ("exit, barrel magnet", "b.@./*###", "R", ".b.@/*###"),
    ("exit, shadow same", "@.#f./*####", "R", ".@#.f/*####"),
    ("exit, shadow opposite", "@.#.f/*####", "R", ".@#f./*####"),
    ("exit, forge", "@oAZ/*###", "R", ".@aZ/*###"),
    ("exit, forge", "@oAZ/*###", "RR", "..@./*###"),
]
COUNTS = {"easy": 120, "medium": 120, "hard": 12}


@pytest.fixture(scope="module")
def levels():
    return {tier: tiers.generate(GAME, tier, "train", count) for tier, count in COUNTS.items()}


def names(level):
    return tuple(choice.name for choice in GAME.conventions(level).choices)


@pytest.mark.parametrize(("rules", "before", "keys", "after"), CASES)
def test_each_rule_does_what_it_says(rules, before, keys, after):
    assert played(rules, before, keys) == after


@pytest.mark.parametrize("rule", [*GOALS, *MECHANICS], ids=lambda rule: rule.name)
def test_each_rule_has_a_case_and_is_generated(rule, levels):
    assert any(rule.name in rules.replace(",", "").split() for rules, *_ in CASES)
    assert any(rule.name in names(level) for level in itertools.chain(*levels.values()))


def test_things_have_names_and_symbols_of_their_own():
    things = [thing for rule in RULES for thing in rule.things]
    symbols = [thing.symbol for thing in things if thing.symbol]
    assert len({thing.name for thing in things}) == len(things) and len(set(symbols)) == len(symbols)


@pytest.mark.parametrize("tier", COUNTS)
def test_worlds_are_won_in_their_fewest_actions_and_need_each_mechanic(tier, levels):
    assert tiers.replayed(GAME, levels[tier]) == 1
    for level in levels[tier][:25]:
        assert fewest_actions(level) == len(level.solution)
        choices, (head, _, board) = GAME.conventions(level).choices, GAME.format(level).partition("\nColours")
        colours, _, board = board.partition("\n")
        assert len(choices) - 1 in GAME.recipes[tier].mechanics
        for choice in choices[1:]:
            walls = dict.fromkeys((ord(t.symbol) for t in choice.things.values() if t.symbol), "#")
            (without,) = GAME.parse(f"{head}\nColours{colours}\n{board.translate(walls)}", "the test")
            assert fewest_actions(without) is None


def test_splits_share_no_rules_and_novel_alone_has_the_held_out_ones(levels):
    met = {"train": {names(level) for level in (*levels["easy"], *levels["medium"])}}
    met["train"] |= {names(GAME.authored(name)) for name in GAME.authored_names}
    for split in ("validation", "test"):
        met[split] = {
            names(w.level) for w in WorldSet(GAME, [f"easy/{split}/0..59", f"medium/{split}/0..39"])
        }
    assert all(len(own) > 30 for own in met.values())
    assert not any(a & b for a, b in itertools.combinations(met.values(), 2))
    assert {split_of(GAME.authored(name).digest) for name in GAME.authored_names} == {"train"}
    held_out = {rule.name for rule in HELD_OUT}
    assert not held_out & set(itertools.chain(*itertools.chain(*met.values())))
    assert all(held_out & set(names(world.level)) for world in WorldSet(GAME, "novel/test/0..19"))


def test_colours_are_independent_of_roles(levels):
    counts = collections.defaultdict(lambda: np.zeros(16))
    for level in (*levels["easy"], *levels["medium"]):
        rules = RuleSet.of(level.data)
        for role, colour in zip(roles(rules.choices), rules.colours, strict=True):
            counts[role][colour] += 1
    table = np.array([row for row in counts.values() if row.sum() >= 40])
    assert len(table) > 12 and scipy.stats.chi2_contingency(table).pvalue > 0.01
    assert GAME.engine().colour_meanings() == {}


def test_siblings_share_rules_and_colours_and_not_a_board():
    worlds = list(WorldSet(GAME, ["medium/test/3", "medium/test/3+1", "medium/test/3+2"]))
    assert len({GAME.conventions(world.level) for world in worlds}) == 1
    assert len({world.digest for world in worlds}) == 3 and {split_of(w.digest) for w in worlds} == {"test"}


def test_a_turned_board_with_turned_rules_and_other_colours_is_the_same_world():
    def digest(rules, *rows):
        return GAME.parse("\n".join([rules, *rows]), "the test")[0].digest

    across = digest("Rules: exit, valve right", "#####", "#@v*#", "#####")
    assert across == digest("Rules: exit, valve up\nColours: wall red", "###", "#*#", "#v#", "#@#", "###")
    assert across != digest("Rules: exit, valve left", "#####", "#@v*#", "#####")


@pytest.mark.parametrize(
    ("head", "row", "message"),
    [
        ("Title: none", "#@*#", "needs its rules"),
        ("Rules: exit, ise near", "#@*#", "line 1.*Did you mean 'ice'"),
        ("Rules: exit, ice", "#@*#", "near, far"),
        ("Rules: ice far", "#@~#", "one of the goals"),
        ("Rules: exit", "#@~#", "~"),
        ("Rules: exit", "#@.#", "nothing to do"),
        ("Rules: exit\nColours: wall red, exit red", "#@*#", "line 2.*red is there twice"),
    ],
)
def test_a_faulty_level_is_refused_by_name(head, row, message):
    with pytest.raises(F3Error, match=message):
        raise GAME.parse(f"{head}\n####\n{row}\n####\n", "mine.txt")[0]


def test_show_says_the_rules_in_words(f3):
    assert "picks up a key (yellow)" in f3("worlds", "show", "classic-1", "--env", "Rulebook").stdout
