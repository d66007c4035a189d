"""Actions that are arrays: those of Box, MultiDiscrete and MultiBinary spaces."""

from typing import Any

import numpy as np
from gymnasium import spaces

from f3_envs.arrays import Array, Bools, Ints
from f3_envs.errors import F3Error


def bounds(space: spaces.Space[Any]) -> tuple[Any, Any]:
    """The least and the greatest value of each of an action's numbers."""
    if isinstance(space, spaces.Box):
        return space.low, space.high
    if isinstance(space, spaces.MultiDiscrete):
        return space.start, space.start + space.nvec - 1
    return 0, 1


def checked(space: spaces.Space[Any], actions: Array, count: int, slots: Ints) -> Array:
    """A new array of the space's type, valid in the rows of `slots`. Continuous actions are clipped to their bounds."""
    assert space.shape is not None and space.dtype is not None
    if actions.shape == (count,) and space.shape == (1,):
        actions = actions[:, None]
    if actions.shape != (count, *space.shape) or actions.dtype.kind not in "biuf":
        raise F3Error(
            f"Expected one action of {space} for each env, in an array of shape {(count, *space.shape)}, "
            f"not an array of {actions.dtype} with shape {actions.shape}."
        )
    given, valid = actions[slots], np.zeros(actions.shape, space.dtype)
    inside = np.clip(given, *bounds(space))
    wrong = ~np.isfinite(inside) if space.dtype.kind == "f" else np.round(inside) != given
    if wrong.any():
        raise F3Error(f"The action {given[wrong.nonzero()[0][0]].tolist()} is not in {space}.")
    valid[slots] = inside
    return valid


def mask_size(space: spaces.Space[Any]) -> int:
    """A mask lists the choices of each of an action's numbers in turn, as in sb3-contrib."""
    if isinstance(space, spaces.Box):
        raise F3Error(f"Actions of {space} have no masks.")
    return spaces.flatdim(space) * (2 if isinstance(space, spaces.MultiBinary) else 1)


def allows(space: Any, mask: Bools, action: Any) -> bool:
    if isinstance(space, spaces.Discrete):
        return bool(mask[action])
    low, high = (np.broadcast_to(bound, space.shape).ravel() for bound in bounds(space))
    counts = high - low + 1
    return bool(mask[np.cumsum(counts) - counts + np.ravel(action) - low].all())


def random_action(space: Any, rng: np.random.Generator, mask: Bools | None = None) -> Any:
    """Any that the mask allows. Where a Box has no bound, it is drawn from -1 to 1."""
    if isinstance(space, spaces.Box):
        low = np.where(space.bounded_below, space.low, np.minimum(-1, space.high - 1.0))
        high = np.where(space.bounded_above, space.high, np.maximum(1, low + 1))
        drawn = rng.uniform(low, high) if space.dtype.kind == "f" else np.floor(rng.uniform(low, high + 1))
        return np.asarray(drawn, space.dtype)
    odds = (1 + rng.random(mask_size(space))) * (True if mask is None else mask)
    if isinstance(space, spaces.Discrete):
        return int(odds.argmax())
    low, high = (np.broadcast_to(bound, space.shape) for bound in bounds(space))
    picks = [part.argmax() for part in np.split(odds, np.cumsum(high - low + 1)[:-1])]
    return (low + np.reshape(picks, space.shape)).astype(space.dtype)
