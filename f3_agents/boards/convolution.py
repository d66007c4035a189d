"""Compiled 3x3 convolutions of packed boards: by plain sums, and by Winograd's F(4x4, 3x3) (Lavin and Gray, 2016).

Winograd's form turns each tile of 4x4 squares into 36 terms, and so takes 36 products with a matrix in place of 144.

Features are [square, channel], with a multiple of LANES channels and a last row of zeros, which stands for all that
is beside the boards. `patches` is from `kernels.patches`. No kernel checks bounds: `Boards` does that first.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from f3_envs.arrays import Array, Floats, Ints
from f3_envs.runtime.jit import hot, inlined
from f3_envs.runtime.simd import load, plus_product, repeated, store

LANES, BLOCK = 16, 4  # so many sums at a time fit in the registers of most CPUs
TILE, TERMS = 4, 36
GROUP = 12  # tiles whose terms are in the cache together. With 16, they would compete for the same few lines
AHEAD = 5  # rows to fetch for the next group, with each term

# The terms are a polynomial's values at 0, at plus and minus these, and at infinity. The paper's 1 and 2 round worse.
NEAR, FAR = 0.625, 1.5
_POINTS = np.array([0, NEAR, -NEAR, FAR, -FAR])
_GAPS = (_POINTS[:, None] - _POINTS + np.eye(len(_POINTS))).prod(1, keepdims=True)
_G = np.vstack([np.vander(_POINTS, 3, increasing=True) / _GAPS, [0, 0, 1]])
TAPS_TO_TERMS = np.kron(_G, _G).astype(np.float32)  # [term, tap]
N2, F2 = NEAR**2, FAR**2


def _where_positive(test: Floats, vector: Floats) -> Floats:
    return np.where(test <= 0, np.float32(0), vector)


type_callable(_where_positive)(lambda _: lambda test, vector: vector)


@lower_builtin(_where_positive, types.Any, types.Any)  # type: ignore[untyped-decorator]
def _select(context: Any, builder: Any, call: Any, values: Any) -> Any:
    zero = values[1].type(None)
    return builder.select(builder.fcmp_unordered(">", values[0], zero), values[1], zero)


def _prefetch(x: Floats, at: int) -> None:
    """Start to fetch a cache line, which may lie outside `x`. The CPU cannot foresee the order of tiles' rows."""


type_callable(_prefetch)(lambda _: lambda x, at: types.none)


@lower_builtin(_prefetch, types.Array, types.Integer)  # type: ignore[untyped-decorator]
def _fetch(context: Any, builder: Any, call: Any, values: Any) -> Any:
    place = builder.gep(context.make_array(call.args[0])(context, builder, values[0]).data, [values[1]])
    arguments = [
        builder.bitcast(place, cgutils.voidptr_t),
        *map(cgutils.int32_t, (0, 2, 1)),
    ]  # read, level 2, data
    kind = ir.FunctionType(ir.VoidType(), [argument.type for argument in arguments])
    builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), arguments)
    return context.get_dummy_value()


@inlined
def _row(x: Floats, at: int, relu: bool) -> Floats:
    vector = load(x, at, LANES)
    return _where_positive(vector, vector) if relu else vector


@inlined
def _four(x: Floats, at: int, apart: int) -> Any:
    a, b = load(x, at, LANES), load(x, at + apart, LANES)
    return a, b, load(x, at + 2 * apart, LANES), load(x, at + 3 * apart, LANES)


@inlined
def _six(x: Floats, at: int, apart: int) -> Any:
    a, b, c, d = _four(x, at, apart)
    return a, b, c, d, load(x, at + 4 * apart, LANES), load(x, at + 5 * apart, LANES)


@inlined
def _put(x: Floats, at: int, apart: int, vectors: Any) -> None:
    for k in range(len(vectors)):
        store(x, at + k * apart, vectors[k])


