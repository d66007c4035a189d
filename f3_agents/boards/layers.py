"""Modules that take the features of some `Boards`, and those boards."""

import torch
from torch import Tensor, nn

from f3_agents.boards.packing import Boards
from f3_agents.boards.reading import COLOURS


class ResidualLayers(nn.ModuleList):
    """`x + layer(relu(x))` for each layer in turn, from [square, channel] to the same shape.

    A layer is any module that `Boards.convolved` takes, such as `nn.Conv2d`. A layer may be listed many times.
    """

    def forward(self, x: Tensor, boards: Boards) -> Tensor:
        return boards.residual(list(self), x)


class Pooling(nn.Module):
    """From [square, channel] to [board, size], where `size` is `colours * (channels + 2) + channels`.

    It gives each colour's mean features and mean place, and each channel's largest value. So whatever is unique, such
    as a player, stands out.
    """

    def __init__(self, channels: int, colours: int = COLOURS) -> None:
        super().__init__()
        self.size = colours * (channels + 2) + channels

    def forward(self, x: Tensor, boards: Boards) -> Tensor:
        means, centres = boards.means(x), boards.means(boards.places())
        return torch.cat([means.flatten(1), centres.flatten(1), boards.strongest(x)], 1)


class ClickHead(nn.Linear):
    """Scores a click on each square of the screen. It starts at zero."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, 1)

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.weight)
        nn.init.zeros_(self.bias)

    def forward(self, x: Tensor, boards: Boards, margin: Tensor) -> Tensor:  # type: ignore[override]
        """From [square, channel] to [board, rows * columns]. `margin` is [board], and scores a click in a margin."""
        return boards.on_screens(super().forward(x), margin[:, None]).flatten(1)
