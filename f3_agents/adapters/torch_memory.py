"""What a recurrent `TorchPolicy` keeps for each slot."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from f3_agents.agents.interface import AgentError
from f3_envs.arrays import Array, Ints
from f3_envs.runtime import batches

_OF_THE_LAST_STEP = ("action", "reward", "level_up")


class Memory:
    """The module's state, and what the last step did. In a new episode all of it is zero."""

    def __init__(self, call: Callable[..., Any], dtype: torch.dtype) -> None:
        self._wanted = [name for name in _OF_THE_LAST_STEP if name in inspect.signature(call).parameters]
        self._dtype, self._slots = dtype, dict[int, dict[str, Any]]()

    def forget(self, slots: Ints) -> None:
        for slot in np.asarray(slots).tolist():
            self._slots.pop(slot, None)

    def note(self, slots: Ints, **rows: Any) -> None:
        for row, slot in enumerate(slots.tolist()):
            own = {
                name: batches.each_part(lambda part, row=row: part[row], batch)
                for name, batch in rows.items()
            }
            self._slots.setdefault(slot, {}).update(own)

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
            state = batches.each_part(
                lambda *rows: torch.stack(rows), *(each.get("state", zeros) for each in own)
            )
        last = {
            name: torch.tensor(
                np.array([each.get(name, no_action if name == "action" else 0) for each in own])
            )
            for name in self._wanted
        }
        is_choice = no_action.dtype.kind == "i"
        return state, {k: v if k == "action" and is_choice else v.to(self._dtype) for k, v in last.items()}
