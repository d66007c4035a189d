"""Every game, by env id. A new game is one line here."""

import pkgutil

from f3_envs.errors import unknown
from f3_envs.game import Game

GAMES = {
    "F3/SkylineRun-v0": "skyline.game:GAME",
    "F3/IceSlide-v0": "f3_envs.grid.games.ice_slide:GAME",
    "F3/SwitchDoor-v0": "f3_envs.grid.games.switch_door:GAME",
    "F3/Sokoban-v0": "f3_envs.grid.games.sokoban:GAME",
    "F3/ColorToggle-v0": "f3_envs.grid.games.color_toggle:GAME",
    "F3/Teleporter-v0": "f3_envs.grid.games.teleporter:GAME",
}


def short_name(env_id: str) -> str:
    """`F3/IceSlide-v0` becomes `IceSlide`."""
    return env_id.removeprefix("F3/").rpartition("-v")[0]


def find_env_id(name: str) -> str:
    """The env id meant by an id or a bare game name. A bare name means the newest version."""
    wanted = str(name).removeprefix("f3_envs:")
    for env_id in reversed(GAMES):
        if wanted.lower() in (env_id.lower(), short_name(env_id).lower()):
            return env_id
    raise unknown("env", name, GAMES)


def load_game(name: str) -> Game:
    game: Game = pkgutil.resolve_name(GAMES[find_env_id(name)])
    return game
