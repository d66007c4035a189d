"""A text default in a user's code may be a key that was read from the environment, so only its digest is saved."""

import hashlib
import inspect
import json
import os
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

_SHORTEST_SECRET = 8


def _digest(value: Any) -> str:
    return f"sha256:{hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]}"


def is_digest(value: Any) -> bool:
    return isinstance(value, str) and bool(re.fullmatch("sha256:[0-9a-f]{16}", value))


def _has_text(value: Any) -> bool:
    if isinstance(value, Mapping | list | tuple):
        return any(map(_has_text, value.values() if isinstance(value, Mapping) else value))
    return isinstance(value, str)


def _users_defaults(cls: type) -> set[str]:
    """The settings whose defaults the user's own code gives."""
    model = getattr(cls, "Settings", None)
    owners = model.__mro__ if hasattr(model, "model_fields") else ()  # type: ignore[union-attr]
    names = {
        name
        for own in owners
        if not own.__module__.startswith("f3_agents.")
        for name in inspect.get_annotations(own)
    }
    if not getattr(cls.__init__, "__module__", "").startswith("f3_agents."):  # type: ignore[misc]
        names |= inspect.signature(cls).parameters.keys()
    return names


def with_digests(cls: type, settings: Mapping[str, Any], given: Collection[str]) -> dict[str, Any]:
    """An agent's settings as they are saved. `given` are those that the user passed to us."""
    hidden = _users_defaults(cls) - set(given)
    return {
        key: _digest(value) if key in hidden and _has_text(value) else value
        for key, value in settings.items()
    }


def given_to(agent: object, settings: Mapping[str, Any]) -> list[str]:
    """Those settings of a ready-made agent that are neither a default nor the value of an environment variable."""
    fields = getattr(getattr(agent, "Settings", None), "model_fields", None)
    defaults = {
        name: own.default for name, own in (fields or inspect.signature(type(agent)).parameters).items()
    }
    secrets = [text for text in os.environ.values() if len(text) >= _SHORTEST_SECRET]
    return [
        key
        for key, value in settings.items()
        if not _has_text(value)
        or not (value == defaults.get(key) or any(text in str(value) for text in secrets))
    ]


def revealed(settings: Mapping[str, Any], values: Iterable[Any]) -> dict[str, Any]:
    """With each digest replaced by the one of these values that has it, so that the two compare as equal."""
    known = {_digest(value): value for value in values if _has_text(value)}
    return {key: known.get(value, value) if is_digest(value) else value for key, value in settings.items()}
