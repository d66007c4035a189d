"""Changing an env that has been made: its attributes, and the mass, friction, motors and camera of a MuJoCo env."""

import functools
import inspect
import numbers
from collections.abc import Mapping, MutableMapping
from typing import Any

import gymnasium
import numpy as np

from f3_envs.arguments import amount
from f3_envs.errors import F3Error, UnknownOption, unknown
from f3_envs.game import leaves

ATTRIBUTES = "attr"  # the option that holds them, by their paths from the unwrapped env
# The arrays of a MuJoCo model that each factor scales. A contact takes the larger friction of its two shapes.
FACTORS = {
    "mass": ("body_mass", "body_inertia"),
    "friction": ("geom_friction", "pair_friction"),
    "motor": ("actuator_gainprm", "actuator_biasprm", "actuator_forcerange"),
}


def _parts(owner: Any) -> list[str]:
    if isinstance(owner, list | np.ndarray):
        return list(map(str, range(len(owner))))
    names = map(str, owner if isinstance(owner, Mapping) else dir(owner))
    return [name for name in names if not name.startswith("__")]


def _part(owner: Any, name: str) -> Any:
    """An attribute, a dict's entry, or an element by its number."""
    if name not in (known := _parts(owner)):
        raise unknown("attribute", name, [own for own in known if not own.startswith("_")])
    if isinstance(owner, list | np.ndarray):
        return owner[int(name)]
    return owner[name] if isinstance(owner, Mapping) else getattr(owner, name)


def set_attributes(env: gymnasium.Env[Any, Any], table: Any) -> None:
    for keys, value in leaves(table):
        if not (path := list(map(str, keys))):
            raise F3Error(f"Give an attribute as {ATTRIBUTES}.NAME=VALUE, not as {ATTRIBUTES}={value!r}.")
        owner = functools.reduce(_part, path[:-1], env.unwrapped)
        old = _part(owner, name := path[-1])
        if callable(old) or (isinstance(old, numbers.Real) and not isinstance(value, numbers.Real)):
            raise F3Error(
                f"The attribute {'.'.join(path)} is a {type(old).__name__}, and cannot be {value!r}."
            )
        new = np.full_like(old, value) if isinstance(old, np.ndarray) else value
        if isinstance(owner, list | np.ndarray):
            owner[int(name)] = new
        elif isinstance(owner, MutableMapping):
            owner[name] = new
        else:
            setattr(owner, name, new)


def _model(env: gymnasium.Env[Any, Any]) -> Any:
    """None unless this is a MuJoCo env."""
    model = getattr(env.unwrapped, "model", None)
    return model if type(model).__name__ == "MjModel" else None


def scale(env: gymnasium.Env[Any, Any], name: str, factor: Any) -> None:
    if (model := _model(env)) is None:
        raise UnknownOption(
            f"This env takes no argument {name!r}, and the factor {name} exists only for MuJoCo envs. "
            f"To set one of the env's attributes, use {ATTRIBUTES}.NAME."
        )
    import mujoco

    if amount(name, factor) == 0 and name == "mass":
        raise F3Error("mass is a factor on every body's mass, and must be above 0.")
    if name == "motor" and (model.actuator_gaintype > int(mujoco.mjtGain.mjGAIN_AFFINE)).any():
        raise F3Error(
            f"motor scales only motors and servos. For other actuators, set {ATTRIBUTES}.model.NAME."
        )
    for array in FACTORS[name]:
        getattr(model, array)[:] *= factor
    if name == "mass":  # the solver keeps values that follow from the masses
        mujoco.mj_setConst(model, mujoco.MjData(model))


def follow_body(env: gymnasium.Env[Any, Any]) -> None:
    """Gymnasium's default camera stands still, so a MuJoCo body soon runs out of the picture."""
    model, renderer = _model(env), getattr(env.unwrapped, "mujoco_renderer", None)
    if model and renderer and renderer.camera_id == -1:
        renderer.camera_id = next((k for k in range(model.ncam) if model.camera(k).name == "track"), -1)


def usual_value(env: gymnasium.Env[Any, Any], name: str) -> Any:
    """The value that an option probably has where it is not given, or None."""
    first, *path = name.split(".")
    if first == ATTRIBUTES:
        return functools.reduce(_part, path, env.unwrapped)
    defaults = {key: own.default for key, own in inspect.signature(type(env.unwrapped)).parameters.items()}
    factors = dict.fromkeys(FACTORS, 1.0) if _model(env) else {}
    for source in (getattr(env.spec, "kwargs", {}), defaults, factors, vars(env.unwrapped)):
        if isinstance(value := dict(leaves(source)).get((first, *path)), numbers.Real):
            return value
    return None
