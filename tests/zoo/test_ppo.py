import numpy as np
import pytest

from f3_agents import train
from f3_agents.zoo.gradient.ppo import PPOAgent, PPOSettings
from tests.zoo_spies import ICE, watch_steps

LENGTH, ENVS, GAMMA = 3, 32, 0.9


def test_each_step_is_stored_once_and_only_termination_stops_the_bootstrap(monkeypatch):
    steps, update, edges = watch_steps(monkeypatch), PPOAgent._update, []

    def check(agent, rollout, *rest):
        assert (len(rollout.actions), len(steps)) == (LENGTH * ENVS, LENGTH * (len(edges) + 1))
        for k, step in enumerate(steps[-LENGTH:]):
            kept = rollout._make(column[k * ENVS : (k + 1) * ENVS] for column in rollout)
            assert (kept.packed == step.before).all()
            assert (kept.actions == step.actions).all()
            expected = step.rewards + GAMMA * np.where(step.terminated, 0, agent._pass(step.after).values)
            assert kept.values + kept.advantages == pytest.approx(expected, abs=1e-5)
        edges.append((step.terminated.any(), step.truncated.any()))
        update(agent, rollout, *rest)

    monkeypatch.setattr(PPOAgent, "_update", check)
    shape = {"num_envs": ENVS, "rollout_steps": LENGTH, "time_limit": LENGTH, "batch_size": 32}
    settings = PPOSettings(**shape, gamma=GAMMA, gae_lambda=0, reward_scale=1)
    train(PPOAgent(settings), ICE, plan="single", budget=10 * LENGTH * ENVS, boundaries=1)
    assert len(edges) == 10
    assert np.any(edges, axis=0).all(), "both kinds of ending fell on a rollout's last step"
