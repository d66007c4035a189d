"""The filter for controls that misbehave. It turns the actions that were asked for into those that were done."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from f3_agents.zoo.f3.grid.actions import CLICK, MOVES, RESET, Action
from f3_agents.zoo.f3.grid.kinds import SCARCE, kinds_in
from f3_agents.zoo.f3.grid.perception.sight import Perception, Sight
from f3_envs.arrays import Bools, Bytes

MAX_TRIES, MAX_DELAY = 5, 5
RARE = 4  # cells of a kind, up to which each may be a switch
MAX_REPEATS = 4  # further failures in a row that are put down to controls which are known to misbehave
FIRST_CREDIT = 2  # actions that it tries again in vain, before it stops doing so
CREDIT = 10  # and as many, once that has worked
# Evidence for sticky controls: a surprise that a repeat explains, and a memory of them. Any other surprise is -1.
REPEAT, STICKY = 4, 8


@dataclass
class Quirks:
    """What is known of a game's controls."""

    tries: int = 1
    delay: int = 0
    sticky: bool = False

    def sentences(self) -> Iterator[str]:
        if self.sticky:
            yield "the last action is sometimes repeated"
        if self.tries > 1:
            yield f"an action can need {self.tries} tries"
        if self.delay:
            yield f"a click takes effect {self.delay} action{'s' * (self.delay > 1)} later"


class Evidence:
    """For the quirks, from all levels so far. A delay with which clicks have worked before outlasts a coincidence."""

    def __init__(self, believed: Quirks, is_proven: bool) -> None:
        self.credit = FIRST_CREDIT
        self.needed_tries = True  # whether any action did, in the latest level
        self.repeats = STICKY * believed.sticky
        self.merits = np.zeros(MAX_DELAY + 1)  # of each delay
        self.merits[believed.delay] = 4.0 if is_proven else 1.0
        self._worked: set[tuple[int, ...]] = set()  # a delay, the kind clicked, and the kinds that showed

    def carried(self, quirks: Quirks) -> Quirks:
        """For the next level. The belief that actions need several tries fades after one in which none did."""
        return replace(quirks, tries=max(quirks.tries - (not self.needed_tries), 1))

    def weigh(self, view: Bytes, changed: Bools, clicked: Sequence[int | None]) -> None:
        """Take in the cells that changed for no other reason, with the cell that was clicked so many presses ago."""
        for delay, cell in enumerate(clicked):
            if cell is None:
                self.merits[delay] -= (2 if delay else 1) * changed.any()
            elif changed.any():
                is_button, is_hit = (view == view[cell]).sum() <= SCARCE, changed[cell] and changed.sum() > 1
                self.merits[delay] += 1 + 0.4 * is_button + 2 * is_hit
                if not is_hit:
                    self._worked.add((delay, view.item(cell), kinds_in(view)))
            elif (delay, view.item(cell), kinds_in(view)) in self._worked:
                self.merits[delay] -= 1.5


class Step(NamedTuple):
    """An action that was done, at the time of its effect."""

    action: Action
    sight: Sight
    won: bool = False
    lost: bool = False
    blind: bool = False  # the game showed no frame, so the sight is the last one
    had_effect: bool = False


class Foresight(NamedTuple):
    """What a model makes of an action."""

    changes: bool  # it expects some effect
    fits: bool  # it expects what was seen


class Press(NamedTuple):
    """A real action. One that is a failed try, or only lets time pass, is no step."""

    action: Action
    won: bool = False
    lost: bool = False
    blind: bool = False
    patience: int = 1  # the tries in a row after which it is believed to do nothing
    idle: bool = False
    repeated: Action | None = None  # the action before it, if that explains its effect and it does not


def _differs(before: Sight, after: Sight) -> bool:
    return bool(after.animation or before.state != after.state)


