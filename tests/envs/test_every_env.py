"""What every registered game inherits."""

import copy
import dataclasses
import pickle
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.env_checker import check_env as sb3_check_env

from f3_envs import F3Error
from f3_envs.registry import GAMES, load_game
from f3_envs.worlds.generation import split_of
from f3_envs.worlds.sets import WorldSet

FEW = ["easy/train/0..5", "medium/train/0..2"]

every_env = pytest.mark.parametrize("env_id", GAMES)


def play(env, actions):
    steps = []
    for action in actions:
        steps.append(env.step(action))
        if steps[-1][2] or steps[-1][3]:
            break
    return steps


@every_env
def test_checkers_pass_without_warnings(env_id):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gym.make(env_id, worlds=FEW).unwrapped)
        sb3_check_env(gym.make(env_id, worlds=FEW))


@every_env
@pytest.mark.parametrize(("mode", "threads"), [(AutoresetMode.NEXT_STEP, 1), (AutoresetMode.SAME_STEP, 2)])
def test_vector_env_equals_single_envs(env_id, mode, threads):
    options = {"worlds": FEW, "sticky": 0.25, "time_limit": 40}
    native = gym.make_vec(env_id, 6, autoreset_mode=mode, threads=threads, **options)
    singles = gym.make_vec(env_id, 6, "sync", vector_kwargs={"autoreset_mode": mode}, **options)
    assert np.array_equal(native.reset(seed=3)[0], singles.reset(seed=3)[0])
    native.action_space.seed(0)
    endings = 0
    for _ in range(130):
        actions = native.action_space.sample()
        *ours, info = native.step(actions)
        *theirs, expected = singles.step(actions)
        assert all(np.array_equal(a, b) for a, b in zip(ours, theirs, strict=True))
        assert_same_info(info, expected)
        endings += (ours[2] | ours[3]).sum()
    assert endings >= 18


def assert_same_info(info, expected):
    assert info.keys() == expected.keys()
    for key in (key for key in info if not key.startswith("_")):
        mask = expected[f"_{key}"]
        assert np.array_equal(info[f"_{key}"], mask)
        if key == "final_info":
            assert_same_info(info[key], expected[key])
        else:
            assert all(
                np.array_equal(a, b) for a, b in zip(info[key][mask], expected[key][mask], strict=True)
            )


@every_env
def test_solution_wins_authored_and_generated_worlds(env_id):
    game = load_game(env_id)
    numbers = np.random.default_rng(0).integers(1000, size=8)
    sample = [f"{tier}/{'test' if tier == 'novel' else 'train'}/{n}" for tier in game.tiers for n in numbers]
    env = gym.make(env_id)
    for world in (*game.authored_names, *sample):
        env.reset(options={"world": world})
        actions = env.unwrapped.solution()
        steps = play(env, actions)
        _, _, terminated, truncated, info = steps[-1]
        assert (len(steps), terminated, truncated) == (len(actions), True, False), world
        assert (info["world"], info["completed"], info["progress"], info.get("deaths", 0)) == (
            world,
            True,
            1,
            0,
        )
        assert info.get("reference_actions", len(actions)) == len(actions)


@every_env
def test_the_digest_decides_the_split(env_id):
    for split in ("train", "validation", "test"):
        worlds = WorldSet(load_game(env_id), f"easy/{split}/0..4")
        assert {split_of(world.digest) for world in worlds} == {split}


def test_a_state_from_mid_jump_replays_identically_with_sticky_actions():
    env = gym.make("F3/SkylineRun-v0", worlds="district-02", sticky=0.25, skill="casual")
    env.reset(seed=1)
    obs = env.step(5)[0]
    while obs[432 + 2]:
        obs = env.step(5)[0]
    state, actions = (
        env.unwrapped.get_state(),
        np.random.default_rng(0).choice([2, 5, 1], 200, p=[0.5, 0.4, 0.1]),
    )
    first = play(env, actions)
    other = gym.make("F3/SkylineRun-v0", sticky=0.25, skill="casual").unwrapped
    assert np.array_equal(other.set_state(pickle.loads(pickle.dumps(state))), obs)
    env.unwrapped.set_state(state)
    assert data_equivalence(play(env, actions), first, exact=True)
    assert data_equivalence([s[:4] for s in play(other, actions)], [s[:4] for s in first], exact=True)


