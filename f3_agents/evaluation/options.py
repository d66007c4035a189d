"""The env options under which a policy is trained and judged. A game declares the roles of its own."""

from collections.abc import Mapping
from typing import Any

from f3_agents.storage.conditions import flattened
from f3_envs.errors import F3Error
from f3_envs.game import Game


def check_env_args(env_args: Mapping[str, Any] | None) -> dict[str, Any]:
    for key in ("worlds", "plan", "split", "count", "render_mode"):
        if key in (env_args or {}):
            raise F3Error(
                f"{key!r} cannot be an env argument here. Choose worlds with the plan or with --worlds."
            )
    return dict(env_args or {})


def merged_env_args(game: Game, base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    additive = game.additive_options if game.compiled else changes
    tables = (key for key in additive if all(isinstance(o.get(key), dict) for o in (base, changes)))
    return {**base, **changes, **{key: base[key] | changes[key] for key in tables}}


def judging_options(game: Game, env_args: Mapping[str, Any]) -> dict[str, Any]:
    """Judging is clean, of single episodes, and begins at the level's own start."""
    dropped = ("sticky", "threads", *game.start_options, *game.unjudged_options)
    return {key: value for key, value in env_args.items() if key not in dropped}


def without_interface(game: Game, env_args: Mapping[str, Any]) -> dict[str, Any]:
    """The options that make the task, and not the way in which a policy sees and plays it."""
    return {key: value for key, value in env_args.items() if key not in game.interface}


def variations(game: Game, env_args: Mapping[str, Any]) -> dict[str, Any]:
    """Those of a training env's options that a shift could also change."""
    return flattened({k: v for k, v in env_args.items() if k in ("sticky", *game.training_options)})
