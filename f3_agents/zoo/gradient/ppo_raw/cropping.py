"""Boards without their margins, which then cost a network nothing, and clicks that are scored by place."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from f3_agents.zoo.gradient.ppo_raw.distributions import Categorical

COLOURS = 16  # that a board may have


class Crop(NamedTuple):
    """Some boards, in the smallest window that holds them all."""

    window: tuple[slice, slice, slice]  # of [board, row, column]
    whole: torch.Size
    inside: Tensor  # [board, row, column, 1]: 0 on a board's margin
    colours: Tensor  # [board, row, column, colour]: one-hot, and 0 on the margin

    def mask_like(self, planes: Tensor) -> Tensor:
        """`inside`, written out for each of the planes, since broadcasting along them is slow."""
        return torch.empty_like(planes).copy_(self.inside.permute(0, 3, 1, 2))

    def shares(self) -> Tensor:
        """[board, colour, square]: the weights that average over each colour's squares."""
        members = self.colours.flatten(1, 2).transpose(1, 2)
        return members / members.sum(2, keepdim=True).clamp(min=1)

    def uncropped(self, scores: Tensor | None) -> Tensor:
        """A score for each square of the window, as one for each square of the screen."""
        if scores is None:
            return self.inside.new_zeros(len(self.inside), 0)
        whole = scores.new_zeros(self.whole)
        whole[self.window] = scores.view(self.inside.shape[:3])
        return whole.flatten(1)


def _span(marked: Tensor) -> Tensor:
    """All from the first mark to the last, or everything if there is none."""
    marked = marked | ~marked.any(1, keepdim=True)
    return (marked.cumsum(1) > 0) & (marked.flip(1).cumsum(1).flip(1) > 0)


def _crop(cells: Tensor, rows: Tensor, columns: Tensor) -> Crop:
    ys, xs = rows.any(0).nonzero()[:, 0].tolist(), columns.any(0).nonzero()[:, 0].tolist()
    window = slice(None), slice(ys[0], ys[-1] + 1), slice(xs[0], xs[-1] + 1)
    inside = (rows[:, :, None] & columns[:, None])[window][..., None].float()
    colours = inside.new_zeros(*inside.shape[:3], COLOURS).scatter_(3, cells[window][..., None], inside)
    return Crop(window, cells.shape, inside, colours)


def in_crops(
    look: Callable[..., tuple[Tensor, ...]], cells: Tensor, *more: Tensor
) -> tuple[Tensor, list[Tensor]]:
    """Which squares are not margin, and what `look(crop, *more)` makes of each board.

    The margin is in the corner's colour. Boards of like size are cropped together.
    """
    differs = cells != cells[:, :1, :1]
    rows, columns = _span(differs.any(2)), _span(differs.any(1))
    order = (rows.sum(1) * columns.sum(1)).argsort(stable=True)
    parts = [
        look(_crop(cells[group], rows[group], columns[group]), *(tensor[group] for tensor in more))
        for group in order.chunk(min(3, 1 + len(cells) // 32))
    ]
    inside = (rows[:, :, None] & columns[:, None]).flatten(1)
    return inside, [torch.cat(part)[order.argsort()] for part in zip(*parts, strict=True)]


def strongest(planes: Tensor) -> Tensor:
    return functional.adaptive_max_pool2d(planes, 1).flatten(1)


def with_clicks(keys: Tensor, clicks: Tensor, cells: Tensor) -> Categorical:
    """Each colour starts as likely as one key, however many squares it covers."""
    cells = cells.flatten(1)
    counts = keys.new_zeros(len(keys), COLOURS).scatter_add(1, cells, torch.ones_like(clicks))
    prior = torch.cat([torch.zeros_like(keys), -counts.gather(1, cells).log()], 1)
    return Categorical(torch.cat([keys, clicks], 1), prior)
