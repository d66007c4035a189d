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
from f3_agents.zoo.common.paths import COST_SHAPE, FEATURES, find_paths
from f3_agents.zoo.common.views import Tokens, View
from f3_envs.arrays import Array, Bytes, Floats
from f3_envs.errors import F3Error
from f3_envs.grid.screen import RESTART
from f3_envs.runtime.jit import hot, inlined, kernel
from f3_envs.runtime.simd import aligned, load, store

Layers = Annotated[tuple[Annotated[int, Field(ge=1, le=4096)], ...], Field(max_length=8)]

NOT_OFFERED = -1e9  # the score of an action that a shared view has no row for
# A shared view's outputs. The mean of the second scores the restart, unless that has a row of its own.
SCORE, RESTART_SCORE = range(2)
PATH_EMPHASIS = 6  # of the first weights from a path layer, whose costs learn only through them
WIDE, NARROW = 64, 8  # units that are summed at once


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
    if {k: v.shape for k, v in layers_of(start).items()} != {k: v.shape for k, v in weights.items()}:
        raise F3Error(
            "The policy to continue from has another view or other layers. Keep its settings for those."
        )
    return {name: start[name].copy() for name in weights}


def layers_of(arrays: Arrays) -> Arrays:
    return {name: array for name, array in arrays.items() if re.fullmatch(r"[wb]\d+|costs", name)}


@inlined
def _sum_units(
    tokens: Tokens, row: int, weight: Floats, bias: Floats, out: Floats, unit: int, lanes: int
) -> None:
    inputs, value, width = tokens.inputs, tokens.value, len(bias)
    entry, end = np.uint64(tokens.starts[row]), np.uint64(tokens.starts[row + 1])  # unsigned, to skip a check
    one, two, three, four = np.uint64(1), np.uint64(2), np.uint64(3), np.uint64(4)
    total = load(bias, unit, lanes)
    while entry + four <= end:
        total = total + (
            load(weight, inputs[entry] * width + unit, lanes) * value[entry]
            + load(weight, inputs[entry + one] * width + unit, lanes) * value[entry + one]
            + load(weight, inputs[entry + two] * width + unit, lanes) * value[entry + two]
            + load(weight, inputs[entry + three] * width + unit, lanes) * value[entry + three]
        )
        entry += four
    for rest in range(entry, end):
        total = total + load(weight, inputs[rest] * width + unit, lanes) * value[rest]
    store(out, row * width + unit, total)


@hot
def sparse_layer(
    tokens: Tokens, first: int, end: int, weight: Floats, bias: Floats, floor: float, out: Floats
) -> None:
    """Write these rows of `out`: the bias, plus each input's row of `weight` times its value."""
    width = len(bias)
    for row in range(first, end):
        for unit in range(0, width - width % WIDE, WIDE):
            _sum_units(tokens, row, weight, bias, out, unit, WIDE)
        for unit in range(width - width % WIDE, width - width % NARROW, NARROW):
            _sum_units(tokens, row, weight, bias, out, unit, NARROW)
        for unit in range(width - width % NARROW, width):
            _sum_units(tokens, row, weight, bias, out, unit, 1)
        for unit in range(width):
            out[row, unit] = max(out[row, unit], np.float32(floor))


@inlined
def _spread_units(
    tokens: Tokens, row: int, upstream: Floats, gradient: Floats, unit: int, lanes: int
) -> None:
    width = gradient.shape[1]
    change = load(upstream, row * width + unit, lanes)
    for entry in range(np.uint64(tokens.starts[row]), np.uint64(tokens.starts[row + 1])):
        place = tokens.inputs[entry] * width + unit
        store(gradient, place, load(gradient, place, lanes) + change * tokens.value[entry])


@hot
def sparse_gradient(tokens: Tokens, upstream: Floats, gradient: Floats) -> None:
    """Add that of `sparse_layer`'s weight."""
    width = gradient.shape[1]
    for row in range(len(upstream)):
        for unit in range(0, width - width % WIDE, WIDE):
            _spread_units(tokens, row, upstream, gradient, unit, WIDE)
        for unit in range(width - width % WIDE, width - width % NARROW, NARROW):
            _spread_units(tokens, row, upstream, gradient, unit, NARROW)
        for unit in range(width - width % NARROW, width):
            _spread_units(tokens, row, upstream, gradient, unit, 1)


