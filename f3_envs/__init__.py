"""F3 Suite's environments. Importing this package registers their Gymnasium ids."""

import importlib
from typing import TYPE_CHECKING, Any

from f3_envs.errors import F3Error
from f3_envs.registry import GAMES, add_to_gymnasium, register
from f3_envs.scores import rhae
from f3_envs.worlds.plans import WorldPlan

if TYPE_CHECKING:
    from f3_envs.check import check_game
    from f3_envs.outside.gym_game import GymGame
    from f3_envs.textgame import TextGame

__all__ = ["F3Error", "GymGame", "TextGame", "WorldPlan", "check_game", "register", "rhae"]

# These load numba, so only when asked for.
_HOMES = {"GymGame": "outside.gym_game", "TextGame": "textgame", "check_game": "check"}

for _env_id in GAMES:
    add_to_gymnasium(_env_id, _env_id)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
