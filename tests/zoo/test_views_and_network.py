import itertools

import gymnasium as gym
import numpy as np
import pytest

from f3_agents.zoo.common.acting import choose
from f3_agents.zoo.common.network import NOT_OFFERED, Pass, initial_weights
from f3_agents.zoo.common.views import ViewSettings
from f3_agents.zoo.common.views.cells import CellView, SharedView, colour_kinds
from f3_agents.zoo.common.views.detailed import DetailedView
from f3_agents.zoo.common.views.tiles import TileView
from f3_envs.grid.screen import DOWN, FIRST_CLICK, LEFT, RIGHT, UP
from f3_envs.registry import load_game

KINDS = colour_kinds(load_game("IceSlide").engine().colour_meanings())


def observations(env_id, **options):
    envs = gym.make_vec(env_id, 12, worlds="medium/train/0..9", **options)
    envs.reset(seed=0)
    return [envs.step(np.full(12, 2))[0] for _ in range(9)][-1]


def dense(view, obs):
    tokens = view.tokens(view.pack(obs))
    rows = np.zeros((len(tokens.owner), view.size), np.float32)
    np.add.at(rows, (np.repeat(np.arange(len(rows)), np.diff(tokens.starts)), tokens.inputs), tokens.value)
    return rows


def test_the_plain_view_is_the_observation():
    obs = observations("F3/SkylineRun-v0")
    assert np.array_equal(dense(TileView(ViewSettings(view="plain"), 6), obs), obs)


def test_a_one_hot_crop_marks_each_near_tile_once():
    obs, view = observations("F3/SkylineRun-v0"), TileView(ViewSettings(window=(1, 2, 0, 3)), 6)
    near = obs[:, :432].reshape(-1, 18, 24)[:, 8:12, 8:12].reshape(12, -1)
    rows = dense(view, obs)
    assert np.array_equal(rows[:, :-11].reshape(12, 16, -1).sum(2), near != 0)
    assert np.array_equal(rows[:, -11:], obs[:, 432:])


def test_a_grid_crop_ignores_where_the_board_is():
    obs, view = observations("F3/IceSlide-v0", obs_mode="cells"), CellView(ViewSettings(), 5, KINDS)
    assert np.array_equal(dense(view, obs), dense(view, np.roll(obs, 1, axis=2)))


def test_the_shared_view_turns_with_the_board():
    obs, view = (
        observations("F3/IceSlide-v0", obs_mode="cells"),
        SharedView(ViewSettings(view="shared"), 5, KINDS),
    )
    before = dense(view, obs).reshape(12, 4, -1)
    turned = dense(view, np.rot90(obs, axes=(1, 2))).reshape(12, 4, -1)
    assert np.array_equal(before[:, [UP, LEFT, DOWN, RIGHT]], turned[:, [LEFT, DOWN, RIGHT, UP]])
    assert not np.array_equal(before[:, UP], before[:, LEFT])


def test_only_objects_are_offered_as_clicks():
    obs, view = observations("F3/IceSlide-v0", obs_mode="cells"), DetailedView(ViewSettings(), 261, KINDS)
    scores = Pass(view, initial_weights(view, (8,), 0), view.pack(obs)).scores
    assert np.array_equal(scores[:, FIRST_CLICK:] > NOT_OFFERED, KINDS[obs.reshape(len(obs), -1)] == 0)


@pytest.mark.parametrize("hidden", [(), (75, 8)])
@pytest.mark.parametrize("kind", [CellView, SharedView, DetailedView])
def test_the_gradient_is_the_slope(kind, hidden):
    obs, view = observations("F3/IceSlide-v0", obs_mode="cells"), kind(ViewSettings(), 261, KINDS)
    weights, packed = initial_weights(view, hidden, 0, paths=True), view.pack(obs)
    rng = np.random.default_rng(0)
    if view.shared:  # so that no two ways cost the same, and costs round finely
        weights["costs"] += rng.normal(0.15, 0.05, weights["costs"].shape)
    seen = Pass(view, weights, packed)
    by_score = rng.random(seen.scores.shape, np.float32) * (seen.scores > NOT_OFFERED)
    by_value = rng.random(len(obs), np.float32)
    seen.backward(by_score, by_value, gradient := {name: np.zeros_like(w) for name, w in weights.items()})
    for name, slope in gradient.items():
        step = slope / np.linalg.norm(slope) * 0.002
        high, low = (Pass(view, weights | {name: weights[name] + change}, packed) for change in (step, -step))
        rise = ((high.scores - low.scores) * by_score).sum() + (high.values - low.values) @ by_value
        assert rise / 2 == pytest.approx((slope * step).sum(), rel=0.1), name


def test_sampling_follows_the_softmax():
    scores = np.tile(np.log(np.array([0.2, 1e-30, 0.8], np.float32)), (4000, 1))
    actions, log_probability = choose(scores, 1.0, np.arange(4000), np.arange(4000))
    assert np.bincount(actions) / 4000 == pytest.approx([0.2, 0, 0.8], abs=0.02)
    np.testing.assert_allclose(log_probability, scores[0, actions], atol=1e-6)


def test_a_trail_counts_visits_until_the_board_changes():
    env = gym.make("F3/Sokoban-v0", worlds="classic-1", obs_mode="cells")
    kinds = colour_kinds(load_game("Sokoban").engine().colour_meanings())
    view = SharedView(ViewSettings(view="shared", trail=True), 5, kinds)
    packed, visits = view.pack(env.reset()[0][None]), []
    for action in (4, 4, 4, 4, *env.unwrapped.solution()):
        obs, _, _, _, _ = env.step(action)
        changed = (obs.flatten() != packed[0] % 16).sum()
        packed = view.pack(obs[None], packed)
        assert np.array_equal(packed[0] % 16, obs.flatten())
        visits.append((changed, (packed // 16).sum()))
    assert visits[:4] == [(0, 2), (0, 3), (0, 4), (0, 4)]
    assert all(
        total == (1 if changed == 3 else earlier + 1)
        for (_, earlier), (changed, total) in itertools.pairwise(visits[3:])
    )
    assert {changed for changed, _ in visits[4:]} == {2, 3}, "it must both walk and push"
