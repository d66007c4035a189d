"""One level's record of frames, and its reading. When perception changes its mind, the record is read again."""

from typing import NamedTuple

from f3_agents.zoo.f3.grid import actions
from f3_agents.zoo.f3.grid.actions import Action
from f3_agents.zoo.f3.grid.cells import lattice
from f3_agents.zoo.f3.grid.cells.dynamics import NOWHERE
from f3_agents.zoo.f3.grid.cells.keys import KEYS
from f3_agents.zoo.f3.grid.cells.kinds import OUTSIDE
from f3_agents.zoo.f3.grid.cells.learning.graph import LOST
from f3_agents.zoo.f3.grid.cells.learning.learner import Learner, state_of
from f3_agents.zoo.f3.grid.cells.mechanics.timing import likeliest_delay
from f3_agents.zoo.f3.grid.cells.memory import Memory
from f3_agents.zoo.f3.grid.cells.perception.noise import Noise
from f3_agents.zoo.f3.grid.cells.perception.novelty import Novelty
from f3_agents.zoo.f3.grid.cells.perception.steering import SETTLED, Steering
from f3_agents.zoo.f3.grid.cells.rules import Topic
from f3_agents.zoo.f3.grid.cells.scene import Scene
from f3_agents.zoo.f3.grid.cells.tracker import Verb
from f3_envs.arrays import Bytes

MAX_REREADINGS = 24
_CLICK_TOPICS = (Topic.CLICK_TURNS, Topic.LOCAL, Topic.REACHES, Topic.CYCLE, Topic.BESIDE, Topic.TRIES)


class Step(NamedTuple):
    action: Action
    cells: Bytes | None
    frame: Bytes | None  # kept only where cells do not show all of it
    won: bool
    lost: bool


class Level:
    def __init__(self, frame: Bytes, memory: Memory, novelty: str) -> None:
        self._memory, self._novelty_mode = memory, novelty
        memory.make_room()
        self._prior = memory.copy()
        self._frame, self._rereadings, self._has_moved = frame, 0, False
        self._start(lattice.fit(frame), frame)

    def _start(self, grid: lattice.Lattice, frame: Bytes) -> None:
        self.lattice, self._first = grid, grid.read(frame, self._memory.patterns)
        self._steps: list[Step] = []
        self._noise, self.novelty = Noise(grid, self._first), Novelty(self._novelty_mode, self._first)
        self._first_frame, self._cells, self._steering = frame, self._first, Steering(grid.width)
        self.learner = Learner(Scene(grid, self._first, self._memory), self._state(self._first, frame))

    def adopt(self, memory: Memory) -> None:
        """Read the level again, starting from what was learned elsewhere."""
        self._prior = memory.copy()
        self._reread()

    def take(self, action: Action, frame: Bytes | None, won: bool, lost: bool) -> float:
        """Learn from a step, and return its novelty."""
        if frame is not None and action.kind in actions.MOVES and not (won or lost):
            self._check_lattice(frame)
        self._frame = self._frame if frame is None else frame
        cells = None if frame is None else self.lattice.read(frame, self._memory.patterns)
        self._steps.append(Step(action, cells, frame if self.lattice.patterned else None, won, lost))
        avatar, was_at = self._memory.get(Topic.AVATAR), self.learner.scene.now.at
        self._learn(self._steps[-1])
        if cells is None:
            return 0.0
        if action.kind in actions.MOVES and not (won or lost):
            self._check_avatar(KEYS[action.kind], cells)
        self._cells = cells
        stale = avatar != self._memory.get(Topic.AVATAR)
        if action.kind == actions.RESET or lost:
            self._noise.skip(cells)
        else:
            stale |= self._noise.watch(action, cells, self._touched(action, was_at))
        if stale:
            self._reread()
        self._check_delay()
        return self.novelty.visit(cells, self._noise.hide(cells))

    def _learn(self, step: Step) -> None:
        view = None if step.cells is None else self._noise.hide(step.cells)
        state = LOST if view is None else self._state(view, step.frame)
        self.learner.take(self.lattice.encode(step.action), view, state, step.won, step.lost)

    def _state(self, view: Bytes, frame: Bytes | None) -> int:
        if frame is None or not self.lattice.patterned:
            return state_of(view)
        return state_of(self.lattice.blank(frame, self._noise.flicker | self._noise.counter))

    def _touched(self, action: Action, was_at: int) -> list[int]:
        width, at = self.lattice.width, self.learner.scene.now.at
        if action.kind == actions.CLICK:
            cell = self.lattice.cell(action.x, action.y)
            if (
                self.learner.scene.view[cell] != OUTSIDE
                and self.learner.moments
                and cell in self.learner.moments[-1].changed
            ):
                return [cell + row + column for row in (-width, 0, width) for column in (-1, 0, 1)]
        return [was_at, at, *self.learner.explained] if at != NOWHERE else []

    def _check_avatar(self, arrow: int, cells: Bytes) -> None:
        memory, rule = self._memory, self._memory.rules.get((Topic.AVATAR, 0, 0))
        if rule is None:
            return
        if rule.held < SETTLED:
            self._steering.watch(arrow, self._cells, cells)
            if (kind := self._steering.likeliest(rule.answer)) != rule.answer:
                memory.note(Topic.AVATAR, kind, overrule=True)
                return
        at = self.learner.scene.now.at
        convincing = rule.held >= SETTLED or self._steering.obedience(rule.answer) >= rule.held
        if convincing and cells[at] == rule.answer != self._cells[at]:
            memory.note(Topic.AVATAR, rule.answer)

    def _check_lattice(self, frame: Bytes) -> None:
        """The first thing to move shows the true size of a cell, where sprites have several colours."""
        if self._has_moved or (frame == self._frame).all():
            return
        if grid := lattice.fit_to_motion(self._frame, frame):
            self._has_moved = True
            if (grid.size, grid.top, grid.left) != (self.lattice.size, self.lattice.top, self.lattice.left):
                self._memory.become(self._prior)
                self._start(grid, self._frame)

    def _check_delay(self) -> None:
        moments, prior = self.learner.moments, self._prior
        if not moments or not moments[-1].changed or self._rereadings >= MAX_REREADINGS:
            return
        if (delay := likeliest_delay(moments, self._memory.delay)) != self._memory.delay:
            if prior.delay != delay:
                prior.drop(*_CLICK_TOPICS)
                prior.tracker.dead = {
                    key: dead for key, dead in prior.tracker.dead.items() if key[0] != Verb.CLICK
                }
            prior.note(Topic.DELAY, delay, overrule=True)
            self._reread()

    def _reread(self) -> None:
        if self._rereadings >= MAX_REREADINGS:
            return
        self._rereadings += 1
        memory = self._memory
        avatar, patterns = memory.get(Topic.AVATAR), memory.patterns
        memory.become(self._prior)
        memory.patterns = patterns
        first = self._noise.hide(self._first)
        if avatar != memory.get(Topic.AVATAR) and avatar in first.tolist():
            memory.note(Topic.AVATAR, avatar, overrule=True)
            memory.drop(Topic.LOOK, Topic.CONTROL)
        self.learner = Learner(Scene(self.lattice, first, memory), self._state(first, self._first_frame))
        for step in self._steps:
            self._learn(step)
