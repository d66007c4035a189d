"""Breadth-first search in a program, for the way to a goal and for the best experiment on each kind."""

from typing import NamedTuple

import numpy as np

from f3_agents.zoo.f3.grid.decision import OVERHEAD
from f3_agents.zoo.f3.grid.induction.curiosity import NEW, Experience, appraise, context_of
from f3_agents.zoo.f3.grid.induction.goals import shortfall
from f3_agents.zoo.f3.grid.induction.language import MEET
from f3_agents.zoo.f3.grid.induction.machine import BUSY, EVENT, KIND, LOST, TRACED, Machine, run
from f3_agents.zoo.f3.grid.induction.replay import START, shown_kinds
from f3_agents.zoo.f3.grid.keys import FIRST_CLICK
from f3_agents.zoo.f3.grid.kinds import KINDS, NONE, OUTSIDE
from f3_envs.arrays import Doubles, Ints
from f3_envs.runtime.jit import hot, inlined

_MIX = 0x2545F4914F6CDD1D
PARENT, ACTION, DEPTH, END = range(4)  # a node's fields. Its differences from the root end there in the pool
WORDS_A_NODE = 8  # room in the pool, on average
DOOMED = 0.02  # multiplies an experiment's worth, if the rules expect the action to be fatal
LEEWAY = 0.5  # the search goes on for experiments with this share of the best one's worth for each action
OPEN_STEPS = 40_000  # simulated, after which it looks only for a goal


class Problem(NamedTuple):
    """Boards are rows of words: what shows, and then the ground."""

    root: Ints
    first: Ints  # the board after a restart
    start: int  # the kinds that show there
    keys: Ints
    clickable: int  # the kinds on which rules expect a click to do something; NONE if the game has no clicks
    untested: int  # the kinds of which nothing is known. A way ends where it meets one
    goals: Ints  # rows of a `Goal`'s fields
    exceptions: Ints  # rows of a board's hash plus an action, whether that is fatal, and the board that really follows
    steps: int  # that it may simulate


class Room(NamedTuple):
    nodes: Ints
    pool: Ints  # pairs of a word's index and its value
    seen: Ints  # a hash table of boards
    tests: (
        Ints  # by kind, for a key and then for a click: the node and the last action of the best experiment
    )
    worths: Doubles  # its worth, and its worth for each action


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


@hot
def _search(m: Machine, words: Ints, problem: Problem, experience: Experience, room: Room) -> tuple[int, int]:
    """Returns the node at which a goal is met, or NONE, and the steps that it simulated.

    A search that is cut short returns the first node that leaves the least to clear, as a stage on the way.
    """
    nodes, pool, seen, tests, worths = room
    count, steps, rate = 1, 0, 0.0
    keys, cells = len(problem.keys), len(m.shown) * (problem.clickable != NONE)
    _restore(words, problem.root, nodes, pool, 0 * count)
    nearest, least = NONE, len(m.shown)
    for goal in problem.goals:
        m.registers[BUSY] |= goal[0] | goal[1]
        least = min(least, shortfall(goal[0], goal[1], goal[2], m.shown, m.ground))
    for node in range(len(nodes)):
        depth = nodes[node, DEPTH] + 1
        if node == count or (len(problem.goals) == 0 and NEW / (depth + OVERHEAD) <= rate):
            break
        # Of equal ways to an experiment, one that changes more of the board may show more.
        length = depth + OVERHEAD - min(nodes[node, END] - nodes[max(node - 1, 0), END], 50) / 100
        _restore(words, problem.root, nodes, pool, node)
        before, mark = shown_kinds(m), fingerprint(words)
        context = context_of(m) if steps < OPEN_STEPS else 0
        for option in range(NONE * (node == 0), cells * (problem.clickable != 0 or node == 0) + keys):
            # Clicks come before keys, so that plans make them early.
            clicks = cells * (problem.clickable != 0 or node == 0)
            action = (
                START
                if option < 0
                else FIRST_CLICK + option
                if option < clicks
                else problem.keys[option - clicks]
            )
            if 0 <= option < clicks:
                kind = m.shown[option]
                if kind == OUTSIDE or not (node == 0 or problem.clickable >> kind & 1):
                    continue
            fatal, known = False, problem.first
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
                if steps < OPEN_STEPS and NEW / (depth + OVERHEAD) > rate:
                    worth, tested = appraise(m, experience, problem.start, before, context, steps < 0)
                    worth *= DOOMED * (worth >= NEW) if fatal else 1  # unless something unknown comes first
                    entry = 2 * tested + (action >= FIRST_CLICK)
                    if worth / length > worths[entry, 1]:
                        tests[entry, 0], tests[entry, 1] = node, action
                        worths[entry, 0], worths[entry, 1] = worth, worth / length
                        rate = max(rate, LEEWAY * worths[entry, 1] * (worth >= NEW))
                for index in range(m.registers[TRACED] * (problem.untested != 0)):
                    fatal |= (
                        m.trace[index, EVENT] == MEET and problem.untested >> m.trace[index, KIND] & 1 != 0
                    )
            end, key = nodes[count - 1, END], 0
            if count == len(nodes) or steps > problem.steps or end + len(words) > len(pool):
                return nearest, steps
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
                for goal in problem.goals[: len(problem.goals) * (not is_known)]:
                    left = shortfall(goal[0], goal[1], goal[2], m.shown, m.ground)
                    if not left:
                        return count, steps
                    if left < least:
                        nearest, least = count, left
                count += 1
            _restore(words, problem.root, nodes, pool, node)
    return NONE, steps


class Routes(NamedTuple):
    goal: list[int]  # actions, or none
    experiments: list[tuple[list[int], float]]  # the actions and worth of each, the best first
    steps: int


def search(machine: Machine, problem: Problem, experience: Experience, limit: int) -> Routes:
    """Through up to `limit` boards."""
    words = machine.words[:2].reshape(-1)
    room = Room(
        nodes := np.zeros((limit, END + 1), np.int64),
        np.empty((WORDS_A_NODE * limit + len(words), 2), np.int64),
        np.zeros(2 << limit.bit_length(), np.int64),
        np.zeros((2 * KINDS + 2, 2), np.int64),
        np.zeros((2 * KINDS + 2, 2)),
    )
    goal, steps = _search(machine, words, problem, experience, room)

    def path(node: int) -> list[int]:
        actions = []
        while node > 0:
            actions.append(nodes.item(node, ACTION))
            node = nodes.item(node, PARENT)
        return actions[::-1]

    ranked = np.argsort(-room.worths[:, 1], kind="stable")[: np.count_nonzero(room.worths[:, 1])]
    tests = zip(room.tests[ranked].tolist(), room.worths[ranked, 0].tolist(), strict=True)
    return Routes(path(goal), [([*path(node), action], worth) for (node, action), worth in tests], steps)
