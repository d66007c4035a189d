import numpy as np
import pytest

from f3_agents import evaluate, train
from f3_agents.zoo.baselines.explorer import ExplorerPolicy
from f3_envs.grid.screen import CELLS, FIRST_CLICK, RESTART, SIDE


def started(actions):
    policy = ExplorerPolicy({"actions": np.array([actions])})
    policy.reset(np.array([0]), np.array([1]))
    return policy


def test_it_completes_easy_mazes_slowly_and_without_training():
    trained = train("explorer", "SwitchDoor", plan="single")
    scores = evaluate(trained.policy, worlds="easy/validation/0..19", episodes=1)
    assert trained.result["steps_used"] == 0
    assert scores.completion == 1 and scores.rhae < 0.15
    assert evaluate(trained.policy, worlds="medium/validation/0..19", episodes=1).completion >= 0.4


def test_it_clicks_a_dead_colour_once():
    frame = np.zeros((1, SIDE, SIDE), np.uint8)
    frame[0, 3, :5], frame[0, 9, 9] = 4, 7
    policy = started(FIRST_CLICK + CELLS)
    actions = [policy.act(frame)[0] for _ in range(50)]
    assert [frame.flat[action - FIRST_CLICK] for action in actions if action >= FIRST_CLICK] == [7, 4, 0]


@pytest.mark.parametrize("key", range(RESTART))
def test_it_walks_back_to_what_it_has_not_tried(key):
    """One key leads on, and any other back to the start. Random keys would need about 4 ** 8 actions."""
    policy, depth = started(FIRST_CLICK), 0
    for _ in range(4 * 8 * 8):
        action = policy.act(np.full((1, SIDE, SIDE), depth, np.uint8))[0]
        depth = depth + 1 if action == key else 0
        if depth == 8:
            break
    assert depth == 8
