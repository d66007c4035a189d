"""Compiled work on packed boards, which stay in the fastest cache and waste nothing on margins.

Features are [square, channel]. A convolution takes a multiple of LANES channels, and weights that are
[3, 3, channel in, channel out]. No kernel checks bounds: `Boards` does that first.
"""

import functools
from collections.abc import Callable

import numpy as np

from f3_envs.arrays import Floats, Ints
from f3_envs.runtime.jit import hot, inlined
from f3_envs.runtime.simd import aligned, load, plus_product, repeated, store

LANES, BLOCK = 16, 6  # so many sums at a time fill the registers of most CPUs
FIRST, HEIGHT, WIDTH = range(3)  # of a board: its first row of features, and its size


@inlined
def _multiply(
    out: Floats,
    at: int,
    vectors: Floats,
    v: int,
    width: int,
    numbers: Floats,
    n: int,
    along: int,
    apart: int,
    count: int,
) -> None:
    """Add `count` vectors, times a number each, to each of BLOCK vectors of `out`. Vectors are `width` apart."""
    a, b, c = load(out, at, LANES), load(out, at + width, LANES), load(out, at + 2 * width, LANES)
    d, e, f = (
        load(out, at + 3 * width, LANES),
        load(out, at + 4 * width, LANES),
        load(out, at + 5 * width, LANES),
    )
    for k in range(count):
        vector, place = load(vectors, v + k * width, LANES), n + k * along
        a = plus_product(a, vector, repeated(load(numbers, place, 1), LANES))
        b = plus_product(b, vector, repeated(load(numbers, place + apart, 1), LANES))
        c = plus_product(c, vector, repeated(load(numbers, place + 2 * apart, 1), LANES))
        d = plus_product(d, vector, repeated(load(numbers, place + 3 * apart, 1), LANES))
        e = plus_product(e, vector, repeated(load(numbers, place + 4 * apart, 1), LANES))
        f = plus_product(f, vector, repeated(load(numbers, place + 5 * apart, 1), LANES))
    for k, total in enumerate((a, b, c, d, e, f)):
        store(out, at + k * width, total)


@inlined
def _room(height: int, width: int) -> int:
    """The squares that a board takes with its padding."""
    return (height + 2) * (width + 1) + BLOCK + 2


@inlined
def _lines(padded: Floats, start: int, x: Floats, board: Ints, channels: int, floor: float) -> None:
    """Lay a board out from square `start`, with a square of zeros after each line. No number is below `floor`."""
    line = board[WIDTH] * channels
    for k in range(_room(board[HEIGHT], board[WIDTH]) * channels):
        padded[k] = 0
    for row in range(board[HEIGHT]):
        source = x[board[FIRST] * channels + row * line :]
        target = padded[start * channels + row * (line + channels) :]
        for k in range(line):
            target[k] = max(source[k], np.float32(floor))


def scratch(height: int, width: int, channels: int) -> Floats:
    """For the kernels, on boards of up to this size."""
    return aligned((2, (height + 3) * (width + 1) * channels + 2 * BLOCK * channels), np.float32)


@functools.cache
def convolutions(channels: int) -> tuple[Callable[..., None], Callable[..., None]]:
    """`convolve` and `weight_gradient`. With a constant number of channels, their inner loops compute no address."""

    @hot
    def convolve(
        x: Floats,
        boards: Ints,
        weights: Floats,
        bias: Floats,
        floor: float,
        gate: Floats,
        keep: float,
        out: Floats,
        room: Floats,
    ) -> None:
        """`keep * x`, plus the convolution of `max(x, floor)` where `gate` is above 0 or empty. Features are flat."""
        padded, sums = room[0], room[1]
        for number in range(len(boards)):
            board = boards[number]
            stride, line = board[WIDTH] + 1, board[WIDTH] * channels
            _lines(padded, stride + 1, x, board, channels, floor)
            for at in range(0, (board[HEIGHT] * stride + BLOCK) * channels, LANES):
                store(sums, at, load(bias, at % channels, LANES))
            for square in range(0, board[HEIGHT] * stride - 1, BLOCK):
                for lane in range(0, channels, LANES):
                    for row in range(3):
                        at, above = square * channels + lane, (square + row * stride) * channels
                        tap = 3 * row * channels**2 + lane
                        _multiply(sums, at, weights, tap, channels, padded, above, 1, channels, 3 * channels)
            for row in range(board[HEIGHT]):
                first = board[FIRST] * channels + row * line
                source, target, kept, open_ = (
                    sums[row * (line + channels) :],
                    out[first:],
                    x[first:],
                    gate[first:],
                )
                if len(gate):
                    for k in range(line):
                        target[k] = np.float32(keep) * kept[k] + source[k] * np.float32(open_[k] > 0)
                else:
                    for k in range(line):
                        target[k] = np.float32(keep) * kept[k] + source[k]

    @hot
    def weight_gradient(
        x: Floats, boards: Ints, floor: float, by_output: Floats, out: Floats, by_bias: Floats, room: Floats
    ) -> None:
        padded, errors = room[0], room[1]
        for number in range(len(boards)):
            board = boards[number]
            stride = board[WIDTH] + 1
            _lines(padded, stride + 1, x, board, channels, floor)
            _lines(errors, 0, by_output, board, channels, -np.inf)
            for lane in range(0, channels, LANES):
                total = load(by_bias, lane, LANES)
                for square in range(board[HEIGHT] * stride):
                    total = total + load(errors, square * channels + lane, LANES)
                store(by_bias, lane, total)
            for row in range(3):
                for tap in range(0, 3 * channels, BLOCK):
                    for lane in range(0, channels, LANES):
                        at, above = (
                            (3 * row * channels + tap) * channels + lane,
                            row * stride * channels + tap,
                        )
                        count = board[HEIGHT] * stride - 1
                        _multiply(out, at, errors, lane, channels, padded, above, channels, 1, count)

    return convolve, weight_gradient