@inlined
def _multiply(
    sums: Any, vectors: Floats, v: int, width: int, numbers: Floats, n: Any, along: int, count: int
) -> Any:
    """Add `count` vectors, which are `width` apart, to each of BLOCK sums. The numbers for each start at one of `n`."""
    a, b, c, d = sums
    for k in range(count):
        vector = load(vectors, v + k * width, LANES)
        a = plus_product(a, vector, repeated(load(numbers, n[0] + k * along, 1), LANES))
        b = plus_product(b, vector, repeated(load(numbers, n[1] + k * along, 1), LANES))
        c = plus_product(c, vector, repeated(load(numbers, n[2] + k * along, 1), LANES))
        d = plus_product(d, vector, repeated(load(numbers, n[3] + k * along, 1), LANES))
    return a, b, c, d


@inlined
def _both(a: Array, b: Array) -> tuple[Array, Array]:
    return a + b, a + b * -1.0


@inlined
def _from_patch(a: Floats, b: Floats, c: Floats, d: Floats, e: Floats, f: Floats) -> Any:
    """The paper's B transposed."""
    p, q = _both(e + c * -F2, (d + b * -F2) * NEAR)
    r, s = _both(e + c * -N2, (d + b * -N2) * FAR)
    return a * (N2 * F2) + c * -(N2 + F2) + e, p, q, r, s, b * (N2 * F2) + d * -(N2 + F2) + f


@inlined
def _from_tile(a: Floats, b: Floats, c: Floats, d: Floats) -> Any:
    """The paper's A."""
    p, q = _both(a + c * N2, (b + d * N2) * NEAR)
    r, s = _both(a + c * F2, (b + d * F2) * FAR)
    return a, p, q, r, s, d


@inlined
def _to_tile(a: Floats, b: Floats, c: Floats, d: Floats, e: Floats, f: Floats) -> Any:
    """The paper's A transposed."""
    (p, q), (r, s) = _both(b, c), _both(d, e)
    return a + p + r, q * NEAR + s * FAR, p * N2 + r * F2, q * (N2 * NEAR) + s * (F2 * FAR) + f


class Layer(NamedTuple):
    """The last two are empty going forward. Going backward, gradients are added to `bias` and `by_weights`."""

    weights: Floats  # [term or tap, channel in, channel out], and turned round to go backward
    bias: Floats
    residual: bool
    inputs: Floats
    by_weights: Floats


