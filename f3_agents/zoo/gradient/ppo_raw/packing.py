"""A batch of boards without their margins, as one table with a row for each square, and the layers that work on it."""

import functools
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
    """The compiled form of `Packed.convolved`, for a multiple of LANES channels, as many in as out."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, packed: "Packed", residual: bool
    ) -> Tensor:
        boards = packed.boards
        ctx.room = scratch(boards[:, HEIGHT].max(), boards[:, WIDTH].max(), len(bias))
        ctx.save_for_backward(x, weight, bias)
        ctx.packed, ctx.residual, ctx.floor = packed, residual, 0.0 if residual else -math.inf
        out, flat = x.new_empty(x.shape), _array(x).ravel()
        convolve, _ = kernels(len(bias))
        convolve(
            flat,
            boards,
            _array(weight.permute(2, 3, 1, 0)),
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
        x, weight, bias = ctx.saved_tensors
        if (
            torch.is_grad_enabled()
        ):  # a loss on gradients needs their own gradients, which only torch can give
            layer = functools.partial(ctx.packed.convolved_by_torch, residual=ctx.residual)
            return *torch.func.vjp(layer, x, weight, bias)[1](by_output), None, None
        boards, by_output = ctx.packed.boards, by_output.contiguous()
        flat, errors = _array(x).ravel(), _array(by_output).ravel()
        by_taps, by_x = x.new_zeros(3, 3, len(bias), len(bias)), None
        convolve, weight_gradient = kernels(len(bias))
        weight_gradient(flat, boards, ctx.floor, errors, by_taps.numpy(), ctx.room)
        if ctx.needs_input_grad[0]:
            by_x, gate = x.new_empty(x.shape), flat if ctx.residual else flat[:0]
            turned, no_bias = _array(weight.permute(2, 3, 0, 1).flip(0, 1)), np.zeros(len(bias), np.float32)
            convolve(
                errors,
                boards,
                turned,
                no_bias,
                -math.inf,
                gate,
                float(ctx.residual),
                by_x.numpy().ravel(),
                ctx.room,
            )
        return by_x, by_taps.permute(3, 2, 0, 1), by_output.sum(0), None, None


class Packed:
    """The margin is in the corner's colour. `cells` is [board, row, column], and holds numbers below `colours`."""

    def __init__(self, cells: Tensor, colours: int) -> None:
        self.boards, rows = (
            np.empty((len(cells), WIDTH + 1), np.int64),
            np.empty((2, cells.numel()), np.int64),
        )
        rows = rows[:, : _pack(_array(cells.cpu()), colours, self.boards, *rows)]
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
        best = np.full((len(self.boards), x.shape[1]), -np.inf, np.float32)
        _strongest_rows(_array(x.cpu()), self.boards, best, rows := np.zeros(best.shape, np.int64))
        return x.gather(0, torch.as_tensor(rows, device=x.device))

    def convolved(self, x: Tensor, weight: Any, bias: Any, residual: bool = True) -> Tensor:
        """`x + conv(relu(x))`, or only `conv(x)`, with a weight as `nn.Conv2d` has it."""
        if not x.is_cpu:
            return self.convolved_by_torch(x, weight, bias, residual)
        outputs, inputs = weight.shape[:2]
        width = LANES * math.ceil(max(inputs, outputs) / LANES)
        if (
            not inputs == outputs == width
        ):  # the kernels take whole vectors, so channels of zeros fill them up
            x, bias = functional.pad(x, (0, width - inputs)), functional.pad(bias, (0, width - outputs))
            weight = functional.pad(weight, (0, 0, 0, 0, 0, width - inputs, 0, width - outputs))
        out: Tensor = _Convolution.apply(x, weight, bias, self, residual)  # type: ignore[no-untyped-call]
        return out if outputs == width else out[:, :outputs]

    def convolved_by_torch(self, x: Tensor, weight: Tensor, bias: Tensor, residual: bool = True) -> Tensor:
        """The same function on any device, computed over whole screens."""
        screens = x.new_zeros(self._screens.numel(), x.shape[1]).index_copy(
            0, self._squares, x.relu() if residual else x
        )
        planes = functional.conv2d(
            screens.view(*self._screens, -1).permute(0, 3, 1, 2), weight, bias, padding=1
        )
        out = self.of_screens(planes.permute(0, 2, 3, 1))
        return x + out if residual else out
