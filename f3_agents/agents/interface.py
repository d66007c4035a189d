"""What an agent and a policy provide, and the errors that they can meet."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeAlias

from f3_envs.arrays import Array, Ints
from f3_envs.errors import F3Error
from f3_envs.errors import blame as blame_user

Arrays: TypeAlias = dict[str, Array]
Tree: TypeAlias = dict[str, Any]  # JSON values and arrays, nested in dicts with string keys and in lists
SHARE_DONE = "share_done"  # the name under which an agent's own `progress` is logged


class Policy(Protocol):
    """Plays many episodes at once, each in a numbered sub-environment, or slot. Subclassing is optional.

    A policy may also have `act_on(slots, obs)`, which is then called instead of `act`, with only the slots
    still playing; `inform(simulator)`, which is called if its agent's access is `informed`;
    `take_masks(masks)`, which is handed a function that gives every slot's action mask; `take_info(info)`, likewise
    for the `info` of each slot's Gymnasium env; and `take_action_space(space)`.

    `feedback(slots, rewards, info)` is called after each step, with a row for each slot that played. A policy that has
    it keeps its memory through a campaign, and any other is reset at each level. docs/envs.md lists the keys.
    """

    def reset(self, slots: Ints, seeds: Ints) -> None:
        """Start an episode in each of these slots: forget its last one, and seed any sampling."""
        return None

    def act(self, obs: Array) -> Array:
        """One action for each row of `obs`."""

    def arrays(self) -> Mapping[str, Array]:
        """All that the agent's `load` needs to make this policy again."""
        return {}


class Agent(Protocol):
    """A way to train. `load(arrays)` lets its policy files be opened, and `checkpoint()` lets it resume."""

    def train(self, run: Any) -> None:
        """Learn from `run`, an `f3_agents.Run`."""

    def freeze(self) -> Policy:
        """A policy that later training cannot change."""


class BudgetExhausted(Exception):
    """A step was asked for with none left. It ends training normally."""


class HoldOutError(F3Error):
    """An agent asked for a world that is not one of its plan's training worlds."""


class AgentError(F3Error):
    """An agent's or a policy's own code failed. The original error is the `__cause__`."""


class NotAgentError(BaseException):
    """Carries an error from the contract's own work, or from a callback, up through the agent's code."""

    def __init__(self, error: Exception) -> None:
        self.error = error


def blame(who: str) -> AbstractContextManager[None]:
    """Turn an error in an agent's or policy's code into one that says whose it is, and where."""
    return blame_user(who, AgentError, BudgetExhausted)
