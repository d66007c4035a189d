"""From images that are made of flat squares in few colours to each square's colour number."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from f3_envs.arrays import Array, Bytes, Floats
from f3_envs.errors import F3Error
from f3_envs.runtime.jit import hot

COLOURS = 16  # that a board may have
MAX_CELLS = 32  # along a board's side


def square_size(frames: Array) -> int:
    """The side in pixels of the flat squares that these images are made of, or 0 if they are not boards.

    `frames` is uint8, and [board, height, width] or [board, height, width, plane].
    """
    frames = frames[..., None] if frames.ndim == 3 else frames
    if frames.ndim != 4 or frames.dtype != np.uint8 or frames.shape[1] < frames.shape[3]:
        return 0
    _, height, width, planes = frames.shape
    rows = np.flatnonzero((frames[:, 1:] != frames[:, :-1]).any((0, 2, 3))) + 1
    columns = np.flatnonzero((frames[:, :, 1:] != frames[:, :, :-1]).any((0, 1, 3))) + 1
    size = math.gcd(height, width, *rows, *columns)
    if not 4 * size <= max(height, width) <= MAX_CELLS * size:
        return 0
    return size * (len(np.unique(frames[:, ::size, ::size].reshape(-1, planes), axis=0)) <= COLOURS)


@hot
def _nearest(pixel: Bytes, palette: Floats, learning: bool) -> int:
    """A row of `palette`. While `learning`, a new colour takes the first infinite row, or gives -1 if none is left."""
    least, colour = math.inf, 0
    for row in range(len(palette)):
        if learning and palette[row, 0] == math.inf:
            for plane in range(len(pixel)):
                palette[row, plane] = pixel[plane]
        gap = 0.0
        for plane in range(len(pixel)):
            gap += (palette[row, plane] - pixel[plane]) ** 2
        if not gap:
            return row
        if gap < least:
            least, colour = gap, row
    return -1 if learning else colour


@hot
def _is_flat(lines: Bytes, inner: Bytes, planes: int) -> bool:
    """Whether a row of squares has no finer detail. `inner` masks out the last pixel of each square."""
    shifted, below, changes = lines[planes:], lines[len(inner) :], np.uint8(0)
    for k in range(len(below)):
        changes = np.uint8(changes | lines[k] ^ below[k])
    for k in range(len(inner) - planes):
        changes = np.uint8(changes | (lines[k] ^ shifted[k]) & inner[k])
    return not changes


@hot
def _read(
    frames: Bytes,
    inner: Bytes,
    planes: tuple[int, ...],
    palette: Floats,
    learning: bool,
    guesses: Bytes,
    cells: Floats,
) -> bool:
    """`frames` is [board, row of squares, byte]. While `learning`, it gives False unless `cells` holds them exactly."""
    apart = len(inner) // cells.shape[2]
    for k in range(len(cells)):
        for y in range(cells.shape[1]):
            lines = frames[k, y]
            if learning and not _is_flat(lines, inner, len(planes)):
                return False
            for x in range(cells.shape[2]):
                pixel, checksum, same = lines[x * apart : x * apart + len(planes)], np.uint8(0), True
                for plane in range(len(planes)):
                    checksum = np.uint8(3 * checksum + pixel[plane])
                for plane in range(len(planes)):
                    same &= palette[guesses[checksum], plane] == pixel[plane]
                if not same:
                    colour = _nearest(pixel, palette, learning)
                    if colour < 0:
                        return False
                    guesses[checksum] = colour
                cells[k, y, x] = guesses[checksum]
    return True


class BoardInput(nn.Module):
    """Reads uint8 frames whose squares have a side of `square` pixels. `shape` is that of one frame.

    Colours are numbered in the order in which training meets them. In training mode, it refuses a frame with finer
    detail or too many colours. After `eval()`, a square is read by its first pixel, and a new colour as the nearest.
    """

    square: Tensor
    palette: Tensor

    def __init__(self, shape: tuple[int, ...], square: int, fading: float = 0.95) -> None:
        super().__init__()
        if len(shape) not in (2, 3) or min(*shape, square) < 1 or shape[0] % square or shape[1] % square:
            raise F3Error(f"Frames of shape {shape} cannot be divided into squares of {square} pixels.")
        self.shape, self.fading = tuple(shape), fading
        self.rows, self.columns = shape[0] // square, shape[1] // square
        self.register_buffer("square", torch.tensor([square]))  # so that saved weights say what they read
        self.register_buffer("palette", torch.full((COLOURS, math.prod(shape[2:])), math.inf))
        self._inner = np.repeat(
            np.uint8(255) * (np.arange(1, shape[1] + 1) % square > 0), math.prod(shape[2:])
        )

    def forward(self, frames: Array | Tensor, before: Tensor | None = None) -> Tensor:
        """From [board, *shape] to [board, 2, row, column]: each square's colour, and a fading count of its changes.

        `before` is what this gave one step earlier, and None at a level's start.
        """
        pixels = np.ascontiguousarray(frames.cpu() if isinstance(frames, Tensor) else frames)
        if pixels.shape[1:] != self.shape or pixels.dtype != np.uint8:
            raise F3Error(
                f"This network reads a batch of uint8 frames, each of shape {self.shape}, and was given "
                f"{pixels.dtype} of shape {pixels.shape}. Make the env with the obs_mode that it trained on."
            )
        palette = self.palette.to("cpu", torch.float32)
        seen = np.zeros((len(pixels), 2, self.rows, self.columns), np.float32)
        lines = pixels.reshape(len(pixels), self.rows, math.prod(self.shape) // self.rows)
        planes = tuple(range(palette.shape[1]))  # a tuple's length is a constant in compiled code
        guesses = np.zeros(256, np.uint8)  # the last colour with each checksum
        if not _read(lines, self._inner, planes, palette.numpy(), self.training, guesses, seen[:, 0]):
            raise F3Error(
                f"The first frames were squares of {int(self.square)} pixels in at most {COLOURS} colours, but a later "
                "one has finer detail or more colours, and would be misread. Train ppo-raw with --set board=false."
            )
        self.palette.copy_(palette)
        if before is not None:
            last = before.detach().cpu().numpy()
            seen[:, 1] = self.fading * last[:, 1] + (seen[:, 0] != last[:, 0])
        return torch.as_tensor(seen, device=self.palette.device)
