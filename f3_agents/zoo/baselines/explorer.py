"""Search with no training and no model: within one episode, try every action in every frame that it meets."""

import collections
import random

import numpy as np

from f3_agents.agents.interface import Arrays, Policy
from f3_agents.training.run import Run
from f3_envs.arrays import Array, Bytes, Ints
from f3_envs.grid.screen import DOWN, FIRST_CLICK, LEFT, RESTART, RIGHT, UP

_OPPOSITE = {UP: DOWN, DOWN: UP, LEFT: RIGHT, RIGHT: LEFT}


class _Search:
    """One episode's graph of frames."""

    def __init__(self, clicks: bool, seed: int) -> None:
        self._clicks, self._chance = clicks, random.Random(seed)
        self._untried: dict[bytes, list[int]] = {}
        self._leads_to: dict[bytes, dict[int, bytes]] = collections.defaultdict(dict)
        self._dead_colours: set[int] = set()  # a click on one changed nothing
        self._last: tuple[bytes, int] | None = None

    def act(self, cells: Bytes) -> int:
        frame = cells.tobytes()
        if frame not in self._untried:
            self._untried[frame] = self._actions(cells.ravel())
            self._leads_to[frame][RESTART] = next(iter(self._untried))
        if self._last:
            self._note(*self._last, frame)
        action = self._next_untried(frame)
        if action is None:
            action = self._way_to_the_untried(frame)
        else:
            self._untried[frame].pop()
        self._last = frame, action
        return action

    def _actions(self, cells: Bytes) -> list[int]:
        """Taken from the end: clicks, rare colours first; then the moves, with the way back last."""
        counts = np.bincount(cells)[cells].tolist() if self._clicks else []
        clicks = sorted(range(len(counts)), key=lambda cell: (-counts[cell], self._chance.random()))
        back = _OPPOSITE.get(self._last[1]) if self._last else None
        moves = sorted(_OPPOSITE, key=lambda move: (move != back, self._chance.random()))
        return moves + [FIRST_CLICK + cell for cell in clicks]

    def _note(self, before: bytes, action: int, after: bytes) -> None:
        self._leads_to[before][action] = after
        if action >= FIRST_CLICK and before == after:
            self._dead_colours.add(before[action - FIRST_CLICK])

    def _next_untried(self, frame: bytes) -> int | None:
        left = self._untried[frame]
        while left and left[-1] >= FIRST_CLICK and frame[left[-1] - FIRST_CLICK] in self._dead_colours:
            left.pop()
        return left[-1] if left else None

    def _way_to_the_untried(self, start: bytes) -> int:
        """The first step towards the nearest frame with an untried action. If there is none, a random move."""
        first_steps, queue = {start: -1}, [start]
        for frame in queue:
            for action, after in self._leads_to[frame].items():
                if after not in first_steps:
                    first_steps[after] = action if frame is start else first_steps[frame]
                    if self._next_untried(after) is not None:
                        return first_steps[after]
                    queue.append(after)
        return self._chance.randrange(RESTART)


class ExplorerPolicy(Policy):
    def __init__(self, arrays: Arrays) -> None:
        self._arrays = arrays
        self._searches: dict[int, _Search] = {}

    def reset(self, slots: Ints, seeds: Ints) -> None:
        for slot, seed in zip(slots.tolist(), seeds.tolist(), strict=True):
            self._searches[slot] = _Search(bool(self._arrays["actions"][0] > FIRST_CLICK), seed)

    def act(self, obs: Array) -> Array:
        return self.act_on(np.arange(len(obs)), obs)

    def act_on(self, slots: Ints, obs: Array) -> Array:
        return np.array([self._searches[slot].act(cells) for slot, cells in zip(slots, obs, strict=True)])

    def arrays(self) -> Arrays:
        return self._arrays


class ExplorerAgent:
    def train(self, run: Run) -> None:
        self._arrays = {"actions": np.array([run.make_envs(1, obs_mode="cells").action_count])}

    def freeze(self) -> Policy:
        return self.load(self._arrays)

    def load(self, arrays: Arrays) -> Policy:
        return ExplorerPolicy(arrays)
