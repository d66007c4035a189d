"""Proximal policy optimisation (Schulman et al., 2017), with Stable-Baselines3's update and buffer.

Rollouts are collected here, since SB3's own loop builds an `info` dict for every env at every step.
"""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import torch
from gymnasium import spaces
from pydantic import Field
from stable_baselines3 import PPO
from torch import Tensor, nn

from f3_agents.adapters.sb3_log import RunLogger
from f3_agents.contract.agents.interface import Arrays, Policy, Tree
from f3_agents.contract.training.metered import MeteredEnv
from f3_agents.contract.training.run import Run
from f3_agents.zoo.common.curriculum import Count, Share, Weight, set_up
from f3_agents.zoo.common.network import Layers, NetworkPolicy, choose, initial_weights
from f3_agents.zoo.common.torch_network import (
    GradientSettings,
    TorchNetwork,
    optimiser_state,
    restore_optimiser,
)
from f3_agents.zoo.common.views import load_view
from f3_envs.seeds import derive_seed


class PPOSettings(GradientSettings):
    hidden: Layers = (128, 64)
    """Units in each hidden layer. The actor and the critic share them."""
    num_envs: Count = 128
    """Episodes played side by side."""
    rollout_steps: Count = 32
    """Steps of each env between updates."""
    batch_size: int = Field(512, ge=2)
    """Transitions in one gradient step."""
    epochs: Count = 3
    """Passes over each rollout."""
    learning_rate: float = Field(1e-3, gt=0)
    """Adam's rate at the start. It falls evenly to `final_rate` times this."""
    final_rate: Share = 0.05
    """The share of the learning rate that is left at the budget's end."""
    gamma: Share = 0.97
    """The discount."""
    gae_lambda: Share = 0.9
    """How far advantages look ahead."""
    clip: float = Field(0.2, gt=0)
    """How far one update may move an action's probability ratio."""
    entropy: Weight = 0.01
    """The bonus for keeping actions uncertain."""
    value_weight: Weight = 0.5
    """The critic's share of the loss."""
    reward_scale: float = Field(0.2, gt=0)
    """Rewards are multiplied by this."""
    temperature: Weight = 0.5
    """Of the saved policy's sampling: 1 plays as in training, and 0 always takes the likeliest action."""
    sticky: Share = 0.1

    tuned: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "grid": {
            "view": "detailed",
            "radius": 3,
            "paths": True,
            "trail": True,
            "hidden": (64, 32),
            "sticky": 0.0,
            "curriculum": ((2, 2, 0), (0.3, 2, 3)),
            "time_limit": 90,
            "reward_scale": 1.0,
            "gamma": 0.96,
            "gae_lambda": 0.85,
            "epochs": 1,
            "rollout_steps": 16,
            "batch_size": 256,
            "learning_rate": 2e-3,
            "entropy": 0.04,
            "temperature": 0.5,
        },
        "plain": {
            "view": "plain",
            "sticky": 0.0,
            "num_envs": 32,
            "batch_size": 256,
            "epochs": 4,
            "reward_scale": 0.1,
        },
    }


