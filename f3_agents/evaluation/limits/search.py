"""The search for the range of one parameter in which a policy holds. Every episode has a fresh seed."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

from f3_agents.results.stats.rates import is_shown_below, looks_above

RISK = 0.025  # of claiming an unsafe value, at each end of a range
STEPS = 25  # on each side of the nominal value, at most
FEW_STEPS = 4  # a side that breaks within so few is walked again in finer steps
# These numbers of episodes are in units of 1 / max_failures, in which one failure is allowed.
PROBE, BATCH, MOST_PROBED, MOST_CONFIRMED = 0.5, 1, 6, 40


def steps_to(start: float, end: float, count: int, whole: bool) -> list[float]:
    """From `start` to `end`, with both, in at most `count` steps of a round size."""
    if start == end:
        return [start]
    least = max(abs(end - start) / count, 1 if whole else 0)
    sizes = (size * 10.0 ** math.floor(math.log10(least)) for size in (1, 2, 5, 10))
    step = math.copysign(next(size for size in sizes if size >= least * (1 - 1e-9)), end - start)
    inner = (start + k * step for k in range(1, math.ceil((end - start) / step - 1e-9)))
    digits = 3 - math.floor(math.log10(abs(step)))
    return [start, *(round(value) if whole else round(value, digits) + 0.0 for value in inner), end]


@dataclass(frozen=True)
class Search:
    failures: Callable[[float, int], int]  # among so many new episodes at a value
    max_failures: float
    whole: bool = False  # whether the parameter takes only whole numbers

    def episodes(self, units: float) -> int:
        return math.ceil(units / self.max_failures)

    def holds(self, value: float, risk: float = RISK, patient: bool = True) -> bool:
        """Whether the failure rate is shown to be low enough. Unless `patient`, it gives up on a close case."""
        failed, count, rate = 0, 0, self.max_failures
        too_high = (rate, 0.002) if patient else (rate / 2, 0.1)
        while count < self.episodes(MOST_CONFIRMED) and not looks_above(failed, count, *too_high):
            needed = next(n for n in itertools.count() if is_shown_below(failed, count + n, rate, risk))
            if not needed:
                return True
            more = min(needed, self.episodes(2 * BATCH))
            failed, count = failed + self.failures(value, more), count + more
        return is_shown_below(failed, count, rate, risk)

    def _probe(self, value: float) -> tuple[bool, int]:
        """A few episodes, and more after a failure. It gives whether the value passed, and the failures."""
        failed, count, rate = 0, 0, self.max_failures
        while count < self.episodes(MOST_PROBED):
            more = self.episodes(BATCH if count else PROBE)
            failed, count = failed + self.failures(value, more), count + more
            if failed < rate * count * 0.75:
                return True, failed
            if looks_above(failed, count, rate, 0.05):
                break
        return failed <= rate * count, failed

    def _walk(self, values: list[float]) -> list[int]:
        """The failures at each value that passed, up to the first that did not. No value is skipped."""
        probes = itertools.takewhile(lambda probe: probe[0], map(self._probe, values[1:]))
        return [0, *(failed for _, failed in probes)]

    def edge(self, nominal: float, end: float) -> float:
        """The furthest value towards `end` up to which the policy holds, given that it holds at `nominal`."""
        failed = self._walk(values := steps_to(nominal, end, STEPS, self.whole))
        if len(failed) <= FEW_STEPS and len(failed) < len(values):
            finer = steps_to(nominal, values[len(failed)], STEPS // 2, self.whole)[:-1]
            if len(finer) > len(failed):
                failed = self._walk(values := finer)
        # A value that had a failure is unlikely to be confirmed, so the first attempt may start further in.
        place = next((k for k in reversed(range(len(failed))[-3:]) if not failed[k]), len(failed) - 3)
        for attempt in itertools.count(1):  # the attempts share the risk, and each goes further back
            if place <= 0:
                break
            if self.holds(values[place], RISK / (attempt * (attempt + 1)), patient=False):
                return values[place]
            place -= 1 + attempt // 3
        return nominal
