"""The options and worlds that shifts are made of."""

import gymnasium as gym
import numpy as np
import pytest

from f3_envs import F3Error
from f3_envs.grid.board import HEIGHT, WIDTH
from f3_envs.grid.games.rulebook.registry import HELD_OUT
from f3_envs.grid.games.rulebook.rule_sets import RuleSet
from f3_envs.registry import GAMES, load_game
from f3_envs.worlds.sets import WorldSet
from skyline import fields as f

GRIDS = [env_id for env_id in GAMES if load_game(env_id).view == "grid"]


@pytest.mark.parametrize("env_id", GRIDS)
def test_novel_worlds_are_unlike_any_tier_and_replay_to_a_win(env_id):
    game, env = load_game(env_id), gym.make(env_id, worlds="novel/test/0..7").unwrapped
    largest = max(game.recipes[tier].sides[1] for tier in game.tiers)
    for index, world in enumerate(env.worlds):
        env.reset(options={"world": index})
        assert [env.step(action)[4]["completed"] for action in env.solution()][-1]
        if game.name == "Rulebook":
            assert {choice.rule for choice in RuleSet.of(world.level.data).choices} & set(HELD_OUT)
        else:
            assert min(world.level.data[[HEIGHT, WIDTH]]) > largest
        assert game.parse(game.format(world.level), "")[0].digest == world.digest
    with pytest.raises(F3Error, match="only test worlds"):
        WorldSet(game, "novel/train/0")


def test_a_palette_for_each_episode_holds_within_it_and_differs_between_them():
    plain, env = (
        gym.make(GRIDS[2], worlds="classic-3", obs_mode="cells", twists=t)
        for t in ({}, {"palette": "random"})
    )
    palettes = []
    for seed in (0, 1, 2, 0):
        frames = [[each.reset(seed=seed)[0], each.step(3)[0], each.step(3)[0]] for each in (plain, env)]
        pairs = set(zip(*(np.ravel(side).tolist() for side in frames), strict=True))
        assert len(pairs) == len(dict(pairs)) == len(set(dict(pairs).values()))
        palettes.append(frozenset(pairs))
    assert len(set(palettes)) == 3 and palettes[0] == palettes[3]


def test_under_a_layout_for_each_episode_clicks_follow_the_drawing():
    env, firsts = (
        gym.make(GRIDS[3], worlds="medium/train/0", obs_mode="cells", twists={"layout": "random"}),
        set(),
    )
    nodes = [
        colour
        for colour, role in env.unwrapped.worlds.game.engine().colour_meanings().items()
        if "node" in role
    ]
    for seed in range(6):
        obs = env.reset(seed=seed)[0]
        firsts.add(obs.tobytes())
        cell = np.flatnonzero(np.isin(obs, nodes))[12]  # past the corners, which show the target colour
        assert env.step(5 + cell)[0].flat[cell] != obs.flat[cell]
    assert len(firsts) > 1


def measured(tmp_path, seed=0, **options):
    """The top speed, the height of a jump, and how far a runner slides once the key is up."""
    (tmp_path / "flat.txt").write_text(f".@{'.' * 90}G\n{'#' * 93}")
    env = gym.make("F3/SkylineRun-v0", worlds=tmp_path / "flat.txt", **options).unwrapped
    env.reset(seed=seed)

    def track(action, field):
        observations = [(env.step(action)[0], env._slots.states[0, field]) for _ in range(30)]
        assert all(obs in env.observation_space for obs, _ in observations)
        return [value for _, value in observations]

    heights, running, sliding = track(3, f.Y), track(2, f.X), track(0, f.X)
    return running[-1] - running[-2], max(heights) - min(heights), sliding[-1] - running[-1]


def test_each_factor_of_physics_does_what_it_says(tmp_path):
    speed, height, slide = measured(tmp_path)
    assert measured(tmp_path, physics={"gravity": 1, "speed": 1.0}) == (speed, height, slide)
    assert measured(tmp_path, physics={"gravity": 0.8}) == (speed, pytest.approx(height / 0.8, 0.03), slide)
    assert measured(tmp_path, physics={"speed": 1.5})[:2] == (1.5 * speed, height)
    assert measured(tmp_path, physics={"grip": 0.5}) == (speed, height, pytest.approx(2 * slide, 0.15))
    drawn = [measured(tmp_path, seed, physics="random") for seed in (0, 1, 2, 0)]
    assert len(set(drawn)) == 3 and drawn[0] == drawn[3]


def test_the_solver_proves_a_world_under_other_physics():
    env = gym.make(
        "F3/SkylineRun-v0", worlds="medium/train/0", **load_game("SkylineRun").shifts["physics"].env_args
    )
    env.reset(seed=0)
    info = [env.step(action)[4] for action in env.unwrapped.solution()][-1]
    assert (info["completed"], info["deaths"]) == (True, 0)


@pytest.mark.parametrize(
    ("physics", "message"), [({"gravity": 9}, "0.5 to 1.5"), ({"grp": 1}, "'grip'"), (3, "a dict")]
)
def test_bad_physics_are_refused(physics, message):
    with pytest.raises(F3Error, match=message):
        gym.make("F3/SkylineRun-v0", physics=physics)
