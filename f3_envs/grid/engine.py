"""A grid game's kernels, bound to one env's options."""

import contextlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from f3_envs.arguments import whole_number
from f3_envs.arrays import Array, Bools, Bytes, Doubles, Ints
from f3_envs.errors import F3Error, UnknownOption, unknown
from f3_envs.game import EACH_EPISODE, Engine, Level, Unsolved
from f3_envs.grid import paint, play
from f3_envs.grid.board import AT, NOWHERE
from f3_envs.grid.layout import CENTRED, screen_cell
from f3_envs.grid.rules import GridRules
from f3_envs.grid.screen import CELLS, FIRST_CLICK, FRAME_SIDE, PALETTE, PLAIN_ACTION, PLAIN_CELL, SIDE
from f3_envs.grid.solver import MAX_ACTIONS, list_actions
from f3_envs.grid.tiles import CLICKABLE, COLOUR, FLOOR, VOID, WALL
from f3_envs.grid.twists import DRAWN, Twists, flag, read_twists
from f3_envs.runtime.episode import RUNNING, STATUS, WON
from f3_envs.runtime.streams import as_odds
from f3_envs.seeds import derive_seed

OPTIONS = ("obs_mode", "full_action_space", "twists", "start_shift", "symmetry")
SHAPES = {"rgb": (FRAME_SIDE, FRAME_SIDE, 3), "frame": (FRAME_SIDE, FRAME_SIDE), "cells": (SIDE, SIDE)}
MAX_START_SHIFT = 100
SHIFT_NODE_LIMIT = 200_000  # for each proof that a shifted start can still be won
RENDER_CELL_PIXELS = 32

_FIRST_SLOT = np.zeros(1, np.int64)


