"""ppo-raw with a transformer over the cropped board, in place of its residual convolutions.

f3 train examples/board_transformer.py:TransformerAgent --env Sokoban
"""

from torch import nn

from f3_agents import RawPPOAgent
from f3_envs import F3Error


class Transformer(nn.Module):
    """Each square of a board attends to all the others. The margin is no part of the sequence."""

    def __init__(self, channels, heads, blocks):
        super().__init__()
        self.place = nn.Linear(2, channels)
        self.blocks = nn.ModuleList(
            nn.TransformerEncoderLayer(channels, heads, 2 * channels, 0.0, batch_first=True, norm_first=True)
            for _ in range(blocks)
        )

    def forward(self, x, boards):
        squares, mask = boards.sequences(x + self.place(4 * boards.places()).sin())
        for block in self.blocks:
            squares = block(squares, src_key_padding_mask=~mask)
        return squares[mask]


class TransformerAgent(RawPPOAgent):
    class Settings(RawPPOAgent.Settings):
        heads: int = 1
        blocks: int = 2

    def make_network(self, shape, action_space, square):
        if not square:
            raise F3Error("TransformerAgent plays boards. Train it on a grid game, such as Sokoban.")
        network, s = super().make_network(shape, action_space, square), self.settings
        network.layers = Transformer(s.channels, s.heads, s.blocks)
        return network
