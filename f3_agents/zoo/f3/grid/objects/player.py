"""Playing by the object model: try each control, go for a goal, and otherwise seek what is new."""

import functools
import math
import random
from collections import Counter, deque
from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, TypeAlias

from f3_agents.zoo.f3.grid.actions import CLICK, MOVES, RESET, RIGHT, Action
from f3_agents.zoo.f3.grid.decision import ATP_PER_ACTION, WIN, Belief, Box, Decision
from f3_agents.zoo.f3.grid.objects.goals import GOALS
from f3_agents.zoo.f3.grid.objects.level import Level
from f3_agents.zoo.f3.grid.objects.mechanics import MECHANICS
from f3_agents.zoo.f3.grid.objects.model import Model
from f3_agents.zoo.f3.grid.objects.perception import pixels as px
from f3_agents.zoo.f3.grid.objects.perception.overlays import INTERIOR, Overlays
from f3_agents.zoo.f3.grid.objects.perception.pixels import Pixels
from f3_agents.zoo.f3.grid.objects.perception.things import (
    State,
    Thing,
    Things,
    get,
    present,
    touching_groups,
)
from f3_agents.zoo.f3.grid.objects.planning import curiosity
from f3_agents.zoo.f3.grid.objects.planning.pursuit import Pursuit
from f3_agents.zoo.f3.grid.objects.planning.search import Path, Search
from f3_agents.zoo.f3.grid.objects.scene import Move, Transition
from f3_envs.arrays import Bytes
from f3_envs.errors import unknown

# Simulated steps: what a level starts with for its goals, what each action adds, and one search for what is new.
FIRST_ALLOWANCE, ALLOWANCE, EXPLORING_STEPS = 60_000, 160, 500
WORTH_A_TEST = 0.5  # the promise of an untried move that comes before any goal
LIKELY = 0.55  # the merit of a goal that comes before promising moves further off
HOPELESS = 0.02  # below this worth, half of the choices are random, since the cause may be unseen
LONGEST_BURST = 4
KEY_WEIGHT = 4.0  # in a random choice, that of a thing 4 pixels across


_Start: TypeAlias = tuple[Bytes, Sequence[int]]  # a level's first frame and its kinds of action


class _Step(NamedTuple):
    action: Action
    frames: Sequence[Bytes]
    won: bool
    lost: bool


RETIRED = ("order", "jumping")  # parts that saved settings may still leave out


def check_parts(names: Iterable[str]) -> None:
    for name in names:
        if name not in MECHANICS and name not in GOALS and name not in RETIRED:
            raise unknown("mechanic or goal", name, [*MECHANICS, *GOALS])


def _prominence(thing: Thing | None) -> float:
    """How readily a random choice falls on a thing, or on a key. What lies at the edge is mostly for show."""
    if thing is None:
        return KEY_WEIGHT
    return math.sqrt(thing.look.size) if 2 * (thing.pixels & INTERIOR).bit_count() > thing.look.size else 1.0


def _boxes(shapes: Iterable[Pixels]) -> list[Box]:
    return [px.box_of(shape) for shape in shapes if shape]


