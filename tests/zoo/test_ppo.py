import numpy as np
import pytest
from stable_baselines3 import PPO

from f3_agents import train
from f3_agents.zoo.common.network import evaluate
from f3_agents.zoo.gradient.ppo import PPOAgent, PPOSettings
from tests.zoo_spies import ICE, watch_steps

LENGTH, ENVS, GAMMA = 3, 32, 0.9


def test_each_step_is_stored_once_and_only_termination_stops_the_bootstrap(monkeypatch):
    steps, update, edges = watch_steps(monkeypatch), PPO.train, []

    def check(model):
        buffer, network = model.rollout_buffer, model.policy.network
        assert (buffer.pos, len(steps)) == (LENGTH, LENGTH * (len(edges) + 1))
        for k, step in enumerate(steps[-LENGTH:]):
            value = evaluate(network.view, network.weights(), step.after)[1]
            assert (buffer.observations[k] == step.before).all()
            assert (buffer.actions[k, :, 0] == step.actions).all()
            expected = step.rewards + GAMMA * np.where(step.terminated, 0, value)
            assert buffer.returns[k] == pytest.approx(expected, abs=1e-5)
        edges.append((step.terminated.any(), step.truncated.any()))
        update(model)

    monkeypatch.setattr(PPO, "train", check)
    shape = {"num_envs": ENVS, "rollout_steps": LENGTH, "time_limit": LENGTH, "batch_size": 32}
    settings = PPOSettings(**shape, gamma=GAMMA, gae_lambda=0, reward_scale=1)
    train(PPOAgent(settings), ICE, plan="single", budget=10 * LENGTH * ENVS, boundaries=1)
    assert len(edges) == 10
    assert np.any(edges, axis=0).all(), "both kinds of ending fell on a rollout's last step"
