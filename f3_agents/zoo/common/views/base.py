"""What all views have in common."""

from abc import ABC, abstractmethod
from typing import Annotated, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from f3_agents.agents.interface import Arrays
from f3_agents.agents.settings import Settings
from f3_envs.arrays import Array, Bytes, Floats, Ints

Reach = Annotated[int, Field(ge=0, le=15)]


class ViewSettings(Settings):
    view: Literal["plain", "crop", "shared", "compact", "detailed"] = "crop"
    """`plain`: the whole observation. `crop`: the part near the player. `shared` (grids): one network
    scores each move from a crop turned to face it, and each click from the cells around it. `compact` (grids):
    the same from a dozen facts about each action, which no other setting of the view changes.
    `detailed` (grids): those facts, and the cells around."""
    one_hot: bool | None = None
    """One input for each kind of tile in each place. On your own env, one input for each whole number up
    to 15. By default, it is on unless the view is plain."""
    window: tuple[Reach, Reach, Reach, Reach] = (4, 5, 3, 7)
    """The size of Skyline Run's crop, in tiles above, below, behind and ahead of the runner."""
    radius: Reach = 6
    """A grid crop's reach from the player, in cells."""
    click_radius: Reach = 2
    """In the shared and detailed views, the reach from a clicked cell."""
    trail: bool = False
    """In the shared view, also show how often the player has stood on each cell since the board last changed."""


class Tokens(NamedTuple):
    """The inputs that are not zero, as rows: one an observation, or in a shared view one an action."""

    starts: Ints  # row r is entries starts[r] to starts[r + 1]
    inputs: NDArray[np.int32]  # which input each entry is
    value: Floats
    owner: Ints  # each row's observation, in rising order
    action: Ints  # the action that each row scores; shared views only
    observations: int


class View(ABC):
    size: int  # inputs of a row
    numbers: int  # of an observation
    width: int  # bytes of a packed observation
    shared = False  # whether one network scores each action from a row of its own

    def __init__(self, settings: ViewSettings, action_count: int) -> None:
        self.action_count = action_count
        self.one_hot = settings.view != "plain" if settings.one_hot is None else settings.one_hot
        self.description = settings.view + (", one-hot" if self.one_hot else "")

    @property
    def outputs(self) -> int:
        """The scores that a network gives for a row."""
        return self.action_count

    @abstractmethod
    def pack(self, obs: Array, before: Bytes | None = None, actions: Ints | None = None) -> Bytes:
        """A batch of observations in as few bytes as this view needs, for buffers and replay.

        A view's only memory is `before`: each episode's last packed observation, or zeros at its start.
        `actions` are those that were chosen there.
        """

    @abstractmethod
    def tokens(self, packed: Bytes) -> Tokens: ...

    def arrays(self) -> Arrays:
        return {"view.actions": np.array([self.action_count])}
