"""Every game, by env id, and the names under which users give their own. A new game is one line here."""

import functools
import pkgutil
import re
from pathlib import Path
from typing import TypeAlias

import gymnasium

from f3_envs.errors import F3Error, blame, unknown
from f3_envs.game import Game
from f3_envs.sources import import_location, located

GAMES = {
    "F3/SkylineRun-v0": "skyline.game:GAME",
    "F3/IceSlide-v0": "f3_envs.grid.games.ice_slide:GAME",
    "F3/SwitchDoor-v0": "f3_envs.grid.games.switch_door:GAME",
    "F3/Sokoban-v0": "f3_envs.grid.games.sokoban:GAME",
    "F3/ColorToggle-v0": "f3_envs.grid.games.color_toggle:GAME",
    "F3/Teleporter-v0": "f3_envs.grid.games.teleporter:GAME",
    "F3/Rulebook-v0": "f3_envs.grid.games.rulebook.game:GAME",
}
GYM_PREFIX = "gym:"

GameSource: TypeAlias = str | Game

_IMPORTED: dict[str, Game] = {}  # users' games, by `FILE.py:NAME` or `module:NAME`, for `portable`


def short_name(env_id: str) -> str:
    """`F3/IceSlide-v0` becomes `IceSlide`, and `gym:CartPole-v1` becomes `CartPole-v1`."""
    if env_id.startswith(GYM_PREFIX):
        return env_id.removeprefix(GYM_PREFIX)
    return env_id.partition("/")[2].rpartition("-v")[0]


def _listed(name: str) -> str | None:
    """The env id meant by an id or a bare game name. A bare name means the newest version."""
    wanted = name.removeprefix("f3_envs:").lower()
    return next((i for i in reversed(GAMES) if wanted in (i.lower(), short_name(i).lower())), None)


def env_id_of(game: Game) -> str:
    """What results and policies call a game. It does not depend on where a user's file is."""
    named = (i for i in GAMES if short_name(i) == game.name)
    return next((i for i in named if pkgutil.resolve_name(GAMES[i]) is game), game.own_id)


def add_to_gymnasium(env_id: str, game: GameSource) -> None:
    gymnasium.registry.pop(env_id, None)
    gymnasium.register(
        env_id,
        entry_point="f3_envs.runtime.env:F3Env",
        vector_entry_point="f3_envs.runtime.vector:F3VectorEnv",
        kwargs={"game": game},
    )


def register(game: Game) -> str:
    """Make your own game known to `gymnasium.make` and `make_vec`, and give its env id."""
    if not re.fullmatch(r"\w[\w.-]{0,59}", str(name := getattr(game, "name", ""))):
        raise F3Error(f"A game's name is up to 60 letters, digits, '.', '-' or '_', not {name!r}.")
    env_id = env_id_of(game)
    if env_id not in GAMES:
        if _listed(game.name):
            raise F3Error(f"One of the suite's games is called {game.name}. Give yours another name.")
        game.source_sha256  # noqa: B018 - read now, while the files are as they were imported
        add_to_gymnasium(env_id, portable(game))
    return env_id


def _import_game(target: str) -> Game:
    location, _, name = target.rpartition(":")
    with blame(f"Importing {location}"):
        module = import_location(location)
    game = getattr(module, name, None)
    if not isinstance(game, Game):
        games = [key for key, value in vars(module).items() if isinstance(value, Game)]
        hint = f" For a registered Gymnasium env, write {GYM_PREFIX}MODULE:ID; or make a GymGame."
        raise F3Error(f"{location}: {unknown('game', name, games)}{'' if games else hint}")
    _IMPORTED[target] = game
    return game


@functools.cache
def _gym_game(name: str) -> Game:
    game: Game = pkgutil.resolve_name("f3_envs.outside.gym_game:RegisteredGame")(name)
    return game


def load_game(source: GameSource) -> Game:
    """By the id or name of one of ours, `gym:ID`, `gym:MODULE:ID`, `FILE.py:NAME` or `module:NAME`."""
    if not isinstance(source, Game):
        name = str(source)
        if env_id := _listed(name):
            ours: Game = pkgutil.resolve_name(GAMES[env_id])
            return ours
        if name.startswith(GYM_PREFIX):
            return _gym_game(name.removeprefix(GYM_PREFIX))
        if ":" not in name.removeprefix("f3_envs:"):
            raise F3Error(
                f"{unknown('env', name, GAMES)} Or name a Gymnasium env as {GYM_PREFIX}ID or "
                f"{GYM_PREFIX}MODULE:ID, or your own game as FILE.py:NAME."
            )
        source = _import_game(located(name, Path()))
    if not (source.own_id.startswith(GYM_PREFIX) or source.changes):
        register(source)
    return source


def portable(game: Game) -> GameSource:
    """For a pickle: the name by which another process finds a game, if it has one."""
    env_id = env_id_of(game)
    return env_id if env_id in GAMES else next((name for name, own in _IMPORTED.items() if own is game), game)
