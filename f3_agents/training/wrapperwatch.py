"""Noticing the wrappers that an agent steps its envs through, and what they do to observations and actions.

A wrapper never tells its env that it is there, so each step's callers are looked at.
"""

import contextlib
import contextvars
import inspect
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import gymnasium
import numpy as np

from f3_agents.agents.interface import NotAgentError
from f3_agents.storage.wrappers import is_carried, needs_saving, refusal
from f3_envs.arrays import Array

_STEPS = ("step", "step_wait")  # Gymnasium's and Stable-Baselines3's
_GIVEN_ACTIONS = ("step", "step_async")
_OTHER_METHODS = ("reset", "step_async", "step_wait")
_CALLER: contextvars.ContextVar["_Watch | None"] = contextvars.ContextVar("caller", default=None)


def _is_wrapper(owner: object, parameters: Sequence[str]) -> bool:
    """By its class, or else by having an env's methods: a `step` that takes actions, and a `reset`."""
    if isinstance(owner, gymnasium.vector.VectorEnv | gymnasium.Env) or hasattr(type(owner), "step_wait"):
        return True
    takes_actions = any(name == "a" or name.startswith("act") for name in parameters[1:2])
    return takes_actions and hasattr(owner, "step") and hasattr(owner, "reset")


def stepping_through(env: object, agent: object) -> list[Any]:
    """The wrappers whose `step` has called this env's, from the innermost."""
    layers: dict[int, Any] = {}
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        code = frame.f_code
        if code.co_name in _STEPS and (parameters := code.co_varnames[: code.co_argcount]):
            owner = frame.f_locals.get(parameters[0])
            if owner is not env and owner is not agent and _is_wrapper(owner, parameters):
                layers[id(owner)] = owner
    return [layer for layer in layers.values() if hasattr(layer, "__dict__")]


def _has_parts(result: Any, least: int) -> bool:
    """What a reset or a step returns starts with the observations, and ends with any info."""
    return isinstance(result, tuple | list) and len(result) >= least


def _numbers(value: Any) -> Array | None:
    """A copy, since a wrapper may work in place. None for what is no array of numbers."""
    if isinstance(value, dict):
        parts = [part for key in sorted(value, key=str) if (part := _numbers(value[key])) is not None]
        return np.concatenate(parts, axis=None) if parts else None
    try:
        array = np.asarray(value.detach().cpu().float() if hasattr(value, "detach") else value)
    except (TypeError, ValueError, RuntimeError):
        return None
    return array.copy() if array.dtype.kind in "biuf" else None


def _same(outer: Array | None, inner: Sequence[Array]) -> bool:
    """A wrapper may join envs, add or drop an axis of length one, and change the type of the numbers."""
    if outer is None or (len(inner) == 1 and outer.squeeze().shape != inner[0].squeeze().shape):
        return False
    first, second = outer.ravel(), np.concatenate(inner, axis=None) if inner[1:] else inner[0].ravel()
    return np.array_equal(first, second) or np.array_equal(
        first.astype(np.float32), second.astype(np.float32), equal_nan=True
    )


def _differs(outer: Array | None, inner: Sequence[Array | None]) -> bool:
    """False too where there is nothing to compare with."""
    known = [part for part in inner if part is not None]
    return 0 < len(known) == len(inner) and not _same(outer, known)


def _with_endings(obs: Array | None, info: Any) -> Array | None:
    """An ended episode's last observation in place of the next one's first, as a wrapper may hand it on."""
    if obs is None or not isinstance(info, dict) or "_final_obs" not in info:
        return obs
    obs = obs.copy()
    with contextlib.suppress(TypeError, ValueError, IndexError, KeyError):
        for slot in np.flatnonzero(info["_final_obs"]):
            obs[slot] = info["final_obs"][slot]
    return obs


@dataclass(eq=False)
class _Watch:
    """What one layer took in this step, and what it passed to and got from the layers just inside it."""

    layer: Any
    trusted: bool = False
    blind: bool = False  # part of this step went unseen
    taken: Array | None = None
    passed: list[Array | None] = field(default_factory=list)
    got: dict["_Watch", tuple[Array | None, Any]] = field(default_factory=dict)  # observations and info

    def end_step(self, result: Any, obs: Array | None) -> None:
        passed, got, blind = self.passed, self.got.values(), self.blind
        self.passed, self.got, self.blind = [], {}, False
        if self.trusted or blind or not _has_parts(result, 3):
            return
        if self.taken is not None and _differs(self.taken, passed):
            raise NotAgentError(refusal(self.layer, "changes actions"))
        if _differs(obs, [own for own, _ in got]) and _differs(obs, [_with_endings(*each) for each in got]):
            raise NotAgentError(refusal(self.layer, "changes observations"))


class _Tap:
    """Stands in for one method of one layer."""

    def __init__(self, watch: _Watch, name: str) -> None:
        self.watch, self._name, self._method = watch, name, getattr(watch.layer, name)

    def __reduce__(self) -> Any:
        """A copy or a pickle of the layer gets the plain method."""
        return getattr, (self.watch.layer, self._name)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        watch, caller = self.watch, _CALLER.get()
        if caller is watch:
            return self._method(*arguments, **keywords)
        if self._name in _GIVEN_ACTIONS:
            watch.taken = _numbers(next(iter((*arguments, *keywords.values())), None))
            if caller:
                caller.passed.append(watch.taken)
        token = _CALLER.set(watch)
        try:
            result = self._method(*arguments, **keywords)
        except BaseException:
            watch.blind = True
            raise
        finally:
            _CALLER.reset(token)
        first, last = (result[0], result[-1]) if _has_parts(result, 2) else (result, None)
        obs = _numbers(first)
        if self._name in _STEPS:
            watch.end_step(result, obs)
        elif self._name == "reset":
            watch.passed, watch.got = [], {}
        if caller and self._name != "step_async":
            caller.got[watch] = obs, last
        return result


class WrapperWatch:
    """Refuses a wrapper that is not saved with the policy, at a step where it changes observations or actions."""

    def __init__(self) -> None:
        self._saved_by_sb3: set[type] = set()

    def _trusts(self, layer: Any) -> bool:
        """A second env, such as an SB3 callback's, has the same kinds of wrapper as the model's own."""
        if not needs_saving(layer) and hasattr(layer, "venv"):
            self._saved_by_sb3.add(type(layer))
        return is_carried(layer) or not needs_saving(layer) or type(layer) in self._saved_by_sb3

    def follow(self, env: object, layers: Sequence[Any]) -> None:
        """From the next step on. Where every layer is trusted, the steps are left alone."""
        trusted = [self._trusts(layer) for layer in layers]
        if all(trusted):
            return
        chain = [env, *layers]
        watches = [getattr(vars(layer).get("step"), "watch", None) for layer in chain]
        for layer, is_trusted, watch in zip(chain, [True, *trusted], watches, strict=True):
            if watch:
                watch.trusted = is_trusted
                watch.blind |= None in watches
            else:
                watch = _Watch(layer, is_trusted)
                names = ["step", *(name for name in _OTHER_METHODS if hasattr(type(layer), name))]
                vars(layer).update({name: _Tap(watch, name) for name in names})
