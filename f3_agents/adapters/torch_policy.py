"""A torch module as a policy."""

import copy
import functools
import inspect
import itertools
import math
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import torch
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence
from torch.distributions import Bernoulli, Categorical, Distribution
from torch.overrides import TorchFunctionMode

from f3_agents.adapters.sampling import SlotSampler, as_array, logits_of
from f3_agents.agents.interface import AgentError, Arrays, Policy
from f3_envs import randomness
from f3_envs.arrays import Array, Ints
from f3_envs.runtime import batches

M = TypeVar("M", bound=torch.nn.Module)
_OF_THE_LAST_STEP = ("action", "reward", "level_up")
_WHERE = "Say which output to use, as in scores=lambda net, obs: net.actor(obs)."


class _Detaching(TorchFunctionMode):
    """`deepcopy` refuses a tensor that is part of a graph, such as a kept activation, wherever it is held."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is torch.Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return func(*args, **(kwargs or {}))


def frozen_copy(module: M) -> M:
    """A copy of a module in training, without any optimiser that it holds, and with its activations detached."""
    held = (part for layer in module.modules() for part in vars(layer).values())
    optimisers = [part for part in held if isinstance(part, torch.optim.Optimizer)]
    with _Detaching():
        return copy.deepcopy(module, dict.fromkeys(map(id, optimisers)))


class Memory:
    """For each slot, a recurrent module's state and what the last step did. In a new episode all of it is zero."""

    def __init__(self, call: Callable[..., Any], dtype: torch.dtype) -> None:
        self._wanted = [name for name in _OF_THE_LAST_STEP if name in inspect.signature(call).parameters]
        self._dtype, self._slots = dtype, dict[int, dict[str, Any]]()

    def forget(self, slots: Ints) -> None:
        for slot in np.asarray(slots).tolist():
            self._slots.pop(slot, None)

    def note(self, slots: Ints, **rows: Any) -> None:
        for row, slot in enumerate(slots.tolist()):
            self._slots.setdefault(slot, {}).update(batches.each_part(operator.itemgetter(row), rows))

    def note_state(self, slots: Ints, state: Any) -> None:
        parts = state if isinstance(state, tuple) else [state]
        if not all(isinstance(part, torch.Tensor) and part.shape[:1] == (len(slots),) for part in parts):
            raise AgentError(
                "A recurrent TorchPolicy's module must return its new state last: a tensor, or a tuple of them, with "
                "a row for each observation. nn.GRUCell and nn.LSTMCell give that."
            )
        self.note(slots, state=state)

    def feedback(self, slots: Ints, rewards: Array, info: Mapping[str, Array]) -> None:
        self.note(slots, reward=rewards, level_up=info["level_up"])

    def recall(self, slots: Sequence[int], no_action: Array) -> tuple[Any, dict[str, torch.Tensor]]:
        """The state, which is None if all of these slots are new, and the keywords that the module asks for."""
        own = [self._slots.get(slot, {}) for slot in slots]
        state = next((each["state"] for each in own if "state" in each), None)
        if state is not None:
            zeros = batches.each_part(torch.zeros_like, state)
            states = (each.get("state", zeros) for each in own)
            state = batches.each_part(lambda *rows: torch.stack(rows), *states)
        blank = {"action": no_action, "reward": 0, "level_up": 0}
        last = {k: torch.tensor(np.array([each.get(k, blank[k]) for each in own])) for k in self._wanted}
        is_choice = no_action.dtype.kind == "i"
        return state, {k: v if k == "action" and is_choice else v.to(self._dtype) for k, v in last.items()}


def _numbers(out: Any) -> Array:
    """That stand for a module's output, with a row for each observation."""
    if isinstance(out, list | tuple):
        return np.concatenate([_numbers(part) for part in out], 1)
    while hasattr(out, "base_dist"):
        out = out.base_dist
    values = out if isinstance(out, torch.Tensor) else out.logits if hasattr(out, "logits") else out.mean
    return as_array(values).reshape(len(values), -1)


