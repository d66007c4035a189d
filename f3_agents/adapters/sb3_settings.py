"""Stable-Baselines3's arguments as settings, which are plain data. They are spelled as in RL Zoo's files."""

import ast
import inspect
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from stable_baselines3 import HerReplayBuffer
from stable_baselines3.common import buffers, noise, torch_layers
from stable_baselines3.common.sb2_compat.rmsprop_tf_like import RMSpropTFLike
from stable_baselines3.common.vec_env import VecNormalize

from f3_envs.errors import F3Error, unknown

_THE_CONTRACTS = ("self", "env", "seed", "device", "tensorboard_log", "verbose", "_init_setup_model")
_SCHEDULES = ("learning_rate", "clip_range", "clip_range_vf", "delta_std")
_NOISES = {"normal": noise.NormalActionNoise, "ornstein-uhlenbeck": noise.OrnsteinUhlenbeckActionNoise}
_GIVEN_OTHERWISE = {
    "n_timesteps": "Give the number of steps as --budget.",
    "env_wrapper": "Put wrappers in a GymGame, as docs/your-env.md shows.",
    "env_kwargs": "Give the env's arguments as --env-arg.",
    "seed": "Give it as --seed.",
    "device": "Give it as --device.",
}


# A setting picks a subclass of the first from among the rest, so that a saved one never imports code.
CLASSES: dict[str, tuple[Any, ...]] = {
    "activation_fn": (torch.nn.Module, *vars(torch.nn.modules.activation).values(), torch.nn.Identity),
    "optimizer_class": (torch.optim.Optimizer, *vars(torch.optim).values(), RMSpropTFLike),
    "features_extractor_class": (torch_layers.BaseFeaturesExtractor, *vars(torch_layers).values()),
    "replay_buffer_class": (buffers.BaseBuffer, *vars(buffers).values(), HerReplayBuffer),
}


def classes_for(algorithm: type, key: str) -> dict[str, type]:
    """With those in the algorithm's own file."""
    base, *kinds = *CLASSES[key], *vars(sys.modules[algorithm.__module__]).values()
    return {k.__name__: k for k in kinds if isinstance(k, type) and issubclass(k, base) and k is not base}


def parameters_of(algorithm: type) -> dict[str, inspect.Parameter]:
    """With those of its bases, where a constructor hands `**kwargs` on."""
    found: dict[str, inspect.Parameter] = {}
    for constructor in (vars(kind)["__init__"] for kind in algorithm.__mro__ if "__init__" in vars(kind)):
        own = inspect.signature(constructor).parameters.values()
        found = {p.name: p for p in own if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)} | found
        if not any(p.kind is p.VAR_KEYWORD for p in own):
            break
    return {name: parameter for name, parameter in found.items() if name not in _THE_CONTRACTS}


def _literal(node: ast.expr) -> Any:
    match node:
        case ast.Call(func=ast.Name("dict"), args=[]):
            return {str(each.arg): _literal(each.value) for each in node.keywords}
        case ast.Dict():
            return {_literal(k): _literal(v) for k, v in zip(node.keys, node.values, strict=True) if k}
        case ast.List() | ast.Tuple():
            return list(map(_literal, node.elts))
        case ast.Name() | ast.Attribute():
            return ast.unparse(node)
    return ast.literal_eval(node)


def _table(name: str, value: Any) -> dict[str, Any]:
    """Also from text such as `dict(activation_fn=nn.ReLU)`, which is read and never run."""
    try:
        table = _literal(ast.parse(value.strip(), mode="eval").body) if isinstance(value, str) else value
    except (SyntaxError, ValueError, TypeError):
        table = None
    if not isinstance(table, Mapping):
        raise F3Error(
            f"Setting {name} must be a table, as in {name}.KEY=VALUE or dict(KEY=VALUE), not {value!r}."
        )
    return dict(table)


def _with_classes(algorithm: type, table: dict[str, Any]) -> dict[str, Any]:
    for key in (key for key in CLASSES if table.get(key) is not None):
        name, known = str(table[key]).rpartition(".")[2], classes_for(algorithm, key)
        if name not in known:
            raise F3Error(
                f"{unknown(key, name, known)} For a class of your own, subclass the algorithm in its file."
            )
        table[key] = known[name]
    return table


def _schedule(name: str, text: str) -> Any:
    try:
        start = float(text.removeprefix("lin_"))
    except ValueError:
        raise F3Error(
            f"Setting {name} must be a number, or lin_0.001 for one that falls to 0, not {text!r}."
        ) from None
    return (lambda remaining: remaining * start) if text.startswith("lin_") else start


def read_arguments(algorithm: type, settings: Mapping[str, Any], others: list[str]) -> dict[str, Any]:
    """For the algorithm's constructor, but for the noise. `others` are the settings that are not the algorithm's."""
    known, arguments = parameters_of(algorithm), {}
    names = [*others, *known, *(("noise_type", "noise_std") if "action_noise" in known else ())]
    for name, value in settings.items():
        if name in _GIVEN_OTHERWISE:
            raise F3Error(f"{name} cannot be given with --set. {_GIVEN_OTHERWISE[name]}")
        if name not in names:
            raise unknown("setting", name, names)
        if name in _SCHEDULES and isinstance(value, str):
            value = _schedule(name, value)
        elif name in ("policy_kwargs", "replay_buffer_kwargs") and value is not None:
            value = _with_classes(algorithm, _table(name, value))
        elif name == "train_freq" and isinstance(value, list):
            value = tuple(value)
        elif name in known and known[name].annotation is int and isinstance(value, float) and value % 1 == 0:
            value = int(value)  # such as 1e6
        arguments[name] = value
    return _with_classes(algorithm, arguments)


def with_noise(arguments: Mapping[str, Any], action_shape: Any) -> dict[str, Any]:
    rest = dict(arguments)
    kind, spread = rest.pop("noise_type", "normal"), rest.pop("noise_std", None)
    if kind not in _NOISES:
        raise unknown("noise_type", kind, _NOISES)
    if spread is None:
        if "noise_type" in arguments:
            raise F3Error("noise_type needs noise_std, such as 0.1.")
        return rest
    return rest | {"action_noise": _NOISES[kind](np.zeros(action_shape), np.full(action_shape, spread))}


def read_normalize(value: Any) -> dict[str, Any] | None:
    """`VecNormalize`'s arguments, `before_stack` and `after_transpose`. None is no normalisation."""
    if isinstance(value, int | None):
        return {} if value else None
    table = _table("normalize", value)
    names = [name for name in parameters_of(VecNormalize) if name not in ("venv", "training")]
    names += ["before_stack", "after_transpose"]
    for name in table.keys() - set(names):
        raise unknown("key of normalize", name, names)
    return table
