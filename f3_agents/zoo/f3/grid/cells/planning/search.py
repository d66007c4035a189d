"""Breadth-first search in the learned model: the way to a goal, and to everything that could be tested."""

from typing import NamedTuple

import numpy as np

from f3_agents.zoo.f3.grid.cells.dynamics import KNOWN, UNTESTED, UNTESTED_PUSH, Model, advance
from f3_agents.zoo.f3.grid.cells.keys import ARROWS, USE
from f3_agents.zoo.f3.grid.cells.kinds import KINDS, NONE, kinds_in
from f3_agents.zoo.f3.grid.cells.rules import PUSH
from f3_envs.arrays import Array, Bytes, Ints
from f3_envs.runtime.jit import hot, kernel

GROUND_BYTES = 24_000_000  # for the distinct grounds of one search
PARENT, ACTION, GROUND, AT, DEPTH = range(5)  # a node's fields
GOAL_KIND, GOAL_GONE = range(2)  # a goal's: the kind to rest on or NONE, and the kinds that must be gone


class Survey(NamedTuple):
    """What a search found. Each finding is the node at which its shortest path ends, or NONE."""

    nodes: Array
    goal: int
    closest: int  # has the fewest cells of the kinds that a goal needs gone
    complete: bool  # no limit cut it short
    meets: Ints  # by cell: moves into it, while it is as it is now
    untested: Ints  # by kind: moves into it, with an unknown result
    pushes: Ints  # by pair of kinds: a push that is untested, or believed to fail
    uses: Ints  # by kind: the interact key
    rests: Ints  # by kind: comes to rest on it
    clears: Ints  # by kind: none of it is left
    steps: int

    def path(self, node: int) -> list[int]:
        actions = []
        while node:
            actions.append(self.nodes.item(node, ACTION))
            node = self.nodes.item(node, PARENT)
        return actions[::-1]


@hot
def _intern(words: Ints, grounds: Ints, table: Ints, count: int) -> int:
    """The number of this ground among those seen, which is `count` if it is new."""
    code = 0
    for word in words:
        code = (code ^ word) * 0x2545F4914F6CDD1D
        code ^= code >> 29
    slot = code & len(table) - 1
    while table[slot] != NONE:
        difference = 0
        for k in range(len(words)):
            difference |= grounds[table[slot], k] ^ words[k]
        if not difference:
            return int(table[slot])
        slot = slot + 1 & len(table) - 1
    table[slot] = count
    _copy(words, grounds[count])
    return count


@hot
def _copy(source: Ints, target: Ints) -> None:
    for k in range(len(source)):
        target[k] = source[k]


@hot
def _first(findings: Ints, index: int, node: int) -> bool:
    if findings[index] != NONE:
        return False
    findings[index] = node
    return True


@hot
def _remaining(ground: Bytes, goals: Ints) -> int:
    count = kinds = 0
    for k in range(len(goals)):
        kinds |= goals[k, GOAL_GONE]
    for kind in ground:
        count += kinds >> kind & 1
    return count


@kernel
def survey(model: Model, start: Bytes, at: int, actions: Ints, goals: Ints, limit: int) -> Survey:
    """Search until a goal is reached, nothing is left, or `limit` steps are simulated."""
    size, span = len(start), (len(start) + 7) // 8
    room = min(limit + 2, GROUND_BYTES // size)
    # Most moves leave the ground as it is, so a node holds only its ground's number.
    grounds, present = np.empty((room, span), np.int64), np.empty(room, np.int64)
    seen, nodes = np.empty((room, size), np.bool_), np.empty((limit + len(actions) + 1, DEPTH + 1), np.int32)
    table = np.full(1 << int(np.log2(room) + 2), NONE, np.int64)
    words = np.zeros(span, np.int64)
    ground = words.view(np.uint8)[:size]
    for cell in range(size):
        ground[cell] = start[cell]
    zero = 0 * at  # with constants for arguments, numba would compile each callee once more
    _intern(words, grounds, table, zero)
    present[0], seen[0], nodes[0] = kinds_in(start), False, 0
    seen[0, at], nodes[0, AT] = True, at
    meets, pushes = np.full(size, NONE, np.int64), np.full(KINDS * KINDS, NONE, np.int64)
    untested, uses = np.full(KINDS, NONE, np.int64), np.full(KINDS, NONE, np.int64)
    rests, clears = np.full(KINDS, NONE, np.int64), np.full(KINDS, NONE, np.int64)
    head, tail, count, loaded, steps, goal = 0, zero + 1, zero + 1, 0, 0, NONE
    closest, fewest, bold = NONE, _remaining(start, goals), zero != 0
    while head < tail and goal == NONE and steps < limit and count + len(actions) < room:
        source, origin = nodes[head, GROUND] + 0, nodes[head, AT] + 0  # adding 0 widens them
        for action in actions if source != NONE else actions[:0]:
            if loaded != source:
                _copy(grounds[source], words)
            at, trust, met, rested, changed = advance(model, ground, present[source], origin, action, bold)
            steps, target, loaded, keep = steps + 1, source, NONE if changed else source, False
            was = grounds[source].view(np.uint8)[met]
            if action < ARROWS and was == start[met]:
                keep |= _first(meets, met, tail)
            if action == USE:
                keep |= _first(uses, was, tail)
            if trust == UNTESTED:
                keep |= _first(untested, was, tail)
            elif trust == UNTESTED_PUSH or (action < ARROWS and model.enter[was] == PUSH and at != met):
                keep |= _first(pushes, was * KINDS + ground[met + model.strides[action]], tail)
            elif trust == KNOWN:
                if changed:
                    target = _intern(words, grounds, table, count)
                    if target == count:
                        present[count], seen[count] = kinds_in(ground), False
                        count += 1
                        left = _remaining(ground, goals)
                        if left < fewest:
                            closest, fewest = tail, left
                        for kind in range(KINDS if present[0] & ~present[target] else 0):
                            if (present[0] & ~present[target]) >> kind & 1:
                                _first(clears, kind, tail)
                if rested != NONE:
                    keep |= _first(rests, rested, tail)
                for k in range(len(goals) if changed or rested != NONE else 0):
                    if goals[k, GOAL_KIND] in (NONE, rested) and not present[target] & goals[k, GOAL_GONE]:
                        goal, keep = tail, True
            fresh = trust == KNOWN and not seen[target, at]
            if fresh or keep:
                seen[target, at] |= fresh
                nodes[tail, PARENT], nodes[tail, ACTION], nodes[tail, AT] = head, action, at
                nodes[tail, GROUND], nodes[tail, DEPTH] = target if fresh else NONE, nodes[head, DEPTH] + 1
                tail += 1
            if goal != NONE:
                break
        head += 1
    return Survey(
        nodes[:tail], goal, closest, head == tail, meets, untested, pushes, uses, rests, clears, steps
    )
