import os
import textwrap

import numpy as np
import pytest

from f3_envs.runtime.episode import RUNNING, STATUS
from f3_envs.worlds.generation import generated_level
from skyline import fields as f
from skyline import layout
from skyline.game import GAME


class Runs:
    """One runner in each of some levels, straight on the engine."""

    def __init__(self, levels, seed=0, **options):
        self.engine = GAME.engine(**options)
        self.levels = np.zeros((len(levels), GAME.level_size), np.uint8)
        for row, level in zip(self.levels, levels, strict=True):
            row[: len(level.data)] = level.data
        self.states = np.zeros((len(levels), f.STATE_SIZE), np.int64)
        self.slots = np.arange(len(levels))
        self.reset(seed)

    def reset(self, seed=0):
        self.engine.reset(self.levels, self.states, self.slots, self.slots + seed)

    def step(self, actions):
        rewards = np.zeros(len(self.slots))
        running = np.flatnonzero(self.states[:, STATUS] == RUNNING)
        actions = np.full(len(self.slots), actions)
        self.engine.step(self.levels, self.states, running, actions, rewards, 0, GAME.time_limit)
        return rewards

    def observe(self):
        out = np.full((len(self.slots), layout.SIZE), np.nan, np.float32)
        self.engine.observe(self.levels, self.states, self.slots, out)
        return out


class Run(Runs):
    """One runner on an ASCII board. A key is a decision: `.` `<` `>`, or with jump `^` `\\` `/`."""

    def __init__(self, board, **options):
        (self.level,) = GAME.parse(textwrap.dedent(board), "board")
        if isinstance(self.level, Exception):
            raise self.level
        super().__init__([self.level], **options)
        self.state = self.states[0]
        self.rewards, self.path = [], []

    def press(self, keys):
        for key in keys:
            if self.state[STATUS] == RUNNING:
                self.rewards.append(self.step(".<>^\\/".index(key))[0])
                self.path.append((self.state[f.X] / f.TILE, self.state[f.Y] / f.TILE))
        return self

    @property
    def cell(self):
        """The runner's column and row."""
        return self.state[f.X] // f.TILE, (self.state[f.Y] - 1) // f.TILE

    @property
    def deaths(self):
        return self.state[f.DEATHS]

    def sees(self, right, down):
        names = {code: name for name, code in layout.TILE_CODES.items()}
        index = (layout.PLAYER_ROW + down) * layout.COLUMNS + layout.PLAYER_COLUMN + right
        return names[self.observe()[0, index] * layout.TILE_SCALE]

    def scalar(self, name):
        return self.observe()[0, layout.TILES + layout.SCALARS.index(name)]


@pytest.fixture(name="runs")
def runs_fixture():
    return Runs


@pytest.fixture(name="run")
def run_fixture():
    return Run


@pytest.fixture(scope="session")
def sample():
    """Levels of a tier: SKYLINE_WORLDS of them (100 by default), from the training split if it has one."""
    count = int(os.environ.get("SKYLINE_WORLDS", "100"))

    def levels(tier):
        if tier == "districts":
            return [GAME.authored(name) for name in GAME.authored_names]
        return [generated_level(GAME, tier, "test" if tier == "novel" else "train", n) for n in range(count)]

    return levels
