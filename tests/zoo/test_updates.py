"""From the same weights and steps, our updates end where Stable-Baselines3's do."""

import copy

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import ReplayBufferSamples

from f3_agents import train
from f3_agents.zoo.gradient.descent import Descent
from f3_agents.zoo.gradient.dqn import DQNAgent, DQNSettings
from f3_agents.zoo.gradient.ppo import PPOAgent, PPOSettings
from f3_agents.zoo.gradient.qlearning import QLearner
from tests.zoo_spies import SKYLINE

SMALL = {"view": "plain", "hidden": (75, 8), "final_rate": 1, "learning_rate": 0.01}


class TorchTwin(torch.nn.Module):
    def __init__(self, weights, head=lambda x: x):
        super().__init__()
        self.weights = torch.nn.ParameterDict({name: torch.tensor(w) for name, w in weights.items()})
        self.head = head

    def forward(self, x):
        for k in range(3):
            x = (x.relu() if k else x) @ self.weights[f"w{k}"] + self.weights[f"b{k}"]
        return self.head(x)

    def assert_has(self, weights):
        for name, ours in weights.items():
            np.testing.assert_allclose(ours, self.weights[name].detach(), atol=2e-4)


def dense(view, packed):
    tokens, rows = view.tokens(packed), np.zeros((len(packed), view.size), np.float32)
    rows[tokens.owner.repeat(np.diff(tokens.starts)), tokens.inputs] = tokens.value
    return torch.tensor(rows)


def make(algorithm, **arguments):
    model = algorithm("MlpPolicy", gym.make(SKYLINE), SMALL["learning_rate"], device="cpu", **arguments)
    model.set_logger(Logger(None, []))
    return model


def test_ppo_updates_as_stable_baselines_does(monkeypatch):
    s, update, twins = PPOSettings(**SMALL, num_envs=8, batch_size=256, epochs=6), PPOAgent._update, []
    model = make(PPO, n_steps=256, batch_size=256, n_epochs=6, clip_range=s.clip, ent_coef=s.entropy)

    def also_there(agent, rollout, *rest):
        policy, buffer = model.policy, model.rollout_buffer
        twins.append(TorchTwin(agent._descent.weights))
        policy.features_extractor = twins[0]
        del policy.mlp_extractor, policy.action_net, policy.value_net
        policy.mlp_extractor, policy.action_net = lambda x: (x[:, :-1], x[:, -1]), torch.nn.Identity()
        policy.value_net, policy.optimizer = (
            torch.nn.Identity(),
            torch.optim.Adam(twins[0].parameters(), eps=1e-5),
        )
        buffer.observations[:, 0], buffer.actions[:, 0, 0] = (
            dense(agent._view, rollout.packed),
            rollout.actions,
        )
        buffer.log_probs[:, 0], buffer.advantages[:, 0] = rollout.log_probs, rollout.advantages
        buffer.values[:, 0], buffer.returns[:, 0] = rollout.values, rollout.values + rollout.advantages
        buffer.full = True
        model.train()
        update(agent, rollout, *rest)

    monkeypatch.setattr(PPOAgent, "_update", also_there)
    result = train(agent := PPOAgent(s), SKYLINE, plan="single", budget=256, boundaries=1).result
    twins[0].assert_has(agent._descent.weights)
    theirs = model.logger.name_to_value
    assert theirs["train/clip_fraction"] > 0.1
    for name in ("policy_gradient_loss", "value_loss", "entropy_loss", "clip_fraction", "explained_variance"):
        assert result["curve"][-1][f"log_{name}"] == pytest.approx(theirs[f"train/{name}"], abs=1e-3)


def test_dqn_updates_as_stable_baselines_does(monkeypatch):
    s = DQNSettings(**SMALL, num_envs=8, train_every=80, batch_size=32, reward_scale=30)
    model, update, losses = make(DQN, buffer_size=1), QLearner._update, []

    def also_there(learner, batch):
        if not losses:
            model.q_net = TorchTwin(learner.online, lambda x: x[:, :-1] + x[:, -1:])
            model.q_net_target, model.policy.q_net.q_net = copy.deepcopy(model.q_net), model.q_net
            model.policy.optimizer = torch.optim.Adam(model.q_net.parameters(), eps=1e-5)
        seen, reached = dense(learner._view, batch.packed), dense(learner._view, batch.reached)
        columns = (batch.actions, 0 * batch.returns, s.reward_scale * batch.returns, batch.discounts)
        actions, *rest = (torch.tensor(column[:, None]) for column in columns)
        model.replay_buffer.sample = lambda *_, **__: ReplayBufferSamples(seen, actions, reached, *rest)
        model.train(1)
        losses.append(model.logger.name_to_value["train/loss"])
        update(learner, batch)

    monkeypatch.setattr(QLearner, "_update", also_there)
    result = train(agent := DQNAgent(s), SKYLINE, plan="single", budget=480, boundaries=1).result
    model.q_net.assert_has(agent.learner.online)
    assert len(losses) == 6
    assert result["curve"][-1]["log_loss"] == pytest.approx(np.mean(losses), rel=1e-3)


def test_a_checkpoint_holds_adams_state_as_torch_lays_it_out():
    """The first release saved torch's own."""
    weights = {name: np.ones(size, np.float32) for size, name in enumerate(("w0", "b0", "w1", "b1"), 1)}
    twin = TorchTwin(weights)
    optimiser = torch.optim.Adam(twin.parameters())
    sum(w.sum() ** 2 for w in twin.parameters()).backward()
    optimiser.step()
    saved = {str(k): {n: t.numpy() for n, t in v.items()} for k, v in optimiser.state_dict()["state"].items()}
    descent = Descent(weights, 1.0)
    descent.restore(weights, saved)
    np.testing.assert_equal(descent.to_tree(), saved)
