import gymnasium
import pytest

from f3_envs import F3Error, TextGame
from f3_envs.boardtext import SYMBOLS
from f3_envs.textgame import INVALID

GRIDS = ("IceSlide", "SwitchDoor", "Sokoban", "ColorToggle", "Teleporter", "Rulebook")
COLOURS = "Colours: background black, wall slate, floor white, player blue, exit green"
BOARD = "#######\n#@..{}*#\n#.....#\n#######\n"


def cells(text):
    header, *rows = text.rpartition("Turns left")[2].splitlines()[1:]
    return {
        (int(row.split()[0]), int(column)): symbol
        for row in rows
        for column, symbol in zip(header.split(), row.split()[1:], strict=True)
    }


@pytest.fixture
def corridor(tmp_path):
    (tmp_path / "a.txt").write_text(f"Rules: exit\n{COLOURS}\n{BOARD.format('.')}")
    game = TextGame("Rulebook", tmp_path / "a.txt", campaign=1, turns=3)
    game.reset()
    return game


def test_a_turn_lists_each_change_and_stops_where_nothing_changes(corridor):
    assert corridor.move("RUR").splitlines()[:3] == [
        "R: (7,5) n>A, (7,6) A>n",
        "U: nothing changed",
        "The rest of your moves were not played.",
    ]
    assert corridor.move("RRRL").splitlines()[2:5] == [
        "R: (7,8) n>A, (7,9) Y>n",
        "The rest of your moves were not played.",
        "You won level 1.",
    ]
    assert corridor.done and corridor.scores == [pytest.approx((4 / 5) ** 2)]
    with pytest.raises(F3Error, match="reset"):
        corridor.move("R")


@pytest.mark.parametrize(
    "reply",
    [
        "rrrr",
        "R, R, R, R.",
        "right RIGHT r R",
        "Up is a wall.\r\n**Moves:** `RRRR`\r\nThat wins.",
        "So:\n```\nRRRR\n```",
    ],
)
def test_replies_as_models_write_them(corridor, reply):
    corridor.move(reply)
    assert corridor.scores == [1.0]


def test_an_invalid_reply_costs_a_turn_and_no_move(corridor):
    answers = [corridor.move(reply) for reply in ("RRRR, I guess", "RRRR C(7,7)", "")]
    assert all(answer.startswith(INVALID) for answer in answers)
    assert "Moves used: 0. Turns left: 1." in answers[1] and "ran out of turns" in answers[2]
    assert corridor.scores == [0.0]


def test_clicks_use_the_boards_labels_and_stay_on_the_screen():
    game = TextGame("ColorToggle", "easy/train/0", campaign=1)
    before, env = cells(game.reset()), gymnasium.make("F3/ColorToggle-v0", worlds="easy/train/0").unwrapped
    env.reset()
    row, column = divmod(env.solution()[0] - 5, 16)
    assert cells(game.move(f"click {row} {column}"))[row, column] != before[row, column]
    assert game.move("C(16,0)").startswith(INVALID) and game.move("C(1,100)").startswith(INVALID)


def test_the_text_hides_the_rules_unless_they_are_told(tmp_path):
    (tmp_path / "a.txt").write_text(f"Rules: exit\n{COLOURS}, mark red\n{BOARD.format(',')}")
    (tmp_path / "b.txt").write_text(f"Rules: exit, ice near\n{COLOURS}, ice red\n{BOARD.format('~')}")

    def first(name, told):
        return TextGame("Rulebook", tmp_path / name, campaign=1, told_rules=told).reset()

    assert first("a.txt", False) == first("b.txt", False)
    assert "ice (M)" in first("b.txt", True) and "ice (M)" not in first("a.txt", True)


def test_told_rules_name_the_symbols_of_the_campaigns_own_palette():
    game, players = TextGame("Sokoban", "easy/train/3", told_rules=True), set()
    for seed in range(4):
        text = game.reset(seed)
        player, box = (text.partition(f" {thing} (")[2][0] for thing in ("player", "box"))
        board = list(cells(text).values())
        assert (board.count(player), board.count(box)) == (1, 1) and text == game.reset(seed)
        players.add(player)
    assert len(players) > 1


@pytest.mark.parametrize("name", GRIDS)
def test_ansi_shows_every_cell_of_the_observation_but_the_margin(name):
    env = gymnasium.make(f"F3/{name}-v0", worlds="easy/train/1", render_mode="ansi", obs_mode="frame")
    frame = env.reset(seed=0)[0][::4, ::4]
    shown = cells(f"Turns left\n{env.render()}")
    assert len(shown) < 16 * 16
    assert all(shown.get(divmod(k, 16), SYMBOLS[frame[0, 0]]) == SYMBOLS[c] for k, c in enumerate(frame.flat))
    assert name != "Rulebook" or TextGame(name, "easy/train/1").reset().endswith(env.render())


def test_other_games_have_no_text():
    with pytest.raises(F3Error, match="Only grid games"):
        TextGame("SkylineRun")
    with pytest.raises(F3Error, match="render_mode"):
        gymnasium.make("F3/SkylineRun-v0", render_mode="ansi")
