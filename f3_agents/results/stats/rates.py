"""Tests of a failure rate, which stay valid however often we look at the count as it grows."""

import math

import scipy
from scipy import special

from f3_agents.results.stats.intervals import Estimate


def is_shown_below(failures: int, count: int, rate: float, risk: float) -> bool:
    """If the true rate is `rate` or more, the chance that this is ever true is at most `risk` (Ville's inequality).

    The evidence is the mean likelihood of the rates below `rate`, over the likelihood of `rate` itself.
    """
    if failures >= rate * count:
        return False
    a, b = failures + 1, count - failures + 1
    below = special.betaln(a, b) + math.log(special.betainc(a, b, rate) / rate)
    return bool(below - failures * math.log(rate) - (count - failures) * math.log1p(-rate) >= -math.log(risk))


def looks_above(failures: int, count: int, rate: float, chance: float) -> bool:
    """Whether so many failures would have less than this `chance` at this `rate`."""
    return bool(special.bdtrc(failures - 1, count, rate) < chance)


def rate_estimate(failures: int, count: int) -> Estimate:
    """With Clopper and Pearson's interval, which needs a count that was fixed beforehand."""
    return Estimate(failures / count, *scipy.stats.binomtest(failures, count).proportion_ci())
