"""Breadth-first search over a game's own rules, so that the first win found is a shortest one."""

from typing import NamedTuple

import numpy as np

from f3_envs.arrays import Bytes, Ints
from f3_envs.grid.board import LEFT_EDGE, POSITION_SIZE, TOP
from f3_envs.grid.play import advance
from f3_envs.grid.screen import CELLS, FIRST_CLICK, RESTART, SIDE
from f3_envs.grid.tiles import CLICKABLE
from f3_envs.runtime.episode import RUNNING, WON
from f3_envs.runtime.jit import hot, inlined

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
def is_new(nodes: Ints, table: Ints, node: int) -> bool:
    """Enter a node in an open-addressed table of node numbers plus one, unless its position is there."""
    key = np.uint64(0)
    for field in range(POSITION_SIZE):  # no field waits for the one before
        word = np.uint64(nodes[node, field])
        key += (word ^ word >> np.uint64(29)) * _MIXERS[field]
    bucket = np.int64((key ^ key >> np.uint64(32)) * _MIXERS[0] >> np.uint64(33)) & len(table) - 1
    while table[bucket]:
        difference = 0
        for field in range(POSITION_SIZE):
            difference |= nodes[table[bucket] - 1, field] ^ nodes[node, field]
        if not difference:
            return False
        bucket = bucket + 1 & len(table) - 1
    table[bucket] = node + 1
    return True


def explore(
    level: Bytes, delay: int, repeat: int, nodes: Ints, links: Ints, table: Ints, actions: Ints
) -> int:
    """Search from `nodes[0]`, and return the winning node. A link is a node's parent and action."""
    choices = list_actions(level, delay, actions)
    for bucket in range(len(table)):
        table[bucket] = 0
    parent, count = 0, 0
    count += is_new(nodes, table, count)
    while parent < count:
        for choice in range(choices):
            if count == len(nodes):
                return GAVE_UP
            for field in range(POSITION_SIZE):
                nodes[count, field] = nodes[parent, field]
            outcome = advance(level, nodes[count], actions[choice], delay, repeat)
            links[count, 0], links[count, 1] = parent, actions[choice]
            if outcome == WON:
                return count
            if outcome == RUNNING and is_new(nodes, table, count):
                count += 1
        parent += 1
    return NO_SOLUTION


class Search(NamedTuple):
    """The arrays that `explore` works in."""

    nodes: Ints
    links: Ints
    table: Ints
    actions: Ints


def workspace(limit: int) -> Search:
    """Room for up to `limit` positions."""
    return Search(
        np.empty((limit, POSITION_SIZE), np.int64),
        np.empty((limit, 2), np.int64),
        np.empty(1 << (3 * limit // 2).bit_length(), np.int64),
        np.empty(MAX_ACTIONS, np.int64),
    )


def path_to(links: Ints, node: int) -> tuple[int, ...]:
    actions = []
    while node:
        node, action = links[node].tolist()
        actions.append(action)
    return tuple(reversed(actions))
