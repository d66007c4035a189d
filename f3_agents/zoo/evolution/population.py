"""Many networks of one shape, each a row of one matrix, all played at once."""

import itertools
from collections.abc import Sequence

import numpy as np

from f3_agents.contract.agents.interface import Arrays
from f3_agents.zoo.common.network import action_scores, add_rows, layer_sizes
from f3_agents.zoo.common.paths import COST_SHAPE, Paths
from f3_agents.zoo.common.views import Tokens, View
from f3_envs.arrays import Array, Bytes, Floats, Ints
from f3_envs.runtime.jit import kernel


@kernel
def _first_layer(
    genomes: Floats, inputs: int, width: int, members: Ints, starts: Ints, index: Array, value: Floats
) -> Floats:
    out = np.empty((len(members), width), np.float32)
    layer = genomes[0, : (inputs + 1) * width].reshape(-1, width)
    for row, member in enumerate(members):
        if row == 0 or member != members[row - 1]:
            layer = genomes[member, : (inputs + 1) * width].reshape(-1, width)
        for unit in range(width):
            out[row, unit] = layer[inputs, unit]
        add_rows(out[row], layer, index[starts[row] : starts[row + 1]], value[starts[row] : starts[row + 1]])
    return out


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
        spans = zip(self._shapes, self._ends, strict=True)
        return [genome[end - rows * units : end].reshape(rows, units) for (rows, units), end in spans]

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
        members, (inputs, width) = members[tokens.owner], self._sizes[:2]
        x = _first_layer(self.genomes, inputs, width, members, tokens.starts, tokens.inputs, tokens.value)
        if self.costs is not None or len(self._shapes) > 1:
            x = self._dense_layers(x, members, packed, tokens)
        return action_scores(self._view, tokens, x)

    def _dense_layers(self, first: Floats, members: Ints, packed: Bytes, tokens: Tokens) -> Floats:
        """One matrix product a layer, for each run of rows that one member plays."""
        found = np.zeros((len(first), self._sizes[0] - self._view.size), np.float32)
        if self.costs is not None:
            paths = Paths(self._view, packed, tokens, self.costs)
            found[paths.rows] = paths.features
        outputs = np.empty((len(first), self._sizes[-1]), np.float32)
        for start, end in itertools.pairwise(np.flatnonzero(np.diff(members, prepend=-1, append=-1))):
            sparse, *later = self.layers(self.genomes[members[start]])
            x = first[start:end] + found[start:end] @ sparse[self._view.size : -1]
            for layer in later:
                x = np.maximum(x, 0, out=x) @ layer[:-1]
                x += layer[-1]
            outputs[start:end] = x
        return outputs
