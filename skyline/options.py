"""Skyline Run's `physics` option, checked."""

import numbers
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from f3_envs.arrays import Ints
from f3_envs.errors import F3Error, unknown
from f3_envs.game import EACH_EPISODE


class Factor(NamedTuple):
    allowed: tuple[float, float]  # within which nothing moves half a tile in a tick
    drawn: tuple[float, float]  # for each episode


FACTORS = {  # in the order of their fields in a state
    "gravity": Factor((0.5, 1.5), (0.8, 1.15)),
    "speed": Factor((0.5, 1.5), (0.85, 1.25)),
    "grip": Factor((0.1, 2.0), (0.3, 1.5)),
}


def read_physics(given: object) -> Ints:
    """For each factor, the least and the most that an episode takes, in percent over the plain value."""
    chosen = dict.fromkeys(FACTORS, given) if given == EACH_EPISODE else {} if given is None else given
    if not isinstance(chosen, Mapping):
        raise F3Error(
            f"physics must be {EACH_EPISODE!r} or a dict such as {{'gravity': 0.8}}, not {given!r}."
        )
    for name in chosen.keys() - FACTORS.keys():
        raise unknown("physics factor", name, FACTORS)
    spans = []
    for name, factor in FACTORS.items():
        value, (low, high) = chosen.get(name, 1.0), factor.allowed
        is_number = isinstance(value, numbers.Real) and not isinstance(value, bool)
        if value != EACH_EPISODE and not (is_number and low <= value <= high):
            raise F3Error(
                f"physics.{name} must be {EACH_EPISODE!r} or a factor from {low} to {high}, not {value!r}."
            )
        spans.append(factor.drawn if value == EACH_EPISODE else (value, value))
    percents: Ints = np.rint(100 * np.array(spans, float) - 100).astype(np.int64)
    return percents
