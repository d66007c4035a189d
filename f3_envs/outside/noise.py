"""Sensor noise on the observations of a user's env."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces

from f3_envs.arrays import Array
from f3_envs.runtime import batches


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


@dataclass(frozen=True)
class Noise:
    """Gaussian, on each number of a Box: `scale` times as wide as that number varies in random play."""

    spreads: Any
    scale: float = 0.0

    @classmethod
    def of(cls, space: spaces.Space[Any], seen: Sequence[Any]) -> "Noise":
        return cls(_spreads(space, seen))

    def shows(self, scale: float) -> bool:
        """Whether so much would outlast rounding, in any number."""
        parts = list[_Spread | None]()
        batches.each_part(parts.append, self.spreads)
        return any(p and (scale * p.deviations > (p.space.dtype.kind != "f")).any() for p in parts)

    def __call__(self, obs: Any, rng: np.random.Generator) -> Any:
        def noisy(part: _Spread | None, value: Any) -> Any:
            if part is None:
                return value
            space, moved = part.space, rng.normal(value, self.scale * part.deviations)
            moved = moved if np.issubdtype(space.dtype, np.floating) else np.round(moved)
            return np.clip(moved, space.low, space.high).astype(space.dtype)

        return batches.each_part(noisy, self.spreads, obs)
