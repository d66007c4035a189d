"""Judging actions by the game's real state and its solver, neither of which the controller sees."""

import math
from collections.abc import Iterable

import numpy as np

from f3_agents.zoo.f3.grid.decision import Decision
from f3_envs.arrays import Bytes, Ints
from f3_envs.game import Unsolved
from f3_envs.grid.board import AT, DEAD_END, NOWHERE, start_position
from f3_envs.grid.game import GridGame
from f3_envs.grid.layout import OFF_BOARD, board_cell
from f3_envs.grid.play import IDLE
from f3_envs.grid.screen import FIRST_CLICK, RESTART
from f3_envs.runtime.episode import LOST, RUNNING, WON

NODE_LIMIT = 300_000  # for one position; past it, the actions to and from that position are `unproved`
CLASSES = ("necessary", "exploring", "no_effect", "detour", "fatal", "unproved")


class Referee:
    """Knows one level under one `delay` and `repeat`. Distances are kept, so share it among campaigns."""

    def __init__(self, game: GridGame, level: Bytes, delay: int = 0, repeat: int = 1) -> None:
        self._game, self._level, self._rules = game, level, (delay, repeat)
        self.start = start_position(level)
        self._known: dict[bytes, float] = {}
        self._offers: dict[bytes, frozenset[tuple[int, int]]] = {}
        self._follow(self.start, game.shortest(level, self.start, delay, repeat))
        self._by_restart = 1 + self.to_win(self.start)

    def after(self, position: Ints, action: int) -> tuple[Ints, int]:
        """The position and outcome. A click is in the level's own cells, and RESTART only lets time pass."""
        position = position.copy()
        return position, self._game.advance(self._level, position, action, *self._rules)

    def on_board(self, action: int, layout: int | None) -> int:
        """An env's action, with a click moved from the screen to the level's own cells."""
        if action < FIRST_CLICK or layout is None:
            return action
        cell = board_cell(self._level, layout, action - FIRST_CLICK)
        return IDLE if cell == OFF_BOARD else FIRST_CLICK + cell

    def _follow(self, position: Ints, solution: tuple[int, ...]) -> None:
        for done, action in enumerate(solution):
            self._known[position.tobytes()] = len(solution) - done
            position = self.after(position, action)[0]

    def to_win(self, position: Ints, status: int = RUNNING) -> float:
        """The fewest actions without a restart: infinite at a dead end, and NaN if the solver gave up."""
        if status != RUNNING:
            return 0 if status == WON else math.inf
        key = position.tobytes()
        if key not in self._known:
            try:
                self._follow(position, self._game.shortest(self._level, position, *self._rules, NODE_LIMIT))
            except Unsolved as error:
                self._known[key] = math.inf if "cannot be won" in str(error) else math.nan
        return self._known[key]

    def _brings_nearer(self, before: float, after: float) -> bool:
        return min(after, self._by_restart) < min(before, self._by_restart)

    def classify(
        self, before: Ints, was: int, after: Ints, status: int, decision: Decision, fresh: bool
    ) -> str:
        """One of CLASSES. `was` and `status` are the episode's, and `fresh` says that `after` is new."""
        if status == was and np.array_equal(before, after):
            return "no_effect"
        if status == LOST:
            return "fatal"
        old = self.to_win(before, was)
        if old == math.inf and status == RUNNING and not np.array_equal(after, self.start):
            self._known[after.tobytes()] = math.inf  # proving a dead end is the solver's dearest work
        new = self.to_win(after, status)
        if math.isnan(old) or math.isnan(new):
            return "unproved"
        if new == math.inf > old:
            return "fatal"
        if self._brings_nearer(old, new):
            return "necessary"
        searching = decision.reason in ("experiment", "frontier") and fresh
        return "exploring" if searching or decision.gained or decision.lost else "detour"

    def useful(self, position: Ints, actions: Iterable[int]) -> list[int]:
        """Those that begin a shortest solution by what they do, and not merely by letting time pass."""
        idle, found = self.after(position, IDLE), []
        for action in actions:
            after, outcome = self.after(position, action)
            if outcome == DEAD_END or (outcome == idle[1] and np.array_equal(after, idle[0])):
                continue
            old = self.to_win(position)
            if old <= self._by_restart and self._brings_nearer(old, self.to_win(after, outcome)):
                found.append(action)
        return found

    def offers(self, position: Ints) -> frozenset[tuple[int, int]]:
        """Each cell and arrow that has an effect, among the cells that the player can just walk to."""
        key = position.tobytes()
        if key not in self._offers:
            found, cells = set(), [int(position[AT])] if position[AT] != NOWHERE else []
            here = position.copy()
            for cell in cells:
                here[AT] = cell
                for arrow in range(RESTART):
                    after, outcome = self.after(here, arrow)
                    moved, after[AT] = int(after[AT]), cell
                    only_moved = outcome == RUNNING and after.tobytes() == here.tobytes()
                    if outcome != LOST and (moved != cell or not only_moved):
                        found.add((cell, arrow))
                    if only_moved and moved not in cells:
                        cells.append(moved)
            self._offers[key] = frozenset(found)
        return self._offers[key]
