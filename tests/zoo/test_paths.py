import gymnasium as gym
import numpy as np
import pytest

from f3_agents import train
from f3_agents.zoo.common.network import Pass, initial_weights
from f3_agents.zoo.common.paths import (
    BEFORE,
    COST_SHAPE,
    ENTER,
    FIRST_COSTS,
    GAIN,
    HALF_SHORT,
    JUMP,
    ON,
    Paths,
)
from f3_agents.zoo.common.views import ViewSettings
from f3_agents.zoo.common.views.cells import COLOURS, colour_kinds
from f3_agents.zoo.common.views.detailed import AROUND_MOVE, DetailedView
from f3_agents.zoo.evolution.population import Population
from f3_agents.zoo.gradient.ppo import PPOAgent, PPOSettings
from f3_envs import WorldPlan
from f3_envs.grid.screen import DOWN, FIRST_CLICK, LEFT, RIGHT, UP
from tests.zoo.test_compact_view import KINDS, WALL, A, B, click, facts, frame

VIEW = DetailedView(ViewSettings(view="detailed", radius=1, click_radius=1), FIRST_CLICK + 256, KINDS)
MAZE = frame(
    "#######",
    "#b.#.b#",
    "#.@#.a#",
    "#.....#",
    "#######",
)


def paths_of(view, obs, weights):
    packed = view.pack(obs)
    return Paths(view, packed, view.tokens(packed), weights)


def totals(obs, colour, changes):
    """Of each move's cheapest way to a colour, where these costs differ from the first ones."""
    weights = np.zeros(COST_SHAPE, np.float32)
    for place, cost in changes.items():
        weights[place] = np.log(cost / FIRST_COSTS[place[0], 0]) / GAIN
    return HALF_SHORT / paths_of(VIEW, obs, weights).features[:, COLOURS + colour] - HALF_SHORT


def test_at_first_walls_are_like_floor_and_a_way_costs_its_cells_and_runs():
    assert totals(MAZE, A, {})[[RIGHT, DOWN]] == pytest.approx([3 + 1, 5 + 3], abs=0.01)


def test_dear_walls_are_walked_around_and_a_cheap_jump_is_taken():
    walls = {(ENTER, WALL): 50, (JUMP, B): 50}
    assert totals(MAZE, A, walls)[[UP, DOWN, RIGHT]] == pytest.approx([7 + 4, 5 + 3, 52 + 1], abs=0.01)
    assert totals(MAZE, A, walls | {(JUMP, B): 0.5})[LEFT] == pytest.approx(3 + 3 + 0.5, abs=0.01)


def test_runs_can_be_made_to_end_only_before_walls():
    ice = frame("#####", "#@..#", "#.a.#", "#...#", "#####")
    sliding = {(ENTER, WALL): 90, (ON, A): 0.01} | {
        (BEFORE, colour): 90 for colour in range(COLOURS) if colour != WALL
    }
    assert (totals(ice, A, sliding) > 90).all()
    assert totals(frame("#####", "#@.##", "#.a.#", "#...#", "#####"), A, sliding)[RIGHT] < 5


@pytest.fixture(scope="module")
def mazes():
    envs = gym.make_vec(
        "F3/Teleporter-v0", 40, obs_mode="cells", worlds=["easy/train/0..9", "hard/train/0..3"]
    )
    kinds = colour_kinds({5: "background", 0: "floor", 3: "wall", 9: "player"})
    weights = np.random.default_rng(0).normal(0.1, 0.05, COST_SHAPE).astype(np.float32)
    return DetailedView(ViewSettings(view="detailed"), 5, kinds), envs.reset(seed=0)[0], weights


def test_a_board_gets_the_same_features_in_any_batch(mazes):
    view, obs, weights = mazes
    weights = np.where(
        np.arange(COLOURS) == 5, np.float32(-1), weights
    )  # were the background open, it would be free
    alone = [paths_of(view, board[None], weights).features for board in obs]
    together = paths_of(view, obs, weights)
    assert np.array_equal(together.features, np.concatenate(alone))


def test_the_gradient_is_the_slope(mazes):
    view, obs, weights = mazes
    found = paths_of(view, obs, weights)
    upstream = np.random.default_rng(1).random(found.features.shape, np.float32)
    gradient = found.gradient(upstream)
    for kind in (ENTER, ON, BEFORE, JUMP):
        step = np.float32(0.004) * (np.arange(len(weights)) == kind)[:, None] * (np.arange(COLOURS) != 3)
        higher, lower = (paths_of(view, obs, weights + change).features for change in (step, -step))
        assert ((higher - lower) * upstream).sum() / 2 == pytest.approx((gradient * step).sum(), rel=0.1)


def test_a_population_plays_as_its_networks_do_alone(mazes):
    view, obs, costs = mazes
    population, packed = Population(view, (8,), 2, paths=True), view.pack(obs)
    population.costs = costs
    population.genomes[1] = population.genome(initial_weights(view, (8,), 0, paths=True))
    alone = Pass(view, population.weights(population.genomes[1]), packed).scores
    assert population.scores(np.ones(len(packed), np.int64), packed) == pytest.approx(alone, abs=1e-5)


def test_ppo_learns_that_walls_are_dearer_than_floor():
    agent = PPOAgent(PPOSettings.for_game("grid", "IceSlide", {"num_envs": 32, "time_limit": 10}))
    train(agent, "IceSlide", plan=WorldPlan(train="easy/train/0..49"), budget=20_000, boundaries=1)
    wall, floor = agent.freeze().arrays()["costs"][ENTER, [3, 0]]
    assert wall > 0 > floor


def test_the_detailed_view_adds_what_is_around_a_move_and_a_click():
    seen = facts(VIEW.pack(MAZE), VIEW)

    def around(action):
        return {divmod(index - AROUND_MOVE, COLOURS) for index in seen[action] if index >= AROUND_MOVE}

    assert around(UP) == {(0, B), (2, WALL), (5, WALL)}
    assert around(RIGHT) == {(0, WALL), (1, WALL), (6, B)}
    first = AROUND_MOVE + 9 * COLOURS
    assert [(index - first) / 2 for index in seen[click(2, 5)] if index >= AROUND_MOVE] == [
        1,
        4,
    ]  # not on the rim
