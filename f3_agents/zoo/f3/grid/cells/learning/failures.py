"""Actions that did nothing: a dead signature, bad luck, an exception to a rule, or the end of one."""

from collections import Counter
from typing import NamedTuple

from f3_agents.zoo.f3.grid.cells.dynamics import Model
from f3_agents.zoo.f3.grid.cells.keys import ARROWS, FIRST_CLICK
from f3_agents.zoo.f3.grid.cells.kinds import OUTSIDE, kinds_in
from f3_agents.zoo.f3.grid.cells.mechanics.recolouring import surroundings
from f3_agents.zoo.f3.grid.cells.rules import BLOCK, STUCK, UNKNOWN, Topic
from f3_agents.zoo.f3.grid.cells.scene import Scene
from f3_agents.zoo.f3.grid.cells.tracker import BACKOFF, FIRST_AGE, Signature, Verb

MAX_TRIES = 5


class Attempt(NamedTuple):
    signature: Signature
    cell: int
    action: int


class Failures:
    def __init__(self, scene: Scene) -> None:
        self._scene, self._memory = scene, scene.memory
        self._streaks: Counter[tuple[Attempt, int]] = Counter()
        self._offences: Counter[Attempt] = Counter()
        self._expiries: dict[Attempt, int] = {}
        self._last_failure: Attempt | None = None
        self._row = 0  # how often the latest attempt has been made without a break
        self._most_tries = 1
        self._worked: set[tuple[Verb, int]] = set()  # in this level

    def record(self, attempt: Attempt, model: Model, worked: bool, should_work: bool) -> None:
        memory, context = self._memory, self._scene.context
        self._row = self._row + 1 if attempt == self._last_failure else 1
        self._last_failure = None if worked else attempt
        if worked:
            failed_before = self._streaks.pop((attempt, context), 0) > 0
            self._succeed(attempt, model, max(self._row, 2) if failed_before else 1)
            return
        verb, kind, _ = attempt.signature
        spent = verb == Verb.CLICK and model.triggers[:, kind].any() and not should_work
        if not spent:
            self._streaks[attempt, context] += 1
        if should_work:
            self._disappoint(attempt, model, self._row)
        else:
            memory.tracker.fail(attempt.signature, context, memory.tries)
            if self._streaks[attempt, context] >= memory.tries:
                self._confirm(attempt, model)

    def close_level(self) -> None:
        """The belief that actions need several tries fades in a level where none did."""
        if self._most_tries == 1 < self._memory.tries:
            self._memory.note(Topic.TRIES, self._memory.tries - 1, overrule=True)

    def forbid(self, attempt: Attempt) -> None:
        """Make this cell an exception for a while, and for longer each time."""
        self._offences[attempt] += 1
        self._expiries[attempt] = self._memory.tracker.clock + FIRST_AGE * BACKOFF ** self._offences[attempt]
        self._mark(attempt, True)

    def expire(self) -> None:
        for attempt in [a for a, time in self._expiries.items() if time <= self._memory.tracker.clock]:
            self._mark(attempt, False)

    def _mark(self, attempt: Attempt, forbidden: bool) -> None:
        scene = self._scene
        if attempt.action >= FIRST_CLICK:
            scene.inert[attempt.cell] = forbidden
        elif 0 <= attempt.action < ARROWS:
            scene.walls[attempt.cell, attempt.action] = forbidden
        if not forbidden:
            del self._expiries[attempt]
        scene.version += 1

    def _succeed(self, attempt: Attempt, model: Model, tries: int) -> None:
        scene, memory = self._scene, self._memory
        verb, kind, _ = attempt.signature
        memory.tracker.succeed(attempt.signature)
        self._worked.add((verb, kind))
        self._most_tries = max(self._most_tries, tries)
        if verb != Verb.PRESS and memory.tries < min(tries, MAX_TRIES):
            memory.note(Topic.TRIES, min(tries, MAX_TRIES), overrule=True)
            memory.tracker.forget_fewer_than(memory.tries)
            for beside, _, works in memory.about(Topic.BESIDE):
                if not works and memory.rules[Topic.BESIDE, beside, 0].held == 1:
                    memory.drop(Topic.BESIDE, a=beside)
        if verb == Verb.CLICK:
            memory.note(Topic.BESIDE, 1, surroundings(scene, model.cycle, attempt.cell), overrule=True)
        if attempt in self._expiries:
            self._mark(attempt, False)

    def _confirm(self, attempt: Attempt, model: Model) -> None:
        """No effect was promised, and none came."""
        memory = self._memory
        verb, kind, other = attempt.signature
        if verb == Verb.PUSH and model.onto[kind, other] < 0 and other != OUTSIDE:
            memory.note(Topic.ONTO, STUCK, kind, other)
        elif verb == Verb.ENTER and kind != OUTSIDE and model.enter[kind] in (UNKNOWN, BLOCK):
            memory.note(Topic.ENTER, BLOCK, kind)
            memory.suspects[kind] = memory.suspects.get(kind, 0) | kinds_in(self._scene.view)

    def _disappoint(self, attempt: Attempt, model: Model, streak: int) -> None:
        """A rule promised an effect. Narrow it if something sets this case apart; else retry, then give up."""
        scene, memory = self._scene, self._memory
        verb, kind, other = attempt.signature
        if verb == Verb.ENTER and streak >= memory.tries and self._blame_presence(kind):
            return
        if verb == Verb.CLICK and model.local[kind]:
            beside = surroundings(scene, model.cycle, attempt.cell)
            known = memory.get(Topic.BESIDE, beside) == 1
            if not known and streak >= memory.tries:
                memory.note(Topic.BESIDE, 0, beside)
                return
        memory.count_failure(Topic.LOCAL if verb == Verb.CLICK else Topic.ENTER, kind)
        if streak <= memory.tries:
            return
        memory.tracker.fail(attempt.signature, scene.context, 1)
        if verb == Verb.PUSH and (verb, kind) in self._worked and other != memory.get(Topic.FLOOR):
            memory.note(Topic.ONTO, STUCK, kind, other, overrule=True)
        elif verb == Verb.USE:
            memory.drop(Topic.USE, Topic.USE_TURNS, a=kind)
        elif (verb, kind) in self._worked or not scene.is_object(kind):
            self.forbid(attempt)
        else:
            memory.tracker.reopen_all()
            if verb == Verb.CLICK:
                memory.drop(Topic.CLICK_TURNS, Topic.CYCLE, a=kind)
                memory.note(Topic.LOCAL, 0, kind, overrule=True)
            else:
                memory.note(Topic.ENTER, BLOCK, kind, overrule=True)
                memory.suspects[kind] = memory.suspects.get(kind, 0) | kinds_in(scene.view)

    def _blame_presence(self, kind: int) -> bool:
        """Look for something that is here now, and never was when this kind gave way."""
        memory, present = self._memory, kinds_in(self._scene.view)
        suspects = present & ~memory.cleared.get(kind, -1) & memory.vanishing
        if suspects:
            memory.suspects[kind] = suspects
            memory.version += 1
        return bool(suspects)
