"""The program and the goals that are believed now, and when they are revised."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, pairwise, product

import numpy as np

from f3_agents.zoo.f3.grid import controls
from f3_agents.zoo.f3.grid.induction import goals, roles
from f3_agents.zoo.f3.grid.induction import language as lang
from f3_agents.zoo.f3.grid.induction.language import Rule
from f3_agents.zoo.f3.grid.induction.learner import Fit, Learner
from f3_agents.zoo.f3.grid.induction.prior import Prior, by_form, tallied
from f3_agents.zoo.f3.grid.induction.profiles import has_filled, misfits, profile
from f3_agents.zoo.f3.grid.induction.replay import (
    DIED,
    GOES_ON,
    START,
    WON,
    WON_UNSEEN,
    History,
    Step,
    history_of,
)
from f3_agents.zoo.f3.grid.induction.theory import Theory
from f3_agents.zoo.f3.grid.kinds import COLOURS, FIRST_PATTERN, KINDS
from f3_envs.arrays import Bools

MAX_STEPS = 1000  # of earlier levels, that rules are checked against
EFFORT = 100_000_000  # work for a revision, at most, as the interpreter counts it
STEP_EFFORT = 2_000_000  # and for each step of the history, since a few steps repay little thought
RESERVE, INCOME = 600_000_000, 2_000_000  # all work comes from a store, to which each action adds
RECENT, MAX_BACKLOG = 2, 24  # the old wrong steps that a revision works on, and the new ones
COSTLY = 30  # bits: a revision that adds more has explained nothing
MISFITS = 3  # steps that no casting of the colours explains, after which it stops looking for one
# The share of wrong steps, and the steps for each rule, with which it is sure of its rules.
SURE, SUPPORT = 0.03, 5
EXCHANGE = 0.5  # bits by which two colours may fit the board worse, when they are taken to be exchanged
DRIFT = 0.25  # the weight of an episode in a theory's steadiness


class Model:
    def __init__(self, theory: Theory) -> None:
        self._received = theory
        self._known = theory if theory.is_steady else Theory(forms=theory.forms)
        self.rules, self.goals = self._known.rules, list(self._known.goals)
        self.patterns, self._looks = dict(self._known.patterns), 0 * theory.profiles
        self._past: list[Sequence[Step]] = []
        self._lessons = list(self._known.examples)  # the levels that surprised it
        self._steps: list[Step] = []  # this level's
        self._reserve = RESERVE
        self._may_recast = bool(self._known.rules)
        self.is_strange = False  # whether the colours or the rules are other than those remembered

    @property
    def steered(self) -> Bools:
        """By kind: whether the arrows move it, in any of its looks."""
        moved = {rule.old for rule in self.rules if rule.event == lang.PRESS and rule.effect == lang.MOVE}
        looks = {rule.new for rule in self.rules if rule.effect == lang.LOOK and rule.mover in moved}
        steered = np.zeros(KINDS + 1, bool)
        steered[list(moved | looks)] = True
        return steered

    @property
    def familiar(self) -> set[int]:
        """The kinds that a rule says something about meeting, and those that earlier episodes had."""
        met = {rule.kind for rule in self.rules if rule.event != lang.CLICK}
        seen = has_filled(self._known.profiles, 1).nonzero()[0].tolist()
        return met.union(seen, self._known.kinds, Theory(goals=tuple(self.goals)).kinds)

    @property
    def is_sure(self) -> bool:
        """Whether it has a goal, and few rules explain nearly all steps."""
        errors = self.fit.replay.errors
        return bool(self.goals and np.mean(errors > 0) <= SURE and len(errors) >= SUPPORT * len(self.rules))

    def end_level(self) -> None:
        if self._steps:
            self._review()
            self._past.append(self._steps)
            self._lessons = self._with_lesson()
            self._make_room()
            self._known = replace(self._known, forms=tallied(self._known.forms, self.rules))

    def begin_level(self, level: controls.Controls) -> None:
        is_first, self._level, self._version = not self._steps, level, level.version
        self._steps, self._judged = [self._step(level.steps[0])], 1
        self._failures, self._pause, self._is_lesson = 0, 0, False
        self._first_looks = profile(self._steps[0].view, self._steps[0].width)
        self._delay, self._tries = level.quirks.delay, level.quirks.tries
        self._looks = self._looks + self._first_looks
        if is_first:
            self.is_strange = not self._received.is_steady or roles.are_new(self._known, self._looks)
            if self.is_strange:
                self._lessons = []
            elif self._lessons:  # which speak for the rules better than a memory of them
                self._past, self._may_recast = list(self._lessons), False
                self._known = replace(self._known, rules=(), goals=())
        self._reread()
        if self.is_strange:
            self._recast()
        self._judge()
        self._carried = Theory(self.rules, tuple(self.goals))

    def _with_lesson(self) -> list[tuple[Step, ...]]:
        return [*self._lessons, *[tuple(self._steps)] * self._is_lesson]

    def _forget(self, levels: int) -> None:
        """What they taught is remembered."""
        if self._past:
            self._known = replace(self._known, rules=self.rules, goals=tuple(self.goals))
        del self._past[:levels]

    def _make_room(self) -> None:
        """Old levels are forgotten when there are many steps or patterns."""
        crowded = 2 * len(self.patterns) > KINDS - FIRST_PATTERN
        while self._past and (crowded or sum(map(len, self._past)) > MAX_STEPS):
            self._forget(1)
        if crowded:
            self.patterns = {look: kind for look, kind in self.patterns.items() if kind in self._known.kinds}
            self._lessons = []

    def _reread(self) -> None:
        self._refit(history_of([*self._past, self._steps]), self.rules)

    def _refit(self, history: History, rules: tuple[Rule, ...]) -> None:
        self.rules, self.learner = rules, Learner(history, Prior(self._known.rules, self._known.forms))
        self.fit = self.learner.fit(rules)

    def _adopt(self, fit: Fit) -> None:
        self._reserve -= self.learner.work
        self._refit(self.learner.history, fit.rules)

    def _judge(self) -> None:
        self.goals = goals.induce(self.learner.history, self.fit.replay, self._known.goals)

    def _step(self, step: controls.Step) -> Step:
        lattice = self._level.perception.lattice
        outcome = DIED if step.lost else GOES_ON if not step.won else WON_UNSEEN if step.blind else WON
        # An undo is no more foreseen than a restart.
        return Step(max(lattice.encode(step.action), START), step.sight.view, lattice.width, outcome)

    def reflect(self) -> bool:
        """Learn from the steps since it last did. Returns whether any went otherwise than foreseen."""
        if is_stale := self._version != self._level.version:
            self._version, self._steps, self._judged = self._level.version, [], 1
        if self._delay != self._level.quirks.delay:  # the earlier levels' clicks were misread
            self.rules = tuple(rule for rule in self.rules if rule.event != lang.CLICK)
            self._delay, self._lessons = self._level.quirks.delay, []
            self._forget(len(self._past))
        if self._tries < self._level.quirks.tries:  # their steps without an effect may have been failed tries
            self._tries, self._lessons = self._level.quirks.tries, []
            self._past = [
                [steps[0], *(b for a, b in pairwise(steps) if b.outcome or (a.view != b.view).any())]
                for steps in self._past
            ]
        if not (fresh := [self._step(step) for step in self._level.steps[len(self._steps) :]]):
            return False
        self._steps += fresh
        self._reserve = min(self._reserve + INCOME * (1 if is_stale else len(fresh)), RESERVE)
        if is_stale or len(fresh) > 1:
            self._reread()
        else:
            self._refit(self.learner.history.extended(fresh[0]), self.rules)
        if is_stale:
            self._failures = self._pause = 0
            self._adopt(self.learner.simplify(self.fit))
        history, played = self.learner.history, self.fit.replay
        astray = (played.errors > 0) | (goals.any_met(self.goals, history, played) != goals.wins(history))
        surprises = int(astray[len(astray) - len(self._steps) + self._judged :].sum())
        self._judged = len(self._steps)
        if surprises:
            self._recast()
            if self._past and played.errors[-1] and self._received.is_steady:
                self._exchange()
            self._is_lesson = True
            if self.fit.wrong_steps:
                self._revise(surprises)
            self._judge()
        return surprises > 0

    def _exchange(self) -> None:
        """Two things may have exchanged colours since the earlier levels, if that fits their looks and this level."""
        past, now = self._looks - self._first_looks, self._first_looks
        learner, costs = Learner(history_of([self._steps]), Prior((), {})), misfits(past, now)
        met = {event.kind for event in self.learner.clues(self.fit, len(self.fit.replay.errors) - 1).events}
        things = has_filled(past, 1) & has_filled(now, 1) & ~has_filled(now, 9) & ~self.steered[:COLOURS]
        pairs = (pair for pair in combinations(things.nonzero()[0].tolist(), 2) if met.intersection(pair))
        losses = sorted((costs[a, b] + costs[b, a] - costs[a, a] - costs[b, b], a, b) for a, b in pairs)
        # What this level has taught so far may be right, or may be a patch for the exchange.
        for (loss, a, b), theory in product(losses, (Theory(self.rules, tuple(self.goals)), self._carried)):
            if loss > EXCHANGE:
                break
            kinds = np.arange(KINDS + 1, dtype=np.uint8)
            kinds[[a, b]] = b, a
            cast = theory.recoloured(colours := kinds[:COLOURS].astype(int))
            before, errors = (learner.fit(each.rules).replay.errors for each in (theory, cast))
            if before[-1] and not errors[-1] and (errors <= before).all():
                self._past = [
                    [step._replace(view=kinds[step.view]) for step in level] for level in self._past
                ]
                self._known = self._known.recoloured(colours)
                self._looks = past[colours] + now
                self._lessons = []
                self._carried, self.rules, self.goals = cast, cast.rules, list(cast.goals)
                return self._reread()

    def _review(self) -> None:
        """At the end of a level that surprised it, the first guesses get a second look."""
        self.reflect()
        if self._is_lesson and not self._failures:
            self._adopt(self.learner.relearn(self.fit, self._allowance()))
            self._judge()

    def _allowance(self) -> int:
        return min(EFFORT, STEP_EFFORT * (len(self.fit.replay.errors) + 5), self._reserve // 4)

    def _recast(self) -> None:
        """Look for colours in which the remembered rules explain the history, or else give them up."""
        if not self._may_recast:
            return
        known, history = self._known, self.learner.history
        colours = roles.recast(known, self._looks, history, 0.0 if self.is_strange else roles.LOYALTY)
        cast, rules = known.recoloured(colours), self.rules
        fit = self.learner.fit(cast.rules)
        if len(fit.wrong_steps) >= MISFITS:
            self._known, self._may_recast = Theory(forms=known.forms) if self.is_strange else known, False
        elif (colours != roles.SAME).any() and fit.replay.errors.sum() <= self.fit.replay.errors.sum():
            self._known, rules = cast, cast.rules
        self._refit(history, rules)

    def _revise(self, surprises: int) -> None:
        """After each revision that explains nothing, twice as many surprises pass before the next."""
        if self._pause:
            self._pause -= 1
            return
        fit, steps = self.fit, self.fit.wrong_steps[-RECENT - min(surprises, MAX_BACKLOG) :]
        revised = self.learner.revise(fit, steps, self._allowance())
        self._adopt(revised)
        growth = revised.cost - fit.cost + fit.replay.errors[steps[-1]]
        self._failures = self._failures + 1 if growth > COSTLY or revised.replay.errors[steps[-1]] else 0
        self._pause = 2**self._failures // 4

    def theory(self) -> Theory:
        """What the next episode may start from."""
        received = self._received
        if not self._steps:
            return received
        self._review()
        before, now = by_form(received.rules).keys(), by_form(self.rules).keys()
        kept = len(before & now) / len(now) if before and now and self.is_strange else 1.0
        lessons = self._with_lesson()
        is_whole = not self._known.rules and sum(map(len, lessons)) <= MAX_STEPS
        return Theory(
            self.rules,
            tuple(self.goals),
            np.asarray(self._known.profiles + self._looks),
            dict(self.patterns),
            tallied(received.forms, self.rules),
            tuple(lessons) if is_whole else (),
            received.steadiness + DRIFT * (kept - received.steadiness),
        )
