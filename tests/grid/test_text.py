import textwrap

import gymnasium as gym
import numpy as np
import pytest

from f3_agents import evaluate
from f3_envs.errors import F3Error
from f3_envs.registry import load_game
from f3_envs.worlds.sets import WorldSet

GAMES = ("IceSlide", "SwitchDoor", "Sokoban", "ColorToggle", "Teleporter")
RAGGED = "  ####\n###  #\n#@$ .#\n#  ###\n####"
SMALL = "#####\n#@$.#\n#####"


def parse(text, game="Sokoban"):
    return load_game(game).parse(text, "my.txt")


def contents(levels):
    return [level.data.tobytes() for level in levels]


@pytest.mark.parametrize("name", GAMES)
def test_written_levels_read_back(name):
    game = load_game(name)
    names = [*game.authored_names, "easy/train/0..9", "medium/train/0..9", "hard/train/0..9"]
    levels = [world.level for world in WorldSet(game, names)]
    again = parse("\n".join(map(game.format, levels)), name)
    assert contents(again) == contents(levels)
    assert [(a.tier, a.title, a.digest) for a in again] == [(a.tier, a.title, a.digest) for a in levels]


@pytest.mark.parametrize(
    "text",
    [
        RAGGED.replace(" ", "-"),
        RAGGED.replace(" ", "_"),
        RAGGED.replace(" ", "\N{NO-BREAK SPACE}"),
        RAGGED.replace("\n", " \t\n"),
        RAGGED.replace("@", "p").replace("$", "b"),
        RAGGED.replace("\n", "  ; a note\n", 2),
        textwrap.indent(RAGGED, "    "),
        textwrap.indent(RAGGED, "\t"),
        f"# my levels\n# 1\n{RAGGED}\n# the end #",
        f"##########\n\n### Level 1 ###\n{RAGGED}\n\n--------",
        f"{RAGGED}\nAuthor: a@b.c\nComment:\n{SMALL}\nComment-End:\nSolution\nrRR",
        f"*\n\n```\n{RAGGED}\n```",
        "2-4#|3#2-#|#@$-.#|#2-3#|4#",
        "2-4#\n3#2-#\n#@$-.#\n#2-###\n4#",
        "2-2(2(#))|3#2-#|#@$-.#|#2-3#|2(##)",
        f"(#1)\n#2 (b)\n{RAGGED}\nTime: 3\n; Tier: hrad",
    ],
)
def test_a_board_reads_the_same_however_it_was_typed(text):
    assert contents(parse(text)) == contents(parse(RAGGED))


@pytest.mark.parametrize(
    ("text", "titles"),
    [
        (f"; 0\n{SMALL}\n\n; 1\n{SMALL}\n", ["0", "1"]),
        (f"; 0\n{SMALL}\n; 1\n{SMALL}", ["0", "1"]),
        (f"My set\n\nLevel 1\n\n{SMALL}\n\nLevel 2\n\n{SMALL}", ["Level 1", "Level 2"]),
        (f"Title: Set\n\n{SMALL}\nTitle: Café\nAuthor: X\n\n{SMALL}\nTitle: B", ["Café", "B"]),
        (f"{SMALL}\nTitle: A\n{SMALL}\nTitle: B", ["A", "B"]),
        (f"Title: A\n{SMALL}\nTitle: B; #2\n{SMALL}", ["A", "B; #2"]),
        (f"{SMALL}\n\n{SMALL}", ["", ""]),
        (f"; Title: A\n{SMALL}\n\nTitle: B\n; Title: old\n{SMALL}", ["A", "B"]),
    ],
)
def test_titles_go_with_their_boards(text, titles):
    assert [level.title for level in parse(text)] == titles


@pytest.mark.parametrize(
    ("game", "board", "line", "cause"),
    [
        ("Sokoban", "######\n#@$.z#\n######", 2, "unknown symbol 'z'"),
        ("Sokoban", "######\n#@$.\t#\n######", 2, "unknown symbol '\\t'"),
        ("Sokoban", "######\n#@$. #\n#     \n######", 3, "open here"),
        ("Sokoban", "######\n#@$. #\n#### #", 3, "open here"),
        ("Sokoban", "######\n#@$. #\n#  @ #\n######", 3, "needs one player"),
        ("Sokoban", "######\n# $. #\n######", 1, "needs one player"),
        ("Sokoban", "######\n#@$$.#\n######", 1, "has 2 and 1"),
        ("Sokoban", "######\n#@*  #\n######", 1, "nothing to do"),
        ("Sokoban", "######\n#@$#.#\n######", 2, "walled off"),
        ("Sokoban", f"{'#' * 17}\n#@$.{' ' * 12}#\n{'#' * 17}", 1, "17 wide and 3 high"),
        ("Sokoban", f"Tier: hrad\n{SMALL}", 1, "Did you mean 'hard'"),
        ("Sokoban", f"Teir: easy\n{SMALL}", 1, "unknown key 'Teir'"),
        ("Sokoban", f"Tier: easy\n{SMALL}\n\nTier: hard", 1, "two Tier lines"),
        ("Sokoban", "5#|#@$.#|5(#", 1, "unknown symbol '5'"),
        ("Sokoban", "99(99(99#))|#@$.#|5#", 1, "unknown symbol '9'"),
        ("Rulebook", "Rules: exit\nColour: wall red\n####\n#@*#\n####", 2, "unknown key 'Colour'"),
        ("Rulebook", "; Rules: exit\n####\n#@*#\n####", 2, "needs its rules"),
        ("IceSlide", "#####\n#@..#\n#####", 1, "needs one goal"),
        ("IceSlide", SMALL, 2, "unknown symbol '$'"),
        ("SwitchDoor", "a####\n#@B*#\n#####", 2, "door B has no switch"),
        ("SwitchDoor", "#####\n#@=*#\n#####", 2, "no lever"),
        ("Teleporter", "#####\n#@1*#\n#####", 2, "needs two ends"),
        ("Teleporter", "#####\n#@A*#\n#####", 2, "no key"),
        ("Teleporter", "######\n#@aa*#\n######", 2, "needs one key a"),
        ("ColorToggle", "####\n#ox#\n####", 1, "one target colour"),
        ("ColorToggle", "X###\n#xx#\n####", 1, "nothing to do"),
    ],
)
def test_a_malformed_level_is_refused_with_file_line_and_cause(game, board, line, cause):
    (error,) = parse(f"; first\n\n{board}\n", game)
    assert isinstance(error, F3Error)
    assert str(error).startswith(f"my.txt, line {line + 2}: ")
    assert cause in str(error)


