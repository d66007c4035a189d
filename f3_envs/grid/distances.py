"""How far each position of a level is from a win. The failure analysis, the expert and F3's ablation all ask this."""

import contextlib
import math

import numpy as np

from f3_envs.arrays import Ints
from f3_envs.game import Level, Unsolved
from f3_envs.grid.board import start_position
from f3_envs.grid.rules import GridRules
from f3_envs.grid.screen import RESTART
from f3_envs.grid.solver import MAX_ACTIONS, list_actions
from f3_envs.runtime.episode import LOST, RUNNING, WON

NODE_LIMIT = 300_000  # for one position; past it, the actions to and from that position are `unproved`


class Distances:
    """Of one level under one `delay` and `repeat`. Every search is kept. Clicks are in the level's own cells."""

    def __init__(self, game: GridRules, level: Level, delay: int = 0, repeat: int = 1) -> None:
        self._game, self._level, self._rules = game, level.data, (delay, repeat)
        actions = np.empty(MAX_ACTIONS, np.int64)
        self._actions: list[int] = actions[: list_actions(level.data, delay, actions)].tolist()
        self._known: dict[bytes, float] = {}
        self._advised: dict[bytes, int] = {}
        self.start = start_position(level.data)
        with contextlib.suppress(Unsolved):
            self._advised = self._follow(self.start, game.solution(level, delay, repeat))
        self._by_restart = 1 + self.to_win(self.start)

    def after(self, position: Ints, action: int) -> tuple[Ints, int]:
        """The position and outcome. RESTART only lets time pass."""
        position = position.copy()
        return position, self._game.advance(self._level, position, action, *self._rules)

    def _follow(self, position: Ints, solution: tuple[int, ...]) -> dict[bytes, int]:
        """Note the distances along a shortest solution, and give its action in each position."""
        actions = {}
        for done, action in enumerate(solution):
            self._known[position.tobytes()], actions[position.tobytes()] = len(solution) - done, action
            position = self.after(position, action)[0]
        return actions

    def _search(self, position: Ints) -> None:
        key = position.tobytes()
        try:
            solution = self._game.shortest(self._level, position, *self._rules, NODE_LIMIT)
        except Unsolved as error:
            self._known[key] = math.inf if "cannot be won" in str(error) else math.nan
        else:  # only the first action is kept, so that earlier searches never break a tie in the advice
            self._advised[key] = self._follow(position, solution)[key]

    def to_win(self, position: Ints, status: int = RUNNING) -> float:
        """The fewest actions without a restart: infinite at a dead end, and NaN if the solver gave up."""
        if status != RUNNING:
            return 0 if status == WON else math.inf
        if (key := position.tobytes()) not in self._known:
            self._search(position)
        if self._known[key] == math.inf:  # proving a dead end is the solver's dearest work
            self._known |= {self.after(position, action)[0].tobytes(): math.inf for action in self._actions}
        return self._known[key]

    def advice(self, position: Ints) -> tuple[int, float]:
        """A best action, and the fewest actions where a restart is allowed. If unproved, RESTART and NaN."""
        key = position.tobytes()
        if key not in self._advised and math.isfinite(self._known.get(key, 0)):
            self._search(position)
        distance = self.to_win(position)
        action = self._advised.get(key, RESTART) if distance <= self._by_restart else RESTART
        return action, float(np.minimum(distance, self._by_restart))

    def best_actions(self, position: Ints) -> list[int]:
        """All that are proved to begin a shortest way to a win."""
        distance = self.advice(position)[1]
        if not math.isfinite(distance):
            return []
        found = [a for a in self._actions if self.to_win(*self.after(position, a)) + 1 == distance]
        return found + [RESTART] * (distance == self._by_restart)

    def _brings_nearer(self, before: float, after: float) -> bool:
        return min(after, self._by_restart) < min(before, self._by_restart)

    def classify(self, before: Ints, was: int, after: Ints, status: int) -> str:
        """An action is "no_effect", "fatal", "unproved", "necessary" or "detour". A status is the episode's."""
        if status == was and np.array_equal(before, after):
            return "no_effect"
        if status == LOST:
            return "fatal"
        old, new = self.to_win(before, was), self.to_win(after, status)
        if any(map(math.isnan, (old, new, self._by_restart))):
            return "unproved"
        if new == math.inf > old:
            return "fatal"
        return "necessary" if self._brings_nearer(old, new) else "detour"
