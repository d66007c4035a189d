"""Muon for the hidden layers' matrices, and Adam for the rest."""

from collections import defaultdict

import torch
from torch import Tensor, nn

from f3_agents.agents.interface import Tree


def _orthogonal(x: Tensor) -> Tensor:
    """Newton-Schulz steps, which take the singular values of some matrices towards 1."""
    if x.shape[1] > x.shape[2]:  # for the smaller gram
        return _orthogonal(x.mT).mT
    x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = x.bmm(x.mT)
        x = x.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x


class Muon(torch.optim.Optimizer):
    """Momentum whose step is made nearly orthogonal, so that rare directions learn too (Jordan et al., 2024).

    Unlike the authors' version, it also trains the input layer, has a momentum of 0.9, and does not scale the steps of
    tall matrices by `sqrt(rows / columns)`. The published policies were trained in this way.
    """

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        alike = defaultdict(list)  # matrices of one shape go through the same few calls
        for weight in self.param_groups[0]["params"]:
            if weight.grad is not None:
                alike[weight.shape].append(weight)
                if not self.state[weight]:
                    self.state[weight]["momentum"] = torch.zeros_like(weight)
        for shape, weights in alike.items():
            gradients, momenta = [w.grad for w in weights], [self.state[w]["momentum"] for w in weights]
            torch._foreach_lerp_(momenta, gradients, 0.1)
            steps = _orthogonal(torch.stack(gradients).lerp_(torch.stack(momenta), 0.9).flatten(2))
            torch._foreach_sub_(weights, steps.reshape(-1, *shape).unbind(), alpha=self.param_groups[0]["lr"])


def make_optimisers(network: nn.Module) -> tuple[torch.optim.Adam, Muon]:
    """Muon takes the matrices, except of layers whose names start with `head` or `click`. Adam takes the rest."""
    matrices: list[nn.Parameter] = []
    others: list[nn.Parameter] = []
    for name, weight in network.named_parameters():
        is_head = any(part.startswith(("head", "click")) for part in name.split("."))
        (others if weight.ndim < 2 or is_head else matrices).append(weight)
    adam = torch.optim.Adam([{"params": others}], eps=1e-5, fused=True)
    return adam, Muon([{"params": matrices}], {"lr": 0.0})


def optimiser_state(optimiser: torch.optim.Optimizer) -> Tree:
    return {
        str(index): {name: tensor.cpu().numpy() for name, tensor in moments.items()}
        for index, moments in optimiser.state_dict()["state"].items()
    }


def restore_optimiser(optimiser: torch.optim.Optimizer, saved: Tree) -> None:
    state = {int(index): {k: torch.tensor(v) for k, v in moments.items()} for index, moments in saved.items()}
    optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
