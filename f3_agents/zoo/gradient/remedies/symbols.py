"""`ppo-symbols`: `ppo-raw` with a network that embeds each colour from its facts, and treats all directions alike.

It follows no paper. We designed it for the tests `palette` and `adapt`, and chose the facts with our games in mind. No
weight belongs to a colour, so it plays alike under any palette. Its weights are also tied across turns and mirrors,
and this second change shares the credit for its gains on unseen worlds.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Space
from torch import Tensor, nn

from f3_agents.agents.tracks import SYMMETRIES
from f3_agents.boards import Boards
from f3_agents.training.metered import MeteredEnv
from f3_agents.training.run import Run
from f3_agents.zoo.common.curriculum import Count
from f3_agents.zoo.gradient.ppo_raw.agent import RawPPOAgent
from f3_agents.zoo.gradient.ppo_raw.networks import Network, NetworkOutput, Step, zero_head
from f3_agents.zoo.gradient.ppo_raw.settings import RawSettings
from f3_agents.zoo.gradient.remedies import colour_facts
from f3_agents.zoo.gradient.remedies.colour_facts import FACTS, KEY_FACTS, KEYS, MEMORY, PLANES, SIZE
from f3_envs.arrays import Array
from f3_envs.grid.screen import DOWN, FIRST_CLICK, LEFT, PLAIN_ACTION, PLAIN_CELL, RIGHT, SIDE, UP

OPPOSITE = [DOWN, UP, RIGHT, LEFT]
EMBEDDING = 32  # features of a colour
NEVER = -30.0  # the attention to a colour that is not there


class SymbolSettings(RawSettings):
    campaign: Count = 3
    """Levels in a training episode."""
    directed: Count = 2
    """Features of a square that come in fours, one for each direction. Each takes four of the `channels`."""
    heads: Count = 3
    """Colours that the keys' scores attend to."""


def _orbits(channels: int, directed_in: int, directed_out: int) -> Tensor:
    """A number for each weight of a 3x3 convolution, the same for those that a turn or mirror exchanges."""
    places, found = np.arange(channels * channels * 9).reshape(channels, channels, 9), []
    for cells, keys in zip(PLAIN_CELL, PLAIN_ACTION[:, :KEYS], strict=True):
        taps = cells.reshape(SIDE, SIDE)[:3, :3].argsort(None).argsort()
        orders = (
            np.r_[: channels - KEYS * count, *(channels - KEYS * k + keys for k in range(count, 0, -1))]
            for count in (directed_out, directed_in)
        )
        found.append(places[np.ix_(*orders, taps)].ravel())
    return torch.tensor(np.min(found, 0))


class SymmetricConvolution(nn.Module):
    """Its last channels are directed: they come in fours, one for each key, which turn with the board."""

    orbits: Tensor
    shares: Tensor

    def __init__(self, channels: int, directed_in: int, directed_out: int) -> None:
        super().__init__()
        self.register_buffer("orbits", _orbits(channels, directed_in, directed_out), persistent=False)
        self.register_buffer("shares", 1 / self.orbits.bincount()[self.orbits], persistent=False)
        first = nn.Conv2d(channels, channels, 3).weight.detach()
        self.weight = nn.Parameter(first.flatten()[self.orbits].view_as(first))
        self.bias = nn.Parameter(torch.zeros(channels - (KEYS - 1) * directed_out))

    def tied(self) -> Tensor:
        means = torch.zeros_like(self.shares).index_add(0, self.orbits, self.weight.flatten() * self.shares)
        return means.index_select(0, self.orbits).view_as(self.weight)


def _mlp(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, outputs), nn.ReLU(), nn.Linear(outputs, outputs))


