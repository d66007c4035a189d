"""Many networks of one shape, each a row of one matrix, all played in one compiled call."""

import itertools
from collections.abc import Sequence

import numpy as np

from f3_agents.contract.agents.interface import Arrays
from f3_agents.zoo.common.network import action_scores, layer_sizes
from f3_agents.zoo.common.paths import COST_SHAPE, Paths
from f3_agents.zoo.common.views import View
from f3_envs.arrays import Array, Bytes, Floats, Ints
from f3_envs.runtime.jit import hot, kernel


@hot
def _add_row(total: Floats, row: Floats, scale: float) -> None:
    for unit in range(len(row)):
        total[unit] += scale * row[unit]


@hot
def _first_layer(genome: Floats, inputs: int, width: int, index: Array, value: Floats, total: Floats) -> None:
    total[:] = 0
    _add_row(total, genome[inputs * width : (inputs + 1) * width], np.float32(1))  # type: ignore[arg-type]
    for entry in range(len(index)):
        _add_row(total, genome[index[entry] * width : (index[entry] + 1) * width], value[entry])


@hot
def _later_layer(genome: Floats, inputs: int, width: int, before: Floats, total: Floats) -> None:
    total[:] = 0
    _add_row(total, genome[inputs * width : (inputs + 1) * width], np.float32(1))  # type: ignore[arg-type]
    for unit in range(inputs):
        if before[unit] > 0:
            _add_row(total, genome[unit * width : (unit + 1) * width], before[unit])


@kernel
def _forward(
    genomes: Floats,
    sizes: Ints,
    members: Ints,
    starts: Ints,
    index: Array,
    value: Floats,
    last_inputs: Floats,
) -> Floats:
    outputs = np.empty((len(members), sizes[-1]), np.float32)
    units = np.empty((len(sizes) - 1, sizes[1:].max()), np.float32)
    for row in range(len(members)):
        genome, first, last, offset = genomes[members[row]], starts[row], starts[row + 1], 0
        _first_layer(genome, sizes[0], sizes[1], index[first:last], value[first:last], units[0])
        for k, found in enumerate(last_inputs[row]):
            if found:
                place = (sizes[0] - last_inputs.shape[1] + k) * sizes[1]
                _add_row(units[0], genome[place : place + sizes[1]], found)
        for layer in range(1, len(units)):
            offset += (sizes[layer - 1] + 1) * sizes[layer]
            _later_layer(genome[offset:], sizes[layer], sizes[layer + 1], units[layer - 1], units[layer])
        for output in range(sizes[-1]):
            outputs[row, output] = units[-1, output]
    return outputs


class Population:
    """A genome holds each layer in turn: a row of weights for each input, and then a row of biases.

    A path layer's `costs` are no part of it: all members share them.
    """

    def __init__(self, view: View, hidden: Sequence[int], count: int, paths: bool = False) -> None:
        self._view = view
        self._sizes = np.array(layer_sizes(view, hidden, paths))
        self.costs = np.zeros(COST_SHAPE, np.float32) if self._sizes[0] > view.size else None
        self._shapes = [(inputs + 1, outputs) for inputs, outputs in itertools.pairwise(self._sizes.tolist())]
        self._ends = list(itertools.accumulate(rows * columns for rows, columns in self._shapes))
        self.genomes = np.zeros((count, self._ends[-1]), np.float32)

    def layers(self, genome: Floats) -> list[Floats]:
        """Views of a genome. A column holds all that feeds one unit."""
        parts = np.split(genome, self._ends[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, self._shapes, strict=True)]

    def weights(self, genome: Floats) -> Arrays:
        """A copy, as `NetworkPolicy` takes it."""
        weights = {} if self.costs is None else {"costs": self.costs.copy()}
        for k, layer in enumerate(self.layers(genome)):
            weights[f"w{k}"], weights[f"b{k}"] = layer[:-1].copy(), layer[-1].copy()
        return weights

    def genome(self, weights: Arrays) -> Floats:
        names = (f"{kind}{k}" for k in range(len(self._shapes)) for kind in "wb")
        return np.concatenate([weights[name].ravel() for name in names], dtype=np.float32)

    def scores(self, members: Ints, packed: Bytes) -> Floats:
        """Each action's score in each observation, by the member that is named beside it."""
        tokens = self._view.tokens(packed)
        found = np.zeros((len(tokens.owner), self._sizes[0] - self._view.size), np.float32)
        if self.costs is not None:
            paths = Paths(self._view, packed, tokens, self.costs)
            found[paths.rows] = paths.features
        entries = tokens.starts, tokens.inputs, tokens.value, found
        outputs = _forward(self.genomes, self._sizes, members[tokens.owner], *entries)
        return action_scores(self._view, tokens, outputs)
