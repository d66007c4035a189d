"""Integer random streams (SplitMix64) for kernels. A stream is one int64 field of an array."""

import numpy as np

from f3_envs.arrays import Ints
from f3_envs.runtime.jit import hot

CERTAIN = 1 << 30  # a probability of one, in the units that `chance` takes


def as_odds(probability: float) -> int:
    return round(probability * CERTAIN)


@hot
def mix(value: int) -> int:
    """Scramble 64 bits into a non-negative int64."""
    z = np.uint64(value)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(1)))


@hot
def draw(streams: Ints, field: int) -> int:
    """The next 63 random bits of the stream kept in `streams[field]`."""
    streams[field] = np.int64(np.uint64(streams[field]) + np.uint64(0x9E3779B97F4A7C15))
    return mix(streams[field])


@hot
def below(streams: Ints, field: int, bound: int) -> int:
    """A random integer from 0 to `bound - 1`."""
    return draw(streams, field) % bound


@hot
def chance(streams: Ints, field: int, odds: int) -> bool:
    """True with probability `odds / CERTAIN`. Odds of zero leave the stream untouched."""
    return odds > 0 and below(streams, field, CERTAIN) < odds
