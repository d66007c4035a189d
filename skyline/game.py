"""Skyline Run, as the shared env and world machinery see it."""

import dataclasses
import functools
import numbers
from collections.abc import Mapping, Sequence
from importlib import resources
from typing import ClassVar, NamedTuple

import numpy as np
from gymnasium import spaces

from f3_envs.arguments import probability, whole_number
from f3_envs.arrays import Array, Bools, Bytes, Doubles, Ints
from f3_envs.errors import F3Error, UnknownOption, unknown
from f3_envs.game import EACH_EPISODE, NOVEL, SCARCE, STICKY, Engine, Game, Level, Preset, Shift, Unsolved
from f3_envs.runtime.streams import as_odds
from skyline import fields as f
from skyline.batch import CASUAL_DELAY, observe_slots, reset_slots, step_slots
from skyline.drawing import draw_frame, draw_overview, runner_position
from skyline.generator import draw_world
from skyline.layout import COLUMNS, PLAYER_COLUMN, PLAYER_ROW, ROWS, SIZE
from skyline.physics import ACTIONS, TICKS_A_DECISION, TICKS_A_SECOND, enter
from skyline.solver import GENERATED_ATTEMPTS, find_run
from skyline.text import ALL_TIERS, format_level, parse_levels

TIME_LIMIT = 800  # decisions
GENERATED_RUN_LIMIT = 400  # leaves half of the time for mistakes
MAX_SHIFT = f.MAX_WIDTH * f.TILE_PIXELS
NEAR = 4  # tiles from the runner, each way, that the audit calls near
SIGHT_SIZE = (512, 384)  # pixels that hold the whole observed window
SKILLS = ("expert", "casual")
OPTIONS = ("skill", "checkpoint_starts", "start_shift", "physics")


class Factor(NamedTuple):
    allowed: tuple[float, float]  # within which nothing moves half a tile in a tick
    drawn: tuple[float, float]  # for each episode


FACTORS = {  # in the order of their fields in a state
    "gravity": Factor((0.5, 1.5), (0.8, 1.15)),
    "speed": Factor((0.5, 1.5), (0.85, 1.25)),
    "grip": Factor((0.1, 2.0), (0.3, 1.5)),
}


def read_physics(given: object) -> Ints:
    """For each factor, the least and the most that an episode takes, in percent over the plain value."""
    chosen = dict.fromkeys(FACTORS, given) if given == EACH_EPISODE else {} if given is None else given
    if not isinstance(chosen, Mapping):
        raise F3Error(
            f"physics must be {EACH_EPISODE!r} or a dict such as {{'gravity': 0.8}}, not {given!r}."
        )
    for name in chosen.keys() - FACTORS.keys():
        raise unknown("physics factor", name, FACTORS)
    spans = []
    for name, factor in FACTORS.items():
        value, (low, high) = chosen.get(name, 1.0), factor.allowed
        is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
        if value != EACH_EPISODE and not (is_number and low <= value <= high):
            raise F3Error(
                f"physics.{name} must be {EACH_EPISODE!r} or a factor from {low} to {high}, not {value!r}."
            )
        spans.append(factor.drawn if value == EACH_EPISODE else (value, value))
    percents: Ints = np.rint(100 * np.array(spans, float) - 100).astype(np.int64)
    return percents


