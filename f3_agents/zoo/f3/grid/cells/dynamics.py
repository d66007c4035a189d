"""The learned model: rules as tables, and what they predict for one action."""

from typing import NamedTuple

from f3_agents.zoo.f3.grid.cells.keys import FIRST_CLICK, USE
from f3_agents.zoo.f3.grid.cells.kinds import NONE, OUTSIDE
from f3_agents.zoo.f3.grid.cells.rules import BLOCK, CARRY, KILL, PUSH, STUCK, UNKNOWN
from f3_envs.arrays import Bools, Bytes, Ints
from f3_envs.runtime.jit import hot

ON_ENTER, ON_CLICK, ON_USE, ON_PUSH, TRIGGERS = range(5)
KNOWN, UNTESTED, UNTESTED_PUSH, FATAL = range(4)  # how far a prediction can be trusted
ROWS, COLUMNS = range(2)  # the fields of `Model.reach`
NOWHERE = 0  # the avatar's cell when there is none


class Model(NamedTuple):
    # By kind:
    enter: Ints
    slides: Bools
    rolls: Bools
    leaves: Ints
    needs_gone: Ints
    onto: Ints  # [pushed, onto]
    turns: Bytes  # [trigger, kind, other kind]
    triggers: Bools  # [trigger, kind]: whether that row of `turns` does anything
    local: Bools
    cycle: Bytes
    use: Bytes
    usable: Bools  # whether the interact key could mean this kind
    # By cell, for this level:
    links: Ints  # where the cell carries the avatar, if known
    walls: Bools  # [cell, arrow]: whether that way into it is shut, whatever the rules say
    jumps: Ints  # [cell, arrow]: where that move ends, whatever the rules say
    beneath: Ints  # the last fixed kind seen there
    inert: Bools  # whether it ignores clicks
    # Geometry:
    reach: Ints  # rows and columns, from a click, of the cells that it recolours
    strides: Ints
    width: int
    slide_limit: int


class Outcome(NamedTuple):
    at: int  # the avatar's cell
    trust: int
    met: int  # the last cell that the action met
    rested: int  # the kind that the avatar came to rest on, or NONE
    changed: bool  # whether the ground did


@hot
def _turn_all(model: Model, ground: Bytes, trigger: int, kind: int) -> bool:
    changed = False
    if model.triggers[trigger, kind]:
        for cell in range(len(ground)):
            new = model.turns[trigger, kind, ground[cell]]
            changed |= new != ground[cell]
            ground[cell] = new
    return changed


@hot
def _click(model: Model, ground: Bytes, cell: int) -> bool:
    if model.inert[cell]:
        return False
    kind, changed = ground[cell], False
    if model.local[kind]:
        for k in range(len(model.reach)):
            row = cell // model.width + model.reach[k, ROWS]
            column = cell % model.width + model.reach[k, COLUMNS]
            if 0 <= row < len(ground) // model.width and 0 <= column < model.width:
                other = row * model.width + column
                changed |= model.cycle[ground[other]] != ground[other]
                ground[other] = model.cycle[ground[other]]
    return _turn_all(model, ground, ON_CLICK, kind) or changed


@hot
def within_reach(model: Model, ground: Bytes, at: int) -> int:
    """The cell that the interact key is taken to mean: an object underfoot, or else one alongside."""
    if at != NOWHERE:
        for cell in (at, at - model.width, at + model.width, at - 1, at + 1):
            if model.usable[ground[cell]]:
                return cell
    return at


@hot
def _push(model: Model, ground: Bytes, cell: int, stride: int, bold: bool) -> int:
    """Move the thing on `cell`. Returns what it became, STUCK, or NONE if that is untested."""
    kind, end = ground[cell], cell + stride
    result = model.onto[kind, ground[end]]
    if result == NONE and bold:
        result = kind + 0
    while result >= 0 and model.rolls[kind] and model.onto[kind, ground[end + stride]] >= 0:
        end += stride
        result = model.onto[kind, ground[end]]
    if result >= 0:
        onto, ground[end] = ground[end], result
        ground[cell] = model.leaves[kind] if model.beneath[cell] == NONE else model.beneath[cell]
        _turn_all(model, ground, ON_PUSH, onto)
    return int(result)


@hot
def _move(model: Model, ground: Bytes, present: int, at: int, arrow: int, bold: bool) -> Outcome:
    stride, rested, changed = model.strides[arrow], NONE, False
    if model.jumps[at, arrow] != NONE:
        return Outcome(model.jumps[at, arrow], KNOWN, at + stride, ground[model.jumps[at, arrow]] + 0, False)
    last = at + stride * model.slide_limit
    while True:
        cell = at + stride
        kind = ground[cell] + 0
        rule = model.enter[kind]
        if kind == OUTSIDE or model.walls[cell, arrow]:
            return Outcome(at, KNOWN, cell, rested, changed)
        if (rule == BLOCK or present & model.needs_gone[kind]) and not (bold and rested == NONE):
            return Outcome(at, KNOWN, cell, rested, changed)
        if rule == UNKNOWN and not bold:
            return Outcome(at, UNTESTED, cell, rested, changed)
        if rule == KILL:
            return Outcome(at, FATAL, cell, rested, changed)
        if rule == PUSH:
            result = _push(model, ground, cell, stride, bold)
            if result == STUCK:
                return Outcome(at, KNOWN, cell, rested, changed)
            if result == NONE:
                return Outcome(at, UNTESTED_PUSH, cell, rested, changed)
            return Outcome(cell, KNOWN, cell, ground[cell] + 0, True)
        if rule == CARRY:
            if model.links[cell] == NONE:
                return Outcome(at, UNTESTED, cell, rested, changed)
            return Outcome(model.links[cell], KNOWN, cell, ground[model.links[cell]] + 0, changed)
        at, rested = cell, kind
        changed |= model.leaves[kind] != kind
        ground[cell] = model.leaves[kind]
        changed |= _turn_all(model, ground, ON_ENTER, kind)
        if not model.slides[kind] or at == last:
            return Outcome(at, KNOWN, cell, rested, changed)


@hot
def advance(model: Model, ground: Bytes, present: int, at: int, action: int, bold: bool) -> Outcome:
    """Apply an action to `ground`, the cells without the avatar, whose set of kinds is `present`.

    A `bold` prediction takes whatever is untested to give way.
    """
    if action >= FIRST_CLICK:
        return Outcome(at, KNOWN, action - FIRST_CLICK, NONE, _click(model, ground, action - FIRST_CLICK))
    if action == USE:
        cell = within_reach(model, ground, at)
        kind = ground[cell]
        ground[cell] = model.use[kind]
        return Outcome(
            at, KNOWN, cell, NONE, _turn_all(model, ground, ON_USE, kind) or model.use[kind] != kind
        )
    if at == NOWHERE:
        return Outcome(at, KNOWN, at, NONE, False)
    return _move(model, ground, present, at, action, bold)
