"""The parts of `ppo-raw`'s network for boards, as torch modules that need nothing else of the suite.

`BoardInput` turns frames into colour numbers, and `Boards` crops their margins away. Features, called `x`, then have
the shape [square, channel], with a row for each remaining square of the whole batch.
"""

from f3_agents.boards.layers import ClickHead, Pooling, ResidualLayers
from f3_agents.boards.packing import Boards
from f3_agents.boards.reading import COLOURS, BoardInput, square_size

__all__ = ["COLOURS", "BoardInput", "Boards", "ClickHead", "Pooling", "ResidualLayers", "square_size"]