class Controls:
    """For one level. The models learn from `steps`, and read them all again when `version` rises."""

    def __init__(self, perception: Perception, quirks: Quirks, evidence: Evidence) -> None:
        self.perception, self.quirks, self._evidence, self.version = perception, quirks, evidence, 0
        self.steered = np.zeros(256, bool)  # by kind: whether the arrows move it
        self.must_retry = self.had_effect = False  # after the last press
        self._done: Action | None = None  # the action that sticky controls would repeat
        evidence.credit, evidence.needed_tries = CREDIT if quirks.tries > 1 else FIRST_CREDIT, False
        self._presses = [Press(Action(RESET))]
        self._read_all()

    @property
    def pending(self) -> list[Action]:
        """The clicks that have yet to take effect."""
        clicks = (self._click(back, len(self._presses)) for back in range(self.quirks.delay, 0, -1))
        return [click for click in clicks if click]

    def _click(self, back: int, now: int) -> Action | None:
        """The click so many presses earlier, if no restart has come since."""
        since = self._presses[max(now - back, 0) : now + 1]
        is_click = since[0].action.kind == CLICK and not since[0].idle
        return since[0].action if is_click and all(press.action.kind != RESET for press in since) else None

    def take(
        self, press: Press, is_live: bool, foresee: Callable[[Action], Foresight], revised: bool
    ) -> Action:
        """Read the sight that perception has just added, and return the action that was done.

        `is_live` says that actions like this one have worked, and `revised` that the earlier sights have changed.
        """
        quirks, (before, after) = self.quirks, self.perception.sights[-2:]
        asked, previous, was_retry = press.action, self._done, self.must_retry
        self.had_effect = press.won or press.lost or _differs(before, after)
        patience, repeated = quirks.tries if self._evidence.credit > 0 else 1, None
        if not (quirks.delay or press.blind) and foresee(asked) == Foresight(changes=True, fits=False):
            if previous and previous != asked and foresee(previous) == Foresight(self.had_effect, fits=True):
                repeated = previous
            self._evidence.repeats += self.had_effect * (REPEAT if repeated else -1)
            if quirks.sticky != (self._evidence.repeats > 0):
                quirks.sticky, revised = not quirks.sticky, revised or any(p.repeated for p in self._presses)
            if is_live and self._evidence.credit:
                may_stick = repeated and self._evidence.repeats >= 0
                patience += MAX_REPEATS if may_stick or quirks.tries > 1 else 1
        self._done = repeated or asked
        press = press._replace(
            patience=max(press.patience, patience), repeated=repeated if self.had_effect else None
        )
        self._presses.append(press)
        done = self._action(press)
        failures = self._failures.get(self._attempt(before, done), 0) * self.had_effect
        if failures:
            self._evidence.credit, self._evidence.needed_tries = CREDIT, True
            tries = min(failures + 1, 2 if is_live else MAX_TRIES)
            was_stuck = was_retry and previous != asked
            if tries > quirks.tries and not was_stuck:
                self._presses = [each._replace(patience=max(each.patience, tries)) for each in self._presses]
                quirks.tries, revised = tries, True
        if revised:
            self._read_all()
        else:
            self._read(len(self._presses) - 1)
        if was_retry and not (self.must_retry or self.had_effect):
            self._evidence.credit = max(self._evidence.credit - 1, 0)
        if done.kind in (*MOVES, CLICK) and not self.must_retry:
            self._weigh_delays(len(self._presses) - 1)
        return done

    def _action(self, press: Press) -> Action:
        return press.repeated if press.repeated and self.quirks.sticky else press.action

    def _attempt(self, sight: Sight, action: Action) -> object:
        """The same for actions that should do the same. For a click, things may have moved in between."""
        situation = np.bincount(sight.view).tobytes() if action.kind == CLICK else sight.state
        return situation, self.perception.lattice.encode(action)

    def _read_all(self) -> None:
        self.steps, self._row = [Step(Action(RESET), self.perception.sights[0])], 0
        self._failures: dict[object, int] = {}  # the most tries in a row that failed
        for now in range(1, len(self._presses)):
            self._read(now)
        self.version += 1

    def _read(self, now: int) -> None:
        action, (_, won, lost, blind, patience, idle, _) = (
            self._action(self._presses[now]),
            self._presses[now],
        )
        before, after = self.perception.sights[now - 1 : now + 1]
        step = Step(action, after, won, lost, blind, won or lost or _differs(before, after))
        self.must_retry = False
        if self.quirks.delay and action.kind != RESET:
            due = self._click(self.quirks.delay, now)
            if action.kind != CLICK:
                moved = self.perception.blend(before, after, self._moved(now))
                is_last = not due or not _differs(moved, after)
                own = step if is_last else Step(action, moved, had_effect=_differs(before, moved))
                self.steps.append(own)
                step = step._replace(had_effect=not is_last)
            if due and (step.had_effect or not (won or lost)):
                self.steps.append(step._replace(action=due))
        elif step.had_effect or action.kind == RESET:
            self.steps.append(step)
            self._row = 0
        elif not idle:
            self._row = self._row + 1 if action == self._presses[now - 1].action else 1
            key = self._attempt(before, action)
            self._failures[key] = max(self._failures.get(key, 0), self._row)
            self.must_retry = self._row < patience
            self.steps += [step] * (not self.must_retry)

    def _moved(self, now: int) -> Bools:
        """The cells whose change an arrow explains: those of the steered things, and the ones next to them."""
        before, after = (sight.view for sight in self.perception.sights[now - 1 : now + 1])
        own = (before != after) & (self.steered[before] | self.steered[after])
        near = own | np.any([np.roll(own, stride) for stride in self.perception.lattice.strides], axis=0)
        near |= not self.steered.any()
        return np.asarray(near & (before != after) & (self._presses[now].action.kind in MOVES))

    def _weigh_delays(self, now: int) -> None:
        before, after = (sight.view for sight in self.perception.sights[-2:])
        clicks = [self._click(delay, now) for delay in range(MAX_DELAY + 1)]
        cells = [click and self.perception.lattice.cell(click.x, click.y) for click in clicks]
        moved = self._moved(now)
        if (np.bincount(before)[before[moved & ~self.steered[before]]] <= RARE).any():
            return  # what it stepped on may have done anything
        self._evidence.weigh(before, (before != after) & ~moved, cells)
        if (delay := int(self._evidence.merits.argmax())) != self.quirks.delay:
            self.quirks.delay, self.quirks.tries = delay, 1
            self._read_all()