class ObjectPlayer:
    """It reads a level only once it is asked to act there, so it costs nothing where the cell model suffices."""

    def __init__(self, without: Collection[str], chance: random.Random) -> None:
        check_parts(without)
        self._mechanics, self._goals = (
            [n for n in parts if n not in without] for parts in (MECHANICS, GOALS)
        )
        self._chance, self._overlays, self._awake = chance, Overlays(), False
        self._wins: Counter[str] = Counter()  # by the goal's idea, and by its text
        self._model: Model | None = None  # of the last level that it has read
        self._won: tuple[_Start, list[_Step]] | None = None  # the last level, if that was won and is unread

    def begin_level(self, frame: Bytes, kinds: Sequence[int]) -> None:
        self._start, self._awake, self._unread = (frame, kinds), False, list[_Step]()
        self._plan: deque[tuple[Move, State | None]] = deque()
        self._reason, self._worth, self._length = "random", 0.0, 0
        self._time, self._allowance = 0, FIRST_ALLOWANCE
        self._planned: Things | None = None  # what the plan's last move should have given
        self._last: Decision | None = None

    def _open(self, start: _Start) -> None:
        self.level = Level(*start, self._mechanics, self._overlays, self._model)
        self.pursuit = Pursuit(self.level, self._goals, self._wins)

    def _wake(self) -> None:
        if not self._awake:
            if self._won:
                (start, steps), self._won = self._won, None
                self._open(start)
                for step in steps:
                    self._take(step)
            self._awake = True
            self._open(self._start)
        for step in self._unread:
            self._take(step)
        self._unread.clear()

    def _take(self, step: _Step) -> None:
        level = self.level
        earlier = set(level.record.seen) if step.won else set()
        expected = level.forecast(level.move_of(step.action))
        if step.frames:
            level.take(step.action, step.frames, step.lost)
        elif step.action.kind == CLICK:
            self._overlays.click = step.action
        if step.won:
            self._model = level.model
            self.pursuit.credit([expected, level.state.things], earlier)

    def act(self) -> Decision:
        self._wake()
        self._last = self._decide()
        return self._last

    def _decide(self) -> Decision:
        self._time, self._steps = self._time + 1, 0
        self._allowance += ALLOWANCE
        if not self._plan:
            self._reason, self._worth, path = self._choose()
            record = self.level.record
            too_long = not record.refills and not record.budget.allows(len(path))
            if path[0][0].kind != RESET and self._reason == "goal" and too_long:
                path = [(Move(RESET), None)]
            self._plan, self._length, self._planned = deque(path), len(path), None
        actions = self.level.pixels_of(self._plan[0][0])
        action = self._chance.choice(actions) if self._reason == "random" else actions[0]
        reason = "restart" if action.kind == RESET else self._reason
        pragmatic = WIN if self._reason == "goal" else 0.0
        return Decision(action, reason, pragmatic, self._worth, ATP_PER_ACTION * self._length, self._steps)

    def _choose(self) -> tuple[str, float, Path]:
        level = self.level
        if test := self._test():
            return "experiment", test[0], [(test[1], None)]
        if path := self._pursue(LIKELY):
            return "goal", 0.0, path
        search = Search(level)
        found = search.most_promising(functools.partial(curiosity.worth, level), EXPLORING_STEPS)
        self._steps += search.steps
        if not (found and found[0] >= WORTH_A_TEST) and (path := self._pursue(0.0)):
            return "goal", 0.0, path
        if found and (found[0] >= HOPELESS or self._chance.random() < 0.5):
            return "frontier", *found
        return "random", 0.0, self._burst()

    def _pursue(self, merit: float) -> Path | None:
        path = self.pursuit.plan(self._time, self._allowance, merit)
        self._allowance -= self.pursuit.steps
        self._steps += self.pursuit.steps
        return path

    def _test(self) -> tuple[float, Move] | None:
        """The most promising control that the model knows nothing of."""
        level, things = self.level, self.level.state.things
        selection, tests = level.scene.selection(things), []
        for edge in Search(level, may_restart=False).edges(level.state, live=False):
            # A heading's rules hold for any selection, so they say nothing of what a new one does.
            by_heading = selection and edge.move.kind in MOVES and edge.forecast and edge.forecast.heading
            if (edge.after is None or by_heading) and level.record.is_untried(things, selection, edge.move):
                tests.append((level.record.promise(things, selection, edge.move), edge.move))
        self._chance.shuffle(tests)  # arrows come first, since another key may undo the selection
        best = max(tests, key=lambda test: (test[0], -max(test[1].kind, RIGHT)), default=None)
        return best if best and best[0] >= WORTH_A_TEST else None

    def _burst(self) -> Path:
        """One move, several times. A click falls anywhere on its thing."""
        things = self.level.state.things
        moves = self.level.record.moves(things, live=self._chance.random() < 0.5)
        moves += [Move(kind) for kind in self.level.scene.kinds if kind == CLICK or not moves]
        weights = [_prominence(get(things, move.thing)) for move in moves]
        return [(self._chance.choices(moves, weights)[0], None)] * self._chance.randint(1, LONGEST_BURST)

    def observe(self, decision: Decision, frames: Sequence[Bytes], won: bool, lost: bool) -> None:
        """Learn from a step, whoever chose it. A win may come with no frames."""
        step = _Step(decision.action, frames, won, lost)
        if decision is not self._last:
            self._plan.clear()
            self._unread.append(step)
            if won and self._awake:
                self._wake()
            elif won:
                self._won = self._start, self._unread
            return
        level = self.level
        move = level.move_of(step.action)
        expected, before = level.forecast(move), level.state
        self._take(step)
        planned, state = self._plan.popleft() if self._plan else (None, None)
        if (
            planned
            and planned.kind == CLICK == move.kind
            and planned != move
            and before in level.record.edges
        ):
            # Its thing was hidden, so the click fell on another.
            level.record.add(Transition(before, planned, level.state, lost), 0)
        holds = state is None or state.things == level.state.things
        if state and not holds and self._reason == "goal":
            holds = level.roughly_shows(self._planned or before.things, state.things)
        decision.surprised = lost or (expected != level.state.things and not (state and holds))
        self._planned = state.things if state else None
        if planned != move or lost or not holds:
            self._plan.clear()

    def rules(self) -> list[str]:
        if not self._awake:
            return []
        budget = self.level.record.budget.limit
        return [
            *self.level.model.describe(),
            *([f"an attempt ends after {budget} actions"] if budget else []),
        ]

    def belief(self) -> Belief:
        """Its objects are the groups of things that it has seen change."""
        self._wake()
        things, goal = self.level.state.things, self.pursuit.current
        changing = present(things, self.level.scene.changing)
        objects = (
            px.union(changing[number].pixels for number in group) for group in touching_groups(changing)
        )
        targets = (thing.pixels for thing in present(things, goal.things if goal else ()).values())
        return Belief("objects", _boxes(objects), self.rules(), goal.text if goal else None, _boxes(targets))