class _ActorCritic(nn.Module):
    """The part of SB3's policy interface that its update uses."""

    def __init__(self, *sb3_arguments: Any, network: TorchNetwork, use_sde: bool) -> None:
        super().__init__()
        self.network = network
        self.optimizer = torch.optim.Adam(network.parameters(), eps=1e-5, fused=True)

    def set_training_mode(self, mode: bool) -> None:
        self.train(mode)

    def evaluate_actions(self, packed: Tensor, actions: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        scores, taken, values = self.network(packed.cpu().numpy(), actions.cpu().numpy())
        log_probabilities = scores.log_softmax(1)
        entropy = -(log_probabilities.exp() * log_probabilities).sum(1)
        return values, log_probabilities.gather(1, taken)[:, 0], entropy


class PPOAgent:
    Settings = PPOSettings

    def __init__(self, settings: PPOSettings) -> None:
        self.settings = settings

    def train(self, run: Run) -> None:
        s = self.settings
        envs, self._view, _ = set_up(s, run, s.num_envs)
        weights = initial_weights(self._view, s.hidden, run.seed, run.initial, s.paths)
        self._network = TorchNetwork(self._view, weights).to(run.device)
        self._model = self._make_model(run)
        self._streams = np.array([derive_seed(run.seed, "actions", slot) for slot in range(s.num_envs)])
        if saved := run.resume():
            self._network.set_weights(saved["weights"])
            restore_optimiser(self._model.policy.optimizer, saved["optimiser"])
            self._streams, self._packed = saved["streams"], saved["packed"]
        else:
            self._packed = self._view.pack(envs.reset(seed=derive_seed(run.seed, "envs"))[0])
        while length := min(s.rollout_steps, run.steps_left // s.num_envs):
            self._model._current_progress_remaining = run.steps_left / run.budget
            self._collect(envs, length)
            self._model.train()
            run.safe_point()
        if run.steps_left:  # fewer than one step an env: they are played, and too few to learn from
            scores, _ = self._network.evaluate(self._packed)
            envs.step(choose(scores, 1.0, self._streams, np.arange(s.num_envs))[0])

    def _make_model(self, run: Run) -> PPO:
        s = self.settings
        model = PPO(
            _ActorCritic,  # type: ignore[arg-type]
            env=None,  # type: ignore[arg-type]
            learning_rate=lambda left: s.learning_rate * (s.final_rate + (1 - s.final_rate) * left),
            n_steps=s.rollout_steps,
            batch_size=s.batch_size,
            n_epochs=s.epochs,
            gamma=s.gamma,
            gae_lambda=s.gae_lambda,
            clip_range=s.clip,
            ent_coef=s.entropy,
            vf_coef=s.value_weight,
            policy_kwargs={"network": self._network},
            device=run.device,
            _init_setup_model=False,
        )
        model.observation_space = spaces.Box(0, 255, (self._view.width,), np.uint8)
        model.action_space, model.n_envs = spaces.Discrete(self._view.action_count), s.num_envs
        model._setup_model()
        model.set_logger(RunLogger(run))
        return model

    def _collect(self, envs: MeteredEnv, length: int) -> None:
        s, buffer, slots = self.settings, self._model.rollout_buffer, np.arange(envs.num_envs)
        buffer.buffer_size = length  # the budget's last rollout is shorter
        buffer.reset()
        packed, ended = self._packed, np.zeros(envs.num_envs, bool)
        for _ in range(length):
            scores, values = self._network.evaluate(packed)
            actions, log_probability = choose(scores, 1.0, self._streams, slots)
            obs, rewards, terminated, truncated, info = envs.step(actions)
            rewards = rewards * s.reward_scale
            if truncated.any():  # a time limit is no ending, so the value of what was cut off still counts
                last = self._view.pack(
                    np.stack(info["final_obs"][truncated]), packed[truncated], actions[truncated]
                )
                rewards[truncated] += s.gamma * self._network.evaluate(last)[1]
            buffer.add(packed, actions, rewards, ended, *map(torch.from_numpy, (values, log_probability)))
            ended = terminated | truncated
            self._packed = packed = self._view.pack(obs, packed * ~ended[:, None], actions)
        buffer.compute_returns_and_advantage(torch.from_numpy(self._network.evaluate(packed)[1]), ended)

    def freeze(self) -> Policy:
        return NetworkPolicy(self._view, self._network.weights(), self.settings.temperature)

    def load(self, arrays: Arrays) -> Policy:
        return NetworkPolicy(load_view(self.settings, arrays), arrays, self.settings.temperature)

    def checkpoint(self) -> Tree:
        optimiser = optimiser_state(self._model.policy.optimizer)
        return {
            "weights": self._network.weights(),
            "optimiser": optimiser,
            "streams": self._streams,
            "packed": self._packed,
        }
