"""A Gymnasium env's observations as one array of numbers, and sensor noise on them."""

import functools
import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces

from f3_envs.arrays import Array
from f3_envs.errors import F3Error
from f3_envs.game import OUTSIDE
from f3_envs.runtime import batches

MAX_NUMBERS = 1_000_000  # in one observation

Keys: TypeAlias = tuple[str | int, ...]
NUMERIC = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)


def _parts(space: spaces.Space[Any], keys: Keys = ()) -> Iterator[tuple[Keys, spaces.Space[Any]]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        inner = space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces)
        for key, part in inner:
            yield from _parts(part, (*keys, key))
    else:
        yield keys, space


class Observations:
    """A lone Box stays as it is. Anything else is joined into a row of floats, with each Discrete one-hot."""

    def __init__(self, name: str, space: spaces.Space[Any]) -> None:
        self._name = name
        self.given: Any = space
        self._kept: list[tuple[Keys, spaces.Space[Any]]] = []
        self.left_out: list[str] = []  # the parts that are text
        for keys, part in _parts(space):
            if isinstance(part, NUMERIC):
                self._kept.append((keys, part))
            elif batches.is_text(part):
                self.left_out.append(".".join(map(str, keys)))
            else:
                raise F3Error(
                    f"{name} has a {type(part).__name__} in its observations. They may hold Box, Discrete, "
                    "MultiDiscrete and MultiBinary parts, in a Dict or Tuple. Convert it with a wrapper."
                )
        if (size := sum(spaces.flatdim(part) for _, part in self._kept)) > MAX_NUMBERS:
            raise F3Error(f"An observation of {name} is {size:,} numbers, and the limit is {MAX_NUMBERS:,}.")
        parts: list[Any] = [part for _, part in self._kept]
        self._as_it_is = len(parts) == 1 and isinstance(parts[0], spaces.Box) and parts[0].shape != ()
        flat: list[Any] = [spaces.flatten_space(part) for part in parts]
        low = np.concatenate([[], *(box.low for box in flat)], dtype="f")
        high = np.concatenate([[], *(box.high for box in flat)], dtype="f")
        self.space: spaces.Box = parts[0] if self._as_it_is else spaces.Box(low, high)
        self._needs_nothing = (space.shape, space.dtype) if space is self.space else None

    def _values(self, obs: Any) -> list[Array]:
        """Of each part that is kept. One that its space's type cannot hold would reach the agent as other numbers."""
        try:
            values = [np.asarray(functools.reduce(operator.getitem, keys, obs)) for keys, _ in self._kept]
        except (LookupError, TypeError, ValueError) as error:
            raise F3Error(f"{self._name} gave an observation outside its space ({error!r}).") from error
        for (_, part), value in zip(self._kept, values, strict=True):
            assert part.shape is not None and part.dtype is not None
            if value.size != math.prod(part.shape):
                raise F3Error(
                    f"{self._name} gave an observation of shape {value.shape}, outside its space {part}."
                )
            may_lose = value.dtype != part.dtype and part.dtype.kind != "f"
            if may_lose and (value.astype(part.dtype) != value).any():
                raise F3Error(
                    f"{self._name} gave {value.dtype} numbers that its space's dtype, {part.dtype}, cannot hold. "
                    f"Declare the space with dtype=np.{value.dtype}, or convert the observation."
                )
        return values

    def __call__(self, obs: Any) -> Array:
        if type(obs) is np.ndarray and (obs.shape, obs.dtype) == self._needs_nothing:
            return obs
        values = self._values(obs)
        if self._as_it_is:
            return values[0].reshape(self.space.shape)
        try:
            pairs = zip(self._kept, values, strict=True)
            flat = [np.asarray(spaces.flatten(part, value)) for (_, part), value in pairs]
            return np.concatenate(flat) if flat else np.zeros(0, "f")
        except (IndexError, TypeError, ValueError) as error:
            raise F3Error(f"{self._name} gave an observation outside its space ({error}).") from error

    def misfit(self, obs: Any) -> str:
        """Why it is outside its space, if it is."""
        if self.given.contains(obs):
            return ""
        for (_, part), value in zip(self._kept, self._values(obs), strict=True):
            if isinstance(part, spaces.Box) and not np.can_cast(value.dtype, part.dtype):
                fix = f"convert it with .astype(np.{part.dtype})"
                return f"has the dtype {value.dtype}, not its space's: {fix}"
        return OUTSIDE


@dataclass(frozen=True)
class _Spread:
    space: spaces.Box
    deviations: Array


def _spreads(space: spaces.Space[Any], seen: Sequence[Any]) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _spreads(part, [obs[key] for obs in seen]) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_spreads(part, [obs[key] for obs in seen]) for key, part in enumerate(space))
    if not isinstance(space, spaces.Box):
        return None
    return _Spread(space, np.nan_to_num(np.array(seen, float), posinf=0, neginf=0).std(0))


class Noise:
    """Gaussian sensor noise, on each number of a Box: `scale` times as wide as that number varies in random play."""

    def __init__(self, space: spaces.Space[Any], seen: Sequence[Any]) -> None:
        self._spreads = _spreads(space, seen)

    def shows(self, scale: float) -> bool:
        """Whether so much would outlast rounding, in any number."""
        parts = list[_Spread | None]()
        batches.each_part(parts.append, self._spreads)
        return any(p and (scale * p.deviations > (p.space.dtype.kind != "f")).any() for p in parts)

    def __call__(self, obs: Any, scale: float, rng: np.random.Generator) -> Any:
        def noisy(part: _Spread | None, value: Any) -> Any:
            if part is None:
                return value
            space, moved = part.space, rng.normal(value, scale * part.deviations)
            moved = moved if np.issubdtype(space.dtype, np.floating) else np.round(moved)
            return np.clip(moved, space.low, space.high).astype(space.dtype)

        return batches.each_part(noisy, self._spreads, obs)
