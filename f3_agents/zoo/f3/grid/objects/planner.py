"""The object model as a source of plans: try each control, go for a goal, and otherwise seek what is new."""

import functools
import random
from collections import Counter, deque
from collections.abc import Callable, Collection, Iterable, Sequence

from f3_agents.zoo.f3.grid.actions import CLICK, MOVES, RESET, RIGHT, Action
from f3_agents.zoo.f3.grid.controls import Controls, Foresight
from f3_agents.zoo.f3.grid.decision import Belief
from f3_agents.zoo.f3.grid.objects.goals import GOALS
from f3_agents.zoo.f3.grid.objects.level import Level
from f3_agents.zoo.f3.grid.objects.mechanics import MECHANICS
from f3_agents.zoo.f3.grid.objects.model import Model
from f3_agents.zoo.f3.grid.objects.perception.things import State, Things, present, touching_groups
from f3_agents.zoo.f3.grid.objects.planning import curiosity
from f3_agents.zoo.f3.grid.objects.planning.pursuit import Pursuit
from f3_agents.zoo.f3.grid.objects.planning.search import Search
from f3_agents.zoo.f3.grid.objects.scene import Move, Transition
from f3_agents.zoo.f3.grid.perception import pixels as px
from f3_agents.zoo.f3.grid.perception.pixels import Box, Pixels
from f3_agents.zoo.f3.grid.plans import WIN, Plan, Review
from f3_envs.arrays import Bytes
from f3_envs.errors import unknown

# Simulated steps: what a level starts with for its goals, what each action adds, and one search for what is new.
FIRST_ALLOWANCE, ALLOWANCE, EXPLORING_STEPS = 60_000, 160, 500
WORTH_A_TEST = 0.5  # the promise of an untried move that comes before any goal
LIKELY = 0.55  # the merit of a goal that comes before promising moves further off
WASTE = 1 / 3  # what a move that gets nowhere counts for, since this model needs many moves to learn


def check_parts(names: Iterable[str]) -> None:
    for name in names:
        if name not in MECHANICS and name not in GOALS:
            raise unknown("mechanic or goal", name, [*MECHANICS, *GOALS])


def _boxes(shapes: Iterable[Pixels]) -> list[Box]:
    return [px.box_of(shape) for shape in shapes if shape]


