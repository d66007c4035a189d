"""A policy that wraps another, and changes what it sees."""

from typing import Any

import numpy as np

from f3_agents.contract.agents.interface import Policy
from f3_envs.arrays import Array, Ints
from f3_envs.runtime import batches

_PASSED_ON = ("feedback", "inform", "take_masks", "take_info", "take_action_space")


class PolicyWrapper(Policy):
    """Passes observations on to a policy, through `alter`. It has the optional methods that the policy has.

    `feedback` is handed on as it is, since Gymnasium's wrappers change no `last_frame` in training either.
    """

    def __init__(self, policy: Any) -> None:
        self.policy = policy
        vars(self).update({name: getattr(policy, name) for name in _PASSED_ON if hasattr(policy, name)})
        if hasattr(policy, "act_on"):
            self.act_on = lambda slots, obs: policy.act_on(slots, self.alter(slots, obs))

    def reset(self, slots: Ints, seeds: Ints) -> None:
        self.policy.reset(slots, seeds)

    def act(self, obs: Array) -> Array:
        return np.asarray(self.policy.act(self.alter(np.arange(batches.length(obs)), obs)))

    def alter(self, slots: Ints, obs: Array) -> Array:
        raise NotImplementedError
