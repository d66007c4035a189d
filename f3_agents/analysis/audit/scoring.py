"""One score for an episode, and intervals for means and differences of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from f3_agents.contract.evaluation.episodes import Episode
from f3_agents.stats.intervals import Estimate, difference_estimate, mean_estimate
from f3_agents.stats.means import world_means
from f3_envs.game import Metric

FEW_WORLDS = 5  # in a tier; with fewer, episodes are resampled, and the interval is about just those worlds


def episode_score(episode: Episode, beside: Metric) -> float:
    """Half for completing. The other half is the game's score `beside` that, where it is a known share."""
    detail = {"progress": episode.progress, "rhae": episode.rhae}.get(beside)
    return (episode.completed + (episode.completed if detail is None else detail)) / 2


def _units(episodes: Sequence[Episode], values: Sequence[float]) -> list[list[float]]:
    """For each tier, the values that count as independent."""
    units = []
    for tier in dict.fromkeys(episode.tier for episode in episodes):
        pairs = [(e.world, value) for e, value in zip(episodes, values, strict=True) if e.tier == tier]
        means = world_means(pairs)
        units.append(list(means.values()) if len(means) >= FEW_WORLDS else [value for _, value in pairs])
    return units


@dataclass(frozen=True)
class Trial:
    """The episodes of one condition. Tiers weigh the same."""

    episodes: list[Episode]
    detail: Metric  # the game's score beside completion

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
        """Paired where both played the same worlds."""
        if [e.digest for e in self.episodes] == [e.digest for e in other.episodes]:
            gains = [a - b for a, b in zip(self.scores, other.scores, strict=True)]
            return mean_estimate(*_units(self.episodes, gains))
        return difference_estimate(_units(self.episodes, self.scores), _units(other.episodes, other.scores))
