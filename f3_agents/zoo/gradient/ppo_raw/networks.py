"""What the algorithm asks of a network, and its networks for boards and for any other observation."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np
import torch
from gymnasium.spaces import Discrete, Space
from torch import Tensor, nn
from torch.nn import functional

from f3_agents.boards import COLOURS, BoardInput, Boards, ClickHead, Pooling, ResidualLayers
from f3_agents.zoo.gradient.ppo_raw.distributions import Distribution, actions_for
from f3_agents.zoo.gradient.ppo_raw.settings import RawSettings
from f3_envs.arrays import Array, Bools, Doubles

Recall: TypeAlias = Callable[[Tensor], Tensor]  # adds a memory to the last hidden layer
FORGET: Recall = nn.Identity()


class NetworkOutput(NamedTuple):
    distribution: Distribution
    value: Tensor
    state: Tensor | None = None  # of a recurrent network, which comes back in the next `Step`


class Step(NamedTuple):
    """What led to an observation. Each field has a row for each env."""

    seen: Tensor  # before it
    state: Tensor | None
    actions: Array
    rewards: Doubles
    completed: Bools
    game_over: Bools

    def rows(self, which: Array) -> "Step":
        fields: list[Any] = [None if field is None else field[which] for field in self]
        return Step(*fields)


class Network(nn.Module):
    """`begin` and `read` turn observations into what is seen, and `forward` that into a `NetworkOutput`."""

    remembers = False  # whether `begin` carries anything from level to level, or `read` uses rewards

    def __init__(self, action_space: Space[Any]) -> None:
        super().__init__()
        self.actions = actions_for(action_space)
        self.board_input: BoardInput | None = None  # the agent sets it where the observation is a board

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def begin(self, obs: Array, before: Tensor | None = None) -> Tensor:
        """At a level's start. In a campaign, `before` is what was seen as the last level ended."""
        if self.board_input:
            return cast(Tensor, self.board_input(obs))
        # Some devices have no float64, and torch cannot assign to a wide unsigned tensor by a mask.
        if obs.dtype == np.float64 or (obs.dtype.kind == "u" and obs.itemsize > 1):
            obs = obs.astype(np.float32)
        return torch.tensor(obs, device=self.device)[:, None]

    def read(self, obs: Array, step: Step) -> Tensor:
        """Within a level."""
        if self.board_input and not self.reads_for_itself:
            return cast(Tensor, self.board_input(obs, step.seen))
        return self.begin(obs)

    @property
    def reads_for_itself(self) -> bool:
        return type(self).begin is not Network.begin


def frames_of(frames: Array, which: Bools) -> Array:
    """Some of an `info`'s object array of frames, as one array."""
    return np.stack(frames[which].tolist())


def zero_head(inputs: int, outputs: int) -> nn.Linear:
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
        self.head = zero_head(s.hidden, self.actions.size + 1)

    def forward(self, seen: Tensor, recall: Recall = FORGET) -> NetworkOutput:
        x = seen[:, 0].float()  # brought to a small range, with no running statistics
        if self.convolutions:
            x = self.convolutions(functional.layer_norm(x, x.shape[1:]).permute(self.axes))
        else:
            x = x.sign() * x.abs().log1p()
        out = self.head(recall(self.body(x.flatten(1))))
        return NetworkOutput(self.actions(out[:, :-1]), out[:, -1])


class BoardNetwork(Network):
    """Residual convolutions over a board's squares, with each colour as a symbol that means nothing at first.

    If there are at least as many actions as squares, the last ones are scored by place, as clicks.
    """

    def __init__(self, s: RawSettings, shape: tuple[int, ...], action_space: Space[Any], square: int) -> None:
        super().__init__(action_space)
        self.board_input = BoardInput(shape, square, s.trail)
        places, actions = self.board_input.rows * self.board_input.columns, self.actions.size
        keys = actions - places if actions >= places and isinstance(action_space, Discrete) else actions
        self.first = nn.Conv2d(COLOURS, s.channels, 3, padding=1)
        self.trail = nn.Parameter(torch.randn(s.channels) / 4)
        self.context = nn.Linear(s.channels, s.channels)
        self.layers = ResidualLayers(nn.Conv2d(s.channels, s.channels, 3, padding=1) for _ in range(s.depth))
        self.click = ClickHead(s.channels) if keys < actions else None
        self.pooling = Pooling(s.channels)
        self.body = nn.Sequential(nn.Linear(self.pooling.size, s.hidden), nn.ReLU())
        self.head = zero_head(s.hidden, keys + 2)  # then the score of a click on the margin, and the value

    def forward(self, seen: Tensor, recall: Recall = FORGET) -> NetworkOutput:
        boards = Boards(seen[:, 0])
        trail = boards.of_screens(seen[:, 1]).log1p()
        x = torch.addmm(boards.convolved(self.first), trail, self.trail[None]).relu_()
        x = x + boards.of_colours(self.context(boards.strongest(x))[:, None])
        x = self.layers(x, boards).relu()
        out = self.head(recall(self.body(self.pooling(x, boards))))
        keys, margin, value = out[:, :-2], out[:, -2], out[:, -1]
        if not self.click:
            return NetworkOutput(self.actions(keys), value)
        scores = torch.cat([keys, self.click(x, boards, margin)], 1)
        return NetworkOutput(self.actions(scores, boards.click_prior(keys.shape[1])), value)
