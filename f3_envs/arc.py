"""A Gymnasium env over a local folder of ARC-AGI-3 games, through the official toolkit, always offline."""

import contextlib
import importlib
import logging
import logging.handlers
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from f3_envs.arguments import whole_number
from f3_envs.arrays import Array, Bytes
from f3_envs.errors import F3Error, unknown
from f3_envs.grid.screen import FRAME_SIDE, PALETTE

RESET, CLICK, KINDS = 0, 6, 8


class GameCrashed(F3Error):
    """An ARC game's own code failed."""


@contextlib.contextmanager
def _variables(**values: str) -> Iterator[None]:
    """The toolkit takes these from the environment only, where they override its arguments."""
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


def _toolkit() -> Any:
    try:
        toolkit = importlib.import_module("arc_agi")
    except ImportError:
        raise F3Error(
            f"ARC games need Python 3.12 or newer (this is {sys.version_info[0]}.{sys.version_info[1]}) and the "
            "arc extra. In the project's folder: python3.12 -m venv .venv-arc && .venv-arc/bin/pip install '.[arc]'"
        ) from None
    logging.getLogger("arc_agi.scorecard").setLevel(logging.ERROR)  # it logs to stdout
    return toolkit


def _open_arcade(folder: Path, recordings: Path | None = None) -> tuple[Any, list[logging.LogRecord]]:
    """The toolkit, and its complaints so far and from now on. It logs a failure and then returns None."""
    toolkit = _toolkit()
    if not folder.is_dir():
        raise F3Error(f"{folder} is not a folder. Name one that holds ARC games, each with a metadata.json.")
    logger = logging.Logger("arc", logging.WARNING)
    complaints = logging.handlers.BufferingHandler(sys.maxsize)
    logger.addHandler(complaints)
    with _variables(OPERATION_MODE="offline"):
        arcade = toolkit.Arcade(
            operation_mode=toolkit.OperationMode.OFFLINE,
            environments_dir=str(folder.resolve()),
            recordings_dir=str((recordings or folder).resolve()),
            logger=logger,
        )
    return arcade, complaints.buffer


def find_games(folder: str | os.PathLike[str]) -> tuple[list[str], list[str]]:
    """The ids of a folder's games, without running any, and a message for each unreadable metadata.json."""
    arcade, complaints = _open_arcade(Path(folder))
    ids = {info.game_id.partition("-")[0] for info in arcade.available_environments}
    return sorted(ids), [complaint.getMessage().splitlines()[0] for complaint in complaints]


class ArcEnv(gymnasium.Env[Bytes, Array]):
    """One episode is one play of a whole game. Making the env's first episode runs the game's Python file.

    An action is `(kind, x, y)`: kind 0 restarts the level, 1-4 move, 5 interacts, 6 clicks the pixel and 7
    undoes. The reward is 1 for each level completed. A game over does not end the episode: restart the level.
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 10}  # noqa: RUF012 - Gymnasium's own attribute

    def __init__(
        self,
        folder: str | os.PathLike[str],
        game: str,
        *,
        max_actions: int = 1000,
        recordings: str | os.PathLike[str] | None = None,
        render_mode: str | None = None,
    ) -> None:
        self.observation_space = spaces.Box(0, 15, (FRAME_SIDE, FRAME_SIDE), np.uint8)
        self.action_space = spaces.MultiDiscrete([KINDS, FRAME_SIDE, FRAME_SIDE])
        self.game, self.render_mode = game, render_mode
        self.max_actions = whole_number("max_actions", max_actions, 1)
        self._records = recordings is not None
        self._arcade, self._complaints = _open_arcade(Path(folder), Path(recordings) if recordings else None)
        ids = [info.game_id for info in self._arcade.available_environments]
        if game not in ids and game not in (bare := sorted({each.partition("-")[0] for each in ids})):
            raise unknown("ARC game", game, bare)
        self._play: Any = None
        self._reply: Any = None
        self._frame: Bytes = np.zeros(self.observation_space.shape, np.uint8)
        self.actions = self.levels_completed = self.levels_total = 0
        self.level_actions: list[int] = []  # spent on each completed level

    def _checked(self, reply: Any) -> Any:
        if reply is None:
            cause = self._complaints[-1].getMessage() if self._complaints else "no reason given"
            raise GameCrashed(f"{self.game} crashed: {cause}")
        return reply

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Bytes, dict[str, Any]]:
        super().reset(seed=seed)
        self._complaints.clear()
        self._card = self._arcade.create_scorecard()
        # The scorecard counts a play only if it begins with a full reset.
        with _variables(ONLY_RESET_LEVELS="false"):
            play = self._arcade.make(self.game, seed or 0, self._card, save_recording=self._records)
        if play is None or play.observation_space is None:
            del self._complaints[1:]  # the first is the cause
        self._reply = self._checked(self._checked(play).observation_space)
        self._play, self.actions, self.level_actions = play, 0, []
        return self._look(self._reply.frame, level_up=False)

    def step(self, action: Array) -> tuple[Bytes, float, bool, bool, dict[str, Any]]:
        if self._reply is None or self._won or self.actions >= self.max_actions:
            raise F3Error("No play is under way. Call reset() before step().")
        numbers = np.asarray(action)
        if numbers.dtype.kind not in "iu" or not self.action_space.contains(numbers.astype(np.int64)):
            raise F3Error(f"An ARC action is (kind 0-7, x 0-63, y 0-63), not {action!r}.")
        kind, x, y = numbers.tolist()
        self.actions += 1
        before, frames = self.levels_completed, []
        # An action that the game does not accept costs an action and does nothing.
        if kind == RESET or (kind in self._reply.available_actions and not self._over):
            command = importlib.import_module("arcengine").GameAction.from_id(kind)
            with _variables(ONLY_RESET_LEVELS="true"):
                reply = self._play.step(command, {"x": x, "y": y} if kind == CLICK else None)
            self._reply = self._checked(reply)
            frames = reply.frame
        gained = max(self._reply.levels_completed - before, 0)
        for _ in range(gained):
            self.level_actions.append(self.actions - sum(self.level_actions))
        obs, info = self._look(frames, level_up=gained > 0)
        return obs, float(gained), self._won, self.actions >= self.max_actions and not self._won, info

    @property
    def _won(self) -> bool:
        return bool(self._reply.state.name == "WIN")

    @property
    def _over(self) -> bool:
        return bool(self._reply.state.name == "GAME_OVER")

    def _look(self, frames: Any, level_up: bool) -> tuple[Bytes, dict[str, Any]]:
        shown = [np.asarray(frame).clip(0, 15).astype(np.uint8) for frame in frames]
        self._frame = shown[-1].copy() if shown else self._frame
        self.levels_completed, self.levels_total = self._reply.levels_completed, self._reply.win_levels
        return self._frame.copy(), {
            "frames": shown,
            "available_actions": sorted({RESET, *self._reply.available_actions}),
            "level_up": level_up,
            "game_over": self._over,
            "levels_completed": self.levels_completed,
            "levels_total": self.levels_total,
        }

    def score(self) -> float | None:
        """The toolkit's own score for this play, where the game has a baseline for each level."""
        if self._play is None or len(self._play.info.baseline_actions or []) < self.levels_total:
            return None
        return float(self._arcade.get_scorecard(self._card).score)

    @property
    def recording(self) -> Path | None:
        """This play's JSONL file."""
        return getattr(self._play, "_recording_filename", None)

    def render(self) -> Any:
        return PALETTE[self._frame] if self.render_mode else None
