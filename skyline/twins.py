"""What is left of a level without its margins and without what no runner can touch."""

import hashlib

import numpy as np
from scipy import ndimage

from f3_envs.arrays import Array, Bytes
from skyline.board import board_of

AIR, WALL, SPAWN = b".#@"


def _without_last_rows(board: Array) -> Array:
    """Those that are air, and those that repeat the row before."""
    while len(board) > 1 and ((board[-1] == AIR).all() or (board[-1] == board[-2]).all()):
        board = board[:-1]
    return board


def _trimmed(board: Array) -> Array:
    for _ in range(4):
        board = np.rot90(_without_last_rows(board))
    return board


def twin_key(data: Bytes) -> str:
    rows = board_of(data)
    board = _trimmed(np.frombuffer("".join(rows).encode(), np.uint8).reshape(len(rows), -1))
    under_sky = np.pad(board, ((1, 0), (0, 0)), constant_values=AIR)
    regions, _ = ndimage.label(under_sky != WALL)
    board = _trimmed(np.where(regions == regions[under_sky == SPAWN][0], under_sky, np.uint8(WALL)))
    return hashlib.blake2b(repr(board.shape).encode() + board.tobytes(), digest_size=16).hexdigest()
