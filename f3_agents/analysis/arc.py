"""Playing a folder of ARC-AGI-3 games: one play a game, each from a blank memory."""

import contextlib
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from f3_agents.contract import randomness
from f3_agents.contract.agents.interface import blame
from f3_agents.contract.agents.settings import constructor_settings
from f3_agents.contract.agents.sources import import_class
from f3_envs.arguments import whole_number
from f3_envs.errors import F3Error, unknown
from f3_envs.outside.arc import RESET, ArcEnv, find_games

ARC_FORMAT = 1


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
    def __init__(self, **changes: Any) -> None:
        from f3_agents.zoo.f3.settings import F3Settings

        self._settings = F3Settings.for_game("grid", "ARC", changes)
        if self._settings.access != "observations":
            raise F3Error(
                "ARC games have no colour meanings or simulator to give. Leave out access=informed."
            )

    def play(self, env: ArcEnv, seed: int) -> None:
        from f3_agents.zoo.f3.controller import Controller

        controller, (frame, info), done = Controller(self._settings, seed=seed), env.reset(seed=seed), False
        controller.begin_level(frame, info["available_actions"])
        while not done:
            frame, _, won, spent, info = env.step(np.array(controller.act()))
            done = won or spent
            if not info["level_up"]:
                controller.observe(frame, completed=False, game_over=info["game_over"])
            elif not done:
                winning = info["frames"][-2] if len(info["frames"]) > 1 else None
                controller.observe(winning, completed=True, game_over=False)
                controller.begin_level(frame, info["available_actions"])


_PLAYERS: dict[str, type] = {"f3": F3Player, "random": RandomPlayer}


def _player_maker(agent: str, changes: Mapping[str, Any]) -> Callable[[], Any]:
    if agent not in _PLAYERS and ":" not in agent:
        raise F3Error(f"{unknown('ARC agent', agent, _PLAYERS)} Or name your own as FILE.py:Class.")
    cls = _PLAYERS.get(agent) or import_class(agent)
    if not callable(getattr(cls, "play", None)):
        raise F3Error(f"{cls.__name__} needs a play(env, seed) method to play ARC games. See docs/arc.md.")
    settings = constructor_settings(cls, changes)

    def make() -> Any:
        with blame(f"Making {cls.__name__}"):
            return cls(**settings)

    make()  # bad settings are refused once, not once a game
    return make


def _play_one(env: ArcEnv, player: Any, seed: int) -> dict[str, Any]:
    error = None
    try:
        # A game may print, and may use the global random generators.
        with (
            contextlib.redirect_stdout(sys.stderr),
            randomness.isolated(seed),
            blame("The game or its player"),
        ):
            player.play(env, seed)
    except (F3Error, SystemExit) as failure:
        error = str(failure) if isinstance(failure, F3Error) else f"{env.game} tried to exit"
    return {
        "game": env.game,
        "levels_completed": env.levels_completed,
        "levels_total": env.levels_total,
        "actions": env.actions,
        "level_actions": env.level_actions,
        "score": env.score(),
        "recording": str(env.recording) if env.recording else None,
        "error": error,
    }


def play_folder(
    folder: Path,
    games: Sequence[str] | None = None,
    *,
    agent: str = "f3",
    settings: Mapping[str, Any] | None = None,
    max_actions: int = 1000,
    seed: int = 0,
    recordings: Path | None = None,
    log: Callable[[str], None] = lambda line: None,
) -> dict[str, Any]:
    """What `f3 arc --json` prints. A game that crashes has an `error`, and the others go on."""
    found, unreadable = find_games(folder)
    for message in unreadable:
        log(f"Skipped: {message}")
    if not found:
        raise F3Error(
            f"{folder} holds no ARC game. Each needs a folder with a metadata.json and its Python file."
        )
    whole_number("seed", seed, 0, 2**32 - 1)
    names = dict.fromkeys(games or found)
    envs = [ArcEnv(folder, game, max_actions=max_actions, recordings=recordings) for game in names]
    make_player, played = _player_maker(agent, settings or {}), []
    if recordings:
        try:
            recordings.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise F3Error(f"Cannot save recordings in {recordings}: {error.strerror}.") from None
    for env in envs:
        played.append(_play_one(env, make_player(), seed))
        log(played[-1]["error"] or f"{env.game}: {env.levels_completed} of {env.levels_total} levels")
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
