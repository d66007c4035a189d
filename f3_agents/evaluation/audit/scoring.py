"""One score for an episode, and intervals for means and differences of it."""

from dataclasses import dataclass
from statistics import fmean, pstdev
from typing import NamedTuple

from f3_agents.evaluation.episodes import Episode
from f3_agents.evaluation.worldscores import WorldScores
from f3_agents.results.stats.intervals import Estimate, gap_estimate, mean_estimate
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
        low, luck = blind.mean_return, pstdev(episode.total_reward for episode in blind.episodes)
        return cls(low, high if (high := max(low + SPREADS * luck, best)) > low else low + 1)


def scores_of(worlds: WorldScores, beside: Metric | Scale) -> list[float]:
    """Scaled return, or else half for completing and half for the share `beside` that."""
    if isinstance(beside, Scale):
        return [(earned - beside.blind) / (beside.good - beside.blind) for earned in worlds["return"]]
    return [(a + b) / 2 for a, b in zip(worlds["completion"], worlds[beside], strict=True)]


@dataclass(frozen=True)
class Trial:
    """The episodes of one condition. Tiers weigh the same."""

    episodes: list[Episode]
    detail: Metric | Scale  # as in `scores_of`

    def _units(self, few: int = FEW_WORLDS) -> list[WorldScores]:
        """For each tier, what counts as independent: its worlds, or its episodes if it has fewer than `few`."""
        tiers = [
            [e for e in self.episodes if e.tier == t] for t in dict.fromkeys(e.tier for e in self.episodes)
        ]
        return [
            worlds if len(worlds := WorldScores.of(played)) >= few else WorldScores.of(played, id)
            for played in tiers
        ]

    def _scores(self, few: int = FEW_WORLDS) -> list[list[float]]:
        return [scores_of(units, self.detail) for units in self._units(few)]

    @property
    def pooled(self) -> float:
        """The mean score, with each world weighing the same."""
        return fmean(scores_of(WorldScores.of(self.episodes), self.detail))

    @property
    def score(self) -> Estimate:
        return mean_estimate(*self._scores())

    @property
    def completion(self) -> float:
        return fmean(fmean(units["completion"]) for units in self._units())

    @property
    def mean_return(self) -> float:
        return fmean(fmean(units["return"]) for units in self._units())

    def minus(self, other: "Trial") -> Estimate:
        """Paired, unit by unit, with a trial on the same worlds."""
        tiers = zip(self._scores(), other._scores(), strict=True)
        return mean_estimate(*([a - b for a, b in zip(*tier, strict=True)] for tier in tiers))

    def gap_to(self, unseen: "Trial") -> Estimate:
        """It allows for our worlds being easy ones, which no number of episodes on them could show."""
        return gap_estimate(self._scores(1), unseen._scores(1))
