import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces

from f3_agents import train
from f3_agents.zoo.common.network import NOT_OFFERED
from f3_agents.zoo.evolution.neat.agents import BaldwinAgent, LamarckAgent
from f3_agents.zoo.evolution.neat.lifetime import HORIZON, log_probability_gradient
from f3_agents.zoo.evolution.neat.networks import scores
from f3_agents.zoo.evolution.neat.settings import LifetimeSettings
from f3_envs import F3Error, GymGame, WorldPlan

# Every weight is born 0 and never mutates, so only learning can beat a coin.
NO_EVOLUTION = {
    "population": 6,
    "heats": 1,
    "new_weight": 0,
    "mutation_rate": 0,
    "node_rate": 0,
}


class Echo(gym.Env):
    """Say which of two lights is on, a number of times over."""

    observation_space, action_space = spaces.Box(0, 1, (2,)), spaces.Discrete(2)

    def __init__(self, length):
        self.length = length

    def show(self):
        self.light = self.np_random.integers(2)
        return np.eye(2, dtype=np.float32)[self.light]

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = self.length
        return self.show(), {}

    def step(self, action):
        reward, self.left = float(action == self.light), self.left - 1
        return self.show(), reward, self.left == 0, False, {}


def lives(kind, length, generations):
    """For each generation, its networks' mean chance of a right answer at birth and after their lessons."""
    chances = []

    class Watched(kind):
        def chance(self):
            tokens = self._view.tokens(self._view.pack(np.tile(np.eye(2), (6, 1))))
            odds = np.exp(
                scores(self.networks, np.arange(12) // 2, self._view, tokens) / self.settings.temperature
            )
            return (odds[np.arange(12), np.arange(12) % 2] / odds.sum(1)).mean()

        def _live(self):
            born = self.chance()
            super()._live()
            chances.append((born, self.chance()))

    agent = Watched(
        LifetimeSettings.for_game(
            "plain", "Echo", NO_EVOLUTION | {"episodes": 8, "lessons": 8, "learning_rate": 0.5}
        )
    )
    game, plan = GymGame(lambda: Echo(length), name="Echo"), WorldPlan("train/0..99", "validation/0")
    train(agent, game, plan=plan, budget=generations * 6 * 16 * length, boundaries=1)
    return np.array(chances).T


@pytest.mark.parametrize("length", [6, HORIZON, HORIZON + 3])
def test_baldwinian_networks_learn_in_each_life_and_are_born_ignorant(length):
    born, taught = lives(BaldwinAgent, length, 2)
    assert born.tolist() == [0.5, 0.5]
    assert (taught > 0.6).all()


def test_lamarckian_networks_are_born_with_what_their_parents_learned():
    born, taught = lives(LamarckAgent, 6, 4)
    assert born[0] == 0.5
    assert born[1] > 0.6
    assert born[3] > max(taught[0], 0.75)


def test_the_gradient_of_a_log_probability_is_torchs():
    each = torch.tensor([[0.3, NOT_OFFERED, -0.2, 0.1], [1.0, 0.4, 0.9, -3.0]], requires_grad=True)
    actions, weights = np.array([2, 0]), np.array([1.5, -0.7])
    ((each / 0.3).log_softmax(1)[[0, 1], actions] @ torch.tensor(weights).float()).backward()
    found = log_probability_gradient(each.detach().numpy(), 0.3, actions, weights)
    np.testing.assert_allclose(found, 0.3 * each.grad, atol=1e-6)


def test_a_policy_gradient_refuses_greedy_play():
    with pytest.raises(F3Error, match="temperature above 0"):
        train("neat-baldwin", "F3/IceSlide-v0", settings={"temperature": 0})
