"""Agents' settings: typed records, checked before a run starts."""

import inspect
import json
from collections.abc import Mapping
from numbers import Real
from typing import Any, ClassVar, Self

import pydantic

from f3_envs.errors import F3Error, unknown


class Settings(pydantic.BaseModel):
    """The base of a built-in agent's settings. Field defaults are Skyline's."""

    model_config = pydantic.ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    tuned: ClassVar[Mapping[str, Mapping[str, Any]]] = {}  # other defaults, by a game's `view` or its name

    @classmethod
    def for_game(cls, view: str, game: str, changes: Mapping[str, Any]) -> Self:
        for key in changes:
            if key not in cls.model_fields:
                raise unknown("setting", key, cls.model_fields)
        try:
            return cls(**{**cls.tuned.get(view, {}), **cls.tuned.get(game, {}), **changes})
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            reason = first["msg"].removeprefix("Value error, ").rstrip(".")
            subject = f"Setting {first['loc'][0]} = {first['input']!r}" if first["loc"] else "Settings"
            raise F3Error(f"{subject}: {reason}.") from None


def plain(value: Any) -> Any:
    """`value` as it would come back from JSON, so that saved and fresh settings compare equal."""

    def fallback(item: Any) -> Any:
        if hasattr(item, "tolist"):
            return item.tolist()
        raise F3Error(f"{item!r} cannot be saved. Use numbers, strings, booleans, lists and dicts.")

    try:
        return json.loads(json.dumps(value, default=fallback, allow_nan=False))
    except F3Error:
        raise
    except ValueError:
        raise F3Error(
            f"{value!r} cannot be saved, since a number in it is not finite. Use a large one."
        ) from None


def can_be_saved(value: Any) -> bool:
    try:
        plain(value)
    except F3Error:
        return False
    return True


def constructor_settings(cls: type, changes: Mapping[str, Any]) -> dict[str, Any]:
    """A user's agent's settings are its constructor's keyword arguments."""
    parameters = inspect.signature(cls).parameters.values()
    named = {p.name: p.default for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)}
    if not any(p.kind is p.VAR_KEYWORD for p in parameters):
        for key in changes.keys() - named.keys():
            raise unknown("setting", key, named)
    for key, default in named.items():
        if default is inspect.Parameter.empty and key not in changes:
            raise F3Error(f"{cls.__name__} needs the setting {key!r}. Give it with --set {key}=VALUE.")
    for key, value in changes.items():
        kinds = {bool: (bool, "true or false"), int: (Real, "a number"), float: (Real, "a number")}
        kind, wanted = kinds.get(type(named.get(key)), (object, ""))
        if isinstance(value, str) and not isinstance(value, kind):
            raise F3Error(f"Setting {key} must be {wanted}, not {value!r}.")
    defaults = {k: v for k, v in named.items() if isinstance(v, int | float | str) and can_be_saved(v)}
    return {**defaults, **changes}


def settings_in_words(settings: Mapping[str, Any]) -> str:
    """As `--set` takes them."""
    return ", ".join(f"{k}={v if isinstance(v, str) else json.dumps(v)}" for k, v in settings.items())
