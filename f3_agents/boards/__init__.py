"""The parts of `ppo-raw`'s network for boards, as torch modules that need nothing else of the suite."""

from f3_agents.boards.layers import ClickHead, Pooling, ResidualLayers
from f3_agents.boards.packing import Boards
from f3_agents.boards.reading import COLOURS, BoardInput, square_size

__all__ = ["COLOURS", "BoardInput", "Boards", "ClickHead", "Pooling", "ResidualLayers", "square_size"]
