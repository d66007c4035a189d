"""Breadth-first search in a program, for the way to a goal and for the best experiment."""

from typing import NamedTuple

import numpy as np

from f3_agents.zoo.f3.grid.cells.keys import FIRST_CLICK
from f3_agents.zoo.f3.grid.cells.kinds import NONE, OUTSIDE
from f3_agents.zoo.f3.grid.induction.curiosity import NEW, Experience, appraise, context_of
from f3_agents.zoo.f3.grid.induction.goals import holds
from f3_agents.zoo.f3.grid.induction.machine import BUSY, LOST, Machine, run
from f3_agents.zoo.f3.grid.induction.replay import START, shown_kinds
from f3_envs.arrays import Ints
from f3_envs.runtime.jit import hot, inlined

_MIX = 0x2545F4914F6CDD1D
PARENT, ACTION, DEPTH, END = range(4)  # a node's fields. Its differences from the root end there in the pool
WORDS_A_NODE = 8  # room in the pool, on average
OVERHEAD = 4  # actions that are added to an experiment's own, when its worth is divided by them
DOOMED = 0.02  # multiplies it, if the rules expect the action to be fatal
UNTAKEN = 0.0005  # the worth of an action that has not been taken on this very board


class Problem(NamedTuple):
    """Boards are rows of words: what shows, and then the ground."""

    root: Ints
    first: Ints  # the board after a restart
    start: int  # the kinds that show there
    keys: Ints
    clickable: int  # the kinds on which rules expect a click to do something; NONE if the game has no clicks
    goals: Ints  # rows of a `Goal`'s fields
    taken: Ints  # sorted: the hash of what showed, plus the action taken there
    exceptions: Ints  # rows of such a sum, whether the action is fatal, and the board that really follows
    steps: int  # that it may simulate


class Room(NamedTuple):
    nodes: Ints
    pool: Ints  # pairs of a word's index and its value
    seen: Ints  # a hash table of boards


class Found(NamedTuple):
    goal: int  # a node, or NONE
    origin: int  # the node at which the best experiment's last action is taken
    action: int
    worth: float
    steps: int  # simulated


@hot
def fingerprint(words: Ints) -> int:
    """Of what shows on a board."""
    total = 0
    for index in range(len(words) // 2):
        total = (total ^ total >> 29 ^ words[index]) * _MIX
    return total


@inlined
def _restore(words: Ints, root: Ints, nodes: Ints, pool: Ints, node: int) -> None:
    for index in range(len(words)):
        words[index] = root[index]
    for entry in range(nodes[node - 1, END] if node else 0, nodes[node, END]):
        words[pool[entry, 0]] = pool[entry, 1]


@inlined
def _is_listed(values: Ints, value: int) -> bool:
    low, high = 0, len(values)
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if values[middle] < value else (low, middle)
    return low < len(values) and values[low] == value


@hot
def _search(m: Machine, words: Ints, problem: Problem, experience: Experience, room: Room) -> Found:
    nodes, pool, seen = room
    count, steps, rate, best = 1, 0, 0.0, (NONE, NONE, 0.0)
    keys, cells = len(problem.keys), len(m.shown) * (problem.clickable != NONE)
    for goal in problem.goals:
        m.registers[BUSY] |= goal[0] | goal[1]
    for node in range(len(nodes)):
        depth = nodes[node, DEPTH] + 1
        if node == count or (len(problem.goals) == 0 and NEW / (depth + OVERHEAD) <= rate):
            break
        _restore(words, problem.root, nodes, pool, node)
        before, mark = shown_kinds(m), fingerprint(words)
        context = context_of(m)
        for option in range(keys + (cells if problem.clickable or node == 0 else 0) + (node == 0)):
            action = problem.keys[option] if option < keys else FIRST_CLICK + option - keys
            interest = 1.0
            if node == 0 and option == keys + cells:
                action = START
            elif option >= keys:
                kind = m.shown[option - keys]
                interest = experience.interest[kind]
                if kind == OUTSIDE or not (node == 0 or problem.clickable >> kind & 1):
                    continue
            worth, fatal, known = 0.0, False, problem.first
            is_known = action == START
            for row in problem.exceptions:
                if row[0] == mark + action:
                    is_known, fatal, known = True, row[1] != 0, row[2:]
            if is_known:
                for index in range(len(words)):
                    words[index] = known[index]
            else:
                run(m, action)
                fatal, steps = m.registers[LOST] != 0, steps + 1
                if NEW / (depth + OVERHEAD) > rate:
                    worth = appraise(m, experience, problem.start, before, context, steps < 0)
                    if fatal:  # unless something unknown comes first
                        worth *= DOOMED * (worth == NEW)
                    elif worth < UNTAKEN and not _is_listed(problem.taken, mark + action):
                        worth = max(worth, UNTAKEN * interest)
            if worth / (depth + OVERHEAD) > rate:
                rate, best = worth / (depth + OVERHEAD), (node, action, worth)
            end, key = nodes[count - 1, END], 0
            if count == len(nodes) or steps > problem.steps or end + len(words) > len(pool):
                return Found(NONE, best[0], best[1], best[2], steps)
            for index in range(len(words)):
                if words[index] != problem.root[index]:
                    pool[end, 0], pool[end, 1], end = index, words[index], end + 1
                    key = ((key ^ key >> 29) + index + 1) * _MIX
                    key = (key ^ key >> 29 ^ words[index]) * _MIX
            slot = key >> 32 & len(seen) - 1
            while seen[slot] not in (0, key):
                slot = slot + 1 & len(seen) - 1
            if seen[slot] != key and not fatal:
                seen[slot] = key
                nodes[count, PARENT], nodes[count, ACTION] = node, action
                nodes[count, DEPTH], nodes[count, END] = depth, end
                shown = shown_kinds(m) if len(problem.goals) and not is_known else NONE
                for goal in problem.goals:
                    if shown != NONE and holds(goal[0], goal[1], goal[2], shown, m.shown, m.ground):
                        return Found(count, best[0], best[1], best[2], steps)
                count += 1
            _restore(words, problem.root, nodes, pool, node)
    return Found(NONE, best[0], best[1], best[2], steps)


class Routes(NamedTuple):
    goal: list[int]  # actions, or none
    experiment: list[int]
    worth: float
    steps: int


def search(machine: Machine, problem: Problem, experience: Experience, limit: int) -> Routes:
    """Through up to `limit` boards."""
    words = machine.words[:2].reshape(-1)
    room = Room(
        nodes := np.zeros((limit, END + 1), np.int64),
        np.empty((WORDS_A_NODE * limit + len(words), 2), np.int64),
        np.zeros(2 << limit.bit_length(), np.int64),
    )
    found = _search(machine, words, problem, experience, room)

    def path(node: int) -> list[int]:
        actions = []
        while node > 0:
            actions.append(nodes.item(node, ACTION))
            node = nodes.item(node, PARENT)
        return actions[::-1]

    experiment = [*path(found.origin), found.action] if found.origin != NONE else []
    return Routes(path(found.goal), experiment, found.worth, found.steps)
