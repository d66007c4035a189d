"""One score for an episode, and intervals for means and differences of it."""

from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np

from f3_agents.results.stats.intervals import Estimate, gap_estimate, mean_estimate
from f3_agents.storage.episodes import Episodes
from f3_envs.arrays import Doubles
from f3_envs.game import Metric

SPREADS = 4  # standard deviations of blind play's return
FEW_WORLDS = 5  # in a tier; with fewer, episodes are resampled, and the interval is about just those worlds


class Scale(NamedTuple):
    """The returns that score 0 and 1."""

    blind: float
    good: float

    @classmethod
    def of(cls, blind: "Trial", best: float) -> "Scale":
        """From blind play to the policy's own best, unless that hardly stands out from blind play's luck."""
        low, luck = blind.mean_return, float(blind.episodes["return"].std())
        return cls(low, high if (high := max(low + SPREADS * luck, best)) > low else low + 1)


def scores_of(episodes: Episodes, beside: Metric | Scale) -> Doubles:
    """For each world: scaled return, or else half for completing and half for the share `beside` that."""
    if isinstance(beside, Scale):
        return (episodes.by_world("return", "world")[1] - beside.blind) / (beside.good - beside.blind)
    return (episodes.by_world("completion", "world")[1] + episodes.by_world(beside, "world")[1]) / 2


@dataclass(frozen=True)
class Trial:
    """The episodes of one condition. Tiers weigh the same."""

    episodes: Episodes
    detail: Metric | Scale  # as in `scores_of`

    def _units(self, few: int = FEW_WORLDS) -> list[Episodes]:
        """Each tier's episodes. In a tier of fewer than `few` worlds, each episode counts as a world of its own."""
        tiers = (self.episodes.where("tier", [tier]) for tier in self.episodes.distinct("tier"))
        return [
            own if len(own.distinct("world")) >= few else own.replace(world=np.arange(len(own)))
            for own in tiers
        ]

    def _scores(self, few: int = FEW_WORLDS) -> list[list[float]]:
        return [scores_of(units, self.detail).tolist() for units in self._units(few)]

    @property
    def pooled(self) -> float:
        """The mean score, with each world weighing the same."""
        return fmean(scores_of(self.episodes, self.detail))

    @property
    def score(self) -> Estimate:
        return mean_estimate(*self._scores())

    @property
    def completion(self) -> float:
        return fmean(units.mean("completion", "world") or 0 for units in self._units())

    @property
    def mean_return(self) -> float:
        return fmean(units.mean("return", "world") or 0 for units in self._units())

    def minus(self, other: "Trial") -> Estimate:
        """Paired, unit by unit, with a trial on the same worlds."""
        tiers = zip(self._scores(), other._scores(), strict=True)
        return mean_estimate(*([a - b for a, b in zip(*tier, strict=True)] for tier in tiers))

    def gap_to(self, unseen: "Trial") -> Estimate:
        """It allows for our worlds being easy ones, which no number of episodes on them could show."""
        return gap_estimate(self._scores(1), unseen._scores(1))
