"""Each recursion for generalised advantages, against the sum that defines them (Schulman et al., 2016, eq. 16)."""

import inspect

import numpy as np
import pytest
import torch

from examples import torch_agent
from f3_agents import train
from f3_agents.zoo.gradient.ppo import PPOAgent, PPOSettings
from f3_agents.zoo.gradient.ppo_raw.agent import RawPPOAgent
from f3_agents.zoo.gradient.ppo_raw.settings import RawSettings
from tests.zoo_spies import ICE, watch_steps

LENGTH, ENVS, GAMMA, LAMBDA = 8, 32, 0.9, 0.6


def summed(errors, ended, decay):
    """Each step's discounted sum of the errors from it to the end of its episode or of the rollout."""
    advantages = np.zeros(errors.shape)
    for start, env in np.ndindex(errors.shape):
        for t in range(start, len(errors)):
            advantages[start, env] += decay ** (t - start) * errors[t, env]
            if ended[t, env]:
                break
    return advantages


@pytest.mark.parametrize(("agent", "settings"), [(PPOAgent, PPOSettings), (RawPPOAgent, RawSettings)])
def test_the_zoos_advantages_are_the_sum_of_their_one_step_errors(agent, settings, monkeypatch):
    """With lambda 0 they are those errors, which each agent's own tests check."""
    steps, rollouts, update = watch_steps(monkeypatch), [], agent._update
    shape = {"num_envs": ENVS, "rollout_steps": LENGTH, "time_limit": 5, "gamma": GAMMA, "epochs": 1}

    def keep_raw(self, rollout, advantages=RawPPOAgent.advantages):
        rollouts.append(advantages(self, rollout).numpy())
        return torch.ones(LENGTH, ENVS)

    def keep(self, rollout, *rest):
        rollouts.append(np.asarray(rollout.advantages).reshape(LENGTH, ENVS))
        if len(rollouts) % 2:  # so that the values are not all 0, and are the same in both runs
            update(self, rollout._replace(advantages=rollout.values * 0 + 1), *rest)

    monkeypatch.setattr(agent, *(("_update", keep) if agent is PPOAgent else ("advantages", keep_raw)))
    for gae_lambda in (0, LAMBDA):
        learner = agent(settings(**shape, gae_lambda=gae_lambda))
        train(learner, ICE, plan="single", budget=2 * LENGTH * ENVS, boundaries=1, env_args={"time_limit": 5})
    terminated, truncated = np.array(
        [(step.terminated, step.truncated) for step in steps[-LENGTH:]]
    ).swapaxes(0, 1)
    assert terminated[:-1].any() and truncated[:-1].any()
    assert rollouts[3] == pytest.approx(summed(rollouts[1], terminated | truncated, GAMMA * LAMBDA), abs=1e-5)


def test_the_example_scripts_advantages_are_that_sum_too(monkeypatch):
    seen, randperm = {}, torch.randperm

    def spy(count):
        if not seen:
            seen.update(inspect.currentframe().f_back.f_locals)
            seen["last"] = seen["network"](seen["obs"])[1].detach()
        return randperm(count)

    monkeypatch.setattr(torch, "randperm", spy)
    budget = torch_agent.ENVS * torch_agent.ROLLOUT
    train(torch_agent.ScriptAgent, "SkylineRun", plan="single", budget=budget, env_args={"time_limit": 5})
    *_, values, rewards, terminated, idle = (torch.stack(x).numpy() for x in zip(*seen["rows"], strict=True))
    following = np.vstack([values[1:], seen["last"].numpy()])
    errors = rewards + torch_agent.GAMMA * following * ~terminated - values
    expected = summed(errors, np.vstack([idle[1:], idle[:1]]), torch_agent.GAMMA * torch_agent.LAMBDA)
    assert idle.any() and seen["advantages"].numpy() == pytest.approx(expected[~idle], abs=1e-5)