def test_other_levels_stay_usable_beside_one_too_large(tmp_path):
    tall = "\n".join(["#####", "#@$.#", *["#   #"] * 14, "#####"])
    path = tmp_path / "set.sok"
    path.write_bytes(f"; é\n{tall}\n\n; à\n{RAGGED}\n".replace("\n", "\r\n").encode("latin-1"))
    with pytest.raises(F3Error, match=r"set\.sok, line 2: .*16x16"):
        gym.make("f3_envs:F3/Sokoban-v0", worlds=f"{path}#0")
    env = gym.make("F3/Sokoban-v0", worlds=f"{path}#1")
    env.reset()
    assert env.unwrapped.solution() == [3, 3]
    assert env.unwrapped.world.level.title == "à"


@pytest.mark.parametrize("name", GAMES)
def test_damaged_text_is_refused_or_gives_a_level_that_reads_back(name):
    game, rng = load_game(name), np.random.default_rng(0)
    clean = game.format(game.authored("classic-3"))
    alphabet = [*{symbol for tile in game.tiles for symbol in tile.symbols}, "\n", "", "9", ";", "é"]
    outcomes = set()
    for _ in range(400):
        text = list(clean)
        for place in rng.integers(clean.index("Tier") + 10, len(text), size=2):
            text[place] = rng.choice(sorted(alphabet))
        for level in parse("".join(text), name):
            outcomes.add(isinstance(level, F3Error))
            if not isinstance(level, F3Error):
                assert contents(parse(game.format(level), name)) == contents([level])
    assert outcomes == {True, False}


def test_an_unusable_level_is_left_out_with_its_cause(tmp_path, caplog):
    (path := tmp_path / "set.sok").write_text(f"{SMALL}\n\n#####\n#@ *#\n#####\n\n{RAGGED}")
    assert [name[-2:] for name in WorldSet(load_game("Sokoban"), path).names] == ["#0", "#2"]
    assert "#1: " in caplog.text and "line 5: there is nothing to do" in caplog.text


@pytest.mark.parametrize(
    ("title", "declared", "saved"),
    [("Склад", "windows-1251", "cp1251"), ("倉庫", "Shift_JIS", "sjis"), ("Café", "ISO-8859-1", "utf-8")],
)
def test_a_slc_collection_is_read_in_its_encoding(title, declared, saved, tmp_path):
    rows = "".join(f"<L>{row}</L>" for row in SMALL.split())
    text = f'<?xml version="1.0" encoding="{declared}"?><C><Level Id="{title}">{rows}</Level></C>'
    (tmp_path / "set.slc").write_bytes(text.encode(saved))
    assert WorldSet(load_game("Sokoban"), tmp_path)[0].level.title == title


def test_too_many_levels_are_refused_before_any_is_read(monkeypatch):
    monkeypatch.setattr("f3_envs.textfiles.MAX_LEVELS", 2)
    monkeypatch.setattr(type(load_game("Sokoban")), "check", None)
    with pytest.raises(F3Error, match="over 2 levels"):
        parse("\n\n".join([SMALL] * 3))


def test_a_long_level_gets_twice_its_fewest_actions_unless_a_limit_is_set(tmp_path):
    row, left, right = "#" + "." * 14 + "#", "#." + "#" * 14, "#" * 14 + ".#"
    maze = ["#*A@" + "." * 11 + "#", *[right, row, left, row] * 2, right, row, left, "#" + "." * 13 + "a#"]
    (path := tmp_path / "long.txt").write_text("\n".join(["#" * 16, *maze, "#" * 16]))
    env = gym.make("F3/Teleporter-v0", worlds=path)
    env.reset()
    solution = env.unwrapped.solution()
    assert len(solution) > 200 and [env.step(action) for action in solution][-1][4]["completed"]

    def steps(**env_args):
        return (
            evaluate(lambda obs: 0, "Teleporter", worlds=path, episodes=1, env_args=env_args)
            .episodes[0]
            .steps
        )

    assert steps() == steps(start_shift=3) == 2 * len(solution) and steps(time_limit=50) == 50