@hot
def add_bias(x: Floats, bias: Floats, floor: float) -> None:
    for row in range(len(x)):
        for unit in range(len(bias)):
            x[row, unit] = max(x[row, unit] + bias[unit], np.float32(floor))


@hot
def bias_gradient(upstream: Floats, x: Floats, floor: float, gradient: Floats) -> None:
    """Add that of the bias of a layer whose results are `x`. `upstream` becomes that of its sums."""
    for row in range(len(x)):
        for unit in range(len(gradient)):
            upstream[row, unit] = change = upstream[row, unit] * np.float32(x[row, unit] > np.float32(floor))
            gradient[unit] += change


@kernel
def _gather_rows(outputs: Floats, tokens: Tokens, actions: int, pooled: bool) -> Floats:
    owner, action, count = tokens.owner, tokens.action, tokens.observations
    scores, rows = np.full((count, actions), NOT_OFFERED, np.float32), np.zeros(count, np.float32)
    scores[:, RESTART] = 0
    for row in range(len(outputs)):
        scores[owner[row], action[row]] = outputs[row, SCORE]
        if pooled:
            scores[owner[row], RESTART] += outputs[row, RESTART_SCORE]
            rows[owner[row]] += 1
    for sample in range(count):
        scores[sample, RESTART] /= max(rows[sample], 1)
    return scores


def action_scores(view: View, tokens: Tokens, outputs: Floats) -> Floats:
    """One score for each observation and action, from a network's outputs for each row."""
    if view.shared:
        return _gather_rows(outputs, tokens, view.action_count, view.outputs > RESTART_SCORE)
    return np.ascontiguousarray(outputs[:, : view.action_count])


def output_gradient(view: View, tokens: Tokens, by_score: Array) -> Array:
    """The gradient of each row's outputs, from that of `action_scores`."""
    if not view.shared:
        return by_score
    owner, columns = tokens.owner, [by_score[tokens.owner, tokens.action]]
    if view.outputs > RESTART_SCORE:
        columns.append(by_score[owner, RESTART] / np.bincount(owner)[owner])
    return np.stack(columns, 1, dtype=by_score.dtype)


def floors(layers: int) -> list[float]:
    """The least results of each layer. Each but the last is a ReLU."""
    return [0.0] * (layers - 1) + [-np.inf]


class Pass:
    """The network's pass over a batch: each action's `scores`, and each state's `values`."""

    def __init__(self, view: View, weights: Arrays, packed: Bytes, tokens: Tokens | None = None) -> None:
        """Give the view's `tokens` for `packed`, if they are at hand."""
        self._view = view
        self._weights = weights
        self._floors = floors(sum(name[0] == "b" for name in weights))
        self.tokens = tokens = tokens or view.tokens(packed)
        self._paths = find_paths(view, packed, tokens, weights.get("costs"))
        self._inputs = self._paths.tokens if self._paths else tokens
        x = aligned((len(tokens.owner), len(weights["b0"])), np.float32)
        sparse_layer(self._inputs, 0, len(x), weights["w0"], weights["b0"], self._floors[0], x)
        self._results = [x]
        for layer, floor in enumerate(self._floors[1:], 1):
            self._results.append(x := x @ weights[f"w{layer}"])
            add_bias(x, weights[f"b{layer}"], floor)
        self.scores, self.values = action_scores(view, tokens, x), x[:, -1]
        if view.shared:
            self._rows = np.maximum(np.bincount(tokens.owner, minlength=len(packed)), 1)
            totals = np.bincount(tokens.owner, self.values, len(packed))
            self.values = (totals / self._rows).astype(np.float32)

    def backward(self, by_score: Floats, by_value: Floats, gradient: Arrays) -> None:
        """Write each weight's `gradient`, which starts as zeros, given those of the scores and the values."""
        view, weights, tokens = self._view, self._weights, self.tokens
        by_rows = (by_value / self._rows)[tokens.owner] if view.shared else by_value
        upstream = np.column_stack([output_gradient(view, tokens, by_score), by_rows.astype(np.float32)])
        for layer in reversed(range(len(self._results))):
            bias_gradient(upstream, self._results[layer], self._floors[layer], gradient[f"b{layer}"])
            if layer:
                np.matmul(self._results[layer - 1].T, upstream, out=gradient[f"w{layer}"])
                upstream = upstream @ weights[f"w{layer}"].T
        sparse_gradient(self._inputs, upstream, gradient["w0"])
        if paths := self._paths:
            gradient["costs"] += paths.gradient(upstream[paths.rows] @ weights["w0"][view.size :].T)
