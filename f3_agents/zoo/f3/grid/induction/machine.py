"""The interpreter: what a program of rules makes of a board under one action.

Here and in the other kernels, `+ 0` and `0 * x` make a byte or a constant a plain integer. numba would otherwise
compile the callee once more for each type.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from f3_agents.zoo.f3.grid.induction import language as lang
from f3_agents.zoo.f3.grid.induction.language import ANY, UNSEEN, Rule
from f3_agents.zoo.f3.grid.keys import ARROWS, FIRST_CLICK, USE
from f3_agents.zoo.f3.grid.kinds import NONE, OUTSIDE
from f3_envs.arrays import Bytes, Ints
from f3_envs.runtime.jit import hot, inlined

MAX_TASKS = 256  # in one action. Rules that go on for longer are taken to be in a loop, which loses the game
MAX_TRACE = 64
RULE_COUNT, WIDTH, BODIES, DISGUISED, SUNK, BUSY, SOLID, TRACED, FIRED, LOST, WORK, REGISTERS = range(12)
CELL_WORK = 4  # for a cell that is matched against a rule. The unit is a word of the board that is read
WORD = 8  # cells that are compared at once
_ONES = 0x0101010101010101
SHOWN, GROUND, FIRST = range(3)  # the rows of `Machine.words`
BODY = 0  # with GROUND, those of `Machine.looks`
TRY, RETRY, GO = range(lang.DRAW + 1, lang.DRAW + 4)  # a step's stages, which wait on the stack with events
BY_KEY, STARTING, CONTINUING = range(3)  # which leg of a journey a step is
_TURNED = ((0, 1, 2, 3), (1, 0, 3, 2), (3, 2, 0, 1), (2, 3, 1, 0))  # by relative way and heading


class Event(NamedTuple):
    event: int
    mover: int
    kind: int
    cell: int
    heading: int
    leg: int
    reach: int


EVENT, MOVER, KIND, CELL, HEADING, LEG, REACH = range(len(Event._fields))


class Machine(NamedTuple):
    rules: Ints
    looks: Ints  # by the kind that shows: the body that it is or NONE, and any ground that it implies
    shown: Bytes  # by cell
    ground: Bytes
    first: Bytes  # what showed when the level began
    words: Ints  # those three as rows of words
    stack: Ints  # of events
    trace: Ints  # the last action's events
    matches: Ints  # an event's: pairs of a rule and a cell. Between actions it is free for other lists
    registers: Ints


def make_machine(cells: int) -> Machine:
    """For boards of so many cells, which fill whole words."""
    shown, ground, first = board = np.zeros((3, cells), np.uint8)
    rules = np.zeros((lang.MAX_RULES + 1, len(Rule._fields)), np.int64)
    stack, trace = (np.zeros((rows, len(Event._fields)), np.int64) for rows in (MAX_TASKS, MAX_TRACE))
    looks, matches = np.zeros((2, UNSEEN + 1), np.int64), np.zeros((cells, 2), np.int64)
    registers = np.zeros(REGISTERS, np.int64)
    return Machine(rules, looks, shown, ground, first, board.view(np.int64), stack, trace, matches, registers)


def install(machine: Machine, rules: Sequence[Rule]) -> None:
    """An empty rule follows them, for an edit to fill."""
    machine.rules[: len(rules) + 1] = [*rules, lang.NO_RULE]
    machine.registers[RULE_COUNT] = len(rules) + 1
    prepare(machine)


@hot
def prepare(m: Machine) -> None:
    """Work out from the rules which kinds are bodies, which end a glide, and which block the sight."""
    for kind in range(UNSEEN + 1):
        m.looks[BODY, kind], m.looks[GROUND, kind] = NONE, UNSEEN
    bodies, disguised, sunk, busy, solid = 0, 0, 0, 0, 1 << OUTSIDE
    for index in range(m.registers[RULE_COUNT]):
        rule = m.rules[index]
        effect, kind, old = rule[lang.EFFECT], rule[lang.KIND], rule[lang.OLD]
        if lang.MOVE <= effect <= lang.SEND and old != ANY:
            m.looks[BODY, old] = old
            bodies |= 1 << old
        if effect == lang.LOOK:
            look = rule[lang.NEW]
            m.looks[GROUND, look] = kind if m.looks[BODY, look] == NONE else UNSEEN
            m.looks[BODY, look] = rule[lang.MOVER]
            disguised |= 1 << rule[lang.MOVER]
        if effect == lang.BENEATH:
            sunk |= 1 << rule[lang.MOVER]
        if effect == lang.SWAP:
            busy |= 1 << old | 1 << rule[lang.NEW]
        if kind != ANY:
            busy |= 1 << kind
            solid |= (effect == lang.STOP and rule[lang.TEST] == lang.ALWAYS) << kind
    m.registers[BODIES], m.registers[DISGUISED], m.registers[SUNK] = bodies, disguised, sunk
    m.registers[BUSY], m.registers[SOLID] = busy, solid


@inlined
def _where(word: int, kind: int) -> int:
    """A bit for each cell of a word that is of this kind. Kinds leave the top bit of a byte free."""
    return ~((word ^ kind * _ONES) + 0x7F * _ONES) >> 7 & _ONES


@inlined
def stride_of(m: Machine, heading: int) -> int:
    return 0 if heading == NONE else int((m.registers[WIDTH] if heading < 2 else 1) * (heading % 2 * 2 - 1))


@inlined
def _turned(way: int, heading: int) -> int:
    return way if way < lang.ONWARD else NONE if heading == NONE else _TURNED[way - lang.ONWARD][heading]


@inlined
def _holds(m: Machine, cell: int, kind: int) -> bool:
    return bool((m.ground[cell] == kind) | (m.looks[BODY, m.shown[cell]] == kind))


@inlined
def _put(m: Machine, cell: int, body: int) -> None:
    m.shown[cell] = body
    for index in range(m.registers[RULE_COUNT] * (m.registers[DISGUISED] >> body & 1)):
        rule = m.rules[index]
        if rule[lang.EFFECT] == lang.LOOK and rule[lang.MOVER] == body and rule[lang.KIND] == m.ground[cell]:
            m.shown[cell] = rule[lang.NEW]


@inlined
def _push(m: Machine, depth: int, task: Event) -> int:
    if depth == MAX_TASKS:
        return depth
    for field in range(len(task)):
        m.stack[depth, field] = task[field]
    return depth + 1


@hot
def _passes(m: Machine, index: int, event: Event, cell: int) -> bool:
    """A rule's tests: those of the event if `cell` is NONE, and else those of that cell."""
    for field in (lang.TEST, lang.SECOND_TEST):
        test, tested = abs(m.rules[index, field]), m.rules[index, field + 1]
        if test == lang.ALWAYS or (test >= lang.NEXT_TO) == (cell == NONE):
            continue
        found = False
        m.registers[WORK] += m.words.shape[1] * (lang.SHOWS <= test < lang.NEXT_TO)
        if test == lang.HEADING:
            found = event.heading == tested
        elif test == lang.DIRECT:
            found = event.leg == BY_KEY
        elif test == lang.SHOWS:
            for word in range(m.words.shape[1]):
                found |= _where(m.words[SHOWN, word], tested) != 0
        elif test < lang.NEXT_TO:
            layer = FIRST if test == lang.APPEARED else SHOWN
            for word in range(m.words.shape[1]):
                cells = _where(m.words[GROUND, word], tested) & ~_where(m.words[layer, word], tested)
                for byte in range(WORD * (cells != 0)):  # ground that a body hid at first has not appeared
                    was_hidden = layer == FIRST and m.looks[BODY, m.first[WORD * word + byte]] != NONE
                    found |= cells >> 8 * byte & 1 != 0 and not was_hidden
        elif test == lang.HOLDS:
            found = _holds(m, cell, tested)
        else:
            for heading in range(ARROWS):
                if test == lang.NEXT_TO or heading == event.heading:
                    found |= _holds(m, cell + stride_of(m, heading), tested)
        if found != (m.rules[index, field] > 0):
            return False
    return True


