"""`ppo-rl2`: RL² (Duan et al., 2016). A GRU reads the last action and reward, and remembers a campaign.

Unlike in the paper, it is trained by PPO, gradients reach back through one rollout only, and clicks are scored from the
board alone. On a grid with fixed colours it has nothing to adapt to, so train it with `twists.palette=random`.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from f3_agents.training.metered import MeteredEnv
from f3_agents.training.run import Run
from f3_agents.zoo.common.curriculum import Count
from f3_agents.zoo.gradient.ppo_raw.agent import Batch, RawPPOAgent
from f3_agents.zoo.gradient.ppo_raw.networks import Network, NetworkOutput, Step
from f3_agents.zoo.gradient.ppo_raw.settings import RawSettings
from f3_envs.arrays import Array


class RL2Settings(RawSettings):
    campaign: Count = 5
    """Levels in a training episode of a grid game. Elsewhere the state lasts one episode."""


class RecurrentNetwork(Network):
    """It sees what `inner` does, the last step, whether the episode is under way, and its own last state."""

    remembers = True

    def __init__(self, inner: Network, action_space: spaces.Space[Any], hidden: int) -> None:
        super().__init__(action_space)
        self.inner, self.actions, self._space = inner, inner.actions, action_space
        last_step = spaces.flatdim(action_space) + 4  # the action, reward, win, loss and new level
        self._sizes, self.cell = [last_step, 1, hidden], nn.GRUCell(hidden + last_step, hidden)

    def _parts(self, seen: Tensor) -> tuple[Tensor, ...]:
        inner, *rest = torch.split(seen, [math.prod(self._shape), *self._sizes], -1)
        return torch.unflatten(inner, -1, self._shape), *rest

    def begin(self, obs: Array, before: Tensor | None = None) -> Tensor:
        inner = self.inner.begin(obs)
        self._shape, count = inner.shape[1:], sum(self._sizes)
        rest = torch.zeros(len(obs), count).to(self.device) if before is None else before[:, -count:].clone()
        rest[:, self._sizes[0] - 1] = 1
        return torch.cat([inner.flatten(1).float(), rest], 1)

    def read(self, obs: Array, step: Step) -> Tensor:
        inner = self.inner.read(obs, step._replace(seen=self._parts(step.seen)[0]))
        actions = np.array([spaces.flatten(self._space, action) for action in step.actions])
        outcome = np.tanh(step.rewards), step.completed, step.game_over, np.zeros(len(obs)), np.ones(len(obs))
        last = torch.tensor(np.column_stack([actions, *outcome]), dtype=torch.float32, device=self.device)
        assert step.state is not None
        return torch.cat([inner.flatten(1).float(), last, step.state], 1)

    def forward(self, seen: Tensor) -> NetworkOutput:
        """`seen` may also be indexed by step and then by env. Each row of the output is then one of those."""
        inner, last, under_way, stored = self._parts(seen if seen.ndim == 3 else seen[None])
        states = [stored[0]]

        def recall(features: Tensor) -> Tensor:
            for now, kept in zip(torch.cat([features.view_as(stored), last], 2), under_way, strict=True):
                states.append(self.cell(now, states[-1] * kept))
            return features + torch.cat(states[1:])

        distribution, value, _ = self.inner(inner.flatten(0, 1), recall)
        return NetworkOutput(distribution, value, states[-1])


class RL2Agent(RawPPOAgent):
    Settings = RL2Settings
    settings: RL2Settings
    across_levels = True

    def make_envs(self, run: Run, **options: Any) -> MeteredEnv:
        levels = {"campaign": self.settings.campaign} if "campaign" in run.training_options else {}
        return super().make_envs(run, **levels, **options)

    def make_network(self, shape: tuple[int, ...], action_space: spaces.Space[Any], square: int) -> Network:
        inner = super().make_network(shape, action_space, square)
        return RecurrentNetwork(inner, action_space, self.settings.hidden)

    def _batches(self, whole: Batch) -> Iterator[Batch]:
        """Each holds some envs' whole rollouts, so that gradients reach back through them."""
        steps, count = whole.returns.shape
        for envs in torch.split(torch.randperm(count), max(1, self.settings.batch_size // steps)):
            yield Batch(whole.seen[:, envs], *(column[:, envs].flatten(0, 1) for column in whole[1:]))
