"""Sampling actions with a generator for each slot, so that an episode does not depend on those beside it."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch import distributions

from f3_agents.agents.interface import AgentError
from f3_envs.arrays import Array, Ints

COLDEST = 1e-9  # stands for a temperature of 0 where one divides


def as_array(tensor: torch.Tensor) -> Array:
    """NumPy lacks some of the small floats, and float32 holds them all exactly."""
    is_small = tensor.is_floating_point() and tensor.element_size() < 4
    return (tensor.float() if is_small else tensor).detach().cpu().numpy()


def logits_of(law: Any) -> torch.Tensor:
    """Of a Categorical or a Bernoulli. Given probabilities, torch's own logits raise the small ones, and zero."""
    if law._param is not vars(law).get("probs"):
        return torch.as_tensor(law.logits)
    probs: torch.Tensor = law.probs.double()
    return probs.logit() if isinstance(law, distributions.Bernoulli) else probs.log()


class SlotSampler:
    def __init__(self) -> None:
        self._generators: dict[int, np.random.Generator] = {}

    def reset(self, slots: Ints, seeds: Ints) -> None:
        self._generators.update(zip(map(int, slots), map(np.random.default_rng, seeds), strict=True))

    def each(self, slots: Iterable[int], draw: Callable[[np.random.Generator, int], Any]) -> Array:
        """A row for each slot, from `draw(generator, row)`."""
        rows = []
        for row, slot in enumerate(slots):
            if slot not in self._generators:  # it is played without a reset
                self._generators[slot] = np.random.default_rng(slot)
            rows.append(draw(self._generators[slot], row))
        return np.array(rows)

    def choose(self, slots: Iterable[int], logits: Array, temperature: float = 1.0) -> Array:
        """From the softmax along the last axis."""
        if temperature:
            logits = logits / temperature + self.each(slots, lambda rng, _: rng.gumbel(size=logits.shape[1:]))
        return np.asarray(logits.argmax(-1))

    def sample(self, slots: Sequence[int], law: Any, temperature: float = 1.0) -> Array:
        """From a batch of torch distributions, or a list of them, with the density raised to `1 / temperature`."""
        match law:
            case list() | tuple():
                return np.stack([self.sample(slots, part, temperature) for part in law], 1)
            case distributions.Independent():
                return self.sample(slots, law.base_dist, temperature)
            case distributions.TransformedDistribution():
                drawn = torch.as_tensor(self.sample(slots, law.base_dist, temperature))
                return as_array(distributions.ComposeTransform(law.transforms)(drawn))
            case distributions.Categorical():
                return self.choose(slots, as_array(logits_of(law)), temperature)
            case distributions.Bernoulli():
                logits = as_array(logits_of(law))
                return self.choose(slots, np.stack([np.zeros_like(logits), logits], -1), temperature)
            case distributions.Normal() | distributions.MultivariateNormal():
                mean = as_array(law.mean)
                noise = temperature**0.5 * self.each(slots, lambda rng, _: rng.normal(size=mean.shape[1:]))
                if isinstance(law, distributions.Normal):
                    return np.asarray(mean + as_array(law.scale) * noise, mean.dtype)
                return np.asarray(mean + (as_array(law.scale_tril) @ noise[..., None])[..., 0], mean.dtype)
            case distributions.Beta():
                ones, zeros = (
                    np.maximum(1 + (as_array(count) - 1.0) / max(temperature, COLDEST), COLDEST)
                    for count in (law.concentration1, law.concentration0)
                )
                return self.each(slots, lambda rng, row: rng.beta(ones[row], zeros[row])).astype(ones.dtype)
        raise AgentError(
            f"A {type(law).__name__} cannot be sampled with each episode's own seed. Use a Categorical, Bernoulli, "
            "Normal, MultivariateNormal or Beta, which may be transformed."
        )
