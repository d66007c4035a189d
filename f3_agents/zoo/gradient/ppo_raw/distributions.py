"""From a network's outputs to a distribution over any action space, and from its samples to the env's actions."""

import math
from typing import Any, TypeAlias

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor, nn

from f3_envs.arrays import Array

NEVER = -1e9  # the score of a choice that a part lacks; finite, so that no product is NaN


class Categorical:
    """A choice along the last axis, for each of an action's parts. The entropy bonus pulls towards `prior`."""

    def __init__(self, scores: Tensor, prior: Tensor) -> None:
        self.log_probs, self._prior = (scores + prior).log_softmax(-1), prior

    def sample(self) -> Tensor:
        """With one random number a choice, where `torch.multinomial` draws one for each option."""
        sums = self.log_probs.detach().exp().cumsum(-1)
        total = sums[..., -1:]
        return torch.searchsorted(sums, total * (1 - torch.rand_like(total)))[..., 0]

    def log_prob(self, actions: Tensor) -> Tensor:
        return self.log_probs.gather(-1, actions[..., None]).flatten(1).sum(1)

    def divergence(self) -> Tensor:
        return (self.log_probs.exp() * (self.log_probs - self._prior.log_softmax(-1))).flatten(1).sum(1)


class Gaussian:
    def __init__(self, mean: Tensor, log_std: Tensor, limits: Tensor) -> None:
        self._limits = limits
        self.normal = torch.distributions.Normal(mean, log_std.exp(), validate_args=False)

    def sample(self) -> Tensor:
        return torch.normal(self.normal.loc, self.normal.scale)

    def log_prob(self, actions: Tensor) -> Tensor:
        each: Tensor = self.normal.log_prob(actions)  # type: ignore[no-untyped-call]
        return each.sum(1)

    def divergence(self) -> Tensor:
        """The entropy that it has lost since the start."""
        return -self.normal.scale.log().sum(1)

    def overshoot(self) -> Tensor:
        """The squared distance of the mean from the bounds, where it lies outside them."""
        return (self.normal.loc.abs() - self._limits).relu().square().sum(1)


class Choices(nn.Module):
    """Discrete, MultiDiscrete and MultiBinary actions. It reads `size` scores, which is as many for each part."""

    prior: Tensor

    def __init__(self, counts: Any, start: Any) -> None:
        super().__init__()
        offered = np.arange(np.max(counts)) < np.asarray(counts)[..., None]
        self.register_buffer("prior", torch.where(torch.tensor(offered), 0.0, NEVER), persistent=False)
        self.size, self._start = offered.size, start

    def forward(self, scores: Tensor, prior: Tensor | None = None) -> Categorical:
        """`prior` has logits that are added to a Discrete space's scores. By default, all choices are alike."""
        prior = self.prior if prior is None else prior
        return Categorical(torch.unflatten(scores, 1, self.prior.shape), prior)

    def for_env(self, actions: Array) -> Array:
        return np.asarray(actions + self._start)


class Amounts(nn.Module):
    """Box actions. It reads `size` means, on a scale where the bounds are -1 and 1, and learns the spreads apart."""

    limits: Tensor

    def __init__(self, space: spaces.Box) -> None:
        super().__init__()
        self.size, self._space = math.prod(space.shape), space
        self.log_std = nn.Parameter(torch.zeros(self.size))
        bounded = space.bounded_below & space.bounded_above
        low, high = np.where(bounded, space.low, -1.0), np.where(bounded, space.high, 1.0)
        self._middle, self._reach = low / 2 + high / 2, high / 2 - low / 2
        limits = torch.where(torch.tensor(bounded).flatten(), 1.0, math.inf)
        self.register_buffer("limits", limits, persistent=False)

    def forward(self, means: Tensor) -> Gaussian:
        return Gaussian(means, self.log_std, self.limits)

    def for_env(self, actions: Array) -> Array:
        space = self._space
        amounts = (self._middle + self._reach * actions.reshape(-1, *space.shape)).clip(space.low, space.high)
        is_whole = not np.issubdtype(space.dtype, np.floating)
        return np.asarray(amounts.round() if is_whole else amounts, space.dtype)


Distribution: TypeAlias = Categorical | Gaussian


def actions_for(space: Any) -> Choices | Amounts:
    if isinstance(space, spaces.Box):
        return Amounts(space)
    if isinstance(space, spaces.MultiBinary):
        return Choices(np.full(space.shape, 2), 0)
    return Choices(space.nvec if isinstance(space, spaces.MultiDiscrete) else space.n, space.start)
