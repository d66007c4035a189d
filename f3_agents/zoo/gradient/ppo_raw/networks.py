"""A network for any observation, and one for boards."""

import math
import warnings
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium.spaces import Discrete, Space
from torch import Tensor, nn
from torch.nn import functional

from f3_agents.zoo.gradient.ppo_raw.distributions import Categorical, Distribution, actions_for
from f3_agents.zoo.gradient.ppo_raw.settings import RawSettings
from f3_envs.arrays import Array

COLOURS = 16  # that a board may have
MAX_CELLS = 32  # along a board's side


class NetworkOutput(NamedTuple):
    distribution: Distribution
    value: Tensor


class Network(nn.Module):
    """`read` turns observations into what is seen, and `forward` that into a `NetworkOutput`."""

    def __init__(self, action_space: Space[Any]) -> None:
        super().__init__()
        self.actions = actions_for(action_space)

    def read(self, obs: Tensor, before: Tensor | None = None, fresh: Tensor | None = None) -> Tensor:
        """The observation, and then any memory of what was seen `before`, which a `fresh` episode lacks."""
        return obs[:, None].clone()

    def check(self, obs: Tensor) -> None:
        """Warn of training observations that this network misreads."""


def _head(inputs: int, outputs: int) -> nn.Linear:
    """Starts at zero, so that the first policy is the prior."""
    layer = nn.Linear(inputs, outputs)
    nn.init.zeros_(layer.weight)
    nn.init.zeros_(layer.bias)
    return layer


