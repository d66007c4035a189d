"""A level's frames as both world models see them. When perception changes its mind, they are read again."""

import zlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from f3_agents.zoo.f3.grid.actions import CLICK, MOVES, RESET, Action
from f3_agents.zoo.f3.grid.perception import lattice
from f3_agents.zoo.f3.grid.perception import pixels as px
from f3_agents.zoo.f3.grid.perception.noise import Noise
from f3_agents.zoo.f3.grid.perception.overlays import Overlays, without_pointer
from f3_agents.zoo.f3.grid.perception.pixels import Pixels, Planes
from f3_envs.arrays import Bools, Bytes


class Sight(NamedTuple):
    """What one action led to."""

    shown: Planes  # the whole frame
    planes: Planes  # without bars and the pointer
    cells: Bytes  # those on the lattice
    view: Bytes  # the cells without flicker and counters
    animation: int = 0  # a hash of how the reply's other frames differ from its last, or 0
    state: int = 0  # a hash of all that is not ignored


class _Reply(NamedTuple):
    action: Action
    frame: Bytes
    shown: Planes
    animation: int
    click: Action  # the latest, whose mark may show
    ends: bool  # whether it starts or ends an attempt, and so may change anything


class Perception:
    """The kinds of `patterns` and the `overlays` are the game's, and are added to."""

    def __init__(self, frame: Bytes, patterns: dict[str, int], overlays: Overlays) -> None:
        self._patterns, self.overlays, self._has_moved = patterns, overlays, False
        self.sights: list[Sight] = []
        self._replies = [_Reply(Action(RESET), frame, px.planes_of(frame), 0, overlays.click, True)]
        self._read_all(lattice.fit(frame))

    @property
    def ignored(self) -> Pixels:
        return self.overlays.bars | self.lattice.pixels(self.noise.ignored)

    def take(self, action: Action, frames: Sequence[Bytes], ends: bool) -> bool:
        """Add a reply's sight. True if the earlier ones have changed. A win may come with no frames."""
        last, ends = self._replies[-1], ends or action.kind == RESET
        frame, moving = (frames[-1], np.array(frames) != frames[-1]) if frames else (last.frame, np.zeros(1))
        animation = zlib.crc32(moving.any(axis=0).tobytes()) if moving.any() else 0
        click = self.overlays.click if action.kind != CLICK else action
        self._replies.append(reply := _Reply(action, frame, px.planes_of(frame), animation, click, ends))
        is_news, grid = not ends and self.overlays.watch(last.shown, action, reply.shown), self.lattice
        self.overlays.click = click
        # The first thing to move shows the true size of a cell, where sprites have several colours.
        may_tell = action.kind in MOVES and not ends and not self._has_moved
        if may_tell and (told := lattice.fit_to_motion(last.frame, frame)):
            self._has_moved = True
            if (told.size, told.top, told.left) != (grid.size, grid.top, grid.left):
                is_news, grid = True, told
        if is_news:
            self._read_all(grid)
        elif is_news := self._read(reply):
            self.sights = [self._filtered(sight) for sight in self.sights]
        before, after = self.sights[-2:]
        if not self._has_moved and before.planes != after.planes and before.state == after.state:
            # The cells have missed a change. If that lies on a finer lattice, they are too coarse.
            finer = lattice.fit((frame != last.frame).astype(np.uint8))
            if finer.size < grid.size and not finer.patterned:
                self._read_all(finer)
                return True
        return is_news

    def _read_all(self, grid: lattice.Lattice) -> None:
        self.lattice, self.sights = grid, []
        for reply in self._replies:
            self._read(reply)
        self.sights = [self._filtered(sight) for sight in self.sights]

    def _read(self, reply: _Reply) -> bool:
        """True if it shows other noise than was known."""
        bars, frame = self.overlays.bars, reply.frame
        planes = tuple(plane & ~bars for plane in reply.shown)
        if self.sights and (pointer := self.overlays.pointer):
            earlier = self.sights[0 if reply.action.kind == RESET else -1].planes
            frame = px.frame_of(planes := without_pointer(planes, earlier, pointer, reply.click))
        if bars:
            frame = np.where(px.to_mask(bars), self._replies[0].frame, frame)
        cells, is_news = self.lattice.read(frame, self._patterns), False
        if not self.sights:
            self.noise = Noise(self.lattice, cells)
        elif reply.ends:
            self.noise.skip(cells)
        else:
            is_news = self.noise.watch(self.lattice.encode(reply.action), cells)
        self.sights.append(self._filtered(Sight(reply.shown, planes, cells, cells, reply.animation)))
        return is_news

    def _filtered(self, sight: Sight) -> Sight:
        """Where cells are plain, whatever is drawn over them is no part of the state."""
        view, ignored = self.noise.hide(sight.cells), self.ignored if self.lattice.patterned else px.FRAME
        state = zlib.crc32(view.tobytes(), px.checksum(tuple(plane & ~ignored for plane in sight.planes)))
        return sight._replace(view=view, state=state)

    def blend(self, before: Sight, after: Sight, cells: Bools) -> Sight:
        """As if only these cells had changed."""
        pixels = self.lattice.pixels(cells)
        planes = tuple(
            old & ~pixels | new & pixels for old, new in zip(before.planes, after.planes, strict=True)
        )
        return self._filtered(after._replace(planes=planes, cells=np.where(cells, after.cells, before.cells)))