class SymbolNetwork(Network):
    remembers = True

    def __init__(self, s: SymbolSettings, action_space: Space[Any]) -> None:
        super().__init__(action_space)
        self._plain = s.channels - KEYS * s.directed
        undirected = self._plain + s.directed
        self.embed, self.paint = _mlp(FACTS, EMBEDDING), nn.Linear(EMBEDDING, s.channels)
        self.mark = nn.Linear(PLANES, s.channels, bias=False)
        self.layers = nn.ModuleList(
            SymmetricConvolution(s.channels, s.directed * (k > 0), s.directed) for k in range(s.depth + 1)
        )
        self.revise = _mlp(2 * EMBEDDING + undirected, EMBEDDING)
        self.repaint = nn.Linear(EMBEDDING, undirected)
        self.attend = nn.Linear(EMBEDDING, s.heads)
        self.whole = nn.Linear((s.heads + 1) * undirected + EMBEDDING, s.hidden)
        self.each_way = nn.Linear(2 * ((s.heads + 1) * s.directed + KEY_FACTS), s.hidden, bias=False)
        self.body = nn.Sequential(nn.Linear(s.hidden, s.hidden), nn.ReLU())
        self.head, self.head_of_key = zero_head(s.hidden, 3), zero_head(s.hidden, 1)
        if self.actions.size > FIRST_CLICK:
            self.click, self.click_of_colour = zero_head(undirected, 1), zero_head(EMBEDDING, 1)

    def _written(self, write: Callable[..., None], before: Tensor | None, obs: Array, *more: Array) -> Tensor:
        rows = torch.zeros(len(obs), MEMORY.itemsize // 4) if before is None else before.to("cpu", copy=True)
        write(rows.numpy().view(MEMORY)[:, 0], obs, *more)
        return rows.to(self.device)

    def begin(self, obs: Array, before: Tensor | None = None) -> Tensor:
        return self._written(colour_facts.begin, before, obs)

    def read(self, obs: Array, step: Step) -> Tensor:
        return self._written(
            colour_facts.note, step.seen, obs, step.actions, step.rewards, step.completed, step.game_over
        )

    def _directed(self, features: Tensor) -> Tensor:
        return torch.unflatten(features[..., self._plain :], -1, (-1, KEYS))

    def _undirected(self, features: Tensor) -> Tensor:
        return torch.cat([features[..., : self._plain], self._directed(features).mean(-1)], -1)

    def _every_way(self, undirected: Tensor) -> Tensor:
        plain, directed = undirected[..., : self._plain], undirected[..., self._plain :]
        return torch.cat([plain, directed.repeat_interleave(KEYS, -1)], -1)

    def forward(self, seen: Tensor) -> NetworkOutput:
        shapes = [MEMORY[name].shape for name in MEMORY.names or ()]
        parts = torch.split(seen, [math.prod(shape) for shape in shapes], 1)
        cells, planes, facts, keys, *_ = (
            part.view(-1, *shape) for part, shape in zip(parts, shapes, strict=True)
        )
        cells = cells.long().view(-1, SIDE, SIDE)
        facts = facts[:, : int(cells.max()) + 1]
        boards, present = Boards(cells, facts.shape[1]), facts[..., SIZE, None] > 0

        def gist(colours: Tensor) -> Tensor:
            return torch.amax(colours.relu() * present, 1, keepdim=True)

        colours = self.embed(facts)
        x = torch.addmm(boards.of_colours(self.paint(colours)), boards.of_screens(planes), self.mark.weight.T)
        layer: Any
        for number, layer in enumerate(self.layers):
            x = boards.convolved_by(
                x, layer.tied()[None], self._every_way(layer.bias)[None], number > 0, self.training
            )
            if number == 1:  # each colour takes in what lies around it, and tells all its squares
                around = self._undirected(boards.means(x.relu()))
                known = torch.cat([colours.relu(), gist(colours).expand_as(colours), around], 2)
                colours = colours + self.revise(known)
                x = x + boards.of_colours(self._every_way(self.repaint(colours)))
        x = x.relu()

        attention = self.attend(colours).where(present, NEVER).softmax(1).mT
        sights = torch.cat([attention @ boards.means(x), boards.strongest(x)[:, None]], 1)
        ways = torch.cat([self._directed(sights).flatten(1, 2).mT, keys], 2)
        whole = self.whole(torch.cat([self._undirected(sights).flatten(1), gist(colours)[:, 0]], 1))
        hidden = (whole[:, None] + self.each_way(torch.cat([ways, ways[:, OPPOSITE]], 2))).relu()
        restart, margin, value = self.head(self.body(hidden.mean(1))).split(1, 1)
        scores = torch.cat([self.head_of_key(hidden)[..., 0], restart], 1)
        if self.actions.size == FIRST_CLICK:
            return NetworkOutput(self.actions(scores), value[:, 0])
        clicks = x @ self._every_way(self.click.weight).T + boards.of_colours(self.click_of_colour(colours))
        scores = torch.cat([scores, boards.on_screens(clicks, margin).flatten(1)], 1)
        return NetworkOutput(self.actions(scores, boards.click_prior(FIRST_CLICK)), value[:, 0])


class SymbolsAgent(RawPPOAgent):
    Settings = SymbolSettings
    settings: SymbolSettings

    def make_envs(self, run: Run, **options: Any) -> MeteredEnv:
        run.declare(aids=[SYMMETRIES])
        return super().make_envs(run, obs_mode="cells", campaign=self.settings.campaign, **options)

    def make_network(self, shape: tuple[int, ...], action_space: Space[Any], square: int) -> Network:
        return SymbolNetwork(self.settings, action_space)
