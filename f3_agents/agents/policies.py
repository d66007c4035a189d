"""Small policies that the suite itself needs: a function, a wrapper of another policy, and random play."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Space

from f3_agents.agents.interface import Policy
from f3_envs.arrays import Array, Bools, Ints
from f3_envs.runtime import batches
from f3_envs.runtime.actions import random_action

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


class FunctionPolicy(Policy):
    def __init__(self, function: Callable[[Array], Any]) -> None:
        self._function = function

    def act(self, obs: Array) -> Array:
        return np.array([self._function(row) for row in batches.rows(obs)])

    def act_on(self, slots: Ints, obs: Array) -> Array:
        return self.act(obs)


class UniformPolicy(Policy):
    """For any action space. With `masked`, it keeps to the env's masks."""

    def __init__(self, masked: bool = False) -> None:
        self._masked = masked
        self._generators: dict[int, np.random.Generator] = {}

    def take_action_space(self, space: Space[Any]) -> None:
        self._space = space

    def take_masks(self, masks: Callable[[], Bools]) -> None:
        self._masks = masks

    def reset(self, slots: Ints, seeds: Ints) -> None:
        self._generators.update(zip(slots.tolist(), map(np.random.default_rng, seeds), strict=True))

    def act(self, obs: Array) -> Array:
        return self.act_on(np.arange(batches.length(obs)), obs)

    def act_on(self, slots: Ints, obs: Array) -> Array:
        masks = self._masks() if self._masked and not isinstance(self._space, Box) else None
        return np.array(
            [
                random_action(self._space, self._generators[k], None if masks is None else masks[k])
                for k in slots
            ]
        )
