"""The recorded history, and how far a program's predictions are from it."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from f3_agents.zoo.f3.grid.induction import language as lang
from f3_agents.zoo.f3.grid.induction.language import UNSEEN
from f3_agents.zoo.f3.grid.induction.machine import (
    BODIES,
    BODY,
    FIRED,
    FIRST,
    GROUND,
    LOST,
    SHOWN,
    SUNK,
    WIDTH,
    WORD,
    WORK,
    Machine,
    prepare,
    run,
)
from f3_agents.zoo.f3.grid.keys import RESTART
from f3_agents.zoo.f3.grid.kinds import NONE, OUTSIDE, kinds_in
from f3_envs.arrays import Bytes, Doubles, Ints
from f3_envs.runtime.jit import hot, inlined

START = RESTART  # in place of an action, where a view does not follow from the one before
GOES_ON, WON, WON_UNSEEN, DIED = range(4)  # a step's outcome; the last two have no view
# What a wrong prediction costs, beside the lengths of rules. One wrong cell is worth a rule with a test.
WRONG_CELL, WRONG_FATE = 14, 48
WRONG_COUNTS = 15  # more, unless only places are wrong. Else a rule could gain by hiding a body
LARGEST_ROOF = 24  # cells. A kind with more at a level's start is never taken to be drawn over a body
MANY_CELLS = 8  # further wrong cells cost 1 each


class Step(NamedTuple):
    action: int
    view: Bytes  # after it
    width: int
    outcome: int = GOES_ON


class History(NamedTuple):
    """A row for each step. Views are padded to one size, which is a whole number of words."""

    actions: Ints
    views: Bytes
    words: Ints  # the views again
    widths: Ints
    outcomes: Ints
    firsts: Ints  # the step at which its level began
    roofs: Ints  # the kinds that may be drawn over a body

    def extended(self, step: Step) -> "History":
        views = np.vstack([self.views, self.views[-1]])
        views[-1, : len(step.view)] = step.view
        actions, outcomes = np.append(self.actions, step.action), np.append(self.outcomes, step.outcome)
        widths, firsts, roofs = (np.append(each, each[-1]) for each in (self.widths, self.firsts, self.roofs))
        return History(actions, views, views.view(np.int64), widths, outcomes, firsts, roofs)


def numerous(view: Bytes, cells: int) -> int:
    """The set of kinds that fill more than so many cells."""
    return sum(1 << kind for kind in (np.bincount(view) > cells).nonzero()[0].tolist())


def history_of(levels: Sequence[Sequence[Step]]) -> History:
    actions, views, widths, outcomes = zip(*itertools.chain(*levels), strict=True)
    size, lengths = -(-max(len(level[0].view) for level in levels) // WORD) * WORD, list(map(len, levels))
    padding = bytes([OUTSIDE])
    data = bytearray().join(view.tobytes().ljust(size, padding) for view in views)
    padded, firsts = np.frombuffer(data, np.uint8).reshape(-1, size), np.cumsum([0, *lengths[:-1]])
    steps = (np.array(actions), padded, padded.view(np.int64), np.array(widths), np.array(outcomes))
    roofs = np.array([~numerous(level[0].view, LARGEST_ROOF) for level in levels])
    return History(*steps, firsts.repeat(lengths), roofs.repeat(lengths))


class Replay(NamedTuple):
    """What one program makes of each step."""

    errors: Ints
    predicted: Bytes
    boards: Bytes  # as corrected: the view, and any bodies that are drawn beneath their ground
    grounds: Bytes
    fired: Ints  # a set of rules
    shown: Ints  # the set of kinds on the board


@inlined
def _see(m: Machine, cell: int, kind: int) -> None:
    m.shown[cell] = kind
    if m.looks[BODY, kind] == NONE:
        m.ground[cell] = kind
    elif m.looks[GROUND, kind] != UNSEEN or m.looks[BODY, m.ground[cell]] != NONE:
        m.ground[cell] = m.looks[GROUND, kind]


@hot
def load(m: Machine, history: History, step: int, view: Bytes, ground: Bytes) -> None:
    """Set the board as it was after a step. `ground` is believed where a body hides it, unless it is a body too."""
    m.registers[WIDTH], first = history.widths[step], history.firsts[step]
    m.registers[WORK] += len(view)
    for word in range(m.words.shape[1]):
        m.words[FIRST, word] = history.words[first, word]
    for cell in range(len(view)):
        m.ground[cell] = ground[cell]
        _see(m, cell, view[cell] + 0)


@inlined
def start(m: Machine, history: History, step: int) -> None:
    load(m, history, step, history.views[step], history.views[step])


@inlined
def _is_beneath(m: Machine, cell: int, seen: int, roofs: int) -> bool:
    body = m.looks[BODY, m.shown[cell]]
    return bool(
        body != NONE and m.registers[SUNK] >> body & 1 and m.ground[cell] == seen and roofs >> seen & 1
    )


@inlined
def correct(m: Machine, history: History, step: int) -> int:
    """Bring the board, which holds a step's prediction, to what was seen. Returns the error.

    A body that is drawn beneath things is taken to be where it should be, unless it is seen elsewhere.
    """
    view, outcome, count, astray = history.views[step], history.outcomes[step], 0, 0
    for word in range(m.words.shape[1] * (outcome < WON_UNSEEN)):
        if m.words[SHOWN, word] != history.words[step, word]:
            for cell in range(WORD * word, WORD * word + WORD):
                if m.shown[cell] != view[cell]:
                    m.matches[count, 0], count, astray = cell, count + 1, astray | 1 << view[cell]
    wrong, surplus = 0, 0
    for index in range(count):
        cell = m.matches[index, 0]
        expected, seen = m.shown[cell] + 0, view[cell] + 0
        if astray >> expected & 1 or not _is_beneath(m, cell, seen, history.roofs[step]):
            if expected != UNSEEN or m.looks[BODY, seen] != NONE:
                wrong += 1
                surplus += (expected + 1) ** 5 - (seen + 1) ** 5  # a hash of the counts
            _see(m, cell, seen)
    m.registers[WORK] += m.words.shape[1] + WORD * count
    fate = m.registers[LOST] != (outcome == DIED)
    return int(
        WRONG_FATE * fate + WRONG_COUNTS * (surplus != 0) + wrong + (WRONG_CELL - 1) * min(wrong, MANY_CELLS)
    )


@inlined
def shown_kinds(m: Machine) -> int:
    return kinds_in(m.shown) & ~(1 << UNSEEN)


@hot
def _replay(m: Machine, history: History, out: Replay) -> None:
    for step in range(len(history.actions)):
        if history.actions[step] == START:
            start(m, history, step)
        else:
            run(m, history.actions[step])
            for cell in range(len(m.shown)):
                out.predicted[step, cell] = m.shown[cell]
            out.fired[step], out.errors[step] = m.registers[FIRED], correct(m, history, step)
        for cell in range(len(m.shown)):
            out.boards[step, cell], out.grounds[step, cell] = m.shown[cell], m.ground[cell]
        out.shown[step] = shown_kinds(m)


def replay(machine: Machine, history: History) -> Replay:
    """It leaves the machine's board as it is after the last step."""
    errors, fired, shown = np.zeros((3, len(history.actions)), np.int64)
    out = Replay(errors, history.views.copy(), history.views.copy(), history.views.copy(), fired, shown)
    _replay(machine, history, out)
    return out