@hot
def pack(cells: Ints, boards: Ints, squares: Ints, kinds: Ints, sizes: Floats) -> int:
    """Fill in each board's fields, each row's square of the screens and colour of the boards, and the colours' sizes.

    Gives the number of rows, or -1 if a cell holds no colour of `sizes`, which is [board, colour].
    """
    (count, height, width), colours, used = cells.shape, sizes.shape[1], 0
    for k in range(count):
        top, left, bottom, right = height, width, -1, -1
        for y in range(height):
            for x in range(width):
                if cells[k, y, x] != cells[k, 0, 0]:
                    top, left, bottom, right = min(top, y), min(left, x), y, max(right, x)
        if bottom < 0:
            top, left, bottom, right = 0, 0, height - 1, width - 1
        if cells[k, 0, 0] < 0 or cells[k, 0, 0] >= colours:
            return -1
        boards[k, FIRST], boards[k, HEIGHT], boards[k, WIDTH] = used, bottom - top + 1, right - left + 1
        for y in range(top, bottom + 1):
            for x in range(left, right + 1):
                colour = cells[k, y, x]
                if colour < 0 or colour >= colours:
                    return -1
                squares[used], kinds[used] = (k * height + y) * width + x, k * colours + colour
                sizes[k, colour] += 1
                used += 1
    return used


@hot
def add_rows(x: Floats, rows: Ints, out: Floats) -> None:
    for k in range(len(rows)):
        for lane in range(0, x.shape[1] - x.shape[1] % LANES, LANES):
            at = rows[k] * x.shape[1] + lane
            store(out, at, load(out, at, LANES) + load(x, k * x.shape[1] + lane, LANES))
        for column in range(x.shape[1] - x.shape[1] % LANES, x.shape[1]):
            out[rows[k], column] += x[k, column]


@hot
def strongest_rows(x: Floats, boards: Ints, best: Floats, found: Ints) -> None:
    """For each board and channel, the first row with a number above `best`, and above all the others."""
    for k in range(len(boards)):
        first, own, rows = boards[k, FIRST], best[k], found[k]
        for row in range(first, first + boards[k, HEIGHT] * boards[k, WIDTH]):
            for column in range(len(own)):
                value = x[row, column]
                rows[column] = row if value > own[column] else rows[column]
                own[column] = max(value, own[column])


@hot
def convolve_colours(kinds: Ints, boards: Ints, taps: Floats, x: Floats, backward: bool) -> None:
    """A 3x3 convolution of one-hot colours is a sum of rows of `taps`, which is [3, 3, colour, channel].

    It adds them to `x`. Going `backward`, it adds the rows of `x` to them.
    """
    colours, channels = taps.shape[2], taps.shape[3]
    for k in range(len(boards)):
        first, height, width = boards[k, FIRST], boards[k, HEIGHT], boards[k, WIDTH]
        for tap in range(9):
            down, right, table = tap // 3 - 1, tap % 3 - 1, (tap - k) * colours
            for y in range(max(-down, 0), height - max(down, 0)):
                line = first + y * width
                for row in range(line + max(-right, 0), line + width - max(right, 0)):
                    for lane in range(0, channels, LANES):
                        own, at = (
                            row * channels + lane,
                            (table + kinds[row + down * width + right]) * channels + lane,
                        )
                        total = load(x, own, LANES) + load(taps, at, LANES)
                        if backward:
                            store(taps, at, total)
                        else:
                            store(x, own, total)
