"""The program and the goals that are believed now, and when they are revised."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from f3_agents.zoo.f3.grid.actions import Action
from f3_agents.zoo.f3.grid.cells.kinds import FIRST_PATTERN, KINDS
from f3_agents.zoo.f3.grid.induction import goals, roles
from f3_agents.zoo.f3.grid.induction.language import Rule
from f3_agents.zoo.f3.grid.induction.learner import Fit, Learner
from f3_agents.zoo.f3.grid.induction.prior import Prior, by_form, tallied
from f3_agents.zoo.f3.grid.induction.profiles import profile
from f3_agents.zoo.f3.grid.induction.reading import Reading
from f3_agents.zoo.f3.grid.induction.replay import START, History, Step, history_of
from f3_agents.zoo.f3.grid.induction.theory import Theory
from f3_envs.arrays import Bytes

MAX_STEPS = 1000  # of earlier levels, that rules are checked against
EFFORT = 100_000_000  # work for a revision, at most, as the interpreter counts it
STEP_EFFORT = 2_000_000  # and for each step of the history, since a few steps repay little thought
RESERVE, INCOME = 600_000_000, 2_000_000  # all work comes from a store, to which each action adds
RECENT, MAX_BACKLOG = 2, 24  # the old wrong steps that a revision works on, and the new ones
COSTLY = 30  # bits: a revision that adds more has explained nothing
MISFITS = 3  # steps that no casting of the colours explains, after which it stops looking for one
STALLS = 2  # steps in a row that change nothing, and are put down to sticky controls
DRIFT = 0.25  # the weight of an episode in a theory's steadiness


class Model:
    def __init__(self, theory: Theory) -> None:
        self._received = theory
        self._known = theory if theory.is_steady else Theory(forms=theory.forms)
        self.rules, self.goals = self._known.rules, list(self._known.goals)
        self._patterns, self._looks = dict(self._known.patterns), 0 * theory.profiles
        self._past: list[Sequence[Step]] = []
        self._lessons = list(self._known.examples)  # the levels that surprised it
        self._reading: Reading | None = None
        self._unread, self._is_stale = 0, False  # steps since it reflected, and whether earlier ones changed
        self._reserve = RESERVE
        self._is_sticky, self._stalls = False, 0
        self._may_recast = bool(self._known.rules)
        self.is_strange = False  # whether the colours or the rules are other than those remembered

    @property
    def reading(self) -> Reading:
        assert self._reading
        return self._reading

    def begin_level(self, frame: Bytes) -> None:
        is_first = self._reading is None
        if not is_first:
            self._review()
            self._past.append(self.reading.steps)
            self._lessons = self._with_lesson()
            self._make_room()
        self._reading = Reading(frame, self._patterns)
        self._failures, self._pause, self._is_lesson = 0, 0, False
        self._looks = self._looks + profile(self._reading.steps[0].view, self._reading.lattice.width)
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

    def _with_lesson(self) -> list[tuple[Step, ...]]:
        return [*self._lessons, *[tuple(self.reading.steps)] * self._is_lesson]

    def _make_room(self) -> None:
        """Old levels are forgotten when there are many steps or patterns. What they taught is remembered."""
        crowded = 2 * len(self._patterns) > KINDS - FIRST_PATTERN
        while self._past and (crowded or sum(map(len, self._past)) > MAX_STEPS):
            self._known = replace(self._known, rules=self.rules, goals=tuple(self.goals))
            del self._past[0]
        if crowded:
            self._patterns = {
                look: kind for look, kind in self._patterns.items() if kind in self._known.kinds
            }
            self._lessons = []

    def _reread(self) -> None:
        self._refit(history_of([*self._past, self.reading.steps]), self.rules)

    def _refit(self, history: History, rules: tuple[Rule, ...]) -> None:
        self.rules, self.learner = rules, Learner(history, Prior(self._known.rules, self._known.forms))
        self.fit = self.learner.fit(rules)

    def _adopt(self, fit: Fit) -> None:
        self._reserve -= self.learner.work
        self._refit(self.learner.history, fit.rules)

    def _judge(self) -> None:
        self.goals = goals.induce(self.learner.history, self.fit.replay, self._known.goals)

    def take(self, action: Action, frame: Bytes | None, won: bool, lost: bool) -> None:
        """Record a step. Nothing is learned until it reflects."""
        self._is_stale |= self.reading.take(action, frame, won, lost)
        self._unread, self._reserve = self._unread + 1, min(self._reserve + INCOME, RESERVE)

    def reflect(self) -> bool:
        """Learn from the steps since it last did. Returns whether any went otherwise than foreseen."""
        if not (unread := self._unread):
            return False
        if self._is_stale or unread > 1:
            self._reread()
        else:
            self._refit(self.learner.history.extended(self.reading.steps[-1]), self.rules)
        if self._is_stale:
            self._adopt(self.learner.simplify(self.fit))
        if is_repeat := unread == 1 and self._was_repeat():
            self.reading.repeat()
            self._reread()
        history, played = self.learner.history, self.fit.replay
        astray = (played.errors > 0) | (goals.any_met(self.goals, history, played) != goals.wins(history))
        self._unread, self._is_stale = 0, False
        if surprises := int(astray[-unread:].sum()):
            self._is_lesson = True
            self._recast()
            if self.fit.wrong_steps:
                self._revise(surprises)
            self._judge()
        return surprises > 0 or is_repeat

    def _was_repeat(self) -> bool:
        """Sticky controls repeat the last action. That is taken to have happened if only it fits the last step.

        An unknown obstacle can look the same, so a step that changes nothing counts only once others have.
        """
        history, stalls, self._stalls = self.learner.history, self._stalls, 0
        previous, asked = history.actions[-2:]
        has_changed = bool((history.views[-1] != history.views[-2]).any())
        may_be = has_changed or (self._is_sticky and stalls < STALLS)
        if not self.fit.replay.errors[-1] or previous in (START, asked) or not may_be:
            return False
        repeated = history._replace(actions=np.append(history.actions[:-1], previous))
        if Learner(repeated, Prior((), {})).fit(self.rules).replay.errors[-1]:
            return False
        self._is_sticky, self._stalls = True, 0 if has_changed else stalls + 1
        return True

    def has_foreseen(self) -> bool:
        """Whether its rules, as they stand, get every step of this level right."""
        history = history_of([self.reading.steps])
        return not Learner(history, Prior((), {})).fit(self.rules).wrong_steps

    @property
    def error_rate(self) -> float:
        """The share of all steps that the rules get wrong."""
        self.reflect()
        return float(np.mean(self.fit.replay.errors > 0))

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
        if self._reading is None:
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
            dict(self._patterns),
            tallied(received.forms, self.rules),
            tuple(lessons) if is_whole else (),
            received.steadiness + DRIFT * (kept - received.steadiness),
        )