@functools.cache
def convolutions(channels: int) -> tuple[Callable[..., None], Callable[..., None]]:
    """`by_sums` and `by_tiles`. With a constant number of channels, the inner loops compute no address."""
    term = GROUP * channels  # the strides of a group's terms, which are [6, 6, tile, channel]
    line = 6 * term

    @hot
    def by_sums(x: Floats, patches: Ints, layer: Layer, out: Floats, room: Floats) -> None:
        """`conv(x)`, or `x + conv(relu(x))`. `patches` are those of single squares, and `room` is as large as `x`."""
        taps, bias, residual, _, _ = layer
        ready, zeros = 0, (len(x) - 1) * channels
        for at in range(zeros, x.size, LANES):
            store(room, at, load(x, at, LANES))
        for first in range(0, len(patches), BLOCK):
            last = first + BLOCK  # the ReLU keeps just ahead, so that its rows are still in the cache
            for below in patches[first : first + BLOCK, 2, 1]:
                last = max(last, below + 1) if below < len(x) - 1 else last
            while ready < min((last + 1) * channels, zeros):
                store(room, ready, _row(x, ready, residual))
                ready += LANES
            for lane in range(0, channels, LANES):
                sums = _four(bias, lane, 0)
                for tap in range(9):
                    own = patches[first:, tap // 3, tap % 3]
                    rows = own[0] * channels, own[1] * channels, own[2] * channels, own[3] * channels
                    sums = _multiply(sums, taps, tap * channels**2 + lane, channels, room, rows, 1, channels)
                for k in range(BLOCK):
                    place = patches[first + k, 1, 1] * channels + lane
                    store(out, place, sums[k] + load(x, place, LANES) if residual else sums[k])

    @inlined
    def patch_terms(x: Floats, lane: int, patch: Ints, relu: bool, terms: Floats, at: int) -> None:
        for k in range(6):
            own = patch[k]
            a, b = _row(x, own[0] * channels + lane, relu), _row(x, own[1] * channels + lane, relu)
            c, d = _row(x, own[2] * channels + lane, relu), _row(x, own[3] * channels + lane, relu)
            e, f = _row(x, own[4] * channels + lane, relu), _row(x, own[5] * channels + lane, relu)
            _put(terms, at + k * line, term, _from_patch(a, b, c, d, e, f))
        for k in range(at, at + line, term):
            _put(terms, k, line, _from_patch(*_six(terms, k, line)))

    @inlined
    def tile_terms(x: Floats, lane: int, patch: Ints, relu: bool, terms: Floats, at: int) -> None:
        for k in range(TILE):
            own = patch[k + 1]
            a, b = _row(x, own[1] * channels + lane, relu), _row(x, own[2] * channels + lane, relu)
            c, d = _row(x, own[3] * channels + lane, relu), _row(x, own[4] * channels + lane, relu)
            _put(terms, at + k * line, term, _from_tile(a, b, c, d))
        for k in range(at, at + line, term):
            _put(terms, k, line, _from_tile(*_four(terms, k, line)))

    @inlined
    def multiply(terms: Floats, weights: Floats, t: int, zeros: Any, products: Floats) -> None:
        for lane in range(0, channels, LANES):
            for n in range(t * term, (t + 1) * term, BLOCK * channels):
                rows, matrix = (n, n + channels, n + 2 * channels, n + 3 * channels), t * channels**2 + lane
                sums = _multiply(zeros, weights, matrix, channels, terms, rows, 1, channels)
                _put(products, n + lane, channels, sums)

    @inlined
    def add_outer(terms: Floats, others: Floats, t: int, out: Floats) -> None:
        for lane in range(0, channels, LANES):
            for c in range(0, channels, BLOCK):
                n, at = t * term + c, (t * channels + c) * channels + lane
                sums, columns = _four(out, at, channels), (n, n + 1, n + 2, n + 3)
                sums = _multiply(sums, others, t * term + lane, channels, terms, columns, channels, GROUP)
                _put(out, at, channels, sums)

    @hot
    def by_tiles(x: Floats, patches: Ints, layer: Layer, out: Floats, room: Floats) -> None:
        """`conv(x)`, or `x + conv(relu(x))`. Going backward, `x` and `out` are gradients."""
        weights, bias, residual, inputs, by_weights = layer
        terms, products, backward = room[0], room[1], len(inputs) > 0
        zeros = _four(x, (len(x) - 1) * channels, 0)
        for first in range(0, len(patches), GROUP):
            for at in range(0, term, LANES):
                patch, lane = patches[first + at // channels], at % channels
                patch_terms(x, lane, patch, residual and not backward, terms, at)
                if backward:
                    tile_terms(inputs, lane, patch, residual, products, at)
            soon = patches[min(first + GROUP, len(patches) - 1), 1, 1] * channels
            for t in range(TERMS):
                for at in range(0, AHEAD * channels, LANES):
                    for rows in (x, out, inputs if backward else x):
                        _prefetch(rows, soon + t * AHEAD * channels + at)
                if backward:
                    add_outer(terms, products, t, by_weights)
                multiply(terms, weights, t, zeros, products)
            for at in range(0, term, LANES):
                patch, lane = patches[first + at // channels], at % channels
                for k in range(at, at + line, term):
                    _put(products, k, line, _to_tile(*_six(products, k, line)))
                own_bias = load(bias, lane, LANES)
                for row in range(TILE):
                    values = _to_tile(*_six(products, at + row * line, term))
                    for column in range(TILE):
                        place, value = patch[row + 1, column + 1] * channels + lane, values[column]
                        kept = load(x, place, LANES)
                        if not backward:
                            value = value + own_bias
                        else:
                            own_bias = own_bias + kept
                            if residual:
                                value = _where_positive(load(inputs, place, LANES), value)
                        store(out, place, value + kept if residual else value)
                if backward:
                    store(bias, lane, own_bias)

    return by_sums, by_tiles
