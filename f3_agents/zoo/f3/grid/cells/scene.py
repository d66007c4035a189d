"""What the controller believes about the level in front of it."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from f3_agents.zoo.f3.grid.cells.dynamics import NOWHERE
from f3_agents.zoo.f3.grid.cells.keys import ARROWS
from f3_agents.zoo.f3.grid.cells.kinds import KINDS, NONE, OUTSIDE, kinds_in
from f3_agents.zoo.f3.grid.cells.lattice import Lattice
from f3_agents.zoo.f3.grid.cells.memory import Memory
from f3_agents.zoo.f3.grid.cells.rules import Topic
from f3_envs.arrays import Bytes

OBJECT_CELLS = 8  # a kind with more cells than this at a level's start is scenery


class Situation(NamedTuple):
    ground: Bytes  # the cells without the avatar
    at: int


class Covered(NamedTuple):
    thing: int
    cover: int


class Scene:
    def __init__(self, lattice: Lattice, view: Bytes, memory: Memory) -> None:
        self.lattice, self.width, self.memory = lattice, lattice.width, memory
        self.first_view = view
        self.first_kinds = kinds_in(view)
        self.census = np.bincount(view, minlength=KINDS)
        self.beneath = np.full(len(view), NONE)  # the last fixed kind seen in each cell
        self.links: dict[int, int] = {}  # where cells have carried the avatar
        self.walls = np.zeros((len(view), ARROWS), bool)  # moves into a cell that fail, against the rules
        self.jumps = np.full((len(view), ARROWS), NONE)  # where moves end, against the rules
        self.inert = np.zeros(len(view), bool)  # cells that ignore clicks, against the rules
        self.recoloured: set[int] = set()  # kinds that a click has been seen to recolour here
        self.version = 0  # rises when links or exceptions change
        self.restart(view)

    def restart(self, view: Bytes) -> None:
        self.view = view
        self.now = self.situation(view)
        self.entered = NONE  # the kind that the avatar's cell had before it came
        self.covered: dict[int, Covered] = {}  # by cell
        self.entry = NONE  # the cell that it last moved into, which is not its own if that carried it
        self.pending: list[int] = []  # the last few actions' clicked cells, while clicks are delayed

    def situation(self, view: Bytes, at: int | None = None) -> Situation:
        """Lift the avatar off a view in which it has not been followed."""
        at = self._find_avatar(view) if at is None else at
        ground = view.copy()
        if at != NOWHERE:
            looks = [under for under, _, look in self.memory.about(Topic.LOOK) if look == view[at]]
            if self.beneath[at] != NONE:
                ground[at] = self.beneath[at]
            elif looks and view[at] != self.memory.get(Topic.AVATAR):
                ground[at] = looks[0]
            else:
                around = Counter(kind for kind in self.neighbours(view, at) if kind != OUTSIDE)
                ground[at] = self.memory.get(
                    Topic.FLOOR, default=max(around, key=around.__getitem__, default=0)
                )
        return Situation(ground, at)

    def _find_avatar(self, view: Bytes) -> int:
        for look in self.looks():
            if 0 < len(cells := (view == look).nonzero()[0]) <= OBJECT_CELLS:
                return int(cells[0])
        return NOWHERE

    @property
    def is_hidden(self) -> bool:
        """Whether the avatar is under something."""
        ground, at = self.now
        return at != NOWHERE and self.view[at] in (ground[at], self.entered)

    def looks(self) -> list[int]:
        """The kinds that the avatar shows as, the usual one first."""
        usual = self.memory.get(Topic.AVATAR)
        others = [look for under, _, look in self.memory.about(Topic.LOOK) if look not in (under, usual)]
        return [] if usual == NONE else [usual, *others]

    def draw(self, situation: Situation) -> Bytes:
        view = situation.ground.copy()
        if situation.at != NOWHERE:
            usual = self.memory.get(Topic.AVATAR)
            view[situation.at] = self.memory.get(Topic.LOOK, view.item(situation.at), default=usual)
        return view

    def neighbours(self, cells: Bytes, cell: int) -> list[int]:
        return [cells.item(cell + stride) for stride in (-self.width, self.width, -1, 1)]

    def is_object(self, kind: int) -> bool:
        return bool(self.census[kind] <= OBJECT_CELLS) and kind not in (OUTSIDE, self.memory.get(Topic.FLOOR))

    @property
    def context(self) -> int:
        """The kinds that have gone from the level, such as a key, or have come into it."""
        shown = kinds_in(self.view)
        if self.entered != NONE and self.memory.get(Topic.LEAVES, self.entered) == self.entered:
            shown |= 1 << self.entered
        return (self.first_kinds ^ shown) & ~sum({1 << look for look in self.looks()})
