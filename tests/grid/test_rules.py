"""Each rule, with the board drawn before and after."""

import textwrap

import gymnasium as gym
import numpy as np
import pytest

from f3_envs.grid.screen import DOWN, FIRST_CLICK, LEFT, PALETTE, RESTART, RIGHT, UP
from f3_envs.registry import load_game

KEYS = {"u": UP, "d": DOWN, "l": LEFT, "r": RIGHT, "R": RESTART}
ONLY_IN_PLAY = {
    "player_on_portal": "&",
    "player_on_open_gate": "&",
    "player_on_shut_gate": "%",
    "held_key_a": "k",
    "held_key_b": "K",
}


class Table:
    """A level in play, whose board is read back from the observation alone."""

    def __init__(self, folder, game, board, **options):
        path = folder / "level.txt"
        path.write_text(textwrap.dedent(board))
        self.env = gym.make(f"f3_envs:F3/{game}-v0", worlds=str(path), obs_mode="cells", **options)
        self.obs, self.info = self.env.reset(seed=0)
        rows, columns = np.nonzero(self.obs != self.obs[0, 0])
        self.area = np.s_[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]
        tiles = load_game(game).tiles
        symbols = {tile.role: tile.symbols[:1] for tile in reversed(tiles)} | ONLY_IN_PLAY
        roles = load_game(game).engine().colour_meanings()
        self.symbols = {colour: symbols[role] for colour, role in roles.items()}

    def play(self, *actions):
        """Letters are keys, and a (row, column) is a click on the board."""
        for action in actions:
            if isinstance(action, tuple):
                row, column = action[0] + self.area[0].start, action[1] + self.area[1].start
                numbers = [FIRST_CLICK + 16 * row + column]
            else:
                numbers = [KEYS[key] for key in action]
            for number in numbers:
                self.obs, self.reward, self.ended, self.cut_short, self.info = self.env.step(number)
        return self

    @property
    def rows(self):
        return ["".join(self.symbols[colour] for colour in row) for row in self.obs[self.area]]


@pytest.fixture
def table(tmp_path):
    return lambda game, board, **options: Table(tmp_path, game, board, **options)


def corridor(row):
    return f"{'#' * len(row)}\n{row}\n{'#' * len(row)}"


@pytest.mark.parametrize(
    ("game", "before", "actions", "after", "outcome"),
    [
        ("IceSlide", "#*@...#", ["r"], "#*...@#", None),
        ("IceSlide", "#*@..?#", ["r"], "#*..@?#", None),
        ("IceSlide", "#*@.o.#", ["r"], "#*..+.#", None),
        ("IceSlide", "#*@.o.#", ["rr"], "#*..o@#", None),
        ("IceSlide", "#*@.x.#", ["r"], "#*..x.#", "lost"),
        ("IceSlide", "#.*..@#", ["l"], "#.@...#", "won"),
        ("IceSlide", "#*@...#", ["rR"], "#*@...#", None),
        ("SwitchDoor", "a@A.B*b", ["r"], "a@A.B*b", None),
        ("SwitchDoor", "a@A.B*b", [(1, 0)], "a@..B*b", None),
        ("SwitchDoor", "a@A.B*b", [(1, 6)], "a@A..*b", None),
        ("SwitchDoor", "a@A.A*?", [(1, 0), (1, 0)], "a@...*?", None),
        ("SwitchDoor", "a@A.A*?", [(1, 6), (1, 2), (1, 1)], "a@A.A*?", None),
        ("SwitchDoor", "a@A.B*b", [(1, 0), (1, 6), "rrrr"], "a....@b", "won"),
        ("SwitchDoor", "/@=.:*#", [(1, 0)], "/@:.=*#", None),
        ("SwitchDoor", "/@=.:*#", [(1, 0), "r"], "/.&.=*#", None),
        ("SwitchDoor", "/@=.:*#", [(1, 0), "r", (1, 0)], "/.%.:*#", None),
        ("SwitchDoor", "/@=.:*#", [(1, 0), "r", (1, 0), "rl"], "/.=@:*#", None),
        ("Sokoban", "#@$ . #", ["r"], "# @$. #", None),
        ("Sokoban", "#@$ . #", ["rl"], "#@ $. #", None),
        ("Sokoban", "#@$ . #", ["rr"], "#  @* #", "won"),
        ("Sokoban", "#@$$..#", ["r"], "#@$$..#", None),
        ("Sokoban", "#.@$?##", ["r"], "#.@$?##", None),
        ("Sokoban", "#@* $.#", ["r"], "# +$$.#", None),
        ("ColorToggle", "Xooooo#", [(1, 2)], "xxxxoo#", None),
        ("ColorToggle", "Xoo.oo#", [(1, 2), (1, 2)], "xoo.oo#", None),
        ("ColorToggle", "Xoo.oo?", [(1, 0), (1, 3), (1, 6), "udlr"], "xoo.oo?", None),
        ("ColorToggle", "Xooxoo#", [(1, 2), (1, 4)], "xxxxxx#", "won"),
        ("ColorToggle", "Oxxx.o#", [(1, 2)], "oooo.o#", "won"),
        ("ColorToggle", "Oxo.xx#", [(1, 1), (1, 1)], "oxo.xx#", None),
        ("ColorToggle", "Ooo.xx#", [(1, 1)], "oxx.xx#", None),
        ("Teleporter", "#@1#1.*#", ["r"], "#.1#&.*#", None),
        ("Teleporter", "#@1#1.*#", ["rl"], "#.1#&.*#", None),
        ("Teleporter", "#@1#1.*#", ["rrl"], "#.&#1.*#", None),
        ("Teleporter", "#@2121*#", ["r"], "#.21&1*#", None),
        ("Teleporter", "#a@A.*#", ["r"], "#a@A.*#", None),
        ("Teleporter", "#a@AA*#", ["lrrrr"], "#....@#", "won"),
        ("Teleporter", "#ba@B*#", ["lrr"], "#b.@B*#", None),
    ],
)
def test_rule(table, game, before, actions, after, outcome):
    played = table(game, corridor(before)).play(*actions)
    assert played.rows[1] == after
    assert played.ended == (outcome is not None)
    assert played.info["completed"] == (outcome == "won")


