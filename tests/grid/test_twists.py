import gymnasium as gym
import numpy as np
import pytest

from f3_envs.errors import F3Error
from f3_envs.game import Unsolved
from f3_envs.grid.play import POSITION
from f3_envs.grid.screen import FIRST_CLICK, UP
from f3_envs.grid.tiles import Tile
from f3_envs.registry import load_game

GAMES = ("IceSlide", "SwitchDoor", "Sokoban", "ColorToggle", "Teleporter")
WORLDS = ["classic-1", "classic-2", "classic-3", "easy/train/0..2", "medium/train/0..1", "hard/train/0"]
TWISTS = {
    "palette": 7,
    "layout": 7,
    "delay": 2,
    "repeat": 2,
    "slip": 0.3,
    "flicker": True,
    "counter": True,
    "swap": True,
}


def taken(game):
    return {name: value for name, value in TWISTS.items() if name not in load_game(game).refused_twists}


CASES = [
    pytest.param(game, twists, id=f"{game}-{'-'.join(twists)}")
    for game in GAMES
    for twists in [*({name: value} for name, value in taken(game).items()), taken(game)]
]


def make(game, worlds=WORLDS, **options):
    return gym.make(f"f3_envs:F3/{game}-v0", worlds=worlds, **{"obs_mode": "cells", **options})


def first_look(game, world, **twists):
    return make(game, world, twists=twists).reset(seed=0)[0]


@pytest.mark.parametrize(("game", "twists"), CASES)
def test_random_play_is_the_same_in_vector_and_single_envs(game, twists):
    options = {"twists": twists, "obs_mode": "frame", "full_action_space": True, "time_limit": 30}
    singles = [make(game, **options) for _ in range(3)]
    vector = gym.make_vec(f"F3/{game}-v0", num_envs=3, worlds=WORLDS, **options)
    known = list(load_game(game).engine(twists=twists).colour_meanings())
    batch, _ = vector.reset(seed=5)
    assert np.array_equal(batch, [env.reset(seed=5 + k)[0] for k, env in enumerate(singles)])
    rng, ended = np.random.default_rng(0), [False] * 3
    for _ in range(150):
        actions = np.where(rng.random(3) < 0.5, rng.integers(FIRST_CLICK, size=3), rng.integers(261, size=3))
        batch, rewards, terminated, truncated, infos = vector.step(actions)
        assert batch in vector.observation_space
        assert np.isin(batch, known).all()
        assert ((infos["progress"] >= 0) & (infos["progress"] <= 1)).all()
        for k, env in enumerate(singles):
            obs, *outcome = (env.reset()[0], 0, False, False) if ended[k] else env.step(actions[k])[:4]
            assert np.array_equal(obs, batch[k])
            assert outcome == [rewards[k], terminated[k], truncated[k]]
            ended[k] = terminated[k] or truncated[k]


@pytest.mark.parametrize(("game", "twists"), CASES)
def test_solutions_win_in_their_reference_count(game, twists):
    env = make(game, twists={name: value for name, value in twists.items() if name != "slip"})
    for world in env.unwrapped.worlds:
        env.reset(options={"world": world.name})
        infos = [env.step(action)[4] for action in env.unwrapped.solution()]
        assert infos[-1]["completed"]
        assert infos[-1]["reference_actions"] == len(infos)


@pytest.mark.parametrize("game", GAMES)
@pytest.mark.parametrize(
    "twists", [{"palette": 1}, {"palette": 2}, {"swap": True}, {"swap": True, "palette": 1}]
)
def test_recolouring_keeps_roles_in_every_level(game, twists):
    plain, twisted = (load_game(game).engine(twists=t).colour_meanings() for t in ({}, twists))
    assert plain != twisted
    for world in ("classic-1", "classic-3", "hard/train/0"):
        before, after = first_look(game, world), first_look(game, world, **twists)
        assert not np.array_equal(before, after)
        assert [plain[colour] for colour in before.flat] == [twisted[colour] for colour in after.flat]


@pytest.mark.parametrize(
    ("game", "role"),
    [
        ("IceSlide", "pad"),
        ("SwitchDoor", "switch_a"),
        ("Sokoban", "box"),
        ("ColorToggle", "node_a"),
        ("Teleporter", "portal_a"),
    ],
)
def test_swap_exchanges_mechanism_and_decoy(game, role):
    plain, swapped = (load_game(game).engine(twists={"swap": on}).colour_meanings() for on in (False, True))
    assert {(role, "decoy"), ("decoy", role)} <= {(plain[colour], swapped[colour]) for colour in plain}


