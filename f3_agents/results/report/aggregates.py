"""Aggregates over seeds and tasks."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from f3_agents.results.groups import HELD_OUT, SeedGroup, by_env, tiers_of
from f3_agents.results.report.document import Section, Table, score_cell, with_interval
from f3_agents.results.report.leaderboard import conditions, ranked_by_env
from f3_agents.results.stats.aggregates import interquartile_mean, probability_of_improvement
from f3_agents.results.stats.intervals import Estimate
from f3_agents.results.stats.units import bounds
from f3_envs.game import METRIC_NAMES, Metric
from f3_envs.registry import GAMES, short_name

MAX_COMPARED = 20  # agents in a table of every pair


@dataclass(frozen=True)
class Contest:
    """The agents that played the same tasks with one plan. A task is one tier of one game."""

    title: str
    metric: Metric
    tasks: list[tuple[str, str]]
    scores: dict[str, list[dict[str, float]]]  # by agent: for each task, each seed's score
    left_out: list[str]
    conditions: dict[str, str]  # by agent

    def runs(self, label: str) -> list[list[list[float]]]:
        """By game, run and task."""
        games: dict[str, list[dict[str, float]]] = {}
        for (env, _), task in zip(self.tasks, self.scores[label], strict=True):
            games.setdefault(env, []).append(task)
        return [[[task[seed] for task in own] for seed in own[0]] for own in games.values()]

    @functools.cached_property
    def means(self) -> dict[str, Estimate]:
        """Each agent's interquartile mean, the best first."""
        found = {label: interquartile_mean(self.runs(label), bounds(self.metric)) for label in self.scores}
        return dict(sorted(found.items(), key=lambda item: -item[1].value))

    def seed_means(self, label: str) -> dict[str, float]:
        tasks = self.scores[label]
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


def _seed_scores(group: SeedGroup, tier: str) -> dict[str, float]:
    """Empty unless every seed has one."""
    seeds = group.by_seed(group.scores(HELD_OUT, tier=tier))
    whole = len(seeds) == len({run.lineage for run in group.runs})
    return {seed: fmean(scores.values()) for seed, scores in seeds.items() if whole}


def _contest(title: str, groups: list[SeedGroup]) -> Contest:
    envs = by_env(groups)
    tasks = [(env, tier) for env, listed in envs.items() for tier in tiers_of(listed, HELD_OUT, novel=False)]
    scores, left_out, remarks = {}, [], {}
    for label in dict.fromkeys(group.label for group in groups):
        own = {group.env: group for group in groups if group.label == label}
        values = [_seed_scores(own[env], tier) if env in own else {} for env, tier in tasks]
        alike = len({group.conditions.steps for group in own.values()}) == 1
        alike &= all(group.held_out_content == envs[env][0].held_out_content for env, group in own.items())
        if alike and all(values):
            scores[label] = values
            remarks[label] = "; ".join(
                dict.fromkeys(p for g in own.values() for p in conditions(g).split("; "))
            )
        else:
            left_out.append(label)
    games = ", ".join(short_name(env) for env in envs)
    return Contest(f"{games}, {title}", groups[0].game.headline, tasks, scores, left_out, remarks)


def contests(groups: Sequence[SeedGroup]) -> list[Contest]:
    """One for each kind of game, plan and track. An agent that lacks some of its games gets one on each that it has."""
    kinds: dict[tuple[str, str], list[SeedGroup]] = {}
    for group in ranked_by_env(groups):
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


def aggregates(all_contests: Sequence[Contest]) -> Section:
    tables, notes = [], []
    for contest in all_contests:
        labels, name = list(contest.means), METRIC_NAMES[contest.metric]
        rows = [
            [
                label,
                with_interval(contest.means[label], metric=contest.metric),
                ", ".join(
                    f"{score_cell(contest.metric, value)} (seed {seed})"
                    for seed, value in contest.seed_means(label).items()
                ),
                contest.conditions[label],
            ]
            for label in labels
        ]
        if rows:
            tables.append(
                Table(
                    contest.title,
                    ["Agent", f"Interquartile mean\nof {name}", "Each seed's mean", "Conditions"],
                    rows,
                )
            )
        if len(labels := labels[:MAX_COMPARED]) > 1:
            pairs = [
                [
                    a,
                    *(
                        ""
                        if a == b
                        else with_interval(probability_of_improvement(contest.runs(a), contest.runs(b)))
                        for b in labels
                    ),
                ]
                for a in labels
            ]
            title = f"{contest.title}: probability that the row's agent improves on the column's"
            tables.append(Table(title, ["Agent", *labels], pairs, folded=True))
        if contest.left_out:
            notes.append(
                f" Compared game by game, for missing or unlike runs in {contest.title}: "
                f"{', '.join(contest.left_out)}."
            )
    return Section(
        "aggregates",
        "Across seeds",
        "Each task is one tier of one game, scored on unseen worlds in the clean pass. The 95% intervals are "
        "over seeds, with the tiers of one run kept together. One seed gives none." + "".join(notes),
        tables,
    )