def test_a_click_reaches_four_neighbours_and_no_diagonal(table):
    board = """
        X####
        #ooo#
        #ooo#
        #ooo#
        #####"""
    assert table("ColorToggle", board).play((2, 2)).rows[1:4] == ["#oxo#", "#xxx#", "#oxo#"]


def test_held_keys_show_in_the_wall(table):
    played = table("Teleporter", corridor("#@ba.*#"))
    assert played.play("r").rows[0] == "#K#####"
    assert played.play("r").rows[0] == "kK#####"
    assert played.play("R").rows[:2] == ["#######", "#@ba.*#"]


def test_reward_is_visible_progress_less_a_cost_plus_completion(table):
    played = table("Sokoban", corridor("#.$@$.#"))
    assert played.play("u").reward == pytest.approx(-0.01)
    assert played.play("l").reward == pytest.approx(0.49)
    assert played.play("R").reward == pytest.approx(-0.51)
    assert played.play("lrr").reward == pytest.approx(1.49)
    assert played.info["progress"] == 1
    assert played.info["reference_actions"] == 3


def test_delay_holds_a_click_back_unseen(table):
    played = table("SwitchDoor", corridor("a@A.*#"), twists={"delay": 2})
    assert played.play((1, 0)).rows[1] == "a@A.*#"
    waiting = played.env.unwrapped.get_state()
    assert played.play("u").rows[1] == "a@A.*#"
    assert played.play("u").rows[1] == "a@..*#"
    played.env.unwrapped.set_state(waiting)
    assert played.play("uu").rows[1] == "a@..*#"
    assert played.play("R", (1, 0), "Ruuu").rows[1] == "a@A.*#"


@pytest.mark.parametrize(
    ("game", "before", "use", "after"),
    [
        ("SwitchDoor", "a@A.*#", (1, 0), "a@..*#"),
        ("Sokoban", "#@$ .#", "r", "# @$.#"),
        ("Teleporter", "#@1#1*#", "r", "#.1#&*#"),
        ("ColorToggle", "Xoooo#", (1, 1), "xxxoo#"),
    ],
)
def test_repeat_needs_three_uses(table, game, before, use, after):
    played = table(game, corridor(before), twists={"repeat": 3})
    start = played.rows
    assert played.play(use, "u", use).rows == start
    assert played.play(use).rows[1] == after


def test_another_mechanism_starts_the_count_again(table):
    played = table("SwitchDoor", corridor("a@AB*b"), twists={"repeat": 2})
    assert played.play((1, 0), (1, 5), (1, 0)).rows[1] == "a@AB*b"


def test_slip_fails_its_share_of_actions(table):
    played = table("Teleporter", corridor("#*.@.#"), twists={"slip": 0.25}, time_limit=10_000)
    failures = 0
    for _ in range(2000):
        before = played.rows[1]
        failures += played.play("r" if before == "#*.@.#" else "l").rows[1] == before
    assert failures / 2000 == pytest.approx(0.25, abs=0.03)


@pytest.mark.parametrize("game", ["IceSlide", "ColorToggle"])
def test_the_three_observations_agree(game):
    def look(mode):
        return gym.make(f"f3_envs:F3/{game}-v0", worlds="hard/train/0", obs_mode=mode).reset(seed=0)[0]

    assert np.array_equal(look("frame"), look("cells").repeat(4, axis=0).repeat(4, axis=1))
    assert np.array_equal(look("rgb"), PALETTE[look("frame")])
