"""What the ablation asks of the solver, beside the classes of action that every policy gets."""

from collections.abc import Iterable

import numpy as np

from f3_agents.zoo.f3.grid.decision import Decision
from f3_envs.arrays import Ints
from f3_envs.game import Level
from f3_envs.grid.board import AT, DEAD_END, NOWHERE
from f3_envs.grid.distances import Distances
from f3_envs.grid.game import GridGame
from f3_envs.grid.layout import OFF_BOARD, board_cell
from f3_envs.grid.play import IDLE
from f3_envs.grid.screen import FIRST_CLICK, RESTART
from f3_envs.runtime.episode import LOST, RUNNING

CLASSES = ("necessary", "exploring", "no_effect", "detour", "fatal", "unproved")


def explores(decision: Decision, fresh: bool) -> bool:
    """Whether a detour taught the controller something. `fresh` says that it led to a new position."""
    return bool((decision.reason in ("experiment", "frontier") and fresh) or decision.gained or decision.lost)


class Referee(Distances):
    def __init__(self, game: GridGame, level: Level, delay: int = 0, repeat: int = 1) -> None:
        super().__init__(game, level, delay, repeat)
        self._offers: dict[bytes, frozenset[tuple[int, int]]] = {}

    def on_board(self, action: int, layout: int | None) -> int:
        """An env's action, with a click moved from the screen to the level's own cells."""
        if action < FIRST_CLICK or layout is None:
            return action
        cell = board_cell(self._level, layout, action - FIRST_CLICK)
        return IDLE if cell == OFF_BOARD else FIRST_CLICK + cell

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
