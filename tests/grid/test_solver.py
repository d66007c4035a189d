from collections import deque
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from f3_envs.game import Unsolved
from f3_envs.grid import solver
from f3_envs.grid.board import start_position
from f3_envs.grid.play import POSITION
from f3_envs.grid.screen import FIRST_CLICK
from f3_envs.registry import load_game

REFERENCES = {
    "SwitchDoor": [5, 7, 9],
    "Sokoban": [5, 7, 8],
    "ColorToggle": [3, 4, 5],
    "IceSlide": [2, 3, 4],
    "Teleporter": [5, 6, 7],
}
BOXOBAN = Path(__file__).parents[3] / "shared" / "levels" / "boxoban-sample.txt"


def naive_fewest_actions(game, world, twists):
    """Breadth-first search through `env.step`, over the keys and a click on every cell that is no scenery."""
    env = gym.make(f"f3_envs:F3/{game}-v0", worlds=world, obs_mode="cells", twists=twists).unwrapped
    obs, _ = env.reset(seed=0)
    roles = load_game(game).engine(twists=twists).colour_meanings()
    objects = [
        cell for cell, colour in enumerate(obs.flat) if roles[colour] not in ("background", "wall", "floor")
    ]
    actions = [a for a in [*range(FIRST_CLICK), *(FIRST_CLICK + c for c in objects)] if a in env.action_space]
    actions += [FIRST_CLICK] * (FIRST_CLICK in env.action_space)
    queue, seen = deque([(env.get_state(), 0)]), set()
    while queue:
        state, depth = queue.popleft()
        for action in actions:
            env.set_state(state)
            obs, _, ended, _, info = env.step(action)
            if info["completed"]:
                return depth + 1, info["reference_actions"], len(env.solution())
            after = env.get_state()
            key = obs.tobytes() if not twists else after.numbers[8 * POSITION :]
            if not ended and key not in seen:
                seen.add(key)
                queue.append((after, depth + 1))
    raise AssertionError("no win")


@pytest.mark.parametrize("game", REFERENCES)
def test_classic_levels_have_the_published_references(game):
    rules = load_game(game)
    assert [rules.engine().reference(rules.authored(name)) for name in rules.authored_names] == REFERENCES[
        game
    ]


@pytest.mark.parametrize("game", REFERENCES)
@pytest.mark.parametrize(
    "world", ["classic-1", "classic-2", "easy/train/0", "easy/train/1", "medium/train/0"]
)
def test_solver_agrees_with_naive_search(game, world):
    """Positions are told apart by the observation here, so this also fails if it hides state that matters."""
    assert len(set(naive_fewest_actions(game, world, {}))) == 1


@pytest.mark.parametrize(
    ("game", "world", "twists"),
    [
        ("SwitchDoor", "classic-3", {"delay": 2}),
        ("SwitchDoor", "classic-2", {"delay": 1, "repeat": 2, "layout": 3}),
        ("SwitchDoor", "easy/train/2", {"delay": 5}),
        ("ColorToggle", "classic-1", {"delay": 1}),
        ("ColorToggle", "classic-1", {"repeat": 2, "swap": True}),
        ("Sokoban", "classic-3", {"repeat": 2}),
        ("Teleporter", "classic-3", {"repeat": 3}),
    ],
)
def test_references_stay_exact_under_twists(game, world, twists):
    assert len(set(naive_fewest_actions(game, world, twists))) == 1


@pytest.mark.skipif(not BOXOBAN.exists(), reason="the Boxoban sample is not part of the project")
def test_boxoban_counts():
    game = load_game("Sokoban")
    levels = game.parse(BOXOBAN.read_text(), "boxoban")
    assert [game.engine().reference(level) for level in levels] == [23, 44, 21, 30, 28, 49, 29, 31, 32, 22]


def test_a_level_past_the_node_limit_plays_without_a_reference(tmp_path):
    rows = ["#" * 16, *["#" + " " * 14 + "#"] * 14, "#" * 16]
    rows[3], rows[12] = "#@ $ $ $ $ $ $ #", "#  . . . . . . #"
    (tmp_path / "big.xsb").write_text("\n".join(rows))
    env = gym.make("f3_envs:F3/Sokoban-v0", worlds=str(tmp_path / "big.xsb"), time_limit=1)
    env.reset()
    assert env.step(0)[4]["reference_actions"] is None
    with pytest.raises(Unsolved, match=f"limit of {solver.NODE_LIMIT:,} positions"):
        env.unwrapped.solution()


@pytest.mark.parametrize(
    ("game", "board"), [("Sokoban", "#####\n#$@.#\n#####"), ("ColorToggle", "X###\n#ox#\n####")]
)
def test_an_impossible_level_is_told_from_a_hard_one(game, board):
    (level,) = load_game(game).parse(board, "board")
    with pytest.raises(Unsolved, match="cannot be won"):
        load_game(game).engine().solve(level)


def test_color_toggle_finds_the_shortest_of_many_solutions():
    """Turning over a 5x5 square takes 15 clicks. A 4x4 one takes 4, among 16 solutions."""
    game = load_game("ColorToggle")
    for side, fewest in ((4, 4), (5, 15)):
        board = "\n".join(["X" * (side + 2), *["#" + "o" * side + "#"] * side, "#" * (side + 2)])
        (level,) = game.parse(board, "square")
        assert game.engine().reference(level) == fewest
    (level,) = game.parse("X#####\n" + "#oooo#\n" * 4 + "######", "square")
    with pytest.raises(Unsolved, match="limit of 8"):
        game.shortest(level.data, start_position(level.data), node_limit=8)


def test_equal_digests_keep_their_own_solutions():
    game = load_game("Sokoban")
    left, right = game.parse("#####\n#.$@#\n#####\n\n#####\n#@$.#\n#####", "pair")
    assert left.digest == right.digest
    assert not np.array_equal(game.engine().solve(left), game.engine().solve(right))