class Trial(NamedTuple):
    """The steps that edits are tried on."""

    first: int
    last: int
    board: Bytes  # before the first
    ground: Bytes
    expected: Ints  # after each step: the error that is taken to be still to come
    effort: int  # the work after which the other edits are given up
    competes: bool  # whether an edit must also beat those before it


@hot
def score(
    m: Machine, history: History, trial: Trial, edits: Ints, costs: Doubles, limit: float, scratch: Ints
) -> int:
    """Add each edit's error to its cost, or make that infinite once it reaches a limit. Returns the work done.

    An edit is a rule, and then the index of the one that it replaces. `scratch` has room for a board.
    """
    fields, bodies, m.registers[WORK] = m.rules.shape[1], NONE, 0
    for edit in range(len(edits)):
        slot, cost = edits[edit, fields], costs[edit] if m.registers[WORK] < trial.effort else np.inf
        redraws = lang.LOOK in (m.rules[slot, lang.EFFECT], edits[edit, lang.EFFECT])
        for turn in range(2 * (cost < limit)):  # an exchange puts the edit in, and a second takes it out
            for field in range(fields):
                m.rules[slot, field], edits[edit, field] = edits[edit, field], m.rules[slot, field]
            if turn:
                break
            prepare(m)
            m.registers[WORK] += m.words.size + UNSEEN
            fresh = redraws or bodies != m.registers[BODIES] or trial.competes
            if fresh:
                load(m, history, trial.first - 1, trial.board, trial.ground)
                bodies = NONE if redraws else m.registers[BODIES]
            source, target = (m.words, scratch) if fresh else (scratch, m.words)
            for row in range(len(source)):
                for word in range(source.shape[1]):
                    target[row, word] = source[row, word]
            for step in range(trial.first, trial.last + 1):
                if history.actions[step] == START:
                    start(m, history, step)
                    continue
                run(m, history.actions[step])
                cost += correct(m, history, step)
                if cost + trial.expected[step] >= limit:
                    cost = np.inf
                    break
        costs[edit] = cost if cost < limit else np.inf
        limit = min(limit, cost) if trial.competes else limit
    prepare(m)
    return int(m.registers[WORK])