class PlainNetwork(Network):
    """Two hidden layers. An image first goes through convolutions that halve it until it is small."""

    def __init__(self, s: RawSettings, shape: tuple[int, ...], action_space: Space[Any]) -> None:
        super().__init__(action_space)
        self.convolutions, inputs = nn.Sequential(), math.prod(shape)
        if len(shape) == 3:
            self.axes = (0, 1, 2, 3) if shape[0] < shape[2] else (0, 3, 1, 2)  # planes go first
            height, width, planes = (shape[axis - 1] for axis in (*self.axes[2:], self.axes[1]))
            while not self.convolutions or max(height, width) > 8:
                stride = 2 if max(height, width) > 8 else 1
                self.convolutions.extend([nn.Conv2d(planes, s.channels, 3, stride, 1), nn.ReLU()])
                height, width, planes = -(-height // stride), -(-width // stride), s.channels
            inputs = height * width * planes
        self.body = nn.Sequential(
            nn.Linear(inputs, s.hidden), nn.ReLU(), nn.Linear(s.hidden, s.hidden), nn.ReLU()
        )
        self.head = _head(s.hidden, self.actions.size + 1)

    def forward(self, seen: Tensor) -> NetworkOutput:
        x = seen[:, 0].float()  # brought to a small range, with no running statistics
        if self.convolutions:
            x = self.convolutions(functional.layer_norm(x, x.shape[1:]).permute(self.axes))
        else:
            x = x.sign() * x.abs().log1p()
        out = self.head(self.body(x.flatten(1)))
        return NetworkOutput(self.actions(out[:, :-1]), out[:, -1])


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


class BoardNetwork(Network):
    """Residual convolutions over a board's squares, with each colour as a symbol that means nothing at first.

    If there are at least as many actions as squares, the last ones are scored by place, as clicks.
    """

    square: Tensor
    palette: Tensor

    def __init__(self, s: RawSettings, shape: tuple[int, ...], action_space: Space[Any], square: int) -> None:
        super().__init__(action_space)
        self.register_buffer("square", torch.tensor([square]))
        self.register_buffer("palette", torch.full((COLOURS, math.prod(shape[2:])), math.inf))
        places, actions = shape[0] * shape[1] // square**2, self.actions.size
        keys = actions - places if actions >= places and isinstance(action_space, Discrete) else actions
        self.first = nn.Conv2d(COLOURS, s.channels, 3, padding=1)
        self.fading, self.trail = s.trail, nn.Parameter(torch.randn(s.channels) / 4)
        self.context = nn.Linear(s.channels, s.channels)
        self.layers = nn.ModuleList(nn.Conv2d(s.channels, s.channels, 3, padding=1) for _ in range(s.depth))
        self.click = _head(s.channels, 1) if keys < actions else None
        self.body = nn.Sequential(nn.Linear(COLOURS * (s.channels + 2) + s.channels, s.hidden), nn.ReLU())
        self.head = _head(s.hidden, keys + 2)  # then the score of a click on the margin, and the value
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def read(self, obs: Tensor, before: Tensor | None = None, fresh: Tensor | None = None) -> Tensor:
        """Each square's colour, and a fading count of its changes in this episode, which a `fresh` one lacks."""
        cells = self._colours(obs).float()
        trail = torch.zeros_like(cells)
        if before is not None:
            trail = self.fading * before[:, 1] + (cells != before[:, 0])
        if fresh is not None:
            trail[fresh] = 0
        return torch.stack([cells, trail], 1)

    def _colours(self, obs: Tensor) -> Tensor:
        """Each square's colour, numbered in the order in which training met them. Any other is the nearest."""
        size = int(self.square)
        pixels = obs.reshape(*obs.shape[:3], -1)[:, ::size, ::size].float()
        while True:
            known = self.palette[self.palette[:, 0].isfinite()]
            if len(known):
                nearness, cells = (2 * pixels @ known.T - known.square().sum(1)).max(3)
                new = pixels[nearness < pixels.square().sum(3)]
                if not (self.training and len(new) and len(known) < COLOURS):
                    return cells
            self.palette[len(known)] = new[0] if len(known) else pixels[0, 0, 0]

    def check(self, obs: Tensor) -> None:
        """The first frames were a board, but a later one may have finer detail or more colours."""
        size = int(self.square)
        drawn = self.palette[self._colours(obs)].repeat_interleave(size, 1).repeat_interleave(size, 2)
        if (drawn.view(obs.shape) != obs).any():
            warnings.warn(
                f"ppo-raw took this env's frames for squares of {size} pixels in at most {COLOURS} colours, and "
                "now misreads some. Train it with --set board=false.",
                stacklevel=1,
            )

    def forward(self, seen: Tensor) -> NetworkOutput:
        # The margin, in the corner's colour, costs nothing: boards of like size are cropped together.
        cells, trail = seen[:, 0].long(), seen[:, 1]
        differs = cells != cells[:, :1, :1]
        rows, columns = _span(differs.any(2)), _span(differs.any(1))
        order = (rows.sum(1) * columns.sum(1)).argsort(stable=True)
        groups = order.chunk(min(3, 1 + len(seen) // 32))
        parts = [self._look(cells[group], trail[group], rows[group], columns[group]) for group in groups]
        summary, clicks = (torch.cat(part)[order.argsort()] for part in zip(*parts, strict=True))
        out = self.head(self.body(summary))
        scores = out[:, :-2]
        if not self.click:
            return NetworkOutput(self.actions(scores), out[:, -1])
        # Each colour starts as likely as one key, however many squares it covers.
        cells, inside = cells.flatten(1), (rows[:, :, None] & columns[:, None]).flatten(1)
        counts = out.new_zeros(len(seen), COLOURS).scatter_add(1, cells, torch.ones_like(clicks))
        prior = torch.cat([torch.zeros_like(scores), -counts.gather(1, cells).log()], 1)
        scores = torch.cat([scores, clicks.where(inside, out[:, -2:-1])], 1)
        return NetworkOutput(Categorical(scores, prior), out[:, -1])

    def _look(self, cells: Tensor, trail: Tensor, rows: Tensor, columns: Tensor) -> tuple[Tensor, Tensor]:
        """A summary of each board, and a score for each square."""
        ys, xs = rows.any(0).nonzero()[:, 0].tolist(), columns.any(0).nonzero()[:, 0].tolist()
        crop = np.s_[:, ys[0] : ys[-1] + 1, xs[0] : xs[-1] + 1]
        inside = (rows[:, :, None] & columns[:, None])[crop][..., None].float()
        colours = torch.eye(COLOURS, device=cells.device)[cells[crop]] * inside
        mask = inside.permute(0, 3, 1, 2)
        x = self.first(colours.permute(0, 3, 1, 2))
        x = (x + (trail[crop][..., None].log1p() * self.trail).permute(0, 3, 1, 2)).relu() * mask
        x = x + self.context(_strongest(x))[:, :, None, None]
        for layer in self.layers:
            x = x + layer((x * mask).relu_())
        x = (x * mask).relu_()

        # What lies at each colour's squares, and where they are. Whatever is unique, such as a player, stands out.
        features, members = x.permute(0, 2, 3, 1).flatten(1, 2), colours.flatten(1, 2).transpose(1, 2)
        shares = members / members.sum(2, keepdim=True).clamp(min=1)
        places = torch.cartesian_prod(*(torch.linspace(-2, 2, n, device=x.device) for n in cells.shape[1:]))
        centres = shares @ places.view(*cells.shape[1:], 2)[crop[1:]].flatten(0, 1)
        summary = torch.cat([(shares @ features).flatten(1), centres.flatten(1), _strongest(x)], 1)
        clicks = x.new_zeros(cells.shape if self.click else (len(cells), 0, 0))
        if self.click:
            clicks[crop] = self.click(features).view(inside.shape[:3])
        return summary, clicks.flatten(1)


def _span(marked: Tensor) -> Tensor:
    """All from the first mark to the last, or everything if there is none."""
    marked = marked | ~marked.any(1, keepdim=True)
    return (marked.cumsum(1) > 0) & (marked.flip(1).cumsum(1).flip(1) > 0)


def _strongest(x: Tensor) -> Tensor:
    return functional.adaptive_max_pool2d(x, 1).flatten(1)