@inlined
def _lies_in(m: Machine, place: int, event: Event, cell: int) -> bool:
    width = m.registers[WIDTH]
    if place <= lang.EVERYWHERE or place >= lang.FIRST:
        return True
    if place <= lang.IN_SIGHT_BEHIND:
        stride = stride_of(m, event.heading) * (1 - place % 2 * 2)
        other = event.cell + stride
        while stride and place >= lang.IN_SIGHT_AHEAD and other != cell:
            if m.registers[SOLID] >> m.shown[other] & 1 or m.looks[BODY, m.shown[other]] != NONE:
                break
            other += stride
        return other == cell
    rows, columns = abs(cell // width - event.cell // width), abs(cell % width - event.cell % width)
    within = (
        rows + columns > 0,
        rows * columns == 0,
        rows == 0,
        columns == 0,
        rows + columns <= 1,
        rows + columns == 1,
        max(rows, columns) <= 1,
    )
    return bool(within[place - lang.OTHERS])


@inlined
def _nth(m: Machine, skipped: int, old: int, new: int) -> int:
    for cell in range(len(m.first)):
        skipped -= m.first[cell] in (old, new)
        if skipped < 0:
            return cell
    return 0  # which is outside


@inlined
def _add(m: Machine, index: int, event: Event, cell: int, twin: int, count: int) -> int:
    """List a cell as a match for a rule, if it is one."""
    old = m.rules[index, lang.OLD]
    m.registers[WORK] += CELL_WORK
    if not (old == ANY or _holds(m, cell, old) or _holds(m, cell, twin)) or count == len(m.matches):
        return count
    if m.shown[cell] == OUTSIDE or not _lies_in(m, m.rules[index, lang.PLACE], event, cell):
        return count
    if m.rules[index, lang.TEST] != lang.ALWAYS and not _passes(m, index, event, cell):
        return count
    m.matches[count, 0], m.matches[count, 1] = index, cell
    return count + 1


@inlined
def _match(m: Machine, event: Event) -> int:
    """Fill `matches`, before any effect. A rule that swaps two kinds treats them alike."""
    count = 0
    m.registers[WORK] += m.registers[RULE_COUNT] + 2 * CELL_WORK
    for index in range(m.registers[RULE_COUNT]):
        if m.rules[index, lang.EVENT] != event.event:
            continue
        rule = m.rules[index]
        kind, old, place = rule[lang.KIND], rule[lang.OLD], rule[lang.PLACE]
        twin = rule[lang.NEW] if rule[lang.EFFECT] == lang.SWAP else old
        is_about = kind in (ANY, event.kind) or (kind in (old, twin) and event.kind in (old, twin))
        if not is_about or rule[lang.MOVER] not in (ANY, event.mover) or rule[lang.EFFECT] == lang.STEER:
            continue
        if rule[lang.TEST] != lang.ALWAYS and not _passes(m, index, event, NONE + 0 * index):
            continue
        if place == lang.HERE or place >= lang.FIRST:
            cell = event.cell if place == lang.HERE else _nth(m, place - lang.FIRST, old, rule[lang.NEW])
            count = _add(m, index, event, cell, twin, count)
            continue
        start, disguised = count, m.registers[DISGUISED] >> old & 1
        m.registers[WORK] += m.words.shape[1]
        for word in range(m.words.shape[1]):
            shown, ground = m.words[SHOWN, word], m.words[GROUND, word]
            found = _where(shown, old) | _where(ground, old) | (shown ^ ground) * disguised
            found |= _where(shown, twin) | _where(ground, twin)
            for cell in range(WORD * word, WORD * word + WORD * (found != 0)):
                if found >> 8 * (cell % WORD) & 0xFF:
                    count = _add(m, index, event, cell, twin, count)
        if rule[lang.EFFECT] == lang.MOVE and stride_of(m, _turned(rule[lang.WAY], event.heading)) > 0:
            for k in range((count - start) // 2):  # so that the foremost body goes first
                m.matches[start + k, 1], m.matches[count - 1 - k, 1] = (
                    m.matches[count - 1 - k, 1],
                    m.matches[start + k, 1],
                )
    return count


@inlined
def _turn(m: Machine, cell: int, old: int, new: int) -> None:
    body = m.looks[BODY, m.shown[cell]]
    if m.looks[BODY, new] != NONE:
        m.ground[cell] = m.ground[cell] if body != NONE else UNSEEN
        _put(m, cell, new)
    else:
        m.shown[cell] = m.ground[cell] = new
        if body not in (NONE, old) and old != ANY:
            _put(m, cell, body)


@inlined
def _carry(m: Machine, cell: int, target: int) -> None:
    body, m.shown[cell] = m.looks[BODY, m.shown[cell]], m.ground[cell]
    _put(m, target, body)


@inlined
def _fire(m: Machine, event: Event, depth: int) -> int:
    """Moves go on the stack, and other effects take place at once. Returns the stack's depth."""
    waiting = depth - 1  # at a MEET, this is the mover's step
    for match in range(_match(m, event) - 1, -1, -1):
        index, cell = m.matches[match, 0], m.matches[match, 1]
        rule = m.rules[index]
        effect, old, new = rule[lang.EFFECT], rule[lang.OLD], rule[lang.NEW]
        m.registers[FIRED] |= 1 << index
        if effect == lang.STOP:
            m.stack[waiting, EVENT] = lang.NEVER
        elif effect == lang.LOSE:
            m.registers[LOST] = True
        elif effect >= lang.TURN:
            if effect == lang.SWAP and not _holds(m, cell, old):
                old, new = new, old
            _turn(m, cell, old, new)
        elif m.looks[BODY, m.shown[cell]] != NONE:
            leg = BY_KEY if event.event <= lang.RELEASE else STARTING
            leg = CONTINUING if event.event == lang.ENTER and cell == event.cell else leg
            reach, heading = rule[lang.REACH], _turned(rule[lang.WAY], event.heading)
            if effect == lang.SEND:
                target = (cell + 1) % len(m.shown)
                while target != cell and m.shown[target] != new:
                    target = (target + 1) % len(m.shown)
                if target == cell or m.looks[BODY, new] != NONE:
                    continue
                _carry(m, cell, target)
                cell = target
            if reach and heading != NONE:
                depth = _push(m, depth, Event(TRY, ANY, ANY, cell, heading, leg, reach))
    return depth


@inlined
def _landing(m: Machine, step: Event) -> int:
    cell = step.cell
    for _ in range(1 if step.reach == lang.GLIDE else step.reach):
        cell += stride_of(m, step.heading)
        if m.shown[cell] == OUTSIDE:
            return NONE
    return cell


@hot
def run(m: Machine, action: int) -> None:
    """Apply an action to the board. The registers then say which rules fired, and whether the game is lost."""
    m.registers[TRACED] = m.registers[FIRED] = m.registers[LOST] = 0
    heading, cell = action if action < ARROWS else NONE, max(action - FIRST_CLICK, 0)
    for index in range(m.registers[RULE_COUNT] * (action < ARROWS)):
        pressed = Event(lang.PRESS, ANY, ANY, cell, action, BY_KEY, 0)
        if m.rules[index, lang.EFFECT] == lang.STEER and _passes(m, index, pressed, NONE + 0 * index):
            heading = _turned(m.rules[index, lang.WAY], action)
            m.registers[FIRED] |= 1 << index
    depth = _push(m, 0 * action, Event(lang.AFTER, ANY, ANY, cell, heading, BY_KEY, 0))
    if action < ARROWS:
        depth = _push(m, depth, Event(lang.RELEASE, ANY, ANY, cell, heading, BY_KEY, 0))
    first = lang.PRESS if action < ARROWS else lang.USE if action == USE else lang.CLICK
    clicked = m.shown[cell] + 0 if first == lang.CLICK else ANY
    depth = _push(m, depth, Event(first, ANY, clicked, cell, heading, BY_KEY, 0))
    for _ in range(MAX_TASKS):
        if depth == 0 or m.registers[LOST]:
            break
        depth -= 1
        row = m.stack[depth]
        event = Event(row[EVENT], row[MOVER], row[KIND], row[CELL], row[HEADING], row[LEG], row[REACH])
        stage, _, _, cell, heading, leg, reach = event
        if stage >= TRY:
            body, target = m.looks[BODY, m.shown[cell]], _landing(m, event)
            if body == NONE or target == NONE:
                continue
            obstacle, ground = m.looks[BODY, m.shown[target]], m.ground[target] + 0
            if stage != TRY and obstacle != NONE:
                continue
            if stage != GO:  # a body meets another, and if that gives way then the ground beneath
                row[EVENT], depth = GO if obstacle == NONE else RETRY, depth + 1
                event = Event(
                    lang.MEET, body, ground if obstacle == NONE else obstacle, target, heading, leg, 0
                )
            else:
                _carry(m, cell, target)
                if leg != CONTINUING:
                    depth = _push(
                        m, depth, Event(lang.LEAVE, body, m.ground[cell] + 0, cell, heading, leg, 0)
                    )
                if reach == lang.GLIDE and not m.registers[BUSY] >> ground & 1:
                    depth = _push(m, depth, Event(TRY, ANY, ANY, target, heading, CONTINUING, reach))
                event = Event(lang.ENTER, body, ground, target, heading, leg, 0)
        if stage != lang.NEVER:
            if m.registers[TRACED] < MAX_TRACE:
                for field in range(len(event)):
                    m.trace[m.registers[TRACED], field] = event[field]
                m.registers[TRACED] += 1
            depth = _fire(m, event, depth)
    m.registers[LOST] |= depth > 0
