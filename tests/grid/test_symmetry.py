import gymnasium as gym
import numpy as np
import pytest

from f3_agents import train
from f3_envs import F3Error
from f3_envs.grid.screen import DOWN, FIRST_CLICK, LEFT, RIGHT, UP
from f3_envs.registry import GAMES, load_game

GRIDS = [env_id for env_id in GAMES if load_game(env_id).family == "grid"]
TURNS = [lambda a, k=k, m=m: np.rot90(a[::m], k) for k in range(4) for m in (1, -1)]


def turned_action(turn, action):
    """Found by turning a picture of it."""
    if action >= FIRST_CLICK:
        return FIRST_CLICK + turn(np.arange(256).reshape(16, 16) == action - FIRST_CLICK).argmax()
    compass = np.array([[4, UP, 4], [LEFT, 4, RIGHT], [4, DOWN, 4]])
    return compass[turn(compass == action)][0]


@pytest.mark.parametrize("twists", [{}, {"layout": 3, "counter": True}])
@pytest.mark.parametrize("env_id", GRIDS)
def test_an_episode_is_the_plain_one_turned_with_its_actions(env_id, twists):
    options = {"worlds": "medium/train/0", "twists": twists, "full_action_space": True}
    plain, env = gym.make(env_id, **options), gym.make(env_id, symmetry="random", **options)
    met = set()
    for seed in range(40):
        first, shown = plain.reset(seed=seed)[0], env.reset(seed=seed)[0]
        (turn,) = [turn for turn in TURNS if np.array_equal(turn(first), shown)]
        met.add(turn)
        offered = [turned_action(turn, a) for a in np.flatnonzero(plain.unwrapped.action_masks())]
        assert sorted(offered) == np.flatnonzero(env.unwrapped.action_masks()).tolist()
        for action in plain.unwrapped.solution():
            (usual, paid, *_), (obs, reward, *_, info) = (
                plain.step(action),
                env.step(turned_action(turn, action)),
            )
            assert np.array_equal(obs, turn(usual)) and reward == paid
        assert info["completed"]
    assert len(met) == 8


def test_a_turn_lasts_a_campaign():
    options = {"campaign": 3, "time_limit": 1, "obs_mode": "cells"}
    plain, turned = (gym.make_vec("F3/Sokoban-v0", 16, **options | o) for o in ({}, {"symmetry": "random"}))
    usual, shown = (
        np.stack([envs.reset(seed=0)[0], *(envs.step(np.full(16, 4))[0] for _ in range(2))], -1)
        for envs in (plain, turned)
    )
    assert all(any(np.array_equal(turn(a), b) for turn in TURNS) for a, b in zip(usual, shown, strict=True))
    assert not np.array_equal(usual, shown)


def test_it_is_recorded_and_left_out_of_judging():
    env_args = {"symmetry": "random", "time_limit": 9}
    trained = train("ppo", "SwitchDoor", plan="single", budget=300, boundaries=1, env_args=env_args)
    assert trained.result["conditions"]["trained_under"] == {"symmetry": "random"}
    assert "symmetry" not in trained.policy.recipe.env_args


def test_bad_values_and_solutions_are_refused():
    with pytest.raises(F3Error, match="symmetry must be 'random' or left out, not True"):
        gym.make("F3/Sokoban-v0", symmetry=True)
    env = gym.make("F3/Sokoban-v0", symmetry="random")
    env.reset(seed=0)
    with pytest.raises(F3Error, match="turned its own way"):
        env.unwrapped.solution()