class GridEngine(Engine):
    state_size = play.STATE_SIZE
    lasting_fields = (play.LOOK_SEED,)

    def __init__(self, game: GridRules, options: Mapping[str, object]) -> None:
        UnknownOption.refuse(game.name, options, OPTIONS)
        self.game = game
        self.obs_mode = str(options.get("obs_mode", "rgb"))
        if self.obs_mode not in SHAPES:
            raise unknown("obs_mode", self.obs_mode, SHAPES)
        self.twists = twists = read_twists(options.get("twists"), game.name, game.impossible_twists)
        self.start_shift = whole_number("start_shift", options.get("start_shift", 0), 0, MAX_START_SHIFT)
        self.symmetry = options.get("symmetry")
        if self.symmetry not in (None, EACH_EPISODE):
            raise F3Error(f"symmetry must be {EACH_EPISODE!r} or left out, not {self.symmetry!r}.")
        clicks = flag("full_action_space", options.get("full_action_space", False))
        clicks |= any(tile.code & CLICKABLE for tile in game.tiles)

        self.action_space = spaces.Discrete(FIRST_CLICK + CELLS * clicks)
        high = 255 if self.obs_mode == "rgb" else len(PALETTE) - 1
        self.observation_space = spaces.Box(0, high, SHAPES[self.obs_mode], np.uint8)

        self._layout = CENTRED if twists.layout is None else twists.layout
        self._rules = (self._layout, twists.delay, twists.repeat, as_odds(twists.slip))
        self._colours = _recolouring(game, twists)
        unused = sorted(set(range(len(PALETTE))) - {tile.code & COLOUR for tile in game.tiles})
        borrowed = [*unused[:1], WALL & COLOUR, VOID & COLOUR][:2]  # `flicker` needs two colours
        spare = unused if len(unused) > 1 and not game.own_scenery else borrowed
        self._scenery = np.array([VOID & COLOUR, WALL & COLOUR, FLOOR & COLOUR, *spare], np.uint8)
        # Arguments for `paint.twist`: with all visible twists, and with the layout alone.
        scenery, is_shuffled = (self._scenery, game.own_scenery), twists.palette == DRAWN
        look = (self._layout, is_shuffled, twists.flicker, twists.counter, *scenery, self._colours)
        is_plain = twists == Twists(delay=twists.delay, repeat=twists.repeat, slip=twists.slip)
        self._look = () if is_plain else look
        self._bare_look = (self._layout, False, False, False, *scenery, _recolouring(game, Twists()))

    def colour_meanings(self) -> dict[int, str]:
        if self.twists.palette == DRAWN or self.game.own_scenery:
            return {}
        roles = {tile.code & COLOUR: tile.role for tile in reversed(self.game.tiles)}
        if self.twists.flicker or self.twists.counter:
            roles = dict.fromkeys(self._scenery[paint.SPARE :].tolist(), "decoration") | roles
        return dict(sorted((int(self._colours[colour]), role) for colour, role in roles.items()))

    def reset(self, levels: Bytes, states: Ints, slots: Ints, seeds: Ints) -> None:
        play.reset(levels, states, slots, seeds)
        if self.start_shift:
            for slot, seed in zip(slots.tolist(), seeds.tolist(), strict=True):
                for turn in range(self.start_shift):
                    self._wander(levels[slot], states[slot, play.POSITION :], derive_seed(seed, turn))
                play.update_progress(levels[slot], states[slot])

    def _wander(self, level: Bytes, position: Ints, seed: int) -> None:
        """Play a random action that changes the position and leaves it provably winnable, if there is one."""
        actions = np.empty(MAX_ACTIONS, np.int64)
        choices = actions[: list_actions(level, 0, actions)].tolist()
        for action in sorted(choices, key=lambda action: derive_seed(seed, action)):
            after = position.copy()
            if self.game.advance(level, after, action, 0, 1) != RUNNING or (after == position).all():
                continue
            try:
                self.game.shortest(level, after, node_limit=SHIFT_NODE_LIMIT)
            except Unsolved:
                continue
            position[:] = after
            return

    def step(
        self,
        levels: Bytes,
        states: Ints,
        slots: Ints,
        actions: Ints,
        rewards: Doubles,
        sticky: int,
        time_limit: int,
    ) -> None:
        if self.symmetry:
            actions = actions.copy()
            actions[slots] = PLAIN_ACTION[_symmetries(states[slots]), actions[slots]]
        self.game.step(levels, states, slots, actions, rewards, sticky, time_limit, *self._rules)

    def observe(self, levels: Bytes, states: Ints, slots: Ints, out: Array) -> None:
        rows = out.reshape(len(out), -1)
        if self.obs_mode == "cells":
            self._paint(levels, states, slots, self._look, rows)
            return
        cells = np.empty((len(out), CELLS), np.uint8)
        self._paint(levels, states, slots, self._look, cells)
        paint.enlarge(cells, slots, paint.PAIR_LINES[self.obs_mode], rows)

    def _paint(self, levels: Bytes, states: Ints, slots: Ints, look: tuple[Any, ...], cells: Bytes) -> None:
        self.game.paint(levels, states, slots, self.game.layers, cells)
        if look:
            paint.twist(levels, states, slots, *look, np.empty(CELLS, np.uint8), cells)  # type: ignore[call-arg]
        if self.symmetry:
            cells[slots] = cells[slots[:, None], PLAIN_CELL[_symmetries(states[slots])]]

    def action_masks(self, levels: Bytes, states: Ints) -> Bools | None:
        """The moves, the restart, and a click on any cell but wall, floor and background. So decoys are offered."""
        if self.action_space.n == FIRST_CLICK:
            return None
        slots, cells = np.arange(len(levels)), np.empty((len(levels), CELLS), np.uint8)
        self._paint(levels, states, slots, self._bare_look, cells)
        scenery = levels[:, self.game.own_scenery :] if self.game.own_scenery else self._scenery[None]
        objects = (cells[:, None] != scenery[:, : paint.SPARE, None]).all(axis=1)
        return np.pad(objects, ((0, 0), (FIRST_CLICK, 0)), constant_values=True)

    def render(self, level: Bytes, state: Ints) -> Bytes:
        cells = np.empty((1, CELLS), np.uint8)
        self._paint(np.array([level]), np.array([state]), _FIRST_SLOT, self._look, cells)
        picture = PALETTE[cells.reshape(SIDE, SIDE)]
        return picture.repeat(RENDER_CELL_PIXELS, axis=1).repeat(RENDER_CELL_PIXELS, axis=0)

    def overview(self, level: Level) -> Bytes:
        return self.render(level.data, _first_state(level.data))

    def mishap(self, level: Bytes, before: Ints, after: Ints) -> tuple[int, int] | None:
        cell = int(before[play.POSITION + AT])
        if after[STATUS] in (RUNNING, WON) or cell == NOWHERE:
            return None
        layout = play.episode_layout(_first_state(level), self._layout)
        row, column = divmod(int(screen_cell(level, layout, cell)), SIDE)
        return (2 * column + 1) * RENDER_CELL_PIXELS // 2, (2 * row + 1) * RENDER_CELL_PIXELS // 2

    def solve(self, level: Level) -> Sequence[int]:
        if self.start_shift:
            raise Unsolved("With start_shift, each episode has another start. Set it to 0 to get a solution.")
        if self.symmetry:
            raise Unsolved(
                "With symmetry, each episode is turned its own way. Leave symmetry out to get a solution."
            )
        actions = self.game.solution(level, self.twists.delay, self.twists.repeat)
        if self._layout == CENTRED or max(actions) < FIRST_CLICK:
            return actions
        if self._layout == DRAWN:
            raise Unsolved(
                "With a random layout, the cells to click differ in each episode. Give the twist a seed."
            )
        return [
            a if a < FIRST_CLICK else FIRST_CLICK + screen_cell(level.data, self._layout, a - FIRST_CLICK)
            for a in actions
        ]

    def reference_from(self, level: Level, state: Ints) -> int | None:
        if not self.start_shift:
            return self.reference(level)
        position = state[play.POSITION :]
        with contextlib.suppress(Unsolved):
            return len(self.game.shortest(level.data, position, self.twists.delay, self.twists.repeat))
        return None

    def reference(self, level: Level) -> int | None:
        with contextlib.suppress(Unsolved):
            return len(self.game.solution(level, self.twists.delay, self.twists.repeat))
        return None


def _symmetries(states: Ints) -> Ints:
    """Which turn or mirror each episode has. It lasts a campaign."""
    return states[:, play.LOOK_SEED] % len(PLAIN_CELL)


def _first_state(level: Bytes) -> Ints:
    """Of the episode that an overview shows."""
    states = np.empty((1, play.STATE_SIZE), np.int64)
    play.reset(np.array([level]), states, _FIRST_SLOT, _FIRST_SLOT)
    return states.ravel()


def _recolouring(game: GridRules, twists: Twists) -> Bytes:
    """The colour that each plain colour is drawn in."""
    colours = list(range(len(PALETTE)))
    if twists.palette not in (None, DRAWN):
        seed = twists.palette or 0
        colours.sort(key=lambda colour: derive_seed("palette", seed, colour))
    if twists.swap:
        for mechanism, decoy in game.swapped:
            a, b = mechanism & COLOUR, decoy & COLOUR
            colours[a], colours[b] = colours[b], colours[a]
    return np.array(colours, np.uint8)
