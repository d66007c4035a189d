"""A batch of boards without their margins, as one table with a row for each square, and the layers that work on it."""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from f3_agents.zoo.gradient.ppo_raw.convolving import FIRST, HEIGHT, LANES, WIDTH, kernels, scratch
from f3_envs.arrays import Array, Floats, Ints
from f3_envs.runtime.jit import hot


@hot
def _pack(cells: Ints, colours: int, boards: Ints, squares: Ints, kinds: Ints) -> int:
    """Fill in each board's fields, and each row's square of the screens and colour of the boards."""
    (count, height, width), used = cells.shape, 0
    for k in range(count):
        top, left, bottom, right = height, width, -1, -1
        for y in range(height):
            for x in range(width):
                if cells[k, y, x] != cells[k, 0, 0]:
                    top, left, bottom, right = min(top, y), min(left, x), y, max(right, x)
        if bottom < 0:
            top, left, bottom, right = 0, 0, height - 1, width - 1
        boards[k, FIRST], boards[k, HEIGHT], boards[k, WIDTH] = used, bottom - top + 1, right - left + 1
        for y in range(top, bottom + 1):
            for x in range(left, right + 1):
                squares[used], kinds[used] = (k * height + y) * width + x, k * colours + cells[k, y, x]
                used += 1
    return used


@hot
def _strongest_rows(x: Floats, boards: Ints, best: Floats, found: Ints) -> None:
    for k in range(len(boards)):
        first, own, rows = boards[k, FIRST], best[k], found[k]
        for row in range(first, first + boards[k, HEIGHT] * boards[k, WIDTH]):
            for column in range(len(own)):
                value = x[row, column]
                rows[column], own[column] = (
                    row if value > own[column] else rows[column],
                    max(value, own[column]),
                )


@hot
def _add_rows(x: Floats, rows: Ints, out: Floats) -> None:
    for k in range(len(rows)):
        source, target = x[k], out[rows[k]]
        for column in range(len(source)):
            target[column] += source[column]


def _array(tensor: Tensor) -> Array:
    return tensor.detach().contiguous().numpy()


class _Sums(torch.autograd.Function):
    """Rows are added up by their group, or else handed their group's. Each is the other's gradient."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, groups: Tensor, count: int, adding: bool) -> Tensor:
        ctx.back = groups, count, not adding
        if not adding:
            return x.index_select(0, groups)
        out = x.new_zeros(count, x.shape[1])
        if not x.is_cpu:
            return out.index_add_(0, groups, x)
        _add_rows(_array(x), groups.numpy(), out.numpy())
        return out

    @staticmethod
    def backward(ctx: Any, by_output: Tensor) -> tuple[Any, ...]:
        return _Sums.apply(by_output, *ctx.back), None, None, None  # type: ignore[no-untyped-call]


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weights: Tensor, bias: Tensor, boards: Ints, residual: bool) -> Tensor:
        ctx.room = scratch(boards[:, HEIGHT].max(), boards[:, WIDTH].max(), len(bias))
        ctx.save_for_backward(x, weights)
        ctx.boards, ctx.residual, ctx.floor = boards, residual, 0.0 if residual else -math.inf
        out, flat = x.new_empty(x.shape), _array(x).ravel()
        convolve, _ = kernels(len(bias))
        convolve(
            flat,
            boards,
            _array(weights),
            _array(bias),
            ctx.floor,
            flat[:0],
            float(residual),
            out.numpy().ravel(),
            ctx.room,
        )
        return out

    @staticmethod
    def backward(ctx: Any, by_output: Tensor) -> tuple[Any, ...]:
        (x, weights), by_output = ctx.saved_tensors, by_output.contiguous()
        flat, errors, by_weights, by_x = (
            _array(x).ravel(),
            _array(by_output).ravel(),
            x.new_zeros(weights.shape),
            None,
        )
        convolve, weight_gradient = kernels(x.shape[1])
        weight_gradient(flat, ctx.boards, ctx.floor, errors, by_weights.numpy(), ctx.room)
        if ctx.needs_input_grad[0]:
            by_x, gate = x.new_empty(x.shape), flat if ctx.residual else flat[:0]
            turned, no_bias = _array(weights.flip(0, 1).mT), np.zeros(x.shape[1], np.float32)
            convolve(
                errors,
                ctx.boards,
                turned,
                no_bias,
                -math.inf,
                gate,
                float(ctx.residual),
                by_x.numpy().ravel(),
                ctx.room,
            )
        return by_x, by_weights, by_output.sum(0), None, None


class Packed:
    """The margin is in the corner's colour. `cells` is [board, row, column], and holds numbers below `colours`."""

    def __init__(self, cells: Tensor, colours: int) -> None:
        self._boards, rows = (
            np.empty((len(cells), WIDTH + 1), np.int64),
            np.empty((2, cells.numel()), np.int64),
        )
        rows = rows[:, : _pack(_array(cells.cpu()), colours, self._boards, *rows)]
        self._squares, self._kinds = (torch.as_tensor(row, device=cells.device) for row in rows)
        self._screens, self._by_colour = cells.shape, (len(cells), colours)
        self._sizes = torch.bincount(self._kinds, minlength=len(cells) * colours)[:, None]

    def of_screens(self, values: Tensor) -> Tensor:
        """From [board, row, column, feature]."""
        return values.reshape(self._screens.numel(), -1).index_select(0, self._squares)

    def on_screens(self, scores: Tensor, margin: Tensor) -> Tensor:
        """One score a square, as [board, square of the screen], with each board's `margin` around it."""
        whole = margin.expand(-1, self._screens[1:].numel()).flatten()
        return whole.index_copy(0, self._squares, scores.flatten()).view(len(margin), -1)

    def of_colours(self, values: Tensor) -> Tensor:
        """From [board, colour, feature]."""
        rows = values.expand(*self._by_colour, -1).flatten(0, 1)
        found: Tensor = _Sums.apply(rows, self._kinds, len(rows), False)  # type: ignore[no-untyped-call]
        return found

    def means(self, x: Tensor) -> Tensor:
        """[board, colour, feature], over each colour's squares."""
        sums: Tensor = _Sums.apply(x, self._kinds, len(self._sizes), True)  # type: ignore[no-untyped-call]
        return (sums / self._sizes.clamp(min=1)).view(*self._by_colour, -1)

    def strongest(self, x: Tensor) -> Tensor:
        best = np.full((len(self._boards), x.shape[1]), -np.inf, np.float32)
        _strongest_rows(_array(x.cpu()), self._boards, best, rows := np.zeros(best.shape, np.int64))
        return x.gather(0, torch.as_tensor(rows, device=x.device))

    def convolved(self, x: Tensor, weight: Any, bias: Any, residual: bool = True) -> Tensor:
        """`x + conv(relu(x))`, or only `conv(x)`, with a weight as `nn.Conv2d` has it."""
        if x.is_cpu and x.shape[1] == len(bias) and not len(bias) % LANES:
            taps = weight.permute(2, 3, 1, 0).contiguous()
            out: Tensor = _Convolution.apply(x, taps, bias, self._boards, residual)  # type: ignore[no-untyped-call]
            return out
        screens = x.new_zeros(self._screens.numel(), x.shape[1]).index_copy(
            0, self._squares, x.relu() if residual else x
        )
        planes = functional.conv2d(
            screens.view(*self._screens, -1).permute(0, 3, 1, 2), weight, bias, padding=1
        )
        out = self.of_screens(planes.permute(0, 2, 3, 1))
        return x + out if residual else out
