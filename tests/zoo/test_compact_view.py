import gymnasium as gym
import numpy as np
import pytest

from f3_agents import check_agent, train
from f3_agents.zoo.common.views import ViewSettings, compact
from f3_agents.zoo.common.views.cells import COLOURS, colour_kinds
from f3_agents.zoo.common.views.compact import CompactView
from f3_envs.errors import F3Error
from f3_envs.grid.screen import DOWN, FIRST_CLICK, LEFT, RESTART, RIGHT, SIDE, UP
from f3_envs.registry import load_game

# A game that does not exist: the view is told no more than this of any.
SYMBOLS = " .#@abc"
FLOOR, WALL, A, B, C = (SYMBOLS.index(symbol) for symbol in ".#abc")
KINDS = colour_kinds({0: "background", 1: "floor", 2: "wall", 3: "player"})
VIEW = CompactView(ViewSettings(view="compact"), FIRST_CLICK + SIDE * SIDE, KINDS)


def frame(*lines):
    cells = np.zeros((1, SIDE, SIDE), np.uint8)
    for row, line in enumerate(lines):
        cells[0, row, : len(line)] = [SYMBOLS.index(symbol) for symbol in line]
    return cells


def click(row, column):
    return FIRST_CLICK + SIDE * row + column


def facts(packed, view=VIEW):
    """Each action's inputs, for one observation."""
    tokens = view.tokens(packed)
    rows = zip(tokens.action.tolist(), tokens.starts[:-1], tokens.starts[1:], strict=True)
    return {
        a: dict(zip(tokens.inputs[i:j].tolist(), tokens.value[i:j].tolist(), strict=True)) for a, i, j in rows
    }


def after(first, *steps):
    packed = VIEW.pack(first)
    for action, obs in steps:
        packed = VIEW.pack(obs, packed, np.array([action]))
    return facts(packed)


def test_a_move_is_described_by_what_lies_along_it():
    rows = after(
        frame(
            "#######",
            "#@..a.#",
            "#.##..#",
            "#.##b.#",
            "#######",
        )
    )
    assert rows[UP] == rows[LEFT] == {compact.AHEAD + WALL: 1}
    nearer = {compact.AHEAD + FLOOR: 1, compact.NEARER + B: 1}
    assert rows[RIGHT] == nearer | {compact.NEARER + A: 1, compact.LINE_END + A: 1, compact.FROM_END + B: 1}
    assert rows[DOWN] == nearer | {compact.NEARER + A: -1, compact.LINE_END + WALL: 1, compact.NO_SIDE_WAY: 1}
    assert rows.keys() == {UP, DOWN, LEFT, RIGHT, RESTART, click(1, 4), click(3, 4)}


def test_an_object_ahead_or_beside_is_seen_with_what_lies_beyond_it():
    rows = after(
        frame(
            "######",
            "#....#",
            "#@a.b#",
            "######",
        )
    )
    assert rows[RIGHT].items() >= {compact.BEHIND + FLOOR: 1, compact.BEHIND_NEARER + B: 1}.items()
    rows = after(
        frame(
            "######",
            "#@...#",
            "#.a.b#",
            "######",
        )
    )
    assert rows[DOWN][compact.NEXT_NEARER + B] == 1
    assert compact.NEXT_NEARER + B not in rows[RIGHT]


def test_visits_and_tries_last_until_the_board_changes_and_all_visits_until_a_restart():
    left, right, changed = frame("@.a"), frame(".@a"), frame(".@b")
    walk = [(RIGHT, right), (LEFT, left), (RIGHT, right), (UP, right)]
    rows = after(left, *walk)
    assert [rows[move].get(compact.TRIED) for move in (UP, DOWN, LEFT, RIGHT)] == [1, None, 1, None]
    assert (rows[LEFT][compact.VISITS], rows[LEFT][compact.ALL_VISITS]) == (1, 1)
    assert compact.REVERSES in after(left, walk[0])[LEFT]
    assert compact.REPEATS in after(left, walk[0])[RIGHT]
    back = after(left, *walk, (DOWN, changed))[LEFT]
    assert back.keys() & {compact.TRIED, compact.VISITS, compact.ALL_VISITS} == {compact.ALL_VISITS}
    assert after(left, *walk, (DOWN, changed), (RESTART, left)) == after(left)


def test_a_click_is_remembered_with_whether_it_changed_anything():
    first, second, here = frame("@ab"), frame("@ac"), click(0, 1)
    assert after(first)[here].keys() == {compact.NEW_CLICK + A, compact.TOUCHING + A, compact.CLICK_ON_RIM}
    assert {compact.OLD_CLICK + A, compact.DUD} < after(first, (here, first))[here].keys()
    rows = after(first, (here, first), (here, second))
    assert compact.DUD not in rows[here]
    assert compact.NEW_CLICK + C in rows[click(0, 2)]


def test_a_click_is_compared_with_the_rim_and_without_a_player_there_are_no_moves():
    rows = after(
        frame(
            "a####",
            "#.a.#",
            "#bab#",
            "#.b.#",
            "#####",
        )
    )
    expected = (compact.NEW_CLICK + A, compact.RIM_COLOUR, compact.LIKE_RIM + 1, compact.UNLIKE_RIM + 3)
    assert rows[click(2, 2)] == dict.fromkeys(expected, 1)
    assert min(rows) == RESTART


def test_it_turns_with_the_board():
    view = CompactView(ViewSettings(), 5, colour_kinds(load_game("Sokoban").engine().colour_meanings()))
    envs = gym.make_vec("F3/Sokoban-v0", 12, worlds="medium/train/0..9", obs_mode="cells")
    for obs in envs.reset(seed=0)[0]:
        before, turned = (facts(view.pack(cells[None]), view) for cells in (obs, np.rot90(obs)))
        assert [before[move] for move in (UP, LEFT, DOWN, RIGHT)] == [
            turned[m] for m in (LEFT, DOWN, RIGHT, UP)
        ]


def test_the_busiest_frames_fit_the_room_that_is_set_aside():
    rng, packed = np.random.default_rng(0), np.zeros((300, VIEW.width), np.uint8)
    for _ in range(4):
        obs = rng.integers(4, COLOURS, (300, SIDE * SIDE))
        obs[np.arange(300), rng.integers(SIDE * SIDE, size=300)] = SYMBOLS.index("@")
        packed = VIEW.pack(obs, packed, rng.integers(VIEW.action_count, size=300))
    tokens = VIEW.tokens(packed)
    sizes, clicks = np.diff(tokens.starts), tokens.action >= FIRST_CLICK
    assert sizes[clicks].max() <= compact.MOST_CLICK_ENTRIES
    assert sizes[~clicks].max() <= compact.MOST_MOVE_ENTRIES
    assert tokens.inputs.min() >= 0 and tokens.inputs.max() < VIEW.size


@pytest.mark.parametrize("agent", ["ppo", "dqn", "erl"])
def test_the_gradient_learners_can_use_it(agent):
    check_agent(agent, "F3/SwitchDoor-v0", budget=1003, settings={"view": "compact", "hidden": (8,)})


def test_it_is_refused_off_the_grid():
    with pytest.raises(F3Error, match="compact view is for grid games"):
        train("ga", "F3/SkylineRun-v0", settings={"view": "compact"})
