"""The explorer knows no rules. It keeps the graph of the states seen in a level, and offers ways to untried actions."""

import functools
import operator
import random
from collections import Counter, deque
from collections.abc import Iterator, Sequence

import numpy as np

from f3_agents.zoo.f3.grid.actions import CLICK, MOVES, RESET, UNDO, Action
from f3_agents.zoo.f3.grid.controls import Controls, Foresight
from f3_agents.zoo.f3.grid.kinds import OUTSIDE, kinds_in
from f3_agents.zoo.f3.grid.perception.lattice import shapes
from f3_agents.zoo.f3.grid.plans import Plan, Review
from f3_agents.zoo.f3.grid.tracker import DeadSignatureTracker, Signature
from f3_envs.arrays import Bytes

LOST = -1  # in place of the state that a fatal action leads to
SMALL_SHAPE = 0.03  # of the frame; larger shapes are seldom buttons
FEW_CELLS = 12 * 12  # on a lattice this coarse, a shape may well be several things side by side
SECOND_LOOK = 0.3  # what is left of an action's promise where it has done nothing
LONGEST_BURST = 4
SECOND_ROLE, LIKE_A_BUTTON = 0.5, 1.2  # see `appeal`

Move = tuple[Action, int | None]  # with the state that it should lead to


class Explorer:
    simulated_steps = 0

    def __init__(
        self,
        controls: Controls,
        tracker: DeadSignatureTracker,
        kinds: Sequence[int],
        blocking: str,
        chance: random.Random,
    ) -> None:
        self._controls, self._inherited, self._blocking, self._chance = controls, tracker, blocking, chance
        self._keys, self._clicks = [Action(kind) for kind in kinds if kind != CLICK], CLICK in kinds
        self._version: object = None
        self.follow()

    def follow(self) -> None:
        """Take in the new steps, or all of them if they are read differently now."""
        steps, lattice = self._controls.steps, self._controls.perception.lattice
        if self._version != (version := (self._controls.version, self._controls.steered.tobytes())):
            self._version, self._read, self.tracker = version, 1, self._inherited.copy()
            self._edges: dict[int, dict[Action, int]] = {}
            self._views, self._start = {steps[0].sight.state: steps[0].sight.view}, steps[0].sight.state
            self._options: dict[int, dict[Action, tuple[Signature, int]]] = {}
            self._tried: Counter[object] = Counter()  # by signature, and by action too
            self._worked: Counter[object] = Counter()
        for before, step in zip(steps[self._read - 1 :], steps[self._read :], strict=False):
            action, view = lattice.decode(lattice.encode(step.action)), before.sight.view
            self._views[step.sight.state] = step.sight.view
            if action.kind == RESET:
                self._start = step.sight.state
                continue
            self.tracker.note(signature := self.signature(view, action), self.context(view), step.had_effect)
            if step.had_effect and action.kind == CLICK:
                self.tracker.buttons.add(self._beside(view, action))
            self._edges.setdefault(before.sight.state, {})[action] = LOST if step.lost else step.sight.state
            for key in (signature, (signature, action)):
                self._tried[key] += 1
                self._worked[key] += not step.lost and step.sight.state not in self._edges
        self._read, self._state = len(steps), steps[-1].sight.state

    def signature(self, view: Bytes, action: Action) -> Signature:
        lattice = self._controls.perception.lattice
        if action.kind == CLICK:
            cell, size = lattice.cell(action.x, action.y), 0
            if lattice.patterned:
                labels = shapes((view == view[cell]).reshape(-1, lattice.width))[0].ravel()
                size = int((labels == labels[cell]).sum())
            return Signature("click", view.item(cell), size)
        steered = self._controls.steered[view].nonzero()[0]
        if action.kind not in MOVES or len(steered) != 1:
            return Signature("press", action.kind)
        return Signature("enter", view.item(steered.item() + lattice.strides[MOVES.index(action.kind)]))

    def _beside(self, view: Bytes, click: Action) -> int:
        lattice = self._controls.perception.lattice
        return kinds_in(view[lattice.cell(click.x, click.y) + lattice.strides])

    def is_live(self, view: Bytes, action: Action) -> bool:
        """Whether actions like this one have had an effect. A click must have worked beside these kinds too."""
        beside = self._beside(view, action) if action.kind == CLICK else 0
        usual = functools.reduce(operator.or_, self.tracker.buttons, beside * (not self.tracker.buttons))
        return self.signature(view, action) in self.tracker.live and not beside & ~usual

    def appeal(self, view: Bytes, action: Action) -> float:
        """What a test's worth is multiplied by. A kind seldom has two roles, and buttons have like surroundings."""
        verb, kind, _ = self.signature(view, action)
        other = Signature("enter" if verb == "click" else "click", kind)
        if verb != "press" and (other in self.tracker.live or self._controls.steered[kind]):
            return SECOND_ROLE
        is_like = verb == "click" and self._beside(view, action) in self.tracker.buttons
        return LIKE_A_BUTTON if is_like else 1.0

    def context(self, view: Bytes) -> int:
        """The kinds that have gone from the level, such as a key, or have come into it."""
        first, steered = self._controls.steps[0].sight.view, self._controls.steered
        return kinds_in(first[~steered[first]]) ^ kinds_in(view[~steered[view]])

    def options(self, state: int) -> dict[Action, tuple[Signature, int]]:
        """A state's keys, and a click on each shape, with their signatures and the size of what they click."""
        if state not in self._options:
            view, lattice = self._views[state], self._controls.perception.lattice
            options = self._options[state] = {key: (self.signature(view, key), 0) for key in self._keys}
            if self._clicks:
                labels, boxes = shapes(view.reshape(-1, lattice.width))
                labels, (top, left, bottom, right) = labels.ravel(), boxes.T
                cells = (top + bottom - 1) // 2 * lattice.width + (left + right - 1) // 2
                cells = np.where(labels[cells] == np.arange(len(boxes)), cells, np.unique(labels, True)[1])
                cells = np.arange(len(view)) if len(view) <= FEW_CELLS and not lattice.patterned else cells
                sizes = np.bincount(labels)[labels[cells]]
                for cell, size in zip(cells.tolist(), sizes.tolist(), strict=True):
                    if view[cell] != OUTSIDE:
                        signature = Signature("click", view.item(cell), size * lattice.patterned)
                        options[Action(CLICK, *lattice.pixel(cell))] = signature, size
        return self._options[state]

    def blocks(self, view: Bytes, action: Action) -> bool:
        return self.tracker.blocks(self.signature(view, action), self.context(view), self._blocking)

    def failures(self, view: Bytes, action: Action) -> int:
        return self.tracker.rounds(self.signature(view, action), self.context(view))

    def blocked(self, state: int | None = None) -> tuple[Action, ...]:
        """The options that the tracker rules out, by default in the present state."""
        state = self._state if state is None else state
        options, context = self.options(state).items(), self.context(self._views[state])
        return tuple(a for a, (each, _) in options if self.tracker.blocks(each, context, self._blocking))

    def _nearest(self) -> Iterator[tuple[int, list[Move]]]:
        """The states that can be reached, nearest first, each with the way there."""
        queue = deque[tuple[int, list[Move]]]([(self._state, [])])
        seen = {self._state, LOST}
        while queue:
            state, way = queue.popleft()
            yield state, way
            for action, result in (*self._edges.get(state, {}).items(), (Action(RESET), self._start)):
                if result not in seen:
                    seen.add(result)
                    queue.append((result, [*way, (action, result)]))

    def _promise(self, action: Action, signature: Signature, size: int) -> float:
        """The chance that it leads somewhere new: its signature's record, refined by its own."""
        promise = 0.5 if size <= SMALL_SHAPE * len(self._views[self._state]) + 1 else 0.15
        for key in (signature, (signature, action)):
            promise = (self._worked[key] + promise) / (self._tried[key] + 1)
        return promise * (action.kind != UNDO)

    def plans(self, curious: bool) -> Iterator[Plan]:
        """The way to the action with the most promise for each action spent, and the ways that were best before it."""
        best = 0.0
        for state, way in self._nearest():
            if best * (len(way) + 1) >= 1:
                break
            known, blocked, offers = self._edges.get(state, {}), self.blocked(state), []
            for action, (signature, size) in self.options(state).items():
                is_dead = known.get(action) == state and signature in self.tracker.dead
                if action not in blocked and (action not in known or is_dead):
                    promise = self._promise(action, signature, size) * (SECOND_LOOK if is_dead else 1)
                    offers.append((promise, self._chance.random(), action))
            promise, _, action = max(offers, default=(0.0, 0.0, Action(RESET)))
            if promise / (len(way) + 1) > best:
                best = promise / (len(way) + 1)
                test = self._views[state], action
                yield Plan("frontier", deque([*way, (action, None)]), 0.0, promise, test)

    def random_plan(self, longest: int = LONGEST_BURST) -> Plan:
        """One action, up to so many times. It is not known to be fatal, and is not blocked."""
        known, blocked = self._edges.get(self._state, {}), self.blocked()
        options = [action for action in self.options(self._state) if known.get(action) != LOST]
        allowed = [action for action in options if action not in blocked]
        allowed = allowed or [Action(RESET), *(options if self._blocking == "on" else ())]
        times = self._chance.randint(1, 1 if self._blocking == "never_reopen" else longest)
        return Plan("random", deque([(self._chance.choice(allowed), None)] * times))

    def action(self, move: Move) -> Action:
        return move[0]

    def foresee(self, action: Action) -> Foresight:
        result = self._edges.get(self._state, {}).get(action, self._state)
        return Foresight(result != self._state, result == self._controls.perception.sights[-1].state)

    def review(self, move: Move, plan: Plan) -> Review:
        holds = move[1] in (None, self._state)
        return Review(holds, not holds, 1.0)
