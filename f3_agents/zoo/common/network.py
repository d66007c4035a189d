"""The multilayer network that the fixed-topology learners share, and the policy that plays it.

Its first layer adds one row of weights for each input that is not zero, which on one-hot views is some
twenty times less work than a matrix product. Weights are `w0, b0, w1, b1, ...`, shaped (inputs, outputs).
A network with a path layer also has its `costs`, and what that layer finds is the last inputs of `w0`.
"""

import itertools
import re
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from f3_agents.contract.agents.interface import Arrays, Policy
from f3_agents.zoo.common.paths import COST_SHAPE, FEATURES, Paths
from f3_agents.zoo.common.views import Tokens, View
from f3_envs.arrays import Array, Bytes, Floats, Ints
from f3_envs.errors import F3Error
from f3_envs.grid.screen import RESTART
from f3_envs.runtime.jit import hot, kernel
from f3_envs.runtime.streams import draw

Layers = Annotated[tuple[Annotated[int, Field(ge=1, le=4096)], ...], Field(max_length=8)]

NOT_OFFERED = -1e9  # the score of an action that a shared view has no row for
# A shared view's outputs. One that has a row for the restart lacks the second.
SCORE, RESTART_SCORE = range(2)
PATH_EMPHASIS = 6  # of the first weights from a path layer, whose costs learn only through them


def layer_sizes(view: View, hidden: Sequence[int], paths: bool) -> list[int]:
    """The last output is always the state's value. Only a view that scores each move can have a path layer."""
    return [view.size + FEATURES * (paths and view.shared), *hidden, view.outputs + 1]


def initial_weights(
    view: View, hidden: Sequence[int], seed: int, start: Arrays | None = None, paths: bool = False
) -> Arrays:
    """Fresh weights, or those of the policy `start`."""
    rng, sizes = np.random.default_rng(seed), layer_sizes(view, hidden, paths)
    weights = {}
    for layer, (inputs, outputs) in enumerate(itertools.pairwise(sizes)):
        # Few of a view's inputs are on at once, and one that training never met should add little noise.
        spread = 0.05 if layer == 0 else (0.1 if layer == len(hidden) else 2**0.5) / inputs**0.5
        weights[f"w{layer}"] = rng.normal(0, spread, (inputs, outputs)).astype(np.float32)
        weights[f"b{layer}"] = np.zeros(outputs, np.float32)
    if sizes[0] > view.size:
        weights["w0"][view.size :] *= PATH_EMPHASIS
        weights["costs"] = np.zeros(COST_SHAPE, np.float32)
    if start is None:
        return weights
    if {name: array.shape for name, array in layers_of(start).items()} != {
        k: v.shape for k, v in weights.items()
    }:
        raise F3Error(
            "The policy to continue from has another view or other layers. Keep its settings for those."
        )
    return {name: start[name].copy() for name in weights}


def layers_of(arrays: Arrays) -> Arrays:
    return {name: array for name, array in arrays.items() if re.fullmatch(r"[wb]\d+|costs", name)}


def depth(weights: Arrays) -> int:
    return sum(name[0] == "b" for name in weights)


@hot
def add_rows(total: Floats, weight: Floats, index: Array, value: Floats) -> None:
    """Add the rows of `weight` that `index` names, each times its `value`, to `total`."""
    whole = len(index) - len(index) % 4
    for entry in range(0, whole, 4):  # four at a time, to save loads and stores of the total
        a, b = weight[index[entry]], weight[index[entry + 1]]
        c, d = weight[index[entry + 2]], weight[index[entry + 3]]
        p, q, r, s = value[entry], value[entry + 1], value[entry + 2], value[entry + 3]
        for unit in range(len(a)):
            total[unit] += p * a[unit] + q * b[unit] + r * c[unit] + s * d[unit]
    for entry in range(whole, len(index)):
        a, p = weight[index[entry]], value[entry]
        for unit in range(len(a)):
            total[unit] += p * a[unit]


@kernel
def sparse_product(starts: Ints, index: Array, value: Floats, weight: Floats, bias: Floats) -> Floats:
    out = np.empty((len(starts) - 1, len(bias)), np.float32)
    for row in range(len(out)):
        for unit in range(len(bias)):
            out[row, unit] = bias[unit]
        add_rows(out[row], weight, index[starts[row] : starts[row + 1]], value[starts[row] : starts[row + 1]])
    return out


@kernel
def sparse_gradient(starts: Ints, index: Array, value: Floats, upstream: Floats, inputs: int) -> Floats:
    gradient = np.zeros((inputs, upstream.shape[1]), np.float32)
    for row in range(len(upstream)):
        change = upstream[row]
        for entry in range(starts[row], starts[row + 1]):
            target, scale = gradient[index[entry]], value[entry]
            for unit in range(len(change)):
                target[unit] += scale * change[unit]
    return gradient


