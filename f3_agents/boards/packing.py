"""A batch of boards without their margins, as one table with a row for each square, and the work on that table."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.modules import module as torch_modules

from f3_agents.boards import kernels
from f3_agents.boards.convolution import GROUP, LANES, TAPS_TO_TERMS, TERMS, TILE, Layer, convolutions
from f3_agents.boards.kernels import FIRST, HEIGHT, WIDTH
from f3_agents.boards.reading import COLOURS
from f3_envs.arrays import Array
from f3_envs.errors import F3Error

_TO_TERMS = torch.from_numpy(TAPS_TO_TERMS)
_TO_TURNED_TERMS = _TO_TERMS.flip(1)  # of a convolution's gradient
_PLAIN = {"stride": (1, 1), "padding": (1, 1), "dilation": (1, 1), "groups": 1, "padding_mode": "zeros"}
_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")


def _array(tensor: Tensor) -> Array:
    return tensor.detach().contiguous().numpy()


def _fits_kernels(x: Tensor) -> bool:
    return x.is_cpu and x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")


def _is_plain(layer: nn.Module, inputs: int) -> bool:
    """Whether calling the layer does nothing but what the kernels do with its weight and bias."""
    own = vars(layer)
    return (
        type(layer) is nn.Conv2d
        and _PLAIN.items() <= own.items()
        and own.keys().isdisjoint(("forward", "_conv_forward"))
        and not any(own[name] or getattr(torch_modules, f"_global{name}") for name in _HOOKS)
        and layer.weight.shape[1:] == (inputs, 3, 3)
        and layer.bias is not None
        and layer.bias.shape == layer.weight.shape[:1]
        and _fits_kernels(layer.weight)
    )


class _Sums(torch.autograd.Function):
    """Rows are added up by their group, or else handed their group's. Each is the other's gradient."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, groups: Tensor, count: int, adding: bool) -> Tensor:
        ctx.back = groups, count, not adding
        if not adding:
            return x.index_select(0, groups)
        out = x.new_zeros(count, x.shape[1])
        if not _fits_kernels(x):
            return out.index_add_(0, groups, x)
        kernels.add_rows(_array(x), groups.numpy(), out.numpy())
        return out

    @staticmethod
    def backward(ctx: Any, by_output: Tensor) -> tuple[Any, ...]:
        return _Sums.apply(by_output, *ctx.back), None, None, None  # type: ignore[no-untyped-call]


class _ColourConvolution(torch.autograd.Function):
    """The convolution of one-hot colours by `taps`, or else its gradient by them. Each is the other's gradient."""

    @staticmethod
    def forward(ctx: Any, given: Tensor, boards: "Boards", backward: bool) -> Tensor:
        ctx.back, channels = (boards, not backward), given.shape[-1]
        out = given.new_zeros((3, 3, boards.colours, channels) if backward else (len(boards.kinds), channels))
        taps, x = (out, given) if backward else (given, out)
        kernels.convolve_colours(boards.kinds.numpy(), boards.fields, _array(taps), _array(x), backward)
        return out

    @staticmethod
    def backward(ctx: Any, by_output: Tensor) -> tuple[Any, ...]:
        return _ColourConvolution.apply(by_output, *ctx.back), None, None  # type: ignore[no-untyped-call]


def _tables(count: int, first: Tensor) -> Array:
    """Room for features, each with the row of zeros that the convolutions take. torch aligns it to cache lines."""
    tables = first.new_empty(count, first.shape[0] + 1, first.shape[1]).numpy()
    tables[0, :-1], tables[0, -1] = first.detach().numpy(), 0
    return tables


