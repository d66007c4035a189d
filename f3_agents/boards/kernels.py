"""Compiled work on packed boards, whose features are [square, channel]. No kernel checks bounds: `Boards` does."""

import numpy as np

from f3_agents.boards.convolution import LANES
from f3_envs.arrays import Floats, Ints
from f3_envs.runtime.jit import hot
from f3_envs.runtime.simd import load, store

FIRST, HEIGHT, WIDTH = range(3)  # of a board: its first row of features, and its size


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
def patches(boards: Ints, out: Ints) -> None:
    """Cut the boards into tiles, and fill in the rows of each with its rim. `out` is [tile, side + 2, side + 2]."""
    side, tile = out.shape[1] - 2, 0
    for k in range(len(boards)):
        first, height, width = boards[k, FIRST], boards[k, HEIGHT], boards[k, WIDTH]
        for top in range(-1, height - 1, side):
            for left in range(-1, width - 1, side):
                for y in range(max(top, 0), min(top + side + 2, height)):
                    for x in range(max(left, 0), min(left + side + 2, width)):
                        out[tile, y - top, x - left] = first + y * width + x
                tile += 1


@hot
def convolve_colours(kinds: Ints, boards: Ints, taps: Floats, x: Floats, backward: bool) -> None:
    """A 3x3 convolution of one-hot colours is a sum of rows of `taps`, which is [3, 3, colour, channel].

    It adds them to `x`. Going `backward`, it adds the rows of `x` to them.
    """
    colours, channels = taps.shape[2], taps.shape[3]
    for k in range(len(boards)):
        first, height, width = boards[k, FIRST], boards[k, HEIGHT], boards[k, WIDTH]
        for lane in range(0, channels, LANES):
            for y in range(height):
                for column in range(width):
                    row = first + y * width + column
                    total = load(x, row * channels + lane, LANES)
                    for tap in range(9):
                        down, right = tap // 3 - 1, tap % 3 - 1
                        if 0 <= y + down < height and 0 <= column + right < width:
                            kind = kinds[np.uint64(row + down * width + right)]
                            at = ((tap - k) * colours + kind) * channels + lane
                            if backward:
                                store(taps, at, total + load(taps, at, LANES))
                            else:
                                total = total + load(taps, at, LANES)
                    store(x, row * channels + lane, total)
