"""The network for boards: images that are made of flat squares in few colours."""

import math
import warnings
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Discrete, Space
from torch import Tensor, nn

from f3_agents.zoo.gradient.ppo_raw.distributions import Categorical
from f3_agents.zoo.gradient.ppo_raw.networks import FORGET, Network, NetworkOutput, Recall, Step, zero_head
from f3_agents.zoo.gradient.ppo_raw.packing import Packed
from f3_agents.zoo.gradient.ppo_raw.settings import RawSettings
from f3_envs.arrays import Array, Bytes, Floats
from f3_envs.runtime.jit import hot

COLOURS = 16  # that a board may have
MAX_CELLS = 32  # along a board's side


def square_size(frames: Array) -> int:
    """The side in pixels of the flat squares that these images are made of, or 0 if they are no board."""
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
def _number_colours(pixels: Bytes, palette: Floats, learning: bool, cells: Floats) -> None:
    """Each pixel's nearest row of `palette`. While `learning`, a new colour takes the first row that is infinite."""
    colour = 0
    for k in range(len(pixels)):
        least, first = math.inf, colour  # neighbours are mostly alike
        for tried in range(-1, COLOURS):
            row = first if tried < 0 else tried
            if learning and palette[row, 0] == math.inf:
                for plane in range(pixels.shape[1]):
                    palette[row, plane] = pixels[k, plane]
            gap = 0.0
            for plane in range(pixels.shape[1]):
                gap += (palette[row, plane] - pixels[k, plane]) ** 2
            if gap < least and (tried >= 0 or not gap):
                least, colour = gap, row
            if not least:
                break
        cells[k] = colour


def with_clicks(keys: Tensor, clicks: Tensor, cells: Tensor) -> Categorical:
    """Each colour starts as likely as one key, however many squares it covers."""
    cells = cells.flatten(1)
    counts = keys.new_zeros(len(keys), COLOURS).scatter_add(1, cells, torch.ones_like(clicks))
    prior = torch.cat([torch.zeros_like(keys), -counts.gather(1, cells).log()], 1)
    return Categorical(torch.cat([keys, clicks], 1), prior)


class BoardNetwork(Network):
    """Residual convolutions over a board's squares, with each colour as a symbol that means nothing at first.

    If there are at least as many actions as squares, the last ones are scored by place, as clicks.
    """

    square: Tensor
    palette: Tensor
    places: Tensor

    def __init__(self, s: RawSettings, shape: tuple[int, ...], action_space: Space[Any], square: int) -> None:
        super().__init__(action_space)
        self.register_buffer("square", torch.tensor([square]))
        self.register_buffer("palette", torch.full((COLOURS, math.prod(shape[2:])), math.inf))
        across = [torch.linspace(-2, 2, side // square) for side in shape[:2]]
        self.register_buffer(
            "places", torch.stack(torch.meshgrid(across, indexing="ij"), 2), persistent=False
        )
        places, actions = shape[0] * shape[1] // square**2, self.actions.size
        keys = actions - places if actions >= places and isinstance(action_space, Discrete) else actions
        self.first = nn.Conv2d(COLOURS, s.channels, 3, padding=1)
        self.fading, self.trail = s.trail, nn.Parameter(torch.randn(s.channels) / 4)
        self.context = nn.Linear(s.channels, s.channels)
        self.layers = nn.ModuleList(nn.Conv2d(s.channels, s.channels, 3, padding=1) for _ in range(s.depth))
        self.click = zero_head(s.channels, 1) if keys < actions else None
        self.body = nn.Sequential(nn.Linear(COLOURS * (s.channels + 2) + s.channels, s.hidden), nn.ReLU())
        self.head = zero_head(s.hidden, keys + 2)  # then the score of a click on the margin, and the value

    def begin(self, obs: Array, before: Tensor | None = None) -> Tensor:
        cells = self._colours(obs)
        return torch.stack([cells, torch.zeros_like(cells)], 1)

    def read(self, obs: Array, step: Step) -> Tensor:
        """Each square's colour, and a fading count of its changes in this level."""
        cells = self._colours(obs)
        return torch.stack([cells, self.fading * step.seen[:, 1] + (cells != step.seen[:, 0])], 1)

    def _colours(self, obs: Array) -> Tensor:
        """Each square's colour, numbered in the order in which training met them. Any other is the nearest."""
        size, palette = int(self.square), self.palette.cpu()
        squares = obs[:, ::size, ::size]
        cells = np.empty(squares.shape[:3], np.float32)
        pixels = np.ascontiguousarray(squares, np.uint8).reshape(cells.size, -1)
        _number_colours(pixels, palette.numpy(), self.training, cells.reshape(-1))
        self.palette.copy_(palette)
        return torch.as_tensor(cells, device=self.device)

    def check(self, obs: Array) -> None:
        """The first frames were a board, but a later one may have finer detail or more colours."""
        size, cells = int(self.square), self._colours(obs).long()
        drawn = self.palette[cells].byte().cpu().numpy().repeat(size, 1).repeat(size, 2)
        if (drawn.reshape(obs.shape) != obs).any():
            warnings.warn(
                f"ppo-raw took this env's frames for squares of {size} pixels in at most {COLOURS} colours, and "
                "now misreads some. Train it with --set board=false.",
                stacklevel=1,
            )

    def forward(self, seen: Tensor, recall: Recall = FORGET) -> NetworkOutput:
        cells, trail = seen[:, 0].long(), seen[:, 1]
        boards = Packed(cells, COLOURS)
        colours = boards.of_colours(torch.eye(COLOURS, device=cells.device))
        x = boards.convolved(colours, self.first.weight, self.first.bias, residual=False)
        x = torch.addcmul(x, boards.of_screens(trail).log1p(), self.trail).relu_()
        x = x + boards.of_colours(self.context(boards.strongest(x))[:, None])
        for layer in self.layers:
            x = boards.convolved(x, layer.weight, layer.bias)
        x = x.relu()
        # What lies at each colour's squares, and where they are. Whatever is unique, such as a player, stands out.
        centres = boards.means(boards.of_screens(self.places.expand(len(cells), -1, -1, -1)))
        summary = torch.cat([boards.means(x).flatten(1), centres.flatten(1), boards.strongest(x)], 1)
        out = self.head(recall(self.body(summary)))
        if not self.click:
            return NetworkOutput(self.actions(out[:, :-2]), out[:, -1])
        clicks = boards.on_screens(self.click(x), out[:, -2:-1])
        return NetworkOutput(with_clicks(out[:, :-2], clicks, cells), out[:, -1])
