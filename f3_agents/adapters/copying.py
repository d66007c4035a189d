"""Copying a torch module in the middle of training."""

import copy
from collections.abc import Callable
from typing import Any, TypeVar

import torch
from torch.overrides import TorchFunctionMode

M = TypeVar("M", bound=torch.nn.Module)


class _Detaching(TorchFunctionMode):
    """`deepcopy` refuses a tensor that is part of a graph, such as a kept activation, wherever it is held."""

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        if func is torch.Tensor.__deepcopy__ and not args[0].is_leaf:
            return args[0].detach().clone()
        return func(*args, **(kwargs or {}))


def frozen_copy(module: M) -> M:
    """Without any optimiser that it holds, and with its activations cut from their graph."""
    held = (part for layer in module.modules() for part in vars(layer).values())
    optimisers = [part for part in held if isinstance(part, torch.optim.Optimizer)]
    with _Detaching():
        return copy.deepcopy(module, dict.fromkeys(map(id, optimisers)))