class SkylineEngine(Engine):
    state_size = f.STATE_SIZE
    info_fields: ClassVar[Mapping[str, int]] = {"deaths": f.DEATHS}

    def __init__(
        self,
        skill: object = "expert",
        checkpoint_starts: object = 0,
        start_shift: object = 0,
        physics: object = None,
    ) -> None:
        if not isinstance(skill, str) or skill not in SKILLS:
            raise unknown("skill", skill, SKILLS)
        self._casual = skill == "casual"
        self._checkpoint_odds = as_odds(probability("checkpoint_starts", checkpoint_starts))
        self._start_shift = whole_number("start_shift, in pixels,", start_shift, 0, MAX_SHIFT)
        self._physics = read_physics(physics)
        self.observation_space = spaces.Box(-1.0, 1.0, (SIZE,), np.float32)
        self.action_space = spaces.Discrete(ACTIONS)

    def reset(self, levels: Bytes, states: Ints, slots: Ints, seeds: Ints) -> None:
        reset_slots(levels, states, slots, seeds, self._checkpoint_odds, self._start_shift, self._physics)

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
        step_slots(levels, states, slots, actions, rewards, sticky, time_limit, self._casual)

    def observe(self, levels: Bytes, states: Ints, slots: Ints, out: Array) -> None:
        observe_slots(levels, states, slots, out)

    def render(self, level: Bytes, state: Ints) -> Bytes:
        return draw_frame(level, [state])

    def render_sight(self, level: Bytes, state: Ints) -> Bytes:
        return draw_frame(level, [state], sight=True, size=SIGHT_SIZE)

    def mishap(self, level: Bytes, before: Ints, after: Ints) -> tuple[int, int] | None:
        if after[f.DEATHS] == before[f.DEATHS]:
            return None
        x, y = (round(pixel / f.TILE_PIXELS) * f.TILE_PIXELS for pixel in runner_position(before))
        return x, y

    def overview(self, level: Level) -> Bytes:
        state = np.zeros(f.STATE_SIZE, np.int64)
        enter(level.data, state, 0, 0)
        return draw_overview(level.data, [state])

    def solve(self, level: Level) -> Sequence[int]:
        least, most = self._physics.T.tolist()
        if least != most:
            raise Unsolved(
                "With random physics, each episode needs another solution. Give each factor a number."
            )
        if self._casual or any(least):
            return find_run(level.data, TIME_LIMIT, delay=CASUAL_DELAY if self._casual else 0, physics=least)
        return level.solution or find_run(level.data, TIME_LIMIT)


@functools.cache
def _district(name: str) -> Level:
    text = (resources.files("skyline") / "districts" / f"{name}.txt").read_text(encoding="utf-8")
    (level,) = parse_levels(text, name)
    if isinstance(level, F3Error):
        raise level
    return level


class SkylineRun(Game):
    name = "SkylineRun"
    family = "skyline"
    tiers = ALL_TIERS
    authored_names = tuple(f"district-{number:02}" for number in range(1, 11))
    level_size = f.LEVEL_SIZE
    time_limit = TIME_LIMIT
    render_fps = TICKS_A_SECOND // TICKS_A_DECISION
    view = "tiles"
    presets: Mapping[str, Preset] = {
        "single": Preset(authored=1),
        "generalization": Preset((3, 3), (2, 2), authored=4, authored_validation=1),
        # An episode is some ten times as long as a grid's, so a budget visits far fewer worlds.
        "procedural": Preset((1000, 1000, 1000), (12, 12, 12)),
        "scarce": SCARCE,
    }
    training_options = ("checkpoint_starts", "start_shift", "physics")
    shifts: Mapping[str, Shift] = {
        "novel": NOVEL,
        "sticky": STICKY,
        "physics": Shift({"physics": {"gravity": 1.1, "speed": 0.9, "grip": 0.4}}),
    }
    risky_options = ("physics",)
    start_shift = 48  # pixels
    mishaps = "deaths"
    twins_are_copies = True

    def twin_key(self, level: Level) -> str:
        from skyline.twins import twin_key  # scipy is slow to load, and playing never needs it

        return twin_key(level.data)

    def observation_groups(self) -> dict[str, Bools | None]:
        rows, columns = np.divmod(np.arange(SIZE), COLUMNS)
        tiles = rows < ROWS
        near = tiles & (abs(rows - PLAYER_ROW) <= NEAR) & (abs(columns - PLAYER_COLUMN) <= NEAR)
        return {
            "everything": None,
            "tiles": tiles,
            "near tiles": near,
            "far tiles": tiles & ~near,
            "scalars": ~tiles,
        }

    def engine(self, **options: object) -> Engine:
        UnknownOption.refuse("Skyline Run", options, OPTIONS)
        return SkylineEngine(**options)

    def authored(self, name: str) -> Level:
        if name not in self.authored_names:
            raise unknown("district", name, self.authored_names)
        return _district(name)

    def draw(self, tier: str, seed: int) -> Level | None:
        return draw_world(tier, seed)

    def prove(self, level: Level) -> Level | None:
        try:
            solution = find_run(level.data, GENERATED_RUN_LIMIT, GENERATED_ATTEMPTS)
        except Unsolved:
            return None
        return dataclasses.replace(level, solution=solution)

    def parse(self, text: str, source: str) -> list[Level | F3Error]:
        return parse_levels(text, source)

    def format(self, level: Level) -> str:
        return format_level(level)


GAME = SkylineRun()
