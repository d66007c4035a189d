"""Many networks of one shape, each a row of one matrix, all played at once."""

import itertools
from collections.abc import Sequence

import numpy as np

from f3_agents.agents.interface import Arrays
from f3_agents.zoo.common.network import action_scores, add_bias, floors, layer_sizes, sparse_layer
from f3_agents.zoo.common.paths import COST_SHAPE, find_paths
from f3_agents.zoo.common.views import Tokens, View
from f3_envs.arrays import Bytes, Floats, Ints
from f3_envs.runtime.jit import kernel


@kernel
def _first_layer(
    genomes: Floats, inputs: int, width: int, floor: float, members: Ints, tokens: Tokens
) -> Floats:
    out, first = np.empty((len(members), width), np.float32), 0
    for end in range(1, len(members) + 1):
        if end == len(members) or members[end] != members[first]:
            layer = genomes[members[first], : (inputs + 1) * width].reshape(-1, width)
            sparse_layer(tokens, first, end, layer, layer[inputs], floor, out)
            first = end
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
        self._floors = floors(len(self._shapes))
        self._later = [self.layers(genome)[1:] for genome in self.genomes]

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
        if paths := find_paths(self._view, packed, tokens, self.costs):
            tokens = paths.tokens
        members, (inputs, width) = members[tokens.owner], self._sizes[:2]
        x = _first_layer(self.genomes, inputs, width, self._floors[0], members, tokens)
        return action_scores(self._view, tokens, self._later_layers(x, members) if self._floors[1:] else x)

    def _later_layers(self, first: Floats, members: Ints) -> Floats:
        """One matrix product a layer, for each run of rows that one member plays."""
        outputs = np.empty((len(first), self._sizes[-1]), np.float32)
        edges = np.flatnonzero(np.diff(members, prepend=-1, append=-1))
        for start, end in itertools.pairwise(edges.tolist()):
            x = first[start:end]
            for layer, floor in zip(self._later[members[start]], self._floors[1:], strict=True):
                x = x @ layer[:-1]
                add_bias(x, layer[-1], floor)
            outputs[start:end] = x
        return outputs