@pytest.mark.parametrize("game", GAMES)
def test_layout_moves_every_board_and_doubles_small_ones(game):
    def board(cells):
        rows, columns = np.nonzero(cells != 5)
        return cells[rows.min() : rows.max() + 1, columns.min() : columns.max() + 1]

    for world in ("classic-1", "classic-2", "classic-3", "easy/train/0", "hard/train/0"):
        plain = first_look(game, world)
        scale = 2 if max(board(plain).shape) <= 8 else 1
        assert scale == 2 or world.startswith("hard")
        for seed in range(5):
            moved = first_look(game, world, layout=seed)
            assert not np.array_equal(moved, plain)
            assert np.array_equal(board(moved), board(plain).repeat(scale, axis=0).repeat(scale, axis=1))


@pytest.mark.parametrize("game", GAMES)
@pytest.mark.parametrize(("twist", "least", "most"), [("counter", 1, 1), ("flicker", 24, 36)])
@pytest.mark.parametrize("world", ["classic-1", "hard/train/0"])
def test_decorations_change_on_every_action_and_cover_only_background(game, twist, least, most, world):
    env = make(game, world, twists={twist: True}, full_action_space=True)
    board = first_look(game, world) != 5
    before, _ = env.reset(seed=0)
    for _ in range(40):
        after = env.step(FIRST_CLICK)[0]
        assert least <= (after != before).sum() <= most
        assert not (after != before)[board].any()
        before = after


@pytest.mark.parametrize(
    ("game", "options", "message"),
    [
        ("IceSlide", {"twists": {"delay": 1}}, "IceSlide cannot take the twist 'delay'"),
        ("IceSlide", {"twists": {"repeat": 2}}, "cannot take"),
        ("Sokoban", {"twists": {"delay": 1}}, "cannot take"),
        ("Teleporter", {"twists": {"delay": 1}}, "cannot take"),
        ("SwitchDoor", {"twists": {"pallete": 1}}, "Did you mean 'palette'"),
        ("SwitchDoor", {"twists": {"delay": 6}}, "from 0 to 5"),
        ("SwitchDoor", {"twists": {"repeat": 0}}, "from 1 to 5"),
        ("SwitchDoor", {"twists": {"layout": -1}}, "whole number"),
        ("SwitchDoor", {"twists": {"slip": float("nan")}}, "probability"),
        ("SwitchDoor", {"twists": {"swap": "no"}}, "true or false"),
        ("SwitchDoor", {"twists": "swap"}, "must be a dict"),
        ("SwitchDoor", {"obs_mode": "cell"}, "Did you mean 'cells'"),
        ("SwitchDoor", {"skill": "casual"}, "Unknown SwitchDoor option"),
        ("SwitchDoor", {"start_shift": 1.5}, "whole number"),
    ],
)
def test_bad_options_are_refused(game, options, message):
    with pytest.raises(F3Error, match=message):
        load_game(game).engine(**options)


@pytest.mark.parametrize("game", GAMES)
def test_shifted_starts_vary_by_seed_and_can_be_won(game):
    rules, one = load_game(game), np.zeros(1, np.int64)
    level, engine = rules.authored("classic-3"), rules.engine(start_shift=3)
    levels, states, starts = np.array([level.data]), np.empty((1, engine.state_size), np.int64), set()
    for seed in range(12):
        engine.reset(levels, states, one, one + seed)
        position = states[0, POSITION:]
        starts.add(position.tobytes())
        assert rules.shortest(level.data, position)
    assert len(starts) > 1


def test_shifted_starts_have_no_reference_or_solution():
    env = make("Sokoban", "classic-2", start_shift=2, time_limit=1)
    env.reset(seed=0)
    assert env.step(UP)[4]["reference_actions"] is None
    with pytest.raises(Unsolved, match="start_shift"):
        env.unwrapped.solution()


def test_flicker_borrows_the_wall_and_background_colours_in_a_game_that_uses_all_sixteen(monkeypatch):
    game = load_game("IceSlide")
    colours = {role: colour for colour, role in game.engine().colour_meanings().items()}
    monkeypatch.setattr(type(game), "tiles", (*game.tiles, *(Tile(colour, "gem") for colour in range(16))))
    env = make("IceSlide", "classic-1", twists={"flicker": True})
    frames = [env.reset(seed=0)[0], env.step(UP)[0]]  # the player is against the top wall
    changed = frames[0] != frames[1]
    assert [set(frame[changed].tolist()) for frame in frames] == [{colours["wall"]}, {colours["background"]}]
