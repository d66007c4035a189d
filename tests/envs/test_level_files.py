import gymnasium as gym
import numpy as np
import pytest

from f3_agents import evaluate
from f3_envs import F3Error
from f3_envs.registry import GAMES, load_game
from f3_envs.worlds.sets import WorldSet

SOKOBAN = load_game("Sokoban")
TINY = {
    "Sokoban": "######\n#@$ .#\n######",
    "IceSlide": "#####\n#@.*#\n#####",
    "SwitchDoor": "a####\n#@A*#\n#####",
    "Teleporter": "######\n#@aA*#\n######",
    "ColorToggle": "X####\n#xoo#\n#####",
    "Rulebook": "Rules: exit, key kept\n######\n#@kK*#\n######",
    "SkylineRun": ".@..G\n#####",
}


def corridor(width):
    return f"{'#' * width}\n#@${' ' * (width - 5)}.#\n{'#' * width}\n"


@pytest.mark.parametrize("env_id", GAMES)
def test_after_one_typo_a_board_is_read_or_refused_and_never_vanishes(env_id):
    game, rng = load_game(env_id), np.random.default_rng(0)
    others = game.format(game.authored(game.authored_names[0]))
    (neighbour,) = game.parse(others, "")
    bare = "\n".join(line for line in others.splitlines() if ": " not in line or line.startswith("Rules"))
    for board in (TINY[game.name], bare):
        assert not isinstance(game.parse(board, "")[0], F3Error)
        for _ in range(250):
            place, typed = rng.integers(len(board)), rng.choice([*"#@. ;:3zé|-\t\n", ""])
            typo = board[:place] + typed + board[place + rng.integers(2) :]
            first, *middle, last = game.parse(f"{others}\n{typo}\n\n{others}", "")
            assert middle, typo
            assert first.digest == last.digest == neighbour.digest, typo


@pytest.mark.parametrize("head", ["Title: My set\n\n", "Title: My set\n", ""])
def test_keys_below_their_boards_stay_with_them(head):
    text = head + "".join(
        f"{corridor(6 + k)}Title: {k}\nTier: {tier}\n" for k, tier in enumerate(["easy", "hard"])
    )
    assert [(level.title, level.tier) for level in SOKOBAN.parse(text, "")] == [("0", "easy"), ("1", "hard")]


def test_a_title_above_and_a_tier_below_each_stay_with_their_board():
    text = "".join(f"Title: {k}\n{corridor(6 + k)}Tier: {tier}\n" for k, tier in enumerate(["easy", "hard"]))
    assert [(level.title, level.tier) for level in SOKOBAN.parse(text, "")] == [("0", "easy"), ("1", "hard")]


@pytest.mark.parametrize("name", ["Sokoban", "SkylineRun"])
def test_a_comment_may_follow_the_tier(name):
    assert [level.tier for level in load_game(name).parse(f"Tier: easy ; simple\n{TINY[name]}", "")] == [
        "easy"
    ]


def test_boards_that_are_too_large_are_skipped_with_one_notice_and_keep_their_numbers(tmp_path, caplog):
    file = tmp_path / "set.xsb"
    file.write_text("\n".join(map(corridor, (6, 19, 9, 17, 7))))

    def numbers(suffix):
        return [int(name.rpartition("#")[2]) for name in WorldSet(SOKOBAN, f"{file}{suffix}").names]

    assert numbers("") == numbers("") == [0, 2, 4]
    assert [record.message.count("#1, #3") for record in caplog.records] == [1]
    assert numbers("#2..4") == [2, 4]
    for suffix, message in [("#1", "19 wide"), ("#2..5", "no level #5"), ("#3..2", "backwards")]:
        with pytest.raises(F3Error, match=message):
            numbers(suffix)


def test_a_slc_collection_reads_like_its_text(tmp_path):
    def level(title, width):
        return (
            f'<Level Id="{title}">{"".join(f"<L>{row}</L>" for row in corridor(width).splitlines())}</Level>'
        )

    levels = level("Café &amp; co", 6) + level("wide", 19) + level("3", 8)
    text = f'<?xml version="1.0" encoding="ISO-8859-1"?>\n<SokobanLevels xmlns="urn:x"><C>{levels}</C></SokobanLevels>'
    (tmp_path / "set.slc").write_bytes(text.encode("latin-1"))
    expected = [
        (title, SOKOBAN.parse(corridor(width), "")[0].digest) for title, width in [("Café & co", 6), ("3", 8)]
    ]
    assert [(world.level.title, world.digest) for world in WorldSet(SOKOBAN, tmp_path)] == expected
    (tmp_path / "set.slc").write_text(text[:-9])
    with pytest.raises(F3Error, match="not valid XML"):
        WorldSet(SOKOBAN, tmp_path)


def test_a_level_that_cannot_be_won_in_time_says_so(monkeypatch):
    monkeypatch.setattr(type(SOKOBAN), "time_limit", 4, raising=False)
    env = gym.make("F3/Sokoban-v0", worlds="classic-1")
    env.reset()
    for attempt in (env.unwrapped.solution, lambda: evaluate(lambda obs: 0, "Sokoban", worlds="classic-1")):
        with pytest.warns(UserWarning, match="classic-1 takes 5 actions to win.*time_limit"):
            attempt()
