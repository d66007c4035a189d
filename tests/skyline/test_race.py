import itertools

import gymnasium as gym
import numpy as np
import pytest
from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test

from examples import self_play
from f3_envs import F3Error
from skyline import race
from skyline.layout import SCALARS, TILES

OPTIONS = {"worlds": "medium/train/0..4", "time_limit": 150}
FLAT = "\n".join(["@" + "." * 58 + "G", "#" * 60])
STAND, LEFT, RIGHT, JUMP, JUMP_RIGHT = 0, 1, 2, 3, 5


def key_lists(runners, seed=0):
    return np.random.default_rng(seed).choice(6, (runners, 150), p=[0.1, 0.15, 0.35, 0.05, 0.05, 0.3])


def run(env, keys, **reset):
    """Each runner's observations and rewards."""
    env.reset(**reset)
    history = [[] for _ in keys]
    for step in range(len(keys[0])):
        if env.agents:
            obs, rewards, *_ = env.step({agent: keys[int(agent[-1])][step] for agent in env.agents})
            for agent in obs:
                history[int(agent[-1])].append((obs[agent].tobytes(), rewards[agent]))
    return history


def test_pettingzoos_own_tests_pass(capsys):
    parallel_api_test(race.parallel_env(8, sticky=0.25, **OPTIONS), 200)
    api_test(race.env(3, **OPTIONS), 200)
    parallel_seed_test(lambda: race.parallel_env(2, sticky=0.25, **OPTIONS), 100)
    seed_test(lambda: race.env(2, sticky=0.25, **OPTIONS), 100)
    assert capsys.readouterr().out.count("Passed") == 2


@pytest.mark.parametrize("chance", [{}, {"sticky": 0.25, "skill": "casual"}])
def test_a_ghost_plays_exactly_the_single_player_game(chance):
    keys, world = key_lists(3), {"world": "district-02"}
    ghosts = run(race.parallel_env(3, ghosts=True, **OPTIONS, **chance), keys, seed=5, options=world)
    for index, history in enumerate(ghosts):
        single = gym.make("F3/SkylineRun-v0", **OPTIONS, **chance)
        single.reset(seed=5 + index, options=world)
        steps = [single.step(action) for action in keys[index][: len(history)]]
        assert history == [(obs.tobytes(), reward) for obs, reward, *_ in steps]
        assert steps[-1][2] or steps[-1][3]


def test_no_runner_is_favoured_by_its_index():
    keys, env = key_lists(4), race.parallel_env(4, **OPTIONS)
    first = run(env, keys, seed=0)
    assert first != run(race.parallel_env(4, ghosts=True, **OPTIONS), keys, seed=0), "they must bump"
    for order in itertools.permutations(range(4)):
        assert run(env, keys[list(order)], seed=0) == [first[index] for index in order]


def scalar(history, name):
    return [np.frombuffer(obs, np.float32)[TILES + SCALARS.index(name)] for obs, _ in history]


def test_runners_shove_and_bounce_off_each_other(tmp_path):
    (tmp_path / "flat.txt").write_text(FLAT)
    env = race.parallel_env(2, worlds=tmp_path / "flat.txt")
    ahead = [RIGHT] * 4 + [STAND] * 36
    standing, _ = run(env, [ahead, [STAND] * 8 + [RIGHT] * 32], seed=0)
    assert max(scalar(standing, "speed_x")[9:]) > 0
    hop = [STAND] * 8 + [JUMP] * 5 + [JUMP_RIGHT] * 27  # comes down on the other's head
    for ghosts in (False, True):
        env = race.parallel_env(2, worlds=tmp_path / "flat.txt", ghosts=ghosts)
        assert max(scalar(run(env, [ahead, hop], seed=0)[1], "launched")) == (not ghosts)


def test_places_go_by_finishing_tick_and_ties_share(tmp_path):
    (tmp_path / "flat.txt").write_text(FLAT)
    env = race.parallel_env(4, worlds=tmp_path / "flat.txt", ghosts=True)
    run(env, [[LEFT] * 150, [STAND] * 5 + [RIGHT] * 145, [RIGHT] * 150, [RIGHT] * 150], seed=0)
    assert [(info["place"], info["completed"]) for info in env.standings().values()] == [
        (4, False),
        (3, True),
        (1, True),
        (1, True),
    ]
    assert env.agents == ["runner_0"]


def test_misuse_gets_a_clear_error():
    with pytest.raises(F3Error, match="from 2 to 8"):
        race.parallel_env(9)
    env = race.parallel_env(2, **OPTIONS)
    with pytest.raises(F3Error, match="reset"):
        env.step({})
    env.reset()
    with pytest.raises(F3Error, match="no action for runner_1"):
        env.step({"runner_0": 0})
    with pytest.raises(F3Error, match="out of range"):
        env.step({"runner_0": 0, "runner_1": 6})


def test_the_self_play_example_learns_to_run():
    assert (
        self_play.mean_progress(self_play.train(races=25))
        > self_play.mean_progress(np.zeros((443, 6))) + 0.05
    )
