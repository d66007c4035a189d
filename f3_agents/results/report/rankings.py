"""Agents ranked by their interquartile means over seeds and tasks."""

import functools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, Self

import numpy as np

from f3_agents.results.groups import SeedGroup, by_env, grouped, ranked, tiers_of
from f3_agents.results.profiles import Profile
from f3_agents.results.report.document import Table, score_cell, with_interval
from f3_agents.results.runs import HELD_OUT
from f3_agents.results.stats.aggregates import interquartile_mean, probability_of_improvement
from f3_agents.results.stats.intervals import Estimate
from f3_agents.results.stats.samples import Difference, Sample, Term
from f3_agents.results.stats.units import bounds
from f3_envs.registry import GAMES, short_name

MAX_COMPARED = 20  # agents, of which each pair gets a probability of improvement
METHOD = (
    "The interquartile mean is the mean of the middle half of an agent's scores on unseen worlds, over its seeds and "
    "the tiers of its games. Its 95% interval is over seeds, so one seed gives none."
)


@dataclass(frozen=True)
class Ranking:
    """The agents that played the same tasks with one plan. A task is one tier of one game."""

    title: str
    first: Profile  # for its metric
    tiers: dict[str, list[str]]  # by game
    scores: dict[str, list[list[Sample]]]  # by agent, game and tier

    @classmethod
    def of(cls, title: str, groups: list[SeedGroup]) -> Self:
        games, scores = by_env(groups), {}
        tiers = {env: tiers_of(own, HELD_OUT, novel=False) for env, own in games.items()}
        for label, own in grouped(groups, lambda group: group.label).items():
            samples = [
                [sample for tier in tiers[g.env] if g.held_out and (sample := g.held_out.on_tiers([tier]))]
                for g in own
            ]
            alike = len({group.conditions.steps for group in own}) == 1
            alike &= all(group.runs[0].task == games[group.env][0].runs[0].task for group in own)
            if alike and list(map(len, samples)) == list(map(len, tiers.values())):
                scores[label] = samples
        return cls(f"{', '.join(map(short_name, games))}, {title}", groups[0].profile, tiers, scores)

    @functools.cached_property
    def runs(self) -> dict[str, list[list[list[float]]]]:
        """By agent, game, run and task."""
        return {
            label: [np.transpose([task.seed_means for task in tasks]).tolist() for tasks in games]
            for label, games in self.scores.items()
        }

    @functools.cached_property
    def means(self) -> dict[str, Estimate]:
        """Each agent's interquartile mean, the best first."""
        found, count = {}, sum(map(len, self.tiers.values()))
        for label, games in self.scores.items():
            least = Difference.of(Term(0, 1 / count, task) for tasks in games for task in tasks).least
            found[label] = interquartile_mean(self.runs[label], bounds(self.first.metric), least)
        return dict(sorted(found.items(), key=lambda item: -item[1].value))

    def seed_means(self, label: str) -> dict[str, float]:
        tasks = [dict(zip(t.seeds, t.seed_means, strict=True)) for game in self.scores[label] for t in game]
        return {seed: fmean(t[seed] for t in tasks) for seed in tasks[0] if all(seed in t for t in tasks)}

    def to_dict(self) -> dict[str, Any]:
        agents = {
            label: {
                "iqm": {k: v if math.isfinite(v) else None for k, v in mean._asdict().items()},
                "seeds": self.seed_means(label),
                "improves_on": {
                    other: probability_of_improvement(self.runs[label], self.runs[other])._asdict()
                    for other in list(self.means)[:MAX_COMPARED]
                    if other != label
                },
            }
            for label, mean in self.means.items()
        }
        tasks = [(env, tier) for env, tiers in self.tiers.items() for tier in tiers]
        return {"title": self.title, "metric": self.first.metric, "tasks": tasks, "agents": agents}

    def table(self) -> Table:
        metric, rows = self.first.metric, []
        for label, mean in self.means.items():
            seeds = ", ".join(score_cell(metric, value) for value in self.seed_means(label).values())
            rows.append([label, with_interval(mean, metric=metric), seeds])
        header = ["Agent", f"Interquartile mean\nof {self.first.metric_name}", "Each seed's mean"]
        return Table(self.title, header, rows)


def _kind(group: SeedGroup) -> tuple[str, str]:
    """A user's game stands alone."""
    plan = group.plan + ", tuning worlds" * (not group.tested)
    return group.game.family if group.env in GAMES else group.env, plan


def rankings(groups: Sequence[SeedGroup]) -> Iterator[Ranking]:
    """One for each kind of game, plan and track. An agent that lacks some of its games gets one on each that it has."""
    ordered = (group for own in by_env(groups).values() for group in ranked(own))
    for (_, plan), listed in grouped(ordered, _kind).items():
        for track in dict.fromkeys(group.track for group in listed if not group.is_baseline) or ["baselines"]:
            played = {group.env for group in listed if group.track == track and not group.is_baseline}
            rivals = [g for g in listed if g.env in played and (g.is_baseline or g.track == track)] or listed
            yield (whole := Ranking.of(f"{plan}, {track}", rivals))
            for own in by_env(rivals).values() if len(whole.tiers) > 1 else ():
                if any(group.label not in whole.scores for group in own):
                    yield Ranking.of(f"{plan}, {track}", own)
