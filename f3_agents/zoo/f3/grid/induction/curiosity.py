"""What an action is worth as an experiment: how unlike its events are to those that have been tried."""

from typing import NamedTuple

from f3_agents.zoo.f3.grid.induction import language as lang
from f3_agents.zoo.f3.grid.induction.language import UNSEEN
from f3_agents.zoo.f3.grid.induction.machine import (
    BODIES,
    BODY,
    CELL,
    EVENT,
    FIRST,
    GROUND,
    HEADING,
    KIND,
    MOVER,
    SOLID,
    TRACED,
    WORD,
    Machine,
    run,
    stride_of,
)
from f3_agents.zoo.f3.grid.induction.replay import START, History, correct, shown_kinds, start
from f3_agents.zoo.f3.grid.keys import ARROWS
from f3_agents.zoo.f3.grid.kinds import NONE, OUTSIDE
from f3_envs.arrays import Doubles, Ints
from f3_envs.runtime.jit import hot, inlined

TABLE = 1 << 16
_MIX = 0x2545F4914F6CDD1D
VANISH = lang.DRAW + 1  # beside the events: the last of a kind goes out of sight
# The worth of an encounter that is new, and of a known one in a new context, from a new side or at a new cell.
NEW, IN_CONTEXT, FROM_SIDE, AT_CELL = 1.0, 0.2, 0.12, 0.04
FAR = 3  # cells, from which distances count as one
IN_PASSING = 0.15  # multiplies it for what a body only walks away from
FIRST_MOVE = 1.6  # and for a key, while nothing is known to move
UNFAMILIAR = 1.3  # and for a kind that no earlier level had
HARMLESS = 0.3  # and for a click, or ground that lets a body in, once it has been tried


class Experience(NamedTuple):
    tried: Ints  # a hash table of counts: of each encounter, and of its variants
    interest: Doubles  # by kind: less for scenery


@inlined
def _slot(key: int) -> int:
    return key * _MIX >> 40 & TABLE - 1


@hot
def encounter_slot(event: int, mover: int, kind: int) -> int:
    return _slot((event * 128 + mover + 1) * 128 + kind + 1)


@hot
def _weigh(tried: Ints, slot: int, variants: tuple[int, int, int], known: float, note: bool) -> float:
    """`variants` are the context, the side and the cell. The more have been tried, the less the next is worth."""
    worth = 0.0 if tried[slot] else NEW
    for index, weight in enumerate((IN_CONTEXT, FROM_SIDE, AT_CELL)):
        variant = _slot((variants[index] * _MIX >> 20 ^ variants[index]) * 4 * TABLE + 4 * slot + index)
        if not tried[variant]:
            worth = max(worth, known * weight / max(tried[slot], 1))
            tried[variant] = note
    tried[slot] += note and worth > 0
    return worth


@inlined
def _better(best: tuple[float, int], worth: float, kind: int) -> tuple[float, int]:
    return (worth, kind) if worth > best[0] else best


@hot
def appraise(
    m: Machine, experience: Experience, first: int, before: int, context: int, note: bool
) -> tuple[float, int]:
    """The worth of the action that was just run, and the kind that it tests most.

    `first` and `before` are the kinds that showed when the level began and before the action. With `note`, the
    action counts as tried from now on.
    """
    best, tried, obstacles = (0.0, UNSEEN), experience.tried, m.registers[SOLID] | m.registers[BODIES]
    for index in range(m.registers[TRACED]):
        row = m.trace[index]
        event, kind, cell, share, known = row[EVENT], row[KIND], row[CELL], 1.0, 1.0
        side = row[HEADING]
        if event == lang.LEAVE:
            share, side, kind = IN_PASSING, 0, UNSEEN
            while not obstacles >> kind & 1:  # the one in sight behind it
                side += 1
                kind = m.shown[cell - side * stride_of(m, row[HEADING])] + 0
            side, cell = min(side, FAR), 0
        elif event == lang.MEET:
            entered = index + 1 < m.registers[TRACED] and m.trace[index + 1, EVENT] == lang.ENTER
            known = HARMLESS if entered else 1.0
        elif event == lang.CLICK:
            known = HARMLESS
        if event in (lang.MEET, lang.LEAVE, lang.CLICK) and kind not in (UNSEEN, OUTSIDE):
            slot = encounter_slot(event, row[MOVER], kind)
            variants = (context, side, cell ^ first * (cell > 0))
            best = _better(
                best, share * experience.interest[kind] * _weigh(tried, slot, variants, known, note), kind
            )
        elif lang.PRESS <= event <= lang.USE and event != lang.RELEASE:
            slot, share = encounter_slot(event, side, kind), IN_PASSING if m.registers[BODIES] else FIRST_MOVE
            best = _better(
                best, share * _weigh(tried, slot, (context, 0, 0), HARMLESS, note), UNSEEN + 0 * kind
            )
        for cell in range(len(m.shown) * (event == lang.USE)):
            body = m.looks[BODY, m.shown[cell]]
            for side in range(NONE, ARROWS * (body != NONE) - (body == NONE)):
                kind = m.ground[cell] + 0 if side == NONE else m.shown[cell + stride_of(m, side)] + 0
                slot, variants = encounter_slot(event, body, kind), (context, int(side == NONE), cell ^ first)
                best = _better(
                    best, experience.interest[kind] * _weigh(tried, slot, variants, known, note), kind
                )
    after = shown_kinds(m)
    for kind in range(UNSEEN * (before & ~after != 0)):
        if (before & ~after) >> kind & 1:
            slot = encounter_slot(VANISH + 0 * kind, NONE + 0 * kind, kind)
            best = _better(best, _weigh(tried, slot, (first ^ after, 0, 0), HARMLESS, note), kind)
    return best


@inlined
def context_of(m: Machine) -> int:
    """A hash of the kinds of ground that are not as they were when the level began."""
    come, gone = 0, 0
    for word in range(m.words.shape[1]):
        for cell in range(WORD * word, WORD * word + WORD * (m.words[GROUND, word] != m.words[FIRST, word])):
            if m.ground[cell] != m.first[cell] and m.looks[BODY, m.first[cell]] == NONE:
                come, gone = come | 1 << m.ground[cell], gone | 1 << m.first[cell]
    return (come & ~(1 << UNSEEN)) * _MIX ^ gone


@hot
def recall(m: Machine, history: History, experience: Experience) -> None:
    """Note what each step of the history has tried, as the machine's program reads it."""
    first = 0 * len(m.shown)
    for step in range(len(history.actions)):
        if history.actions[step] == START:
            start(m, history, step)
            first = shown_kinds(m)
        else:
            before = shown_kinds(m)
            context = context_of(m)
            run(m, history.actions[step])
            correct(m, history, step)
            appraise(m, experience, first, before, context, first != 0)
