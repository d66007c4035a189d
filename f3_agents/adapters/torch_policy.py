"""A torch module as a policy."""

import copy
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch

from f3_agents.adapters.sampling import SlotSampler
from f3_agents.contract.agents.interface import AgentError, Arrays, Policy
from f3_envs.arrays import Array, Ints


class TorchPolicy(Policy):
    """A frozen copy of a module, on the CPU, that maps a batch of observations as floats to one score an action.

    The module may also return a `Categorical`, or a tuple that starts with either. `scores(module, obs)` replaces the
    call of the module. Actions are sampled from the softmax of the scores over `temperature`, and 0 takes the best.
    `arrays`, from a policy file, replace the module's weights.
    """

    def __init__(
        self,
        module: torch.nn.Module,
        arrays: Mapping[str, Array] | None = None,
        *,
        scores: Callable[[Any, torch.Tensor], Any] | None = None,
        temperature: float = 1.0,
    ) -> None:
        self._module, self._scores, self._temperature = (
            copy.deepcopy(module).cpu().eval(),
            scores,
            temperature,
        )
        self._sampler = SlotSampler()
        if arrays is not None:
            self._module.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})

    def reset(self, slots: Ints, seeds: Ints) -> None:
        self._sampler.reset(slots, seeds)

    def act(self, obs: Array) -> Array:
        return self.act_on(np.arange(len(obs)), obs)

    @torch.no_grad()
    def act_on(self, slots: Ints, obs: Array) -> Array:
        batch = torch.as_tensor(obs, dtype=torch.float32)
        out = self._scores(self._module, batch) if self._scores else self._module(batch)
        out = out[0] if isinstance(out, tuple) else out
        logits: Array = getattr(out, "logits", out).numpy()
        if logits.ndim != 2 or np.isnan(logits).any():
            raise AgentError(
                f"TorchPolicy needs one score for each observation and action, without NaN, and got the shape "
                f"{logits.shape}. Say where they are, as in scores=lambda net, obs: net.actor(obs)."
            )
        if self._temperature == 0:
            return np.asarray(logits.argmax(1))
        return self._sampler.sample(slots.tolist(), logits / self._temperature)

    def arrays(self) -> Arrays:
        return {name: tensor.numpy() for name, tensor in self._module.state_dict().items()}