class _Convolutions(torch.autograd.Function):
    """The compiled form of `Boards.convolved_by`, for a multiple of LANES channels, as many in as out."""

    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weights: Tensor, biases: Tensor, boards: "Boards", residual: bool, tiled: bool
    ) -> Tensor:
        depth, channels = biases.shape
        (by_sums, by_tiles), patches = convolutions(channels), boards._patches(TILE if tiled else 1)
        ctx.save_for_backward(x, weights, biases)
        ctx.boards, ctx.residual, ctx.room = boards, residual, x.new_empty(2, TERMS, GROUP, channels).numpy()
        ctx.inputs = tables = _tables(depth + 1 if any(ctx.needs_input_grad) else 2, x)
        taps, offsets = weights.permute(0, 3, 4, 2, 1).reshape(depth, 9, -1), _array(biases)
        convolve, room = (by_tiles, ctx.room) if tiled else (by_sums, np.empty_like(tables[0]))
        for k, own in enumerate(_array(_TO_TERMS @ taps if tiled else taps)):
            source, out = tables[k % len(tables)], tables[(k + 1) % len(tables)]
            convolve(source, patches, Layer(own, offsets[k], residual, out[:0], own[:0]), out, room)
            out[-1] = 0
        return torch.from_numpy(out[:-1])

    @staticmethod
    def backward(ctx: Any, by_output: Tensor) -> tuple[Any, ...]:
        x, weights, biases = ctx.saved_tensors
        if torch.is_grad_enabled():  # a loss on gradients needs their own, which only torch can give
            layers = functools.partial(ctx.boards._convolved_by_torch, residual=ctx.residual)
            return *torch.func.vjp(layers, x, weights, biases)[1](by_output), None, None, None
        (_, by_tiles), patches = convolutions(x.shape[1]), ctx.boards._patches(TILE)
        turned = _array(_TO_TURNED_TERMS @ weights.flatten(1, 2).flatten(2).mT)
        by_terms, by_biases = x.new_zeros(turned.shape), x.new_zeros(biases.shape)
        errors, spare = _tables(2, by_output)
        for k in reversed(range(len(turned))):
            layer = Layer(turned[k], by_biases.numpy()[k], ctx.residual, ctx.inputs[k], by_terms.numpy()[k])
            by_tiles(errors, patches, layer, spare, ctx.room)
            errors, spare = spare, errors
            errors[-1] = 0
        by_weights = (_TO_TURNED_TERMS.T @ by_terms).mT.reshape(weights.shape)
        return torch.from_numpy(errors[:-1]), by_weights, by_biases, None, None, None


@functools.cache
def _places(height: int, width: int) -> Array:
    return torch.cartesian_prod(torch.linspace(-2, 2, height), torch.linspace(-2, 2, width)).numpy()


