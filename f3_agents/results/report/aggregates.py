"""Aggregates over seeds and tasks."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from f3_agents.results.groups import SeedGroup, by_env, tiers_of
from f3_agents.results.report.document import Table, score_cell, with_interval
from f3_agents.results.report.scores import ranked
from f3_agents.results.runs import HELD_OUT
from f3_agents.results.stats.aggregates import interquartile_mean, probability_of_improvement
from f3_agents.results.stats.intervals import Estimate
from f3_agents.results.stats.samples import Difference, Sample, Term
from f3_agents.results.stats.units import bounds
from f3_envs.arrays import Doubles
from f3_envs.game import METRIC_NAMES, Metric
from f3_envs.registry import GAMES, short_name

MAX_COMPARED = 20  # agents, of which each pair gets a probability of improvement
METHOD = (
    "The interquartile mean is the mean of the middle half of an agent's scores on unseen worlds, over its seeds and "
    "the tiers of its games. Its 95% interval is over seeds, so one seed gives none."
)


@dataclass(frozen=True)
class Contest:
    """The agents that played the same tasks with one plan. A task is one tier of one game."""

    title: str
    metric: Metric
    tasks: list[tuple[str, str]]
    scores: dict[str, list[Sample]]  # by agent, for each task
    left_out: list[str]

    def runs(self, label: str) -> list[list[list[float]]]:
        """By game, run and task."""
        games: dict[str, list[Doubles]] = {}
        for (env, _), task in zip(self.tasks, self.scores[label], strict=True):
            games.setdefault(env, []).append(task.seed_means)
        return [np.transpose(own).tolist() for own in games.values()]

    @functools.cached_property
    def means(self) -> dict[str, Estimate]:
        """Each agent's interquartile mean, the best first."""
        found = {}
        for label, tasks in self.scores.items():
            least = Difference.of(Term(0, 1 / len(tasks), task) for task in tasks).least
            found[label] = interquartile_mean(self.runs(label), bounds(self.metric), least)
        return dict(sorted(found.items(), key=lambda item: -item[1].value))

    def seed_means(self, label: str) -> dict[str, float]:
        tasks = [dict(zip(task.seeds, task.seed_means.tolist(), strict=True)) for task in self.scores[label]]
        return {
            seed: fmean(task[seed] for task in tasks) for seed in tasks[0] if all(seed in t for t in tasks)
        }

    def to_dict(self) -> dict[str, Any]:
        agents = {
            label: {
                "iqm": {k: v if math.isfinite(v) else None for k, v in self.means[label]._asdict().items()},
                "seeds": self.seed_means(label),
                "improves_on": {
                    other: probability_of_improvement(self.runs(label), self.runs(other))._asdict()
                    for other in list(self.means)[:MAX_COMPARED]
                    if other != label
                },
            }
            for label in self.means
        }
        return {"title": self.title, "metric": self.metric, "tasks": self.tasks, "agents": agents}


def _contest(title: str, groups: list[SeedGroup]) -> Contest:
    envs = by_env(groups)
    tasks = [(env, tier) for env, listed in envs.items() for tier in tiers_of(listed, HELD_OUT, novel=False)]
    scores, left_out = {}, []
    for label in dict.fromkeys(group.label for group in groups):
        own = {group.env: group for group in groups if group.label == label}
        values = [
            own[env].sample(own[env].scores(HELD_OUT, tier=tier)) if env in own else None
            for env, tier in tasks
        ]
        alike = len({group.conditions.steps for group in own.values()}) == 1
        alike &= all(group.runs[0].task == envs[env][0].runs[0].task for env, group in own.items())
        if alike and all(values):
            scores[label] = list(filter(None, values))
        else:
            left_out.append(label)
    games = ", ".join(short_name(env) for env in envs)
    return Contest(f"{games}, {title}", groups[0].game.headline, tasks, scores, left_out)


def contests(groups: Sequence[SeedGroup]) -> list[Contest]:
    """One for each kind of game, plan and track. An agent that lacks some of its games gets one on each that it has."""
    kinds: dict[tuple[str, str], list[SeedGroup]] = {}
    for group in (group for listed in by_env(groups).values() for group in ranked(listed)):
        kin = group.game.family if group.env in GAMES else group.env  # a user's game stands alone
        kinds.setdefault((kin, group.plan + ", tuning worlds" * (not group.tested)), []).append(group)
    found = []
    for (_, plan), listed in kinds.items():
        for track in dict.fromkeys(group.track for group in listed if not group.is_baseline) or ["baselines"]:
            rivals = [group for group in listed if group.is_baseline or group.track == track]
            rivals = [
                g for g in rivals if any(o.env == g.env and not o.is_baseline for o in rivals)
            ] or rivals
            found.append(whole := _contest(f"{plan}, {track}", rivals))
            games = by_env(rivals).values() if len(by_env(rivals)) > 1 else ()
            found += [
                _contest(f"{plan}, {track}", own)
                for own in games
                if {g.label for g in own} & {*whole.left_out}
            ]
    return found


def tables(all_contests: Sequence[Contest]) -> list[Table]:
    """Of the contests that have several agents."""

    def row(contest: Contest, label: str) -> list[str]:
        seeds = ", ".join(score_cell(contest.metric, value) for value in contest.seed_means(label).values())
        return [label, with_interval(contest.means[label], metric=contest.metric), seeds]

    return [
        Table(
            contest.title,
            ["Agent", f"Interquartile mean\nof {METRIC_NAMES[contest.metric]}", "Each seed's mean"],
            [row(contest, label) for label in contest.means],
        )
        for contest in all_contests
        if len(contest.scores) > 1
    ]
