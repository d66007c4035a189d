"""Batches of observations: an array with a row for each slot, or a dict or tuple of such batches."""

import copy
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces

Batch: TypeAlias = Any


def empty(space: spaces.Space[Any], count: int) -> Batch:
    """Text is kept in an array of objects."""
    if isinstance(space, spaces.Dict):
        return {key: empty(part, count) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(empty(part, count) for part in space)
    return np.full(count, "", object) if is_text(space) else np.zeros((count, *space.shape), space.dtype)  # type: ignore[misc]


def is_text(space: spaces.Space[Any]) -> bool:
    return space.dtype is not None and space.dtype.kind in "SU"


def each_part(function: Callable[..., Any], batch: Batch, *others: Any) -> Batch:
    """The same structure, with `function` of each array and of its counterparts in `others`."""
    if isinstance(batch, dict):
        return {key: each_part(function, part, *(o[key] for o in others)) for key, part in batch.items()}
    if isinstance(batch, tuple):
        return tuple(each_part(function, *parts) for parts in zip(batch, *others, strict=True))
    return function(batch, *others)


def take(batch: Batch, index: Any) -> Batch:
    """A copy of one row, or of the rows that an array of indices names."""
    return each_part(lambda part: copy.copy(part[index]), batch)


def length(batch: Batch) -> int:
    while isinstance(batch, dict | tuple):
        batch = next(iter(batch.values() if isinstance(batch, dict) else batch))
    return len(batch)


def rows(batch: Batch) -> Iterator[Any]:
    return (take(batch, row) for row in range(length(batch)))
