"""Muon for the hidden layers' matrices, and Adam for the rest."""

from collections import defaultdict

import torch
from torch import nn

from f3_agents.agents.interface import Tree


class Muon(torch.optim.Optimizer):
    """Momentum whose step is made nearly orthogonal, so that rare directions learn too (Jordan et al., 2024)."""

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        alike = defaultdict(list)  # matrices of one shape go through the same few calls
        for weight in self.param_groups[0]["params"]:
            if weight.grad is not None:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
                ahead = weight.grad.lerp(momentum.lerp_(weight.grad, 0.1), 0.9).flatten(1)
                alike[ahead.shape].append((weight, ahead))
        for (rows, columns), pairs in alike.items():
            x = torch.stack(
                [ahead.T if rows > columns else ahead for _, ahead in pairs]
            )  # for the smaller gram
            x /= x.norm(dim=(1, 2), keepdim=True) + 1e-12
            for _ in range(5):  # Newton-Schulz steps, which take the singular values towards 1
                gram = x @ x.mT
                x = torch.baddbmm(
                    x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
                )
            for (weight, _), step in zip(pairs, x.mT if rows > columns else x, strict=True):
                weight.sub_(step.reshape(weight.shape), alpha=self.param_groups[0]["lr"])


def make_optimisers(network: nn.Module) -> tuple[torch.optim.Adam, Muon]:
    """Muon takes the matrices, except of layers whose names start with `head` or `click`. Adam takes the rest."""
    matrices: list[nn.Parameter] = []
    others: list[nn.Parameter] = []
    for name, weight in network.named_parameters():
        is_head = any(part.startswith(("head", "click")) for part in name.split("."))
        (others if weight.ndim < 2 or is_head else matrices).append(weight)
    return torch.optim.Adam([{"params": others}], eps=1e-5, fused=True), Muon(
        [{"params": matrices}], {"lr": 0.0}
    )


def optimiser_state(optimiser: torch.optim.Optimizer) -> Tree:
    return {
        str(index): {name: tensor.cpu().numpy() for name, tensor in moments.items()}
        for index, moments in optimiser.state_dict()["state"].items()
    }


def restore_optimiser(optimiser: torch.optim.Optimizer, saved: Tree) -> None:
    state = {int(index): {k: torch.tensor(v) for k, v in moments.items()} for index, moments in saved.items()}
    optimiser.load_state_dict({**optimiser.state_dict(), "state": state})
