"""A population's networks in flat arrays, evaluated and differentiated in one compiled call each."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from f3_agents.agents.interface import Arrays
from f3_agents.zoo.common.acting import ViewPolicy
from f3_agents.zoo.common.network import action_scores
from f3_agents.zoo.common.views import Tokens, View
from f3_envs.arrays import Bytes, Doubles, Floats, Ints
from f3_envs.errors import F3Error
from f3_envs.runtime.jit import hot, kernel

LARGEST_WEIGHT = 30.0


class Networks(NamedTuple):
    """Each member's nodes are its hidden ones (ReLU), sources first, and then its outputs (linear)."""

    inputs: int
    outputs: int
    first_node: Ints  # member m has nodes first_node[m] to first_node[m + 1]
    first_link: Ints  # node n sums links first_link[n] to first_link[n + 1]
    source: Ints  # an input, or `inputs` plus the place of a node among its member's
    weight: Doubles
    bias: Doubles

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        def starts(sizes: list[Ints]) -> Ints:
            return np.cumsum(np.concatenate([[0], *sizes]))

        return cls(
            parts[0].inputs,
            parts[0].outputs,
            starts([np.diff(part.first_node) for part in parts]),
            starts([np.diff(part.first_link) for part in parts]),
            np.concatenate([part.source for part in parts]),
            np.concatenate([part.weight for part in parts]),
            np.concatenate([part.bias for part in parts]),
        )

    def member(self, index: int) -> "Networks":
        """A copy of one member's network."""
        first, last = self.first_node[index : index + 2]
        starts = self.first_link[first : last + 1]
        links = slice(starts[0], starts[-1])
        arrays = self.source[links].copy(), self.weight[links].copy(), self.bias[first:last].copy()
        return Networks(self.inputs, self.outputs, np.array([0, last - first]), starts - starts[0], *arrays)

    def arrays(self) -> Arrays:
        """Of a single network."""
        saved = {name: getattr(self, name) for name in ("first_link", "source", "weight", "bias")}
        return saved | {"sizes": np.array([self.inputs, self.outputs])}

    @classmethod
    def from_arrays(cls, arrays: Arrays, view: View) -> Self:
        """A single network, checked, since the kernels trust every index."""
        inputs, outputs = view.size, view.outputs
        if arrays["sizes"].tolist() != [inputs, outputs]:
            raise F3Error("This network was made for another view. Keep the view's settings as they were.")
        starts, source = (np.array(arrays[name], np.int64).ravel() for name in ("first_link", "source"))
        weight, bias = (np.array(arrays[name], np.float64).ravel() for name in ("weight", "bias"))
        sizes, hidden = np.diff(starts), len(bias) - outputs
        if not (
            len(sizes) == len(bias) >= outputs
            and starts[0] == 0
            and starts[-1] == len(source) == len(weight)
            and (sizes >= 0).all()
            and (source >= 0).all()
            and (source < inputs + np.repeat(np.arange(len(bias)).clip(max=hidden), sizes)).all()
        ):
            raise F3Error("This NEAT network is damaged: its connections do not fit its nodes.")
        return cls(inputs, outputs, np.array([0, len(bias)]), starts, source, weight, bias)


@hot
def _activate(nets: Networks, member: int, values: Doubles) -> int:
    """Fill in a member's nodes after the inputs in `values`, and give the place of its first output."""
    first, last = nets.first_node[member], nets.first_node[member + 1]
    for node in range(first, last):
        total = nets.bias[node]
        for link in range(np.uint64(nets.first_link[node]), np.uint64(nets.first_link[node + 1])):
            total += nets.weight[link] * values[np.uint64(nets.source[link])]
        values[nets.inputs + node - first] = max(total, 0.0) if node < last - nets.outputs else total
    return int(nets.inputs + last - first - nets.outputs)


@hot
def _show(tokens: Tokens, row: int, scale: float, values: Doubles) -> None:
    for entry in range(np.uint64(tokens.starts[row]), np.uint64(tokens.starts[row + 1])):
        values[np.uint64(tokens.inputs[entry])] = scale * tokens.value[entry]


@kernel
def forward(nets: Networks, members: Ints, tokens: Tokens) -> Floats:
    """The outputs for each row, from the network of the member that its observation belongs to."""
    values = np.zeros(nets.inputs + np.diff(nets.first_node).max())
    outputs = np.empty((len(tokens.owner), nets.outputs), np.float32)
    for row in range(len(outputs)):
        _show(tokens, row, 1.0, values)
        first = _activate(nets, members[tokens.owner[row]], values)
        for output in range(nets.outputs):
            outputs[row, output] = values[first + output]
        _show(tokens, row, 0.0, values)
    return outputs


@kernel
def gradients(nets: Networks, members: Ints, tokens: Tokens, upstream: Doubles) -> tuple[Doubles, Doubles]:
    """Of `(upstream * forward(...)).sum()`, for every weight and bias."""
    values = np.zeros(nets.inputs + np.diff(nets.first_node).max())
    blame = np.zeros(len(values))  # the inputs' entries are never read
    for_weight, for_bias = np.zeros(len(nets.weight)), np.zeros(len(nets.bias))
    for row in range(len(upstream)):
        if not upstream[row].any():
            continue
        member = members[tokens.owner[row]]
        _show(tokens, row, 1.0, values)
        first_output = _activate(nets, member, values)
        blame[nets.inputs :] = 0.0
        for output in range(nets.outputs):
            blame[first_output + output] = upstream[row, output]
        for place in range(first_output + nets.outputs - 1, nets.inputs - 1, -1):
            if blame[place] != 0 and (place >= first_output or values[place] > 0):
                node = nets.first_node[member] + place - nets.inputs
                for_bias[node] += blame[place]
                for link in range(nets.first_link[node], nets.first_link[node + 1]):
                    for_weight[link] += blame[place] * values[nets.source[link]]
                    blame[nets.source[link]] += blame[place] * nets.weight[link]
        _show(tokens, row, 0.0, values)
    return for_weight, for_bias


def scores(nets: Networks, members: Ints, view: View, tokens: Tokens) -> Floats:
    """One score for each observation and action."""
    return action_scores(view, tokens, forward(nets, members, tokens))


class NeatPolicy(ViewPolicy):
    def __init__(self, view: View, network: Networks, temperature: float) -> None:
        super().__init__(view, temperature)
        self.network = network

    def scores(self, packed: Bytes) -> Floats:
        return scores(self.network, np.zeros(len(packed), np.int64), self.view, self.view.tokens(packed))

    def arrays(self) -> Arrays:
        return self.network.arrays() | self.view.arrays()
