"""The network's compiled layers, and their gradients. A layer's results are at least its `floor`: 0 makes a ReLU."""

import numpy as np

from f3_agents.zoo.common.views import Tokens
from f3_envs.arrays import Floats
from f3_envs.runtime.jit import hot, inlined
from f3_envs.runtime.simd import load, store

WIDE, NARROW = 64, 8  # units that are summed at once


@inlined
def _sum_units(
    tokens: Tokens, row: int, weight: Floats, bias: Floats, out: Floats, unit: int, lanes: int
) -> None:
    inputs, value, width = tokens.inputs, tokens.value, len(bias)
    total, entry, end = (
        load(bias, unit, lanes),
        np.uint64(tokens.starts[row]),
        np.uint64(tokens.starts[row + 1]),
    )
    one, two, three, four = (
        np.uint64(1),
        np.uint64(2),
        np.uint64(3),
        np.uint64(4),
    )  # unsigned places skip a check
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
