"""Playing a folder of ARC-AGI-3 games: one play a game, each from a blank memory."""

import contextlib
import math
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from f3_agents.agents.interface import blame
from f3_agents.agents.settings import constructor_settings
from f3_agents.agents.sources import import_class
from f3_agents.zoo.f3.grid.decision import Glimpse
from f3_envs import randomness
from f3_envs.arc import RESET, ArcEnv, find_games
from f3_envs.arguments import whole_number
from f3_envs.arrays import Array, Bytes
from f3_envs.errors import F3Error, unknown
from f3_envs.processes import Worker, WorkerDied, tell_parent

ARC_FORMAT = 1
Row = dict[str, Any]  # a game's entry in the JSON


class RandomPlayer:
    """Uniform over the accepted actions and pixels. It restarts only after a game over."""

    def play(self, env: ArcEnv, seed: int) -> None:
        rng, (_, info), done = np.random.default_rng(seed), env.reset(seed=seed), False
        while not done:
            kinds = [] if info["game_over"] else [k for k in info["available_actions"] if k != RESET]
            _, _, won, spent, info = env.step(
                np.array([rng.choice(kinds or [RESET]), *rng.integers(64, size=2)])
            )
            done = won or spent


class F3Player:
    watch: Callable[[Glimpse], None] | None = None  # is shown each step before it is taken

    def __init__(self, **changes: Any) -> None:
        from f3_agents.zoo.f3.grid.objects.planner import check_parts
        from f3_agents.zoo.f3.settings import F3Settings

        self._settings = F3Settings.for_game("grid", "ARC", changes)
        if self._settings.access != "observations":
            raise F3Error(
                "ARC games have no colour meanings or simulator to give. Leave out access=informed."
            )
        check_parts(self._settings.without)

    def play(self, env: ArcEnv, seed: int) -> None:
        from f3_agents.zoo.f3.controller import Controller

        controller, (frame, info), done = Controller(self._settings, seed=seed), env.reset(seed=seed), False
        controller.detailed = False
        controller.begin_level(frame, info["available_actions"])
        while not done:
            action = controller.act()
            if self.watch:
                reason, belief = controller.last.reason, controller.belief()
                self.watch(Glimpse(env.levels_completed, env.actions, frame, action, reason, belief))
            frame, _, won, spent, info = env.step(np.array(action))
            done = won or spent
            if not info["level_up"]:
                controller.observe(frame, game_over=info["game_over"], animation=info["frames"][:-1])
            elif not done:
                winning = info["frames"][-2] if len(info["frames"]) > 1 else None
                controller.observe(winning, completed=True, game_over=False)
                controller.begin_level(frame, info["available_actions"])


_PLAYERS: dict[str, type] = {"f3": F3Player, "random": RandomPlayer}


def _make_player(agent: str, changes: Mapping[str, Any]) -> Any:
    if agent not in _PLAYERS and ":" not in agent:
        raise F3Error(f"{unknown('ARC agent', agent, _PLAYERS)} Or name your own as FILE.py:Class.")
    cls = _PLAYERS.get(agent) or import_class(agent)
    if not callable(getattr(cls, "play", None)):
        raise F3Error(f"{cls.__name__} needs a play(env, seed) method to play ARC games. See docs/f3.md.")
    settings = constructor_settings(cls, changes)
    with blame(f"Making {cls.__name__}"):
        return cls(**settings)


class _ReportingEnv(ArcEnv):
    """Reports after every action, so that a play which is stopped keeps what it had reached."""

    report: Callable[[Row], None]
    _score: float | None = None

    def row(self, error: str | None = None) -> Row:
        return {
            "game": self.game,
            "levels_completed": self.levels_completed,
            "levels_total": self.levels_total,
            "actions": self.actions,
            "level_actions": self.level_actions,
            "score": self._score,
            "recording": str(self.recording) if self.recording else None,
            "error": error,
        }

    def reset(self, **options: Any) -> tuple[Bytes, dict[str, Any]]:
        result = super().reset(**options)
        self._score = self.score()
        self.report(self.row())
        return result

    def step(self, action: Array) -> tuple[Bytes, float, bool, bool, dict[str, Any]]:
        result = super().step(action)
        if result[-1]["level_up"]:
            self._score = self.score()
        self.report(self.row())
        return result


