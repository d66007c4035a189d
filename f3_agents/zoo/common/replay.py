"""A compact replay: each packed observation is stored once, linked to the one that followed it."""

from typing import NamedTuple

import numpy as np

from f3_agents.agents.interface import Tree
from f3_envs.arrays import Array, Bools, Bytes, Doubles, Floats, Ints
from f3_envs.runtime.jit import kernel
from f3_envs.runtime.streams import below

OPEN, TERMINAL = -1, -2  # in place of a link: nothing has followed (yet), or the episode was won or lost


class Batch(NamedTuple):
    """Each row's target is `returns + discounts * value(reached)`."""

    packed: Bytes
    actions: Ints
    returns: Floats
    reached: Bytes
    discounts: Floats  # 0 where the episode was won or lost


@kernel
def _follow(
    starts: Ints, links: Array, rewards: Floats, steps: int, gamma: float
) -> tuple[Ints, Floats, Floats]:
    ends = starts.copy()
    returns, discounts = np.zeros(len(starts), np.float32), np.ones(len(starts), np.float32)
    for k in range(len(starts)):
        for _ in range(steps):
            link = links[ends[k]]
            if link == OPEN:
                break
            returns[k] += discounts[k] * rewards[ends[k]]
            if link == TERMINAL:
                discounts[k] = 0
                break
            discounts[k] *= gamma
            ends[k] = link
    return ends, returns, discounts


@kernel
def _draw(links: Array, count: int, stream: Ints) -> Ints:
    rows = np.empty(count, np.int64)
    for k in range(count):
        rows[k] = below(stream, 0, len(links))
        while links[rows[k]] == OPEN:
            rows[k] = below(stream, 0, len(links))
    return rows


class Replay:
    """A ring of rows. A link always points to a newer row, so it never outlives its target."""

    def __init__(self, capacity: int, width: int, slots: int, seed: int) -> None:
        self._capacity = capacity = max(capacity, 4 * slots)  # two steps' rows, were all to be cut off
        self._packed = np.zeros((capacity, width), np.uint8)
        self._actions = np.zeros(capacity, np.int16)
        self._rewards = np.zeros(capacity, np.float32)
        self._links = np.zeros(capacity, np.int32)
        self._latest = np.full(slots, OPEN)  # each episode's newest row, counted from the first ever written
        self._stream = np.array([seed])
        self._written = 0

    @property
    def _size(self) -> int:
        return min(self._written, self._capacity)

    def __len__(self) -> int:
        """Transitions that can be sampled. An episode's newest waits for the observation after it."""
        return int(np.count_nonzero(self._links[: self._size] != OPEN))

    def _append(self, slots: Ints, packed: Bytes) -> Ints:
        serials, before = self._written + np.arange(len(slots)), self._latest[slots]
        self._written += len(slots)
        rows = serials % self._capacity
        kept = before >= max(self._written - self._capacity, 0)
        self._links[before[kept] % self._capacity] = rows[kept]
        self._packed[rows], self._links[rows], self._latest[slots] = packed, OPEN, serials
        return rows

    def add(self, slots: Ints, packed: Bytes, actions: Ints, rewards: Doubles, terminated: Bools) -> None:
        """Store one step of each of these slots: what it saw, did and earned."""
        rows = self._append(slots, packed)
        self._actions[rows], self._rewards[rows] = actions, rewards
        self._links[rows[terminated]], self._latest[slots[terminated]] = TERMINAL, OPEN

    def cut_off(self, slots: Ints, packed: Bytes) -> None:
        """End these slots' episodes at observations whose value still counts, as at a time limit."""
        self._append(slots, packed)
        self._latest[slots] = OPEN

    def transitions(self, rows: Ints, steps: int, gamma: float) -> Batch:
        """Returns over up to `steps` steps from these rows, never across an episode's end."""
        ends, returns, discounts = _follow(rows, self._links, self._rewards, steps, gamma)
        actions = self._actions[rows].astype(np.int64)
        return Batch(self._packed[rows], actions, returns, self._packed[ends], discounts)

    def sample(self, count: int, steps: int, gamma: float) -> Batch | None:
        """Transitions drawn evenly, or None while there are none."""
        links = self._links[: self._size]
        if (links[: 2 * len(self._latest)] == OPEN).all() and not len(self):
            return None
        return self.transitions(_draw(links, count, self._stream), steps, gamma)

    def _columns(self) -> dict[str, Array]:
        return {name: getattr(self, f"_{name}") for name in ("packed", "actions", "rewards", "links")}

    def to_tree(self) -> Tree:
        columns = {name: column[: self._size] for name, column in self._columns().items()}
        return {"written": self._written, "latest": self._latest, "stream": self._stream, **columns}

    def restore(self, tree: Tree) -> None:
        self._written, self._latest[:], self._stream[:] = tree["written"], tree["latest"], tree["stream"]
        for name, column in self._columns().items():
            column[: self._size] = tree[name]