class TorchPolicy(Policy):
    """A frozen copy of a module, on the CPU, that maps a batch of observations as floats to one score an action.

    The module may also return a `Categorical`, or a tuple that starts with either. `scores(module, obs)` replaces the
    call of the module. Actions are sampled from the softmax of the scores over `temperature`, and 0 takes the best.
    For a Box it returns the actions or their distribution, and for MultiDiscrete and MultiBinary actions all parts'
    scores in a row, or distributions. `arrays`, from a policy file, replace the module's weights.

    A `recurrent` module is called with `(obs, state)`, and returns its new state last. The state starts as None, and is
    kept through a campaign. Parameters called `action`, `reward` or `level_up` are given those of the last step.
    """

    def __init__(
        self,
        module: torch.nn.Module,
        arrays: Mapping[str, Array] | None = None,
        *,
        scores: Callable[..., Any] | None = None,
        temperature: float = 1.0,
        recurrent: bool = False,
    ) -> None:
        self._module, self._scores, self._temperature = frozen_copy(module).cpu().eval(), scores, temperature
        kinds = [weight.dtype for weight in self._module.parameters() if weight.is_floating_point()]
        self._dtype = kinds[0] if kinds and torch.float32 not in kinds else torch.float32
        self._sampler = SlotSampler()
        self._space: spaces.Space[Any] | None = None
        self._rows_are_apart = False
        self._memory = Memory(scores or self._module.forward, self._dtype) if recurrent else None
        if self._memory:
            self.feedback = self._memory.feedback
        if arrays is not None:
            self._module.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})

    def take_action_space(self, space: spaces.Space[Any]) -> None:
        self._space = space

    def reset(self, slots: Ints, seeds: Ints) -> None:
        self._sampler.reset(slots, seeds)
        if self._memory:
            self._memory.forget(slots)

    def act(self, obs: Array) -> Array:
        return self.act_on(np.arange(batches.length(obs)), obs)

    @torch.no_grad()
    def act_on(self, slots: Ints, obs: Array) -> Array:
        if not self._rows_are_apart:
            self._check_rows_are_apart(obs)
        out, state = self._output(self._module, obs, slots.tolist())
        actions = self._chosen(slots, out)
        if self._memory:
            self._memory.note_state(slots, state)
            self._memory.note(slots, action=actions)
        return actions

    def _chosen(self, slots: Ints, out: Any) -> Array:
        if np.isnan(_numbers(out)).any():
            raise AgentError("TorchPolicy's module gave NaN for a score. Training has probably diverged.")
        if self._space is None or isinstance(self._space, spaces.Discrete):
            return self._sampler.choose(slots.tolist(), as_array(out), self._temperature)
        if isinstance(out, torch.Tensor):
            actions = as_array(out)
        else:
            actions = self._sampler.sample(slots.tolist(), out, self._temperature)
        shape = (len(slots), *(self._space.shape or ()))
        if actions.size != math.prod(shape):
            raise AgentError(
                f"TorchPolicy needs actions in the shape {shape}, and got {actions.shape}. {_WHERE}"
            )
        return np.asarray(actions.reshape(shape) + getattr(self._space, "start", 0))

    def _output(self, module: torch.nn.Module, obs: Array, slots: Sequence[int]) -> tuple[Any, Any]:
        """What actions are chosen by, and a recurrent module's new state."""

        def tensor(part: Array) -> Any:
            return part if part.dtype == object else torch.tensor(part, dtype=self._dtype)

        batch = batches.each_part(tensor, obs)
        call = functools.partial(self._scores, module) if self._scores else module
        if not self._memory:
            return self._read(call(batch), len(slots)), None
        space = self._space or spaces.Discrete(1)
        state, last = self._memory.recall(slots, np.zeros(space.shape or (), space.dtype))
        out = call(batch, state, **last)
        if not isinstance(out, tuple | list) or len(out) < 2:
            raise AgentError(
                "A recurrent TorchPolicy's module must return its scores first, and its new state last."
            )
        return self._read(out[0], len(slots)), out[-1]

    def _read(self, out: Any, rows: int) -> Any:
        """A Discrete action's scores, a Box's actions, or a distribution."""
        space = self._space
        parts = out if isinstance(out, tuple | list) else [out]
        if isinstance(space, spaces.MultiDiscrete) and all(isinstance(part, Distribution) for part in parts):
            return out
        out = parts[0]
        if space is None or isinstance(space, spaces.Discrete):
            scores = logits_of(out) if hasattr(out, "_param") else getattr(out, "logits", out)
            return self._logits(scores, rows)
        if not isinstance(out, torch.Tensor | Distribution):
            raise AgentError(
                f"TorchPolicy needs a tensor or a distribution, and got a {type(out).__name__}. {_WHERE}"
            )
        if isinstance(out, Distribution) or isinstance(space, spaces.Box):
            return out
        if out.shape[1:].numel() != spaces.flatdim(space):
            raise AgentError(
                f"TorchPolicy needs {spaces.flatdim(space)} scores an observation for {space}, and got "
                f"{tuple(out.shape)}. {_WHERE}"
            )
        if isinstance(space, spaces.MultiDiscrete):
            each = out.flatten(1).split(space.nvec.ravel().tolist(), 1)  # type: ignore[no-untyped-call]
            return [Categorical(logits=part, validate_args=False) for part in each]
        return Bernoulli(logits=out, validate_args=False)

    def _logits(self, out: Any, rows: int) -> torch.Tensor:
        count = int(self._space.n) if isinstance(self._space, spaces.Discrete) else None
        if not isinstance(out, torch.Tensor):
            raise AgentError(
                f"TorchPolicy needs a tensor of scores, and got a {type(out).__name__}. {_WHERE}"
            )
        # One column is a value, unless the env is known to have one action.
        if out.ndim != 2 or len(out) != rows or not min(2, count or 2) <= out.shape[1] <= (count or np.inf):
            raise AgentError(
                f"TorchPolicy needs one score for each observation and action, in the shape "
                f"({rows}, {count or 'actions'}), and got {tuple(out.shape)}. {_WHERE}"
            )
        if count and out.shape[1] < count:
            raise AgentError(
                f"TorchPolicy got {out.shape[1]} scores for {count} actions. {_WHERE} "
                "To leave an action out, give it the score -inf."
            )
        return out

    def _check_rows_are_apart(self, obs: Array) -> None:
        """At the first two neighbours that differ, each must score the same among copies of itself."""
        pairs = enumerate(itertools.pairwise(batches.rows(obs)))
        places = itertools.islice((k for k, (a, b) in pairs if not data_equivalence(a, b, exact=True)), 1)

        def scored(observations: Array) -> Array:
            with randomness.isolated(0):  # a module may draw noise, and may keep state
                new = [-1] * batches.length(observations)  # no slot's memory
                return _numbers(self._output(frozen_copy(self._module), observations, new)[0])

        for place in places:
            together = scored(obs)
            for row in (place, place + 1):
                alone = scored(batches.take(obs, np.full(len(together), row)))
                if not np.allclose(alone[row], together[row], 1e-4, 1e-5, equal_nan=True):
                    raise AgentError(
                        "TorchPolicy's module mixes the rows of a batch, as a recurrent layer or batch statistics "
                        "do. Each row is another episode: score it alone, or for memory pass recurrent=True."
                    )
            self._rows_are_apart = True

    def arrays(self) -> Arrays:
        return {name: as_array(tensor) for name, tensor in self._module.state_dict().items()}
