"""The Gymnasium env that all games share."""

import copy
import operator
from typing import Any, Self

import gymnasium
import numpy as np

from f3_envs.arrays import Array, Bools
from f3_envs.boardtext import board_text
from f3_envs.errors import F3Error, unknown
from f3_envs.registry import GameSource, load_game
from f3_envs.runtime import batches, snapshots
from f3_envs.runtime.campaigns import EndedLevels
from f3_envs.runtime.episode import LOST, OUT_OF_TIME, PROGRESS, PROGRESS_FULL, RUNNING, STATUS, WON
from f3_envs.runtime.slots import Slots, check_reset_options, choose_worlds
from f3_envs.runtime.snapshots import EnvState
from f3_envs.runtime.window import HumanView
from f3_envs.worlds.names import WorldNames
from f3_envs.worlds.plans import PlanSource
from f3_envs.worlds.sets import World, WorldSet


class _WithoutReference(dict[str, Any]):
    """A last `info` whose `reference_actions` reads as None, and is no key: Gymnasium cannot batch None with ints."""

    def __missing__(self, key: str) -> None:
        if key != "reference_actions":
            raise KeyError(key)


class F3Env(gymnasium.Env[Array, Any]):
    """An episode is a world, or a campaign. Make it with `gymnasium.make`; docs/envs.md lists the options."""

    metadata = {"render_modes": ["rgb_array", "human", "ansi"]}  # noqa: RUF012 - Gymnasium's own attribute

    def __init__(
        self,
        game: GameSource,
        *,
        worlds: WorldNames | WorldSet | None = None,
        plan: PlanSource | None = None,
        split: str | None = None,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        game = load_game(game).under(options)
        has_cells = game.family == "grid" and game.compiled
        modes = [mode for mode in self.metadata["render_modes"] if mode != "ansi" or has_cells]
        if render_mode not in (None, *modes):
            raise unknown("render_mode", render_mode, modes)
        self.worlds = choose_worlds(game, worlds, plan, split)
        self._slots = Slots(self.worlds, 1, **options)
        self.metadata = {**self.metadata, "render_modes": modes, "render_fps": game.render_fps}
        self.render_mode = render_mode
        self._view = HumanView(game.name, game.render_fps) if render_mode == "human" else None
        self.observation_space = self._slots.engine.observation_space
        self.action_space = self._slots.engine.action_space
        self._action, self._reward = np.zeros(1, np.int64), np.zeros(1)
        self._status: int | None = None

    @property
    def world(self) -> World:
        """The world of the current episode, or of its current level."""
        return self._slots.world(0)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        slots, options = self._slots, options or {}
        check_reset_options(options)
        chosen = [slots.lookup(options["world"])] if "world" in options else None
        levels = [slots.lookup_levels(options["levels"])] if "levels" in options else None
        if seed is not None:
            slots.seed(0, seed)
        super().reset(seed=None if seed is None else int(seed))
        slots.start(slots.all, chosen, levels)
        return self._look()

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        slots = self._slots
        if self._status != RUNNING:
            cause = "The env has no episode yet" if self._status is None else "The episode has ended"
            raise F3Error(f"{cause}. Call reset() before step().")
        if slots.action_count:
            try:
                number = operator.index(action)
            except TypeError:
                raise slots.bad_action(action) from None
            if not 0 <= number < slots.action_count:
                raise slots.bad_action(number)
            self._action[0] = number
        else:
            self._action = slots.checked_actions([action], slots.all)
        if Slots.onlooker:
            Slots.onlooker(slots, slots.all)
        slots.engine.step(
            slots.levels, slots.states, slots.all, self._action, self._reward, slots.sticky, slots.time_limit
        )
        slots.grant_time(slots.all)
        ended = slots.level_up(slots.all) if slots.campaigns else None
        obs, info = self._look(ended)
        if (ended or self._status != RUNNING) and slots.game.has_references:
            reference = slots.reference(ended.worlds[0] if ended else self.world)
            info = info | {"reference_actions": reference} if reference else _WithoutReference(info)
        return obs, self._reward.item(), self._status in (WON, LOST), self._status == OUT_OF_TIME, info

    def _look(self, ended: EndedLevels | None = None) -> tuple[Array, dict[str, Any]]:
        slots, field = self._slots, self._slots.states.item
        self._status = field(STATUS)
        info = {
            "world": slots.world_name[0],
            "world_index": slots.world_index.item(),
            "completed": self._status == WON,
            "progress": field(PROGRESS) / field(PROGRESS_FULL),
        }
        for key, index in slots.engine.info_fields.items():
            info[key] = field(index)
        if slots.campaigns:
            info |= {key: values.item() for key, values in slots.outcome(slots.all, ended).items()}
            if not ended:
                del info["last_frame"]
        if self._view:
            self.render()
        if slots.game.compiled:
            return slots.observe()[0], info
        return batches.take(slots.observe(), 0), slots.engine.own_info(0) | info

    def render(self) -> Any:
        if self.render_mode is None:
            return None
        slots = self._slots
        slots.world(0)
        if self.render_mode == "ansi":
            engine = slots.game.engine(**slots.options | {"obs_mode": "cells"})
            cells = batches.empty(engine.observation_space, 1)
            engine.observe(slots.levels, slots.states, slots.all, cells)
            return board_text(cells[0])
        frame = slots.engine.render(slots.levels[0], slots.states[0])
        return self._view.show(frame) if self._view else frame

    def close(self) -> None:
        self._slots.close()
        if self._view:
            self._view.close()

    def action_masks(self) -> Bools:
        """The actions that are worth offering now, as sb3-contrib's MaskablePPO asks for them."""
        self._slots.world(0)
        return self._slots.action_masks().ravel()

    def solution(self) -> list[int]:
        """Actions that win the current world from its spawn, with sticky actions and other chance off."""
        actions = [int(action) for action in self._slots.engine.solve(self.world.level)]
        if Slots.onlooker:
            Slots.onlooker(self._slots, None)
        self._slots.checked_length(self.world, len(actions))
        return actions

    def get_state(self) -> EnvState:
        return snapshots.take(self._slots, 0)

    def set_state(self, state: EnvState) -> Array:
        """Return to a state from `get_state`, and give its observation."""
        snapshots.check(self._slots, state)
        snapshots.restore(self._slots, 0, state)
        return self._look()[0]

    def __copy__(self) -> Self:
        return copy.deepcopy(self)
