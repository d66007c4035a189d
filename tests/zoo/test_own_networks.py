"""A user's changes to `ppo-raw`'s network are what is trained, saved and played."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from torch import nn

from f3_agents import Network, NetworkOutput, RawPPOAgent, evaluate, load_policy, train
from f3_agents.zoo.gradient.remedies.rl2 import RL2Agent
from f3_envs import F3Error, GymGame

SMALL = {"num_envs": 8, "rollout_steps": 4, "batch_size": 32, "depth": 2, "temperature": 0}
SHORT = {"plan": "single", "budget": 128, "boundaries": 1, "env_args": {"time_limit": 6}}
EXAMPLES = Path(__file__).parents[2] / "examples"


def trained(kind, **settings):
    agent = kind(kind.Settings.for_game("grid", "", SMALL | settings))
    return agent, train(agent, "IceSlide", **SHORT)


def with_network(make, base=RawPPOAgent):
    class Mine(base):
        def make_network(self, shape, action_space, square):
            return make(super().make_network(shape, action_space, square), action_space, square)

    return Mine


class Small(Network):
    def __init__(self, action_space):
        super().__init__(action_space)
        self.scale, self.head = nn.Parameter(torch.tensor(1.0)), nn.Linear(1, self.actions.size + 1)

    def forward(self, seen, recall=None):
        out = self.head(self.scale * seen.flatten(1).float().mean(1, keepdim=True))
        return NetworkOutput(self.actions(out[:, :-1]), out[:, -1])


def test_a_hook_trains_and_a_frozen_policy_keeps_the_weights_that_it_reads():
    def hooked(network, *_):
        network.gain = nn.Parameter(torch.tensor(1.0))
        network.layers[0].register_forward_hook(lambda _, x, out: network.gain * out)
        return network

    agent, _ = trained(with_network(hooked))
    assert agent.network.gain.item() != 1
    frozen, seen = agent.freeze()._network, agent._seen
    value = agent.network.eval()(seen).value
    agent.network.gain.data.fill_(50)
    assert torch.equal(frozen(seen).value, value) and not torch.equal(agent.network(seen).value, value)


def test_a_network_that_its_weights_do_not_describe_is_refused():
    class Late(RawPPOAgent):
        def extra_loss(self, batch, output):
            self.network.layers[0].dilation = self.network.layers[0].padding = (2, 2)
            return 0.0

    def unsaved(network, *_):
        noise = torch.randn(16, 1, 1)
        network.first.register_forward_hook(lambda _, x, out: out * noise)
        return network

    for kind in (Late, with_network(unsaved)):
        with pytest.raises(F3Error, match="register_buffer"):
            trained(kind)


def test_a_network_of_ones_own_sees_the_board_and_its_trail_and_may_hold_a_scalar():
    agent, run = trained(with_network(lambda _, actions, square: Small(actions)))
    cells, trail = agent._seen.unbind(1)
    assert cells.shape == (8, 16, 16) and cells.unique().tolist() == list(range(int(cells.max()) + 1))
    assert trail.max() >= 1 and agent.network.scale.item() != 1
    assert run.policy.arrays()["board_input.square"] == [4]


def test_a_network_that_reads_for_itself_is_loaded_with_the_square_that_it_trained_with():
    class Pixels(Small):
        def begin(self, obs, before=None):
            return torch.tensor(obs[:, :: self.step, :: self.step])

    def make(_, actions, square):
        network = Pixels(actions)
        network.step = square
        return network

    agent, run = trained(with_network(make))
    assert agent._seen.shape == (8, 16, 16, 3)
    loaded = agent.load(run.policy.arrays(), gym.spaces.Box(0, 255, (64, 64, 3)), gym.spaces.Discrete(5))
    assert loaded._network.step == 4


def test_a_network_inside_another_sees_the_board():
    def make(outer, *_):
        outer.inner.board_input = None
        return outer

    agent, _ = trained(with_network(make, RL2Agent), campaign=1)
    assert agent.network._shape == (2, 16, 16)


def test_no_float64_reaches_a_device():
    """Apple's `mps` has none. Pendulum's rewards are float64."""

    class Watch(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            out = func(*args, **kwargs or {})
            assert getattr(out, "dtype", None) != torch.float64, func
            return out

    with Watch():
        train("ppo-raw", "gym:Pendulum-v1", budget=32, boundaries=1, settings=SMALL)
        assert Small(gym.spaces.Discrete(2)).begin(np.zeros((1, 3))).dtype == torch.float32


@pytest.mark.parametrize(
    ("high", "cost", "falls"), [(2.0, 0.1, True), (2.0, 0.0, False), (np.inf, 0.1, False)]
)
def test_a_mean_far_past_an_actions_bound_is_led_back(high, cost, falls):
    class Flat(gym.Env):
        observation_space, action_space = gym.spaces.Box(0, 1, (1,)), gym.spaces.Box(-high, high, (1,))

        def reset(self, *, seed=None, options=None):
            super().reset(seed=seed)
            return self.np_random.random(1, np.float32), {}

        def step(self, action):
            return np.zeros(1, np.float32), 0.0, True, False, {}

    def saturated(network, *_):
        network.head.bias.data[0] = 9
        return network

    kind = with_network(saturated)
    agent = kind(kind.Settings(**SMALL, bound_cost=cost, learning_rate=0.05))
    train(agent, GymGame(Flat, name="Flat"), budget=256, boundaries=1)
    assert (agent.network.head.bias[0] < 8.9) == falls


@pytest.mark.parametrize("name", ["Rulebook-ppo-symbols", "Sokoban-ppo-raw", "Sokoban-ppo", "SkylineRun-ppo"])
def test_a_loaded_policy_refuses_observations_that_its_kernels_cannot_read(name):
    wrong = [np.zeros((2, 32, 32, 3), np.uint8), np.zeros((16, 16), np.uint8), np.zeros((2, 7), np.float32)]
    if "symbols" in name:
        wrong += [
            np.full((2, 16, 16), 16, np.uint8),
            np.full((2, 16, 16), -1),
            np.zeros((2, 64, 64, 3), np.uint8),
        ]
    policy = load_policy(name)
    for obs in wrong:
        with pytest.raises(F3Error, match="obs_mode"):
            policy.act(obs)


@pytest.mark.parametrize("game", ["IceSlide", "SwitchDoor"])
@pytest.mark.parametrize("name", ["tied_network.py:TiedAgent", "board_transformer.py:TransformerAgent"])
def test_the_examples_train_under_the_contract(name, game, tmp_path):
    agent = f"{EXAMPLES}/{name}"
    run = train(agent, game, settings=SMALL, out=tmp_path, **SHORT)
    assert run.result["final_sha256"] != run.result["curve"][0]["weights_sha256"]
    assert run.result["conditions"] == train("ppo-raw", game, settings=SMALL, **SHORT).result["conditions"]
    assert run.result["conditions"]["track"] == "raw"
    assert evaluate(load_policy(tmp_path, agent)).rhae == evaluate(run.policy).rhae