class ObjectModel:
    """It reads a level only once it is asked for plans there, so it costs nothing where the rules suffice."""

    def __init__(self, without: Collection[str], chance: random.Random) -> None:
        check_parts(without)
        self._mechanics, self._goals = (
            [n for n in parts if n not in without] for parts in (MECHANICS, GOALS)
        )
        self._chance, self.simulated_steps = chance, 0
        self._wins: Counter[str] = Counter()  # by the goal's idea, and by its text
        self._model: Model | None = None  # of the last level that it has read
        self._won: tuple[Controls, Sequence[int]] | None = (
            None  # the last level, if that was won and is unread
        )
        self._controls: Controls | None = None
        self._kinds: Sequence[int] = ()
        self._planned: Things | None = None  # what the plan's last move should have given
        self._awake = False

    def begin_level(
        self, controls: Controls, kinds: Sequence[int], blocks: Callable[[Bytes, Action], bool]
    ) -> None:
        if self._controls and self._controls.steps[-1].won:
            self._won = self._controls, self._kinds
            if self._awake:
                self._credit()
        self._controls, self._kinds, self._awake = controls, kinds, False
        self._blocks, self._spent = blocks, 0  # simulated steps, on goals

    def _open(self, controls: Controls, kinds: Sequence[int]) -> None:
        self.level = Level(controls, kinds, self._mechanics, self._model)
        self.pursuit = Pursuit(self.level, self._goals, self._wins)

    def _credit(self) -> None:
        """Learn from the win that ended the open level."""
        assert self._won
        level, step, self._won = self.level, self._won[0].steps[-1], None
        level.catch_up()
        earlier, expected = set(level.record.seen), level.forecast(level.move_of(step.action))
        level.take(step)
        self._model = level.model
        self.pursuit.credit([expected, level.state.things], earlier)

    def _wake(self) -> Controls:
        assert self._controls
        if not self._awake:
            if self._won:
                self._open(*self._won)
                self._credit()
            self._awake = True
            self._open(self._controls, self._kinds)
        self.level.catch_up()
        return self._controls

    def plans(self, curious: bool) -> Iterable[Plan]:
        controls, self._planned = self._wake(), None
        view = controls.steps[-1].sight.view
        if plans := self._tests(view) or self._pursue(LIKELY, len(controls.steps)):
            return plans
        search = Search(self.level)
        found = search.most_promising(functools.partial(curiosity.worth, self.level), EXPLORING_STEPS)
        self.simulated_steps += search.steps
        plans = [Plan("frontier", deque(found[1]), 0.0, found[0])] if found else []
        if found and len(found[1]) == 1:
            plans[0].test = view, self.level.action_of(found[1][0][0])
        return (
            plans if found and found[0] >= WORTH_A_TEST else self._pursue(0.0, len(controls.steps)) or plans
        )

    def _pursue(self, merit: float, now: int) -> list[Plan]:
        path = self.pursuit.plan(now, FIRST_ALLOWANCE + ALLOWANCE * now - self._spent, merit)
        self._spent += self.pursuit.steps
        self.simulated_steps += self.pursuit.steps
        if not path:
            return []
        record = self.level.record
        if path[0][0].kind != RESET and not record.refills and not record.budget.allows(len(path)):
            path = [(Move(RESET), None)]
        return [Plan("goal", deque(path), WIN)]

    def _tests(self, view: Bytes) -> list[Plan]:
        """Of the most promising control that the model knows nothing of."""
        level, things = self.level, self.level.state.things
        selection, tests = level.scene.selection(things), []
        for edge in Search(level, may_restart=False).edges(level.state, live=False):
            # A heading's rules hold for any selection, so they say nothing of what a new one does.
            by_heading = selection and edge.move.kind in MOVES and edge.forecast and edge.forecast.heading
            if (edge.after is None or by_heading) and level.record.is_untried(things, selection, edge.move):
                tests.append((level.record.promise(things, selection, edge.move), edge.move))
        self._chance.shuffle(tests)  # arrows come first, since another key may undo the selection
        for promise, move in sorted(tests, key=lambda test: (-test[0], max(test[1].kind, RIGHT))):
            if promise >= WORTH_A_TEST and not self._blocks(view, level.action_of(move)):
                return [Plan("experiment", deque([(move, None)]), 0.0, promise)]
        return []

    def action(self, move: tuple[Move, State | None]) -> Action:
        level = self.level
        action = level.action_of(move[0])
        self._asked = level.move_of(action)
        self._before, self._expected = level.state, level.forecast(self._asked)
        return action

    def foresee(self, action: Action) -> Foresight:
        level = self.level
        before, after = level.state.things, level.forecast(level.move_of(action))
        return Foresight(after != before, after == before or level.roughly_shows(before, after))

    def review(self, move: tuple[Move, State | None], plan: Plan) -> Review:
        (planned, state), level, before = move, self.level, self._before
        step = self._wake().steps[-1]
        if planned.kind == CLICK and planned != self._asked and before in level.record.edges:
            # Its thing was hidden, so the click fell on another.
            level.record.add(Transition(before, planned, level.state, step.lost), 0)
        holds = state is None or state.things == level.state.things
        if state and not holds and plan.reason == "goal":
            holds = level.roughly_shows(self._planned or before.things, state.things)
        surprised = step.lost or (
            self._expected != level.state.things and not (state and holds) and not step.won
        )
        self._planned = state.things if state else None
        return Review(
            holds and planned == self._asked, surprised, WASTE * (surprised or plan.reason == "frontier")
        )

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
