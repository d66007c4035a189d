"""One score for an episode, and intervals for means and differences of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from f3_agents.contract.evaluation.episodes import Episode
from f3_agents.stats.intervals import Estimate, gap_estimate, mean_estimate
from f3_agents.stats.means import world_means
from f3_envs.game import Metric

FEW_WORLDS = 5  # in a tier; with fewer, episodes are resampled, and the interval is about just those worlds


def episode_score(episode: Episode, beside: Metric) -> float:
    """Half for completing. The other half is the share `beside` that."""
    return (episode.completed + (episode.score(beside) or 0.0)) / 2


def _units(episodes: Sequence[Episode], values: Sequence[float], few: int = FEW_WORLDS) -> list[list[float]]:
    """For each tier, the values that count as independent: its worlds' means, unless it has fewer than `few`."""
    units = []
    for tier in dict.fromkeys(episode.tier for episode in episodes):
        pairs = [(e.world, value) for e, value in zip(episodes, values, strict=True) if e.tier == tier]
        means = world_means(pairs)
        units.append(list(means.values()) if len(means) >= few else [value for _, value in pairs])
    return units


@dataclass(frozen=True)
class Trial:
    """The episodes of one condition. Tiers weigh the same."""

    episodes: list[Episode]
    detail: Metric  # the other half of an episode's score

    @property
    def scores(self) -> list[float]:
        return [episode_score(episode, self.detail) for episode in self.episodes]

    @property
    def score(self) -> Estimate:
        return mean_estimate(*_units(self.episodes, self.scores))

    @property
    def completion(self) -> float:
        return fmean(map(fmean, _units(self.episodes, [episode.completed for episode in self.episodes])))

    @property
    def mean_return(self) -> float:
        return fmean(map(fmean, _units(self.episodes, [episode.total_reward for episode in self.episodes])))

    def minus(self, other: "Trial") -> Estimate:
        """Paired, episode by episode, with a trial on the same worlds."""
        return mean_estimate(
            *_units(self.episodes, [a - b for a, b in zip(self.scores, other.scores, strict=True)])
        )

    def gap_to(self, unseen: "Trial") -> Estimate:
        """It allows for our worlds being easy ones, which no number of episodes on them could show."""
        return gap_estimate(_units(self.episodes, self.scores, 1), _units(unseen.episodes, unseen.scores, 1))