class Boards:
    """`cells` is [board, row, column], and holds whole numbers below `colours`.

    Each board is cropped to the rectangle outside which everything has the colour of the top left corner. Features,
    called `x`, are [square, channel], for the squares of all those rectangles in reading order.
    """

    def __init__(self, cells: Tensor, colours: int = COLOURS) -> None:
        if cells.ndim != 3 or not cells.numel():
            raise F3Error(f"Boards takes cells as [board, row, column], not of shape {tuple(cells.shape)}.")
        self.cells, self.colours = cells.long(), colours
        self.fields = np.empty((len(cells), WIDTH + 1), np.int64)
        rows = np.empty((2, cells.numel()), np.int64)
        sizes = np.zeros((len(cells), colours), np.float32)
        used = kernels.pack(_array(self.cells.cpu()), self.fields, rows[0], rows[1], sizes)
        if used < 0:
            raise F3Error(
                f"Boards takes colour numbers from 0 to {colours - 1}. Read frames with BoardInput."
            )
        # Each row's square among all the screens', and its colour among all the boards'.
        self.squares, self.kinds = torch.as_tensor(rows[:, :used], device=cells.device)
        self._sizes = torch.as_tensor(sizes, device=cells.device)
        self._cut: dict[int, Array] = {}

    def _patches(self, side: int) -> Array:
        """[tile, side + 2, side + 2], for whole groups of tiles. What is beside a board has the row after the last."""
        if side not in self._cut:
            count = (-(-self.fields[:, HEIGHT:] // side)).prod(1).sum()
            self._cut[side] = np.full(
                (count + -count % GROUP, side + 2, side + 2), len(self.kinds), np.uint32
            )
            kernels.patches(self.fields, self._cut[side])
        return self._cut[side]

    def _checked(self, x: Tensor) -> Tensor:
        if x.ndim != 2 or len(x) != len(self.kinds):
            raise F3Error(f"These boards' features are [{len(self.kinds)}, channels], not {list(x.shape)}.")
        return x

    def places(self) -> Tensor:
        """[square, 2]: each square's row and column on the screen, from -2 to 2."""
        # NumPy copies short rows several times faster than torch.
        table = np.tile(_places(*self.cells.shape[1:]), (len(self.cells), 1))
        return torch.as_tensor(table.take(self.squares.cpu().numpy(), 0), device=self.cells.device)

    def of_screens(self, values: Tensor) -> Tensor:
        """From [board, row, column, channel] to [square, channel]."""
        return values.reshape(self.cells.numel(), -1).index_select(0, self.squares)

    def on_screens(self, x: Tensor, margin: Tensor | None = None) -> Tensor:
        """[board, row, column, channel]. Around the boards are zeros, or `margin`, which is [board, channel]."""
        around = x.new_zeros(len(self.cells), x.shape[1]) if margin is None else margin
        screens = around[:, None].expand(-1, self.cells[0].numel(), -1).flatten(0, 1)
        return screens.index_copy(0, self.squares, self._checked(x)).view(*self.cells.shape, -1)

    def of_colours(self, values: Tensor) -> Tensor:
        """From [board, colour, channel] to [square, channel]. Either of the first two axes may be broadcast."""
        rows = values.expand(*self._sizes.shape, -1).flatten(0, 1)
        found: Tensor = _Sums.apply(rows, self.kinds, len(rows), False)  # type: ignore[no-untyped-call]
        return found

    def means(self, x: Tensor) -> Tensor:
        """[board, colour, channel], over each colour's squares. It is 0 for a colour that a board lacks."""
        sums: Tensor = _Sums.apply(self._checked(x), self.kinds, self._sizes.numel(), True)  # type: ignore[no-untyped-call]
        return sums.view(*self._sizes.shape, -1) / self._sizes.clamp(min=1)[..., None]

    def strongest(self, x: Tensor) -> Tensor:
        """[board, channel], the largest over each board's squares."""
        best = np.full((len(self.cells), self._checked(x).shape[1]), -np.inf, np.float32)
        rows = self.fields[:, FIRST, None].repeat(x.shape[1], 1)
        kernels.strongest_rows(_array(x.float().cpu()), self.fields, best, rows)
        return x.gather(0, torch.as_tensor(rows, device=x.device))

    def sequences(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """`padded`, which is [board, longest, channel], and a `mask` of [board, longest]. `padded[mask]` is `x`."""
        lengths = torch.as_tensor(self.fields[:, HEIGHT] * self.fields[:, WIDTH], device=x.device)
        mask = torch.arange(int(lengths.max()), device=x.device) < lengths[:, None]
        return x.new_zeros(*mask.shape, x.shape[1]).index_put((mask,), self._checked(x)), mask

    def click_prior(self, keys: int) -> Tensor:
        """[board, keys + rows * columns]: logits under which a click on each colour is as likely as each key."""
        cells = self.cells.flatten(1)
        margins = cells.shape[1] - self._sizes.sum(1, keepdim=True)
        sizes = self._sizes.scatter_add(1, cells[:, :1], margins)
        return functional.pad((-sizes.clamp(min=1).log()).gather(1, cells), (keys, 0))

    def convolved(self, layer: Any, x: Tensor | None = None) -> Tensor:
        """[square, channel]: what `layer` computes from the features `x`, or else from the one-hot colours.

        `layer` maps [board, channel, row, column] to planes of the same size, and sees zeros in the margins. It runs in
        compiled code if it is a 3x3 `nn.Conv2d` with `padding=1`, a bias and no hooks, in float32 on the CPU.
        """
        if x is None:
            if _is_plain(layer, self.colours) and len(layer.weight) % LANES == 0:
                taps = layer.weight.permute(2, 3, 1, 0)
                found: Tensor = _ColourConvolution.apply(taps, self, False) + layer.bias  # type: ignore[no-untyped-call]
                return found
            x = self.of_colours(torch.eye(self.colours).to(next(layer.parameters(), self._sizes)))
        if _is_plain(layer, self._checked(x).shape[1]):
            return self.convolved_by(x, layer.weight[None], layer.bias[None], False, layer.training)
        return self._through(layer, x)

    def residual(self, layers: Sequence[Any], x: Tensor) -> Tensor:
        """[square, channel]: `x + layer(relu(x))` for each layer in turn."""
        channels = self._checked(x).shape[1]
        if layers and all(_is_plain(layer, channels) and len(layer.weight) == channels for layer in layers):
            weights = torch.stack([layer.weight for layer in layers])
            biases = torch.stack([layer.bias for layer in layers])
            return self.convolved_by(x, weights, biases, True, layers[0].training)
        for layer in layers:
            x = x + self.convolved(layer, x.relu())
        return x

    def convolved_by(
        self, x: Tensor, weights: Tensor, biases: Tensor, residual: bool, training: bool
    ) -> Tensor:
        """`x + conv(relu(x))`, or only `conv(x)`, for `weights` of [layer, out, in, 3, 3] and `biases` of [layer, out].

        In `training` it takes Winograd's form, which differs by about 5e-7 of the largest feature after six layers.
        Otherwise it takes plain sums, so that a stored policy repeats its episodes.
        """
        depth, outputs, inputs = *weights.shape[:2], self._checked(x).shape[1]
        is_chain = depth > 0 and (inputs == outputs or (depth == 1 and not residual))
        if not is_chain or weights.shape[2:] != (inputs, 3, 3) or biases.shape != (depth, outputs):
            raise F3Error(
                f"Weights {list(weights.shape)} and biases {list(biases.shape)} do not fit {inputs} channels."
            )
        if not all(map(_fits_kernels, (x, weights, biases))):
            return self._convolved_by_torch(x, weights, biases, residual)
        width = LANES * math.ceil(max(inputs, outputs) / LANES)
        if not inputs == outputs == width:  # the kernels take whole vectors, so zeros fill them up
            x, biases = functional.pad(x, (0, width - inputs)), functional.pad(biases, (0, width - outputs))
            weights = functional.pad(weights, (0, 0, 0, 0, 0, width - inputs, 0, width - outputs))
        out: Tensor = _Convolutions.apply(x, weights, biases, self, residual, training)  # type: ignore[no-untyped-call]
        return out if outputs == width else out[:, :outputs]

    def _convolved_by_torch(self, x: Tensor, weights: Tensor, biases: Tensor, residual: bool) -> Tensor:
        for weight, bias in zip(weights, biases, strict=True):
            layer = functools.partial(functional.conv2d, weight=weight, bias=bias, padding=1)
            x = x + self._through(layer, x.relu()) if residual else self._through(layer, x)
        return x

    def _through(self, layer: Any, x: Tensor) -> Tensor:
        planes = layer(self.on_screens(x).permute(0, 3, 1, 2))
        if planes.shape[2:] != self.cells.shape[1:]:
            raise F3Error(
                f"A layer turned boards of {list(self.cells.shape[1:])} squares into {list(planes.shape[2:])}. "
                'It must keep their size: give it a stride of 1 and padding="same".'
            )
        return self.of_screens(planes.permute(0, 2, 3, 1))
