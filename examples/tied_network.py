"""ppo-raw with a network that applies one convolution again and again, built from `f3_agents.boards`.

f3 train examples/tied_network.py:TiedAgent --env Sokoban --set repeats=12
"""

import torch
from torch import nn

from f3_agents import Network, NetworkOutput, RawPPOAgent
from f3_agents.boards import COLOURS, Boards, ClickHead, Pooling, ResidualLayers
from f3_envs import F3Error


class Tied(Network):
    def __init__(self, settings, action_space, squares):
        super().__init__(action_space)
        channels, actions = settings.channels, self.actions.size
        self.keys = actions - squares if actions >= squares else actions  # the other actions are clicks
        self.first = nn.Conv2d(COLOURS, channels, 3, padding=1)
        self.trail = nn.Linear(1, channels, bias=False)
        self.layers = ResidualLayers([nn.Conv2d(channels, channels, 3, padding=1)] * settings.repeats)
        self.pooling, self.click = Pooling(channels), ClickHead(channels)
        self.body = nn.Sequential(nn.Linear(self.pooling.size, settings.hidden), nn.ReLU())
        self.head = nn.Linear(settings.hidden, self.keys + 2)

    def forward(self, seen):
        boards = Boards(seen[:, 0])
        x = boards.convolved(self.first) + self.trail(boards.of_screens(seen[:, 1]).log1p())
        # Each repeat adds to the features, and without the norm they would grow with every one.
        x = nn.functional.rms_norm(self.layers(x, boards), x.shape[1:]).relu()
        out = self.head(self.body(self.pooling(x, boards)))
        keys, margin, value = out[:, :-2], out[:, -2], out[:, -1]
        if self.keys == self.actions.size:
            return NetworkOutput(self.actions(keys), value)
        scores = torch.cat([keys, self.click(x, boards, margin)], 1)
        return NetworkOutput(self.actions(scores, boards.click_prior(self.keys)), value)


class TiedAgent(RawPPOAgent):
    class Settings(RawPPOAgent.Settings):
        repeats: int = 8

    def make_network(self, shape, action_space, square):
        if not square:
            raise F3Error("TiedAgent plays boards. Train it on a grid game, such as Sokoban.")
        return Tied(self.settings, action_space, shape[0] * shape[1] // square**2)
