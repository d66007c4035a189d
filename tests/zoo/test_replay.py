import numpy as np
import pytest

from f3_agents.zoo.common.replay import Replay

ONLY = np.array([0])


def frame(*numbers):
    return np.array(numbers, np.uint8)[:, None]


def play(replay, numbers, ending=None):
    """One slot sees each number, and earns it."""
    for number in numbers:
        terminated = np.array([ending == "terminated" and number == numbers[-1]])
        replay.add(ONLY, frame(number), np.array([number % 5]), np.array([float(number)]), terminated)
    if ending == "truncated":
        replay.cut_off(ONLY, frame(99))


def contents(replay, steps, gamma=0.5):
    batch = replay.sample(4000, steps, gamma)
    assert (batch.actions == batch.packed[:, 0] % 5).all()
    rows = zip(batch.packed[:, 0], batch.returns, batch.reached[:, 0], batch.discounts, strict=True)
    return {
        int(seen): (total, int(reached) if scale else None, scale) for seen, total, reached, scale in rows
    }


def test_termination_does_not_bootstrap():
    replay = Replay(100, 1, 1, 0)
    play(replay, [1, 2, 4], "terminated")
    play(replay, [8])
    assert contents(replay, 2) == {1: (2, 4, 0.25), 2: (4, None, 0), 4: (4, None, 0)}


def test_truncation_bootstraps_from_the_last_observation_and_not_from_the_next_episode():
    replay = Replay(100, 1, 1, 0)
    play(replay, [1, 2, 4], "truncated")
    play(replay, [8])
    assert contents(replay, 2) == {1: (2, 4, 0.25), 2: (4, 99, 0.25), 4: (4, 99, 0.5)}


def test_nothing_is_sampled_until_a_transition_is_whole():
    replay = Replay(100, 1, 1, 0)
    assert replay.sample(1, 3, 0.5) is None
    play(replay, [1])
    assert replay.sample(1, 3, 0.5) is None
    play(replay, [2])
    assert contents(replay, 3) == {1: (1, 2, 0.5)}


def test_a_slot_that_idled_while_the_ring_turned_links_to_no_other_episode():
    replay = Replay(8, 1, 2, 0)
    idler = np.array([1]), frame(200), np.array([0]), np.zeros(1), np.array([False])
    replay.add(*idler)
    play(replay, range(1, 12))
    replay.add(*idler)
    assert contents(replay, 1) == {number: (number, number + 1, 0.5) for number in range(5, 11)}


@pytest.mark.parametrize("count", [3, 30])
def test_a_restored_replay_goes_on_alike(count):
    first, second = Replay(8, 1, 1, 0), Replay(8, 1, 1, 1)
    play(first, range(count))
    second.restore(first.to_tree())
    for replay in (first, second):
        play(replay, [40, 41])
    np.testing.assert_equal(first.sample(50, 3, 0.9), second.sample(50, 3, 0.9))