@kernel
def _gather_rows(
    outputs: Floats, owner: Ints, action: Ints, count: int, actions: int, pooled: bool
) -> Floats:
    scores = np.full((count, actions), NOT_OFFERED, np.float32)
    rows = np.zeros(count, np.float32)
    scores[:, RESTART] = 0
    for row in range(len(outputs)):
        scores[owner[row], action[row]] = outputs[row, SCORE]
        if pooled:
            scores[owner[row], RESTART] += outputs[row, RESTART_SCORE]
            rows[owner[row]] += 1
    for sample in range(count):
        scores[sample, RESTART] /= max(rows[sample], 1)
    return scores


def pools_restart(view: View) -> bool:
    """Whether the restart's score is the mean of an output over the other actions' rows."""
    return view.shared and view.outputs > RESTART_SCORE


def action_scores(view: View, tokens: Tokens, outputs: Floats) -> Floats:
    """One score for each observation and action, from a network's outputs for each row."""
    if view.shared:
        shape = tokens.observations, view.action_count
        return _gather_rows(outputs, tokens.owner, tokens.action, *shape, pools_restart(view))
    return np.ascontiguousarray(outputs[:, : view.action_count])


def evaluate(view: View, weights: Arrays, packed: Bytes) -> tuple[Floats, Floats]:
    """Each action's score, and each state's value."""
    tokens = view.tokens(packed)
    x = sparse_product(tokens.starts, tokens.inputs, tokens.value, weights["w0"], weights["b0"])
    if "costs" in weights:
        paths = Paths(view, packed, tokens, weights["costs"])
        x[paths.rows] += paths.features @ weights["w0"][view.size :]
    for layer in range(1, depth(weights)):
        x = np.maximum(x, 0, out=x) @ weights[f"w{layer}"]
        x += weights[f"b{layer}"]
    values = x[:, -1]
    if view.shared:
        rows = np.maximum(np.bincount(tokens.owner, minlength=len(packed)), 1)
        values = (np.bincount(tokens.owner, values, len(packed)) / rows).astype(np.float32)
    return action_scores(view, tokens, x), values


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


class StreamPolicy(Policy):
    """A policy that keeps one random stream a slot, so that its play does not depend on the batching."""

    def __init__(self) -> None:
        self.streams = np.zeros(0, np.int64)

    def reset(self, slots: Ints, seeds: Ints) -> None:
        self._make_room(slots)
        self.streams[slots] = seeds

    def _make_room(self, slots: Ints) -> None:
        if (missing := int(np.max(slots, initial=-1)) + 1 - len(self.streams)) > 0:
            self.streams = np.append(self.streams, len(self.streams) + np.arange(missing))

    def act(self, obs: Array) -> Array:
        slots = np.arange(len(obs))
        self._make_room(slots)
        return self.act_on(slots, obs)

    def act_on(self, slots: Ints, obs: Array) -> Array:
        raise NotImplementedError


class ViewPolicy(StreamPolicy):
    """A policy that looks through a view, and keeps for each slot what the view remembers."""

    def __init__(self, view: View, temperature: float) -> None:
        super().__init__()
        self._temperature = float(temperature)
        self.view, self._before = view, np.zeros((0, view.width), np.uint8)
        self._actions = np.zeros(0, np.int64)

    def reset(self, slots: Ints, seeds: Ints) -> None:
        super().reset(slots, seeds)
        self._before[slots] = 0

    def _make_room(self, slots: Ints) -> None:
        super()._make_room(slots)
        if missing := len(self.streams) - len(self._before):
            self._before = np.pad(self._before, ((0, missing), (0, 0)))
            self._actions = np.pad(self._actions, (0, missing))

    def scores(self, packed: Bytes) -> Floats:
        raise NotImplementedError

    def act_on(self, slots: Ints, obs: Array) -> Array:
        self._before[slots] = packed = self.view.pack(obs, self._before[slots], self._actions[slots])
        actions, _ = choose(self.scores(packed), self._temperature, self.streams, slots)
        self._actions[slots] = actions
        return actions


class NetworkPolicy(ViewPolicy):
    def __init__(self, view: View, arrays: Arrays, temperature: float) -> None:
        super().__init__(view, temperature)
        self._weights = {name: np.array(array, np.float32) for name, array in layers_of(arrays).items()}
        if len(self._weights["w0"]) != layer_sizes(view, (), "costs" in self._weights)[0]:
            raise F3Error("These weights were made for another view.")

    def scores(self, packed: Bytes) -> Floats:
        return evaluate(self.view, self._weights, packed)[0]

    def arrays(self) -> Arrays:
        return self._weights | self.view.arrays()
