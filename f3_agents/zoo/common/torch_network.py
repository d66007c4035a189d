"""The shared network in torch, for the learners that use gradients."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from f3_agents.contract.agents.interface import Arrays, Tree
from f3_agents.zoo.common.network import (
    NOT_OFFERED,
    RESTART_SCORE,
    SCORE,
    pools_restart,
    sparse_gradient,
    sparse_product,
)
from f3_agents.zoo.common.views import Tokens, View
from f3_envs.arrays import Bytes
from f3_envs.grid.screen import RESTART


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


class TorchNetwork(nn.Module):
    def __init__(self, view: View, weights: Arrays) -> None:
        super().__init__()
        self.view = view
        self.layers = nn.ParameterDict({name: nn.Parameter(torch.tensor(w)) for name, w in weights.items()})
        self._pairs = [(self.layers[f"w{k}"], self.layers[f"b{k}"]) for k in range(len(weights) // 2)]

    def forward(self, packed: Bytes) -> tuple[Tensor, Tensor]:
        """Each action's score, and each state's value."""
        tokens = self.view.tokens(packed)
        first = _SparseLayer.apply if self._pairs[0][0].is_cpu else portable_sparse_layer
        x = first(*self._pairs[0], tokens)
        for weight, bias in self._pairs[1:]:
            x = torch.addmm(bias, x.relu(), weight)
        if not self.view.shared:
            return x[:, :-1], x[:, -1]
        count = tokens.observations
        rows = np.maximum(np.bincount(tokens.owner, minlength=count), 1).astype(np.float32)
        owner, action, divisor = (
            torch.as_tensor(a, device=x.device) for a in (tokens.owner, tokens.action, rows)
        )
        means = x.new_zeros(count, x.shape[1]).index_add(0, owner, x) / divisor[:, None]
        scores = x.new_full((count, self.view.action_count), NOT_OFFERED)
        scores[owner, action] = x[:, SCORE]
        if pools_restart(self.view):
            scores[:, RESTART] = means[:, RESTART_SCORE]
        return scores, means[:, -1]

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
