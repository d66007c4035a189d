import textwrap

import gymnasium as gym
import numpy as np
import pytest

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
