"""The solver's advice for each sub-environment, from its present state."""

import functools
from typing import NamedTuple

import numpy as np

from f3_envs.arrays import Array, Doubles
from f3_envs.errors import F3Error
from f3_envs.grid.distances import Distances
from f3_envs.grid.engine import GridEngine
from f3_envs.grid.layout import screen_cell
from f3_envs.grid.play import LOOK_SEED, POSITION, episode_layout
from f3_envs.grid.screen import FIRST_CLICK, PLAIN_ACTION, RESTART
from f3_envs.runtime.episode import RUNNING, STATUS, WON
from f3_envs.runtime.slots import Slots

KEPT_LEVELS = 4096  # whose searches are kept, beside those in play
_SHOWN_ACTION = PLAIN_ACTION.argsort()  # for each symmetry, the env's action that stands for a plain one


class Advice(NamedTuple):
    actions: Array
    distances: Doubles


class Expert:
    def __init__(self, slots: Slots) -> None:
        if not isinstance(engine := slots.engine, GridEngine):
            raise F3Error(f"The expert plays grid games, and {slots.game.name} is not one.")
        self._slots, self._engine, twists = slots, engine, engine.twists
        self._distances = functools.lru_cache(KEPT_LEVELS + slots.count)(
            lambda level: Distances(engine.game, level, twists.delay, twists.repeat)
        )

    def _as_shown(self, slot: int, action: int) -> int:
        """From the level's own cells to the screen of this episode."""
        state, layout = self._slots.states[slot], self._engine.twists.layout
        if action >= FIRST_CLICK and layout is not None:
            level = self._slots.levels[slot]
            action = FIRST_CLICK + screen_cell(level, episode_layout(state, layout), action - FIRST_CLICK)
        return int(
            _SHOWN_ACTION[state[LOOK_SEED] % len(_SHOWN_ACTION), action] if self._engine.symmetry else action
        )

    def advise(self, all_best: bool) -> Advice:
        slots = self._slots
        actions, best = np.full(slots.count, RESTART), np.zeros((slots.count, slots.action_count), bool)
        left = np.where(slots.states[:, STATUS] == WON, 0, np.nan)
        for slot, state in enumerate(slots.states):
            distances, position = self._distances(slots.world(slot).level), state[POSITION:]
            if state[STATUS] == RUNNING:
                action, left[slot] = distances.advice(position)
                actions[slot] = self._as_shown(slot, action)
                for own in distances.best_actions(position) if all_best else ():
                    best[slot, self._as_shown(slot, own)] = True
        return Advice(best if all_best else actions, left)
