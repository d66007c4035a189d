"""The multilayer network that the fixed-topology learners share, and its gradient.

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

from f3_agents.agents.interface import Arrays
from f3_agents.zoo.common.layers import add_bias, bias_gradient, sparse_gradient, sparse_layer
from f3_agents.zoo.common.paths import COST_SHAPE, FEATURES, find_paths
from f3_agents.zoo.common.views import Tokens, View
from f3_envs.arrays import Bytes, Floats, Ints
from f3_envs.errors import F3Error
from f3_envs.grid.screen import RESTART
from f3_envs.runtime.jit import kernel
from f3_envs.runtime.simd import aligned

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


@kernel
def _spread_over_rows(
    by_score: Floats, by_value: Floats, owner: Ints, action: Ints, rows: Ints, width: int
) -> Floats:
    """The gradient of a shared view's outputs, from those of what `Pass` gathers from them."""
    upstream = np.empty((len(owner), width), np.float32)
    for row, sample in enumerate(owner):
        upstream[row, SCORE] = by_score[sample, action[row]]
        upstream[row, RESTART_SCORE] = by_score[sample, RESTART] / rows[sample]
        upstream[row, -1] = by_value[sample] / rows[sample]  # in the restart's place, if it has a row
    return upstream


def floors(layers: int) -> list[float]:
    """Each layer but the last is a ReLU."""
    return [0.0] * (layers - 1) + [-np.inf]


class Pass:
    """The network's pass over a batch: each action's `scores`, and each state's `values`."""

    def __init__(self, view: View, weights: Arrays, packed: Bytes, tokens: Tokens | None = None) -> None:
        """Give the view's `tokens` for `packed`, if they are at hand."""
        self._view, self._weights, self._floors = view, weights, floors(depth(weights))
        self.tokens = tokens = tokens or view.tokens(packed)
        self._paths = find_paths(view, packed, tokens, weights.get("costs"))
        x = aligned((len(tokens.owner), len(weights["b0"])), np.float32)
        sparse_layer(
            (self._paths or self).tokens, 0, len(x), weights["w0"], weights["b0"], self._floors[0], x
        )
        self._results = [x]
        for layer, floor in enumerate(self._floors[1:], 1):
            self._results.append(x := x @ weights[f"w{layer}"])
            add_bias(x, weights[f"b{layer}"], floor)
        self.scores, self.values = action_scores(view, tokens, x), x[:, -1]
        if view.shared:
            self._rows = np.maximum(np.bincount(tokens.owner, minlength=len(packed)), 1)
            self.values = (np.bincount(tokens.owner, self.values, len(packed)) / self._rows).astype(
                np.float32
            )

    def backward(self, by_score: Floats, by_value: Floats, gradient: Arrays) -> None:
        """Write each weight's `gradient`, which starts as zeros, given those of the scores and the values."""
        view, weights, tokens = self._view, self._weights, self.tokens
        if view.shared:
            rows = tokens.owner, tokens.action, self._rows
            upstream = _spread_over_rows(by_score, by_value, *rows, view.outputs + 1)
        else:
            upstream = np.column_stack([by_score, by_value])
        for layer in reversed(range(len(self._results))):
            bias_gradient(upstream, self._results[layer], self._floors[layer], gradient[f"b{layer}"])
            if layer:
                np.matmul(self._results[layer - 1].T, upstream, out=gradient[f"w{layer}"])
                upstream = upstream @ weights[f"w{layer}"].T
        sparse_gradient((self._paths or self).tokens, upstream, gradient["w0"])
        if paths := self._paths:
            gradient["costs"] += paths.gradient(upstream[paths.rows] @ weights["w0"][view.size :].T)