@dataclass(frozen=True)
class _Play:
    """One play of one game, in a form that can be sent to another process."""

    folder: Path
    game: str
    agent: str
    settings: Mapping[str, Any]
    max_actions: int
    seed: int
    recordings: Path | None
    watched: bool

    def env(self) -> _ReportingEnv:
        return _ReportingEnv(self.folder, self.game, max_actions=self.max_actions, recordings=self.recordings)

    def first_row(self) -> Row:
        """This imports the toolkit, and runs no code of the game or the player."""
        return self.env().row()

    def __call__(self, report: Callable[[Row | Glimpse], None]) -> None:
        env, error = self.env(), None
        env.report = report
        try:
            player = _make_player(self.agent, self.settings)
            if self.watched:
                player.watch = report
            # A game may print, and may use the global random generators.
            with (
                contextlib.redirect_stdout(sys.stderr),
                randomness.isolated(self.seed),
                blame("The game or its player"),
            ):
                player.play(env, self.seed)
        except (F3Error, SystemExit) as failure:
            error = str(failure) if isinstance(failure, F3Error) else f"{env.game} tried to exit"
        report(env.row(error))


def _play_within(seconds: float, play: _Play, receive: Callable[[Row | Glimpse], None]) -> str | None:
    """Why the play did not reach its end, if it did not. Only a process can be stopped whatever it is doing."""
    worker = Worker.borrow()
    try:
        worker.submit(play.first_row)
        worker.result()  # so that the imports are not timed
        worker.submit(play, tell_parent)
        if not worker.wait(seconds, receive):
            return f"was stopped after {seconds:g} seconds"
        worker.result()
    except WorkerDied:
        return "ended its process"
    finally:
        if worker.busy:
            worker.close()
    worker.give_back()
    return None


def _result(play: _Play, max_seconds: float | None, watch: Callable[[Glimpse], None] | None) -> Row:
    row = play.first_row()

    def receive(message: Row | Glimpse) -> None:
        if not isinstance(message, Glimpse):
            row.update(message)
        elif watch:
            watch(message)

    if max_seconds is None:
        play(receive)
    elif reason := _play_within(max_seconds, play, receive):
        row["error"] = f"{play.game} or its player {reason}"
    return row


def play_folder(
    folder: Path,
    games: Sequence[str] | None = None,
    *,
    agent: str = "f3",
    settings: Mapping[str, Any] | None = None,
    max_actions: int = 1000,
    max_seconds: float | None = None,
    seed: int = 0,
    recordings: Path | None = None,
    watch: Callable[[Glimpse], None] | None = None,
    log: Callable[[str], None] = lambda line: None,
) -> dict[str, Any]:
    """What `f3 arc --json` prints. A game that crashes or overruns has an `error`, and the others go on."""
    if max_seconds is not None and not 0 < max_seconds < math.inf:
        raise F3Error(f"max_seconds must be a number above 0, not {max_seconds}.")
    found, unreadable = find_games(folder)
    for message in unreadable:
        log(f"Skipped: {message}")
    if not found:
        raise F3Error(
            f"{folder} holds no ARC game. Each needs a folder with a metadata.json and its Python file."
        )
    whole_number("seed", seed, 0, 2**32 - 1)
    names = dict.fromkeys(games or found)
    plays = [
        _Play(folder, game, agent, dict(settings or {}), max_actions, seed, recordings, bool(watch))
        for game in names
    ]
    if watch and (agent != "f3" or len(plays) != 1):
        raise F3Error(
            "A GIF shows what F3 believes in one game. Name one with --games, and leave out --agent."
        )
    # Bad names and settings are refused once, before any game is played.
    for play in plays:
        play.env()
    _make_player(agent, settings or {})
    if recordings:
        try:
            recordings.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise F3Error(f"Cannot save recordings in {recordings}: {error.strerror}.") from None
    played = []
    for play in plays:
        played.append(row := _result(play, max_seconds, watch))
        log(row["error"] or f"{play.game}: {row['levels_completed']} of {row['levels_total']} levels")
    scores = [game["score"] for game in played if game["score"] is not None]
    return {
        "format": ARC_FORMAT,
        "agent": agent,
        "seed": seed,
        "max_actions": max_actions,
        "levels_completed": sum(game["levels_completed"] for game in played),
        "levels_total": sum(game["levels_total"] for game in played),
        "actions_on_completed_levels": sum(sum(game["level_actions"]) for game in played),
        "score": fmean(scores) if scores else None,
        "games": played,
        "skipped": unreadable,
    }
