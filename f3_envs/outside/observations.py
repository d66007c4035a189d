"""A Gymnasium env's observations as one array of numbers."""

import functools
import operator
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces

from f3_envs.arrays import Array
from f3_envs.errors import F3Error
from f3_envs.runtime.batches import is_text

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
        self.given: Any = space
        self._kept: list[tuple[Keys, spaces.Space[Any]]] = []
        self.left_out: list[str] = []  # the parts that are text
        for keys, part in _parts(space):
            if isinstance(part, NUMERIC):
                self._kept.append((keys, part))
            elif is_text(part):
                self.left_out.append(".".join(map(str, keys)))
            else:
                raise F3Error(
                    f"{name} has a {type(part).__name__} in its observations. They may hold Box, Discrete, "
                    "MultiDiscrete and MultiBinary parts, in a Dict or Tuple. Convert it with a wrapper."
                )
        if not self._kept:
            raise F3Error(f"{name}'s observations hold no numbers. Convert their text with a wrapper.")
        if (size := sum(spaces.flatdim(part) for _, part in self._kept)) > MAX_NUMBERS:
            raise F3Error(f"An observation of {name} is {size:,} numbers, and the limit is {MAX_NUMBERS:,}.")
        first = self._kept[0][1]
        self._as_it_is = len(self._kept) == 1 and isinstance(first, spaces.Box) and first.shape != ()
        flat: list[Any] = [spaces.flatten_space(part) for _, part in self._kept]
        low, high = (
            np.concatenate([getattr(box, end) for box in flat], dtype="f") for end in ("low", "high")
        )
        self.space: spaces.Box = (
            first if self._as_it_is and isinstance(first, spaces.Box) else spaces.Box(low, high)
        )

    def __call__(self, obs: Any) -> Array:
        values = [functools.reduce(operator.getitem, keys, obs) for keys, _ in self._kept]
        if self._as_it_is:
            return np.reshape(values[0], self.space.shape)
        pairs = zip(self._kept, values, strict=True)
        return np.concatenate([np.asarray(spaces.flatten(part, value)) for (_, part), value in pairs])
