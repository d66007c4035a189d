"""A torch module as a policy."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch

from f3_agents.adapters.copying import frozen_copy
from f3_agents.adapters.sampling import SlotSampler
from f3_agents.contract import randomness
from f3_agents.contract.agents.interface import AgentError, Arrays, Policy
from f3_envs.arrays import Array, Ints

_WHERE = "Say where they are, as in scores=lambda net, obs: net.actor(obs)."


def _array(tensor: torch.Tensor) -> Array:
    """NumPy lacks some of the small floats, and float32 holds them all exactly."""
    is_small = tensor.is_floating_point() and tensor.element_size() < 4
    return (tensor.float() if is_small else tensor).detach().numpy()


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
        self._module, self._scores, self._temperature = frozen_copy(module).cpu().eval(), scores, temperature
        kinds = [weight.dtype for weight in self._module.parameters() if weight.is_floating_point()]
        self._dtype = kinds[0] if kinds and torch.float32 not in kinds else torch.float32
        self._sampler = SlotSampler()
        self._action_count: int | None = None
        self._rows_are_apart = False
        if arrays is not None:
            self._module.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})

    def take_action_count(self, count: int) -> None:
        self._action_count = count

    def reset(self, slots: Ints, seeds: Ints) -> None:
        self._sampler.reset(slots, seeds)

    def act(self, obs: Array) -> Array:
        return self.act_on(np.arange(len(obs)), obs)

    @torch.no_grad()
    def act_on(self, slots: Ints, obs: Array) -> Array:
        batch = torch.as_tensor(obs, dtype=self._dtype)
        if not self._rows_are_apart:
            self._check_rows_are_apart(batch)
        logits = self._logits(self._module, batch)
        if self._temperature == 0:
            return np.asarray(logits.argmax(1))
        return self._sampler.choose(slots.tolist(), logits, self._temperature)

    def _logits(self, module: torch.nn.Module, batch: torch.Tensor) -> Array:
        out = self._scores(module, batch) if self._scores else module(batch)
        out = out[0] if isinstance(out, tuple | list) else out
        out, count = getattr(out, "logits", out), self._action_count
        if not isinstance(out, torch.Tensor):
            raise AgentError(
                f"TorchPolicy needs a tensor of scores, and got a {type(out).__name__}. {_WHERE}"
            )
        # One column is a value, unless the env is known to have one action.
        if (
            out.ndim != 2
            or len(out) != len(batch)
            or not min(2, count or 2) <= out.shape[1] <= (count or np.inf)
        ):
            raise AgentError(
                f"TorchPolicy needs one score for each observation and action, in the shape "
                f"({len(batch)}, {count or 'actions'}), and got {tuple(out.shape)}. {_WHERE}"
            )
        if out.isnan().any():
            raise AgentError("TorchPolicy's module gave NaN for a score. Training has probably diverged.")
        if count and out.shape[1] < count:
            warnings.warn(
                f"TorchPolicy got {out.shape[1]} scores for {count} actions, so it plays only the first "
                f"{out.shape[1]}. If those are not the scores: {_WHERE}",
                stacklevel=1,
            )
        return _array(out)

    def _check_rows_are_apart(self, batch: torch.Tensor) -> None:
        """At the first two neighbours that differ, each must score the same among copies of itself."""
        rows = batch.reshape(len(batch), -1)
        places = (rows[1:] != rows[:-1]).any(1).nonzero()[:1, 0].tolist()

        def scored(observations: torch.Tensor) -> Array:
            with randomness.isolated(0):  # a module may draw noise, and may keep state
                return self._logits(frozen_copy(self._module), observations.clone())

        for place in places:
            together = scored(batch)
            for row in (place, place + 1):
                if not np.allclose(scored(batch[row].expand_as(batch))[row], together[row], 1e-4, 1e-5):
                    raise AgentError(
                        "TorchPolicy's module mixes the rows of a batch, as a recurrent layer or batch statistics "
                        "do. Each row is another episode: score it alone, or for memory write a Policy with reset()."
                    )
            self._rows_are_apart = True

    def arrays(self) -> Arrays:
        return {name: _array(tensor) for name, tensor in self._module.state_dict().items()}