@every_env
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_goes_on_as_the_original_does(env_id, clone):
    env = gym.make(env_id, worlds=FEW, sticky=0.5)
    env.reset(seed=0)
    env.step(4)
    twin = clone(env)
    assert data_equivalence(play(twin, [2, 1, 3, 0] * 5), play(env, [2, 1, 3, 0] * 5))
    assert data_equivalence(twin.reset(), env.reset())


def test_a_vector_env_returns_to_its_state():
    envs = gym.make_vec("F3/IceSlide-v0", 4, worlds=FEW, sticky=0.3, time_limit=5)
    envs.reset(seed=0)
    actions = np.random.default_rng(0).integers(5, size=(25, 4))
    for row in actions[:5]:
        envs.step(row)
    state, first = envs.get_state(), [envs.step(row)[:4] for row in actions]
    envs.set_state(state)
    assert data_equivalence([envs.step(row)[:4] for row in actions], first)


def test_sticky_actions_leave_the_order_of_worlds_alone():
    def worlds(sticky):
        env = gym.make("F3/IceSlide-v0", worlds=FEW, sticky=sticky)
        env.reset(seed=5)
        return [(play(env, [4] * 9), env.reset()[1]["world"])[1] for _ in range(12)]

    assert worlds(0.5) == worlds(0.0)
    assert len(set(worlds(0.0))) > 3


@every_env
def test_the_time_limit_truncates(env_id):
    env = gym.make(env_id, worlds=FEW, time_limit=3)
    env.reset(seed=0)
    idle = 0 if "Skyline" in env_id else 4
    assert [step[2:4] for step in play(env, [idle] * 9)] == [(False, False)] * 2 + [(False, True)]


def test_a_sampler_picks_each_next_world():
    envs = gym.make_vec("F3/IceSlide-v0", 2, worlds=FEW, time_limit=1, autoreset_mode="same_step")
    assert (envs.worlds[7].name, envs.worlds[7].tier) == ("medium/train/1", "medium")
    envs.set_world_sampler(lambda slot: [7, "easy/train/2"][slot])
    envs.reset(seed=0)
    info = envs.step(np.array([4, 4]))[4]
    assert (info["world"].tolist(), info["world_index"].tolist()) == (
        ["medium/train/1", "easy/train/2"],
        [7, 2],
    )


@every_env
def test_misuse_gets_a_clear_error(env_id):
    env = gym.make(env_id, worlds=FEW, time_limit=1).unwrapped
    for early in (lambda: env.step(0), env.solution, env.get_state):
        with pytest.raises(F3Error, match=r"Call reset\(\)"):
            early()
    env.reset(seed=0)
    for action in (-1, int(env.action_space.n), 1.5, "up", None, 2**70):
        with pytest.raises(F3Error, match="out of range"):
            env.step(action)
    state = env.get_state()
    with pytest.raises(F3Error, match="altered"):
        env.set_state(dataclasses.replace(state, numbers=b"\x7f" * len(state.numbers)))
    other = gym.make("F3/IceSlide-v0" if "Skyline" in env_id else "F3/SkylineRun-v0", worlds=FEW).unwrapped
    with pytest.raises(F3Error, match="This state is from"):
        other.set_state(state)
    env.step(0)
    with pytest.raises(F3Error, match="episode has ended"):
        env.step(0)


@pytest.mark.parametrize(
    ("actions", "message"),
    [([0, 5], "out of range"), ([-1, 0], "out of range"), ([0], "Expected 2"), ([0.0, np.nan], "NaN")],
)
def test_bad_vector_actions_change_nothing(actions, message):
    envs = gym.make_vec("F3/IceSlide-v0", 2, worlds=FEW)
    with pytest.raises(F3Error, match=r"Call reset\(\)"):
        envs.step(np.array([0, 0]))
    envs.reset(seed=0)
    before = envs.get_state()
    with pytest.raises(F3Error, match=message):
        envs.step(actions)
    assert envs.get_state() == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sticky": 2}, "probability"),
        ({"time_limit": 0}, "time_limit"),
        ({"worlds": []}, "empty"),
        ({"worlds": "classic-1", "split": "test"}, "not both"),
        ({"plan": "single", "split": "validation"}, "no validation worlds"),
        ({"plan": "procedurl"}, "Did you mean 'procedural'"),
        ({"obs_mod": "frame"}, "obs_mode"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(F3Error, match=message):
        gym.make("F3/IceSlide-v0", **options)
