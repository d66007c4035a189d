"""The shared network in torch, for the learners that use gradients."""

import functools
from typing import Annotated, Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from f3_agents.contract.agents.interface import Arrays, Tree
from f3_agents.contract.agents.settings import Formerly
from f3_agents.zoo.common.curriculum import TrainingSettings
from f3_agents.zoo.common.network import (
    NOT_OFFERED,
    RESTART_SCORE,
    SCORE,
    depth,
    evaluate,
    pools_restart,
    sparse_gradient,
    sparse_product,
)
from f3_agents.zoo.common.paths import Paths
from f3_agents.zoo.common.views import Tokens, View
from f3_envs.arrays import Bytes, Floats, Ints


class GradientSettings(TrainingSettings):
    paths: Annotated[bool, Formerly(False)] = False
    """With a view that scores each move: a layer learns what it costs to pass each colour, and finds the cheapest
    way from each move to each colour of object."""


class _SparseLayer(torch.autograd.Function):
    """`embedding_bag` gives the same result, but its backward pass is several times slower on a CPU."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, bias: Tensor, tokens: Tokens) -> Tensor:
        ctx.entries, ctx.inputs = (tokens.starts, tokens.inputs, tokens.value), len(weight)
        starts, index, value = ctx.entries
        return torch.from_numpy(
            sparse_product(starts, index, value, weight.detach().numpy(), bias.detach().numpy())
        )

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, Tensor, None]:
        starts, index, value = ctx.entries
        gradient = sparse_gradient(starts, index, value, upstream.contiguous().numpy(), ctx.inputs)
        return torch.from_numpy(gradient), upstream.sum(0), None


def portable_sparse_layer(weight: Tensor, bias: Tensor, tokens: Tokens) -> Tensor:
    """The first layer on any device."""
    index, starts, value = (
        torch.as_tensor(array, device=weight.device)
        for array in (tokens.inputs.astype(np.int64), tokens.starts[:-1], tokens.value)
    )
    return nn.functional.embedding_bag(index, weight, starts, mode="sum", per_sample_weights=value) + bias


class _PathLayer(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, costs: Tensor, paths: Paths) -> Tensor:
        ctx.paths = paths
        return torch.as_tensor(paths.features, device=costs.device)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor, None]:
        gradient = ctx.paths.gradient(upstream.contiguous().cpu().numpy())
        return torch.from_numpy(gradient).to(upstream.device), None


class Judgement(NamedTuple):
    scores: Tensor  # a column for each action that the view offers, and NOT_OFFERED in any others
    taken: Tensor  # the column of each action that was asked about
    values: Tensor


class TorchNetwork(nn.Module):
    def __init__(self, view: View, weights: Arrays) -> None:
        super().__init__()
        self.view = view
        self.layers = nn.ParameterDict({name: nn.Parameter(torch.tensor(w)) for name, w in weights.items()})
        self._named = dict(self.layers.items())
        self._pairs = [(self.layers[f"w{k}"], self.layers[f"b{k}"]) for k in range(depth(weights))]

    def evaluate(self, packed: Bytes) -> tuple[Floats, Floats]:
        """Each action's score and each state's value, with no gradient."""
        return evaluate(self.view, {name: w.numpy(force=True) for name, w in self._named.items()}, packed)

    def forward(self, packed: Bytes, actions: Ints) -> Judgement:
        tokens, count = self.view.tokens(packed), len(packed)
        first = _SparseLayer.apply if self._pairs[0][0].is_cpu else portable_sparse_layer
        x = first(*self._pairs[0], tokens)
        tensor = functools.partial(torch.as_tensor, device=x.device)
        if (costs := self._named.get("costs")) is not None:
            paths = Paths(self.view, packed, tokens, costs.numpy(force=True))
            found = _PathLayer.apply(costs, paths)  # type: ignore[no-untyped-call]
            x = x.index_add_(0, tensor(paths.rows), found @ self._named["w0"][self.view.size :])
        for weight, bias in self._pairs[1:]:
            x = torch.addmm(bias, x.relu_(), weight)
        if not self.view.shared:
            return Judgement(x[:, :-1], tensor(actions)[:, None], x[:, -1])
        rows = np.bincount(tokens.owner, minlength=count)
        columns = np.arange(len(tokens.owner)) - (rows.cumsum() - rows)[tokens.owner]
        owner, pooled = tensor(tokens.owner), pools_restart(self.view)
        means = x.new_zeros(count, x.shape[1]).index_add(0, owner, x) / tensor(rows.clip(1))[:, None]
        scores = x.new_full((count, rows.max() + pooled), NOT_OFFERED)
        scores[owner, tensor(columns)] = x[:, SCORE]
        if pooled:
            scores[:, -1] = means[:, RESTART_SCORE]
        taken, asked = np.full(count, scores.shape[1] - 1), tokens.action == actions[tokens.owner]
        taken[tokens.owner[asked]] = columns[asked]
        return Judgement(scores, tensor(taken)[:, None], means[:, -1])

    def weights(self) -> Arrays:
        return {name: parameter.detach().cpu().numpy().copy() for name, parameter in self.layers.items()}

    def set_weights(self, weights: Arrays) -> None:
        self.layers.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})


def optimiser_state(optimiser: torch.optim.Optimizer) -> Tree:
    return {
        str(index): {name: tensor.cpu().numpy() for name, tensor in moments.items()}
        for index, moments in optimiser.state_dict()["state"].items()
    }


def restore_optimiser(optimiser: torch.optim.Optimizer, saved: Tree) -> None:
    state = {int(index): {k: torch.tensor(v) for k, v in moments.items()} for index, moments in saved.items()}
    optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
