"""From rules to the tables of a model, with what is assumed where there is no rule yet."""

from typing import NamedTuple

import numpy as np

from f3_agents.zoo.f3.dynamics import ARROWS, ON_CLICK, ON_ENTER, ON_PUSH, ON_USE, Model, advance
from f3_agents.zoo.f3.kinds import KINDS, NONE, OUTSIDE, kinds_in
from f3_agents.zoo.f3.memory import Memory
from f3_agents.zoo.f3.rules import BLOCK, CARRY, HEADINGS, PASS, PUSH, STUCK, UNKNOWN, Topic
from f3_agents.zoo.f3.scene import Scene, Situation
from f3_envs.arrays import Array, Bools, Bytes, Ints

_SAME = np.arange(KINDS, dtype=np.uint8)
_TRIGGERS = {
    Topic.ENTER_TURNS: ON_ENTER,
    Topic.CLICK_TURNS: ON_CLICK,
    Topic.USE_TURNS: ON_USE,
    Topic.PUSH_TURNS: ON_PUSH,
}


class Prediction(NamedTuple):
    after: Situation
    trust: int
    met: int
    rested: int
    has_effect: bool


def predict(model: Model, before: Situation, action: int, bold: bool = False) -> Prediction:
    ground = before.ground.copy()
    at, trust, met, rested, changed = advance(model, ground, kinds_in(ground), before.at, action, bold)
    return Prediction(Situation(ground, at), trust, met, rested, changed or at != before.at)


def _table(memory: Memory, topic: Topic, table: Array) -> Array:
    for kind, _, answer in memory.about(topic):
        table[kind] = answer
    return table


def _pushing(memory: Memory, enter: Ints, leaves: Ints) -> Ints:
    """The table of pushes. What a pushed thing turns into is taken to be the same thing on other ground."""
    onto = np.full((KINDS, KINDS), NONE)
    floor, pushes = memory.get(Topic.FLOOR), memory.about(Topic.ONTO)
    moved = [
        (kind, ground, result) for kind, ground, result in pushes if result != STUCK and enter[kind] == PUSH
    ]
    for kind, ground, result in moved:
        if enter[ground] == UNKNOWN:
            enter[ground] = PASS
        if result not in (kind, floor) and enter[result] == UNKNOWN:
            enter[result], leaves[result] = PUSH, memory.get(Topic.LEAVES, result, default=ground)
    for kind in (enter == PUSH).nonzero()[0].tolist():
        if floor != NONE:
            onto[kind, floor] = kind
            leaves[kind] = floor if leaves[kind] == kind else leaves[kind]
    for _, ground, result in moved:
        onto[enter == PUSH, ground] = result
    onto[:, (enter == BLOCK) | (enter == PUSH)] = STUCK
    for kind, ground, result in pushes:
        onto[kind, ground] = result
    onto[:, OUTSIDE] = STUCK
    return onto


def _reach(memory: Memory) -> Ints:
    """A click's neighbourhood is taken to be symmetric, except where it has been seen not to be."""
    known = {(row, column): answer for row, column, answer in memory.about(Topic.REACHES)}
    mirrored = {
        offset
        for (row, column), reached in known.items()
        if reached
        for a in (row, -row)
        for b in (column, -column)
        for offset in ((a, b), (b, a))
    }
    return np.array(sorted(o for o in mirrored if known.get(o, True)), np.int64).reshape(-1, 2)


def _recolouring(memory: Memory) -> tuple[Bools, Bytes]:
    """Which kinds recolour their surroundings, and into what. With no avatar, that is taken to be a toggle."""
    local, cycle = np.zeros(KINDS, bool), _SAME.copy()
    for kind, _, result in memory.about(Topic.CYCLE) if memory.get(Topic.AVATAR) == NONE else ():
        if memory.get(Topic.LOCAL, kind) == 1 or memory.get(Topic.LOCAL, result) == 1:
            local[[kind, result]] = True
        cycle[result] = kind
    return _table(memory, Topic.LOCAL, local), _table(memory, Topic.CYCLE, cycle)


def _links(scene: Scene, enter: Ints) -> Ints:
    """A carrier leads to the only exit not yet accounted for, and a pair of one kind works both ways."""
    ground = scene.now.ground
    links = np.full(len(ground), NONE)
    for cell, end in scene.links.items():
        if ground[cell] == ground[end]:
            links[end] = cell
    links[list(scene.links)] = list(scene.links.values())
    for kind, _, exit_kind in scene.memory.about(Topic.EXIT):
        exits = [cell for cell in (ground == exit_kind).nonzero()[0].tolist() if cell not in links]
        for cell in (
            ((ground == kind) & (links == NONE)).nonzero()[0].tolist() if enter[kind] == CARRY else ()
        ):
            if len(others := [end for end in exits if end != cell]) == 1:
                links[cell] = others[0]
    return links


def surroundings(scene: Scene, cycle: Bytes, cell: int) -> int:
    """The set of kinds next to a cell, apart from those that clicks recolour."""
    return sum({1 << kind for kind in scene.neighbours(scene.now.ground, cell) if cycle[kind] == kind})


def build(scene: Scene) -> Model:
    memory = scene.memory
    enter = _table(memory, Topic.ENTER, np.full(KINDS, UNKNOWN))
    enter[OUTSIDE] = BLOCK
    if (floor := memory.get(Topic.FLOOR)) != NONE and enter[floor] == UNKNOWN:
        enter[floor] = PASS
    leaves = _table(memory, Topic.LEAVES, np.arange(KINDS))
    onto = _pushing(memory, enter, leaves)
    needs_gone = np.zeros(KINDS, np.int64)
    for kind in memory.suspects:
        suspects = memory.needs_gone(kind)
        needs_gone[kind] = suspects & -suspects  # one at a time, so that a wrong one is found out
    turns = np.tile(_SAME, (len(_TRIGGERS), KINDS, 1))
    for topic, trigger in _TRIGGERS.items():
        for kind, other, result in memory.about(topic):
            turns[trigger, kind, other] = result
    local, cycle = _recolouring(memory)
    use = _table(memory, Topic.USE, _SAME.copy())
    # The ring of OUTSIDE cells is all that keeps compiled code within the ground, so no rule may change it.
    turns[:, :, OUTSIDE] = cycle[OUTSIDE] = use[OUTSIDE] = OUTSIDE
    inert = scene.inert.copy()
    if dead := {mask for mask, _, works in memory.about(Topic.BESIDE) if not works}:
        for cell in local[scene.now.ground].nonzero()[0].tolist():
            inert[cell] |= surroundings(scene, cycle, cell) in dead
    usable = np.array([scene.is_object(kind) for kind in range(KINDS)])
    headings = [HEADINGS[memory.get(Topic.CONTROL, arrow, default=arrow)] for arrow in range(ARROWS)]
    return Model(
        enter=enter,
        slides=_table(memory, Topic.SLIDES, np.zeros(KINDS, bool)),
        rolls=_table(memory, Topic.ROLLS, np.zeros(KINDS, bool)),
        leaves=leaves,
        needs_gone=needs_gone,
        onto=onto,
        turns=turns,
        triggers=(turns != _SAME).any(axis=2),
        local=local,
        cycle=cycle,
        use=use,
        usable=usable,
        links=_links(scene, enter),
        walls=scene.walls,
        jumps=scene.jumps,
        beneath=scene.beneath,
        inert=inert,
        reach=_reach(memory),
        strides=np.array([row * scene.width + column for row, column in headings]),
        width=scene.width,
        slide_limit=memory.get(Topic.SLIDE_LIMIT, default=0),
    )
