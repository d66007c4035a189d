"""From scores to actions: sampling, and the policies that play through a view."""

import math
from typing import Any

import numpy as np

from f3_agents.agents.interface import Arrays, Policy
from f3_agents.zoo.common.network import NOT_OFFERED, Pass, layer_sizes, layers_of
from f3_agents.zoo.common.views import View, load_view
from f3_envs.arrays import Array, Bytes, Floats, Ints
from f3_envs.errors import F3Error
from f3_envs.runtime.jit import hot, kernel
from f3_envs.runtime.streams import draw


@hot
def list_offered(scores: Floats, offered: Ints) -> int:
    """Write the actions that a row offers, which are few in a game of clicks, and count them.

    A row that offers none is taken to offer all.
    """
    count = 0
    for action in range(len(scores)):
        if scores[action] > NOT_OFFERED / 2:
            offered[count] = action
            count += 1
    if count == 0:
        for action in range(len(scores)):
            offered[action] = action
    return count or len(scores)


@kernel
def choose(scores: Floats, temperature: float, streams: Ints, slots: Ints) -> tuple[Ints, Floats]:
    """Sample from each row's softmax, with its slot's stream; give the actions and their log-probabilities.

    A temperature of 0 takes the best action.
    """
    actions, log_probability = np.empty(len(scores), np.int64), np.zeros(len(scores), np.float32)
    offered, odds = np.empty(scores.shape[1], np.int64), np.empty(scores.shape[1])
    for row in range(len(scores)):
        count = list_offered(scores[row], offered)
        best = 0
        for k in range(count):
            if scores[row, offered[k]] > scores[row, offered[best]]:
                best = k
        chosen = best
        if temperature > 0:
            total = 0.0
            for k in range(count):
                gap = (scores[row, offered[k]] - scores[row, offered[best]]) / temperature
                odds[k] = np.exp(gap) if gap > -40 else 0.0
                total += odds[k]
            left = total * (draw(streams, slots[row]) / 2.0**63)
            for k in range(count):
                left -= odds[k]
                if left < 0:
                    chosen = k
                    break
            log_probability[row] = np.log(odds[chosen] / total)
        actions[row] = offered[chosen]
    return actions, log_probability


class SlotPolicy(Policy):
    """It keeps a random stream and a memory for each slot, so that its play does not depend on the batching."""

    def __init__(self, width: int = 0) -> None:
        self.streams, self._last = np.zeros((2, 0), np.int64)  # `_last` is a number, and `_before` some bytes
        self._before = np.zeros((0, width), np.uint8)

    def reset(self, slots: Ints, seeds: Ints) -> None:
        self._make_room(slots)
        self.streams[slots], self._last[slots], self._before[slots] = seeds, 0, 0

    def _make_room(self, slots: Ints) -> None:
        if (missing := int(np.max(slots, initial=-1)) + 1 - len(self.streams)) > 0:
            self.streams = np.append(self.streams, len(self.streams) + np.arange(missing))
            self._last = np.pad(self._last, (0, missing))
            self._before = np.pad(self._before, ((0, missing), (0, 0)))

    def act(self, obs: Array) -> Array:
        self._make_room(slots := np.arange(len(obs)))
        return self.act_on(slots, obs)

    def act_on(self, slots: Ints, obs: Array) -> Array:
        raise NotImplementedError


class ViewPolicy(SlotPolicy):
    def __init__(self, view: View, temperature: float) -> None:
        super().__init__(view.width)
        self.view, self._temperature = view, float(temperature)

    def scores(self, packed: Bytes) -> Floats:
        raise NotImplementedError

    def act_on(self, slots: Ints, obs: Array) -> Array:
        if len(obs) != len(slots) or math.prod(np.shape(obs)[1:]) != self.view.numbers:
            raise F3Error(
                f"This policy reads a batch of observations of {self.view.numbers} numbers each, and was given the "
                f'shape {np.shape(obs)}. Use the env that it trained on, with obs_mode="cells" for a grid game.'
            )
        self._before[slots] = packed = self.view.pack(obs, self._before[slots], self._last[slots])
        self._last[slots] = actions = choose(self.scores(packed), self._temperature, self.streams, slots)[0]
        return actions


class NetworkPolicy(ViewPolicy):
    def __init__(self, view: View, arrays: Arrays, temperature: float) -> None:
        super().__init__(view, temperature)
        self._weights = {name: np.array(array, np.float32) for name, array in layers_of(arrays).items()}
        if len(self._weights["w0"]) != layer_sizes(view, (), "costs" in self._weights)[0]:
            raise F3Error("These weights were made for another view.")

    def scores(self, packed: Bytes) -> Floats:
        return Pass(self.view, self._weights, packed).scores

    def arrays(self) -> Arrays:
        return self._weights | self.view.arrays()


class ViewAgent:
    """A learner that sets its `_view` as it starts to train."""

    _view: View

    def __init__(self, settings: Any) -> None:
        self.settings = settings

    def weights(self) -> Arrays:
        """Of the network that would be kept if training ended now."""
        raise NotImplementedError

    def _policy(self, view: View, arrays: Arrays) -> Policy:
        return NetworkPolicy(view, arrays, self.settings.temperature)

    def freeze(self) -> Policy:
        return self._policy(self._view, self.weights())

    def load(self, arrays: Arrays) -> Policy:
        return self._policy(load_view(self.settings, arrays), arrays)
