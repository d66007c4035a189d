"""Breadth-first search over a game's own rules, so that the first win found is a shortest one."""

from typing import NamedTuple

import numpy as np

from f3_envs.arrays import Array, Bytes, Ints
from f3_envs.grid.board import LEFT_EDGE, POSITION_SIZE, TOP
from f3_envs.grid.play import advance
from f3_envs.grid.screen import CELLS, FIRST_CLICK, RESTART, SIDE
from f3_envs.grid.tiles import CLICKABLE
from f3_envs.runtime.episode import RUNNING, WON
from f3_envs.runtime.jit import hot, inlined
from f3_envs.runtime.simd import aligned, load, store

NODE_LIMIT = 2_000_000  # positions kept, at about 90 bytes each

# What `explore` returns in place of a node.
NO_SOLUTION = -1
GAVE_UP = -2

MAX_ACTIONS = RESTART + CELLS
_MIXERS = tuple(np.uint64(pow(0x9E3779B97F4A7C15, field + 1, 2**64)) for field in range(POSITION_SIZE))


@hot
def waiting_click(level: Bytes) -> int:
    """An action that only lets time pass."""
    cell = level[TOP] * SIDE + level[LEFT_EDGE]
    while level[cell] & CLICKABLE:
        cell += 1
    return int(FIRST_CLICK + cell)


@hot
def list_actions(level: Bytes, delay: int, actions: Ints) -> int:
    """Write the actions that a shortest solution may need, and count them. A restart never helps."""
    for count in range(RESTART):
        actions[count] = count
    count = RESTART
    for cell in range(CELLS):
        if level[cell] & CLICKABLE:
            actions[count] = FIRST_CLICK + cell
            count += 1
    if delay:
        actions[count] = waiting_click(level)
        count += 1
    return count


@inlined
def keep_if_new(nodes: Ints, table: Array, count: int, position: Ints) -> bool:
    """Make a position node number `count`, unless an open-addressed table of node numbers plus one has it."""
    key = np.uint64(0)
    for field in range(POSITION_SIZE):  # no field waits for the one before
        key += np.uint64(position[field]) * _MIXERS[field]
    last = np.uint64(len(table) - 1)
    bucket = (key ^ key >> np.uint64(32)) * _MIXERS[0] >> np.uint64(33) & last
    while table[bucket]:
        difference = 0
        for field in range(POSITION_SIZE):
            difference |= nodes[np.uint64(table[bucket] - 1), field] ^ position[field]
        if not difference:
            return False
        bucket = bucket + np.uint64(1) & last
    table[bucket] = count + 1
    store(nodes, count * POSITION_SIZE, load(position, 0, POSITION_SIZE))
    return True


def explore(
    level: Bytes, delay: int, repeat: int, nodes: Ints, links: Ints, table: Array, actions: Ints
) -> int:
    """Search from `nodes[0]`, and return the winning node. A link is a node's parent and action.

    After NO_SOLUTION, `links[0, 0]` is the number of nodes. The last row of `nodes` is for trying actions in.
    """
    choices, position = list_actions(level, delay, actions), nodes[len(links)]
    for bucket in range(len(table)):
        table[bucket] = 0
    parent, count = 0, int(keep_if_new(nodes, table, 0, nodes[0]))
    while parent < count:
        for choice in range(choices):
            if count == len(links):
                return GAVE_UP
            store(position, 0, load(nodes, parent * POSITION_SIZE, POSITION_SIZE))
            outcome = advance(level, position, actions[choice], delay, repeat)
            if outcome == WON or (outcome == RUNNING and keep_if_new(nodes, table, count, position)):
                links[count, 0], links[count, 1] = parent, actions[choice]
                if outcome == WON:
                    return count
                count += 1
        parent += 1
    links[0, 0] = count
    return NO_SOLUTION


class Search(NamedTuple):
    """The arrays that `explore` works in."""

    nodes: Ints
    links: Ints
    table: Array
    actions: Ints


def workspace(limit: int) -> Search:
    """Room for up to `limit` positions."""
    return Search(
        aligned((limit + 1, POSITION_SIZE), np.int64),
        np.empty((limit, 2), np.int64),
        np.empty(1 << (3 * limit // 2).bit_length(), np.uint32),
        np.empty(MAX_ACTIONS, np.int64),
    )


def path_to(links: Ints, node: int) -> tuple[int, ...]:
    actions = []
    while node:
        node, action = links[node].tolist()
        actions.append(action)
    return tuple(reversed(actions))
