import random

import numpy as np
import pytest

from f3_envs.errors import F3Error
from f3_envs.game import Unsolved
from f3_envs.runtime.episode import RUNNING, STATUS
from skyline import fields as f
from skyline import layout
from skyline.board import tiles_of
from skyline.game import GAME


def test_a_file_may_hold_comments_settings_ragged_rows_and_several_levels():
    text = "; mine\nTitle: One: first\ntier: Easy\n\n\n @  G  \n; aside\n#####\n##\n"
    text += "  \n....\n@..G\n####\ntitle: x\n@G\n##"
    one, two, three = GAME.parse(text, "mine.txt")
    assert GAME.format(one) == "title: One: first\ntier: easy\n.@..G\n#####\n##...\n"
    assert (two.tier, two.title, GAME.format(two)) == ("custom", "", "@..G\n####\n")
    assert three.title == "x"


@pytest.mark.parametrize("tier", ["districts", *GAME.tiers])
def test_format_round_trips(sample, tier):
    levels = sample(tier)[:30]
    again = GAME.parse("\n".join(GAME.format(level) for level in levels), "all")
    assert [(x.digest, x.tier, x.title) for x in again] == [(x.digest, x.tier, x.title) for x in levels]


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("@.G\n#x#", 2, "unknown tile 'x' in column 2"),
        ("@\tG\n###", 1, r"unknown tile '\t'"),
        ("..G\n###", 1, "exactly one spawn"),
        ("...\n@.G\n###\n..G\n###", 4, "exactly one goal"),
        ("@.G\n.##", 1, "'@' in column 1 needs"),
        ("@CG\n#%#", 1, "'C' in column 2 needs"),
        ("@eG\n#.#", 1, "'e' in column 2 needs"),
        ("G.@\n###", 1, "from left to right"),
        ("@GC\n###", 1, "from left to right"),
        ("@..G\n#MM#", 2, "ferry in column 2"),
        ("@...G\n#M~M#", 2, "ferry in column 2"),
        ("@..G\n#~~#", 2, "ferry in column 2"),
        ("@..G\n#LL#", 2, "needs a track"),
        ("@|.G\n#..#", 1, "needs a lift"),
        ("@|^G\n#LL#", 1, "would pass through"),
        ("@G\n" + "#" * 251, 2, "at most 250"),
        ("@G\n" + "##\n" * 40, 1, "at most 250 by 40"),
        ("@" + "C" * 16 + "G\n" + "#" * 18, 1, "15 checkpoints"),
        ("@" + "e" * 61 + "G\n" + "#" * 63, 1, "60 enemies"),
        ("@G\n##" + "%." * 25, 2, "24 slabs"),
        ("@G\n##" + "!" * 101, 2, "at most 100"),
        ("tier: brutal\n@G\n##", 1, "unknown tier"),
        ("author: me\n@G\n##", 1, "unknown setting"),
        ("title: a\ntitle: b\n@G\n##", 2, "already has a title"),
        ("title: " + "a" * 81 + "\n@G\n##", 1, "at most 80"),
        ("; empty\ntitle: a", 2, "a board must follow"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_malformed_level_is_refused_with_its_line_and_cause(text, line, cause):
    good, bad = GAME.parse("@G\n##\n\n" + text, "mine.txt")
    assert not isinstance(good, F3Error)
    assert isinstance(bad, F3Error)
    assert str(bad).startswith(f"mine.txt:{line + 3}: ")
    assert cause in str(bad)


def scribble(rng):
    width, height = rng.choice([2, 5, 12, 30, f.MAX_WIDTH]), rng.choice([2, 4, 9, f.MAX_HEIGHT])
    cells = [rng.choices(".#-*^v", [30, 5, 3, 2, 1, 1], k=width) for _ in range(height)]
    stamps = [["%%%%"], ["~M~"], ["e", "#"], ["!", "!"], [":"], ["|.", "LL", "|."], ["C", "-"]]
    placed = [(rng.choice(stamps), rng.randrange(width)) for _ in range(rng.randrange(9))]
    for stamp, left in [*placed, (["@", "#"], rng.randrange(width // 2)), (["G", "#"], width - 1)]:
        top = rng.randrange(height - 1)
        for row, text in zip(cells[top:], stamp, strict=False):
            row[left : left + len(text)] = text[: width - left]
    return "\n".join(map("".join, cells))


@pytest.fixture(scope="module")
def scribbles():
    rng = random.Random(0)
    levels = [level for _ in range(1200) for level in GAME.parse(scribble(rng), "scribble")]
    accepted = [level for level in levels if not isinstance(level, F3Error)]
    assert len(accepted) > 300
    return accepted


def test_any_accepted_level_round_trips_and_is_safe_to_stand_in(scribbles, runs):
    for level in scribbles:
        assert GAME.parse(GAME.format(level), "again")[0].digest == level.digest
    many = runs(scribbles * 3, checkpoint_starts=0.5, start_shift=30)
    for _ in range(200):
        many.step(0)
    assert not many.states[:, f.DEATHS].any()


def test_no_runner_reads_past_its_level_or_enters_a_wall(scribbles, runs):
    clean, poisoned = runs(scribbles), runs(scribbles)
    for row, level in zip(poisoned.levels, scribbles, strict=True):
        row[len(level.data) :] = 99
    tiles = [tiles_of(level.data) for level in scribbles]
    codes = np.array(list(layout.TILE_CODES.values())) / layout.TILE_SCALE
    rng = np.random.default_rng(0)
    for _ in range(60):
        actions = rng.integers(6, size=len(scribbles))
        for _ in range(rng.integers(1, 8)):
            assert np.array_equal(clean.step(actions), poisoned.step(actions))
        seen = poisoned.observe()
        assert np.array_equal(clean.observe(), seen)
        assert np.isin(seen[:, : layout.TILES], codes).all()
        assert np.abs(seen).max() <= 1
        for grid, state in zip(tiles, clean.states, strict=True):
            column, row = state[f.X] // f.TILE, (state[f.Y] - 1) // f.TILE
            if state[STATUS] == RUNNING and 0 <= row < len(grid):
                assert column >= 0
                assert grid[row, column] not in (f.SOLID, f.SPRING)


def test_the_solver_says_when_it_finds_no_run():
    (level,) = GAME.parse("@.........G\n#.........#", "wide")
    with pytest.raises(Unsolved, match="no deathless run"):
        GAME.engine().solve(level)
