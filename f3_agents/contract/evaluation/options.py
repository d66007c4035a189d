"""The env options under which a policy is trained and judged."""

from collections.abc import Mapping
from typing import Any

from f3_envs.errors import F3Error

INTERFACE_OPTIONS = ("obs_mode", "full_action_space")  # a policy works with only the values it was made for
TRAINING_ONLY = ("sticky", "checkpoint_starts", "start_shift", "threads")  # judging is clean, from the spawn
VARIABLE = ("twists", "physics")  # an agent may vary these in training, and is judged without


def check_env_args(env_args: Mapping[str, Any] | None) -> dict[str, Any]:
    for key in ("worlds", "plan", "split", "count", "render_mode"):
        if key in (env_args or {}):
            raise F3Error(
                f"{key!r} cannot be an env argument here. Choose worlds with the plan or with --worlds."
            )
    return dict(env_args or {})


def merged_env_args(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A change to one twist leaves the others as they were."""
    both = [options.get("twists") for options in (base, changes)]
    twists = {"twists": both[0] | both[1]} if isinstance(both[0], dict) and isinstance(both[1], dict) else {}
    return {**base, **changes, **twists}


def judging_options(env_args: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in env_args.items() if key not in TRAINING_ONLY}


def variations(env_args: Mapping[str, Any]) -> dict[str, Any]:
    """The twists and physics among these options, under names such as `twists.palette`."""
    found: dict[str, Any] = {}
    for key in VARIABLE:
        value = env_args.get(key)
        parts = (
            {f"{key}.{name}": part for name, part in value.items()}
            if isinstance(value, Mapping)
            else {key: value}
        )
        found |= {name: part for name, part in parts.items() if part is not None and part is not False}
    return found
