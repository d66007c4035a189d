"""Aggregates over seeds and tasks, and what each run gained and cost."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import Any

from f3_agents.bench.entries import Entry, tiers_of
from f3_agents.bench.episode_table import EpisodeTable
from f3_agents.bench.report.document import Section, Table, percent, with_interval
from f3_agents.bench.report.leaderboard import by_env, conditions, ranked_by_env
from f3_agents.contract.evaluation.episodes import summarise
from f3_agents.contract.training.selection import EPISODES
from f3_agents.stats.aggregates import (
    Stage,
    gain_is_clear,
    interquartile_mean,
    meets_gain_rule,
    probability_of_improvement,
)
from f3_agents.stats.intervals import Estimate
from f3_envs.game import METRIC_NAMES, Metric
from f3_envs.registry import GAMES, short_name

MAX_COMPARED = 20  # agents in a table of every pair


@dataclass(frozen=True)
class Contest:
    """The agents that played the same tasks with one plan. A task is one tier of one game."""

    title: str
    metric: Metric
    tasks: list[tuple[str, str]]
    scores: dict[str, list[dict[int, float]]]  # by agent: for each task, each seed's score
    left_out: list[str]
    conditions: dict[str, str]  # by agent, on the first game

    def runs(self, label: str) -> list[list[list[float]]]:
        """By game, run and task."""
        games: dict[str, list[dict[int, float]]] = {}
        for (env, _), task in zip(self.tasks, self.scores[label], strict=True):
            games.setdefault(env, []).append(task)
        return [[[task[seed] for task in own] for seed in own[0]] for own in games.values()]

    @functools.cached_property
    def means(self) -> dict[str, Estimate]:
        """Each agent's interquartile mean, the best first."""
        found = {label: interquartile_mean(self.runs(label)) for label in self.scores}
        return dict(sorted(found.items(), key=lambda item: -item[1].value))

    def seed_means(self, label: str) -> dict[int, float]:
        tasks = self.scores[label]
        return {
            seed: fmean(task[seed] for task in tasks) for seed in tasks[0] if all(seed in t for t in tasks)
        }

    def to_dict(self) -> dict[str, Any]:
        agents = {
            label: {
                "iqm": self.means[label]._asdict(),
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


def _contest(title: str, entries: list[Entry]) -> Contest:
    metric = entries[0].game.headline
    envs = by_env(entries)
    tasks = [(env, tier) for env, listed in envs.items() for tier in tiers_of(listed, "unseen")]
    scores, left_out = {}, []
    for label in dict.fromkeys(entry.label for entry in entries):
        own = {entry.env: entry for entry in entries if entry.label == label}
        values = [
            {run.seed: summarise(run.episodes("unseen", tier=tier)).of(metric) for run in own[env].runs}
            if env in own
            else {}
            for env, tier in tasks
        ]
        known = [{seed: value for seed, value in task.items() if value is not None} for task in values]
        variants = [entry.runs[0].variant for entry in own.values()]
        alike = (
            len({(v["agent"], v["budget"], v["agent_source_sha256"], v["scoring"]["test"]) for v in variants})
            == 1
        )
        alike &= all(entry.course == envs[env][0].course for env, entry in own.items())
        if alike and all(
            task and task.keys() == given.keys() for task, given in zip(known, values, strict=True)
        ):
            scores[label] = known
        else:
            left_out.append(label)
    games = ", ".join(short_name(env) for env in envs)
    return Contest(
        f"{games}, {title}",
        metric,
        tasks,
        scores,
        left_out,
        {e.label: conditions(e) for e in reversed(entries)},
    )


def contests(entries: Sequence[Entry]) -> list[Contest]:
    """One for each kind of game, plan and track. An agent that lacks some of its games gets one on each that it has."""
    groups: dict[tuple[str, str], list[Entry]] = {}
    for entry in ranked_by_env(entries):
        kin = entry.game.family if entry.env in GAMES else entry.env  # a user's game stands alone
        groups.setdefault((kin, entry.plan), []).append(entry)
    found = []
    for (_, plan), listed in groups.items():
        for track in dict.fromkeys(entry.track for entry in listed if not entry.is_baseline) or ["baselines"]:
            rivals = [entry for entry in listed if entry.is_baseline or entry.track == track]
            rivals = [
                e for e in rivals if any(o.env == e.env and not o.is_baseline for o in rivals)
            ] or rivals
            found.append(whole := _contest(f"{plan}, {track}", rivals))
            games = by_env(rivals).values() if len(by_env(rivals)) > 1 else ()
            found += [
                _contest(f"{plan}, {track}", own)
                for own in games
                if {e.label for e in own} & {*whole.left_out}
            ]
    return found


def aggregates(all_contests: Sequence[Contest]) -> Section:
    tables, notes = [], []
    for contest in all_contests:
        labels, name = list(contest.means), METRIC_NAMES[contest.metric]
        rows = [
            [
                label,
                with_interval(contest.means[label]),
                ", ".join(
                    f"{percent(value)} (seed {seed})" for seed, value in contest.seed_means(label).items()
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


def _stages(entry: Entry) -> list[list[Stage]]:
    stages = zip(*((run.result.initial_validation, run.result.validation) for run in entry.runs), strict=True)
    return [[Stage(totals.completed, totals.progress or 0.0) for totals in stage] for stage in stages]


def gained(entry: Entry) -> bool:
    return meets_gain_rule(*_stages(entry))


def gained_clearly(entry: Entry) -> bool:
    (initial, selected), result = _stages(entry), entry.runs[0].result
    return gained(entry) and gain_is_clear(
        initial, selected, result.validation.played, result.boundaries, EPISODES
    )


def gain_tables(entries: Sequence[Entry]) -> list[Table]:
    def row(entry: Entry) -> list[str]:
        initial, selected = ([median(seed[k] for seed in stage) for k in (0, 1)] for stage in _stages(entry))
        judged = entry.runs[0].result.validation
        return [
            entry.label,
            f"{entry.plan}\n{judged.label}",
            f"{initial[0]:g} to {selected[0]:g} of {judged.played}",
            f"{percent(initial[1])} to {percent(selected[1])}",
            f"{median(run.result.selected_at for run in entry.runs):,.0f}",
            "met" if gained_clearly(entry) else "met\nbut within noise" if gained(entry) else "not met",
        ]

    header = ["Agent", "Plan", "Completions", "Progress", "Selected at step", "Gain rule"]
    learners = by_env([entry for entry in entries if not entry.is_baseline])
    return [
        Table(f"{short_name(env)}: initial to selected policy", header, [row(e) for e in listed], folded=True)
        for env, listed in learners.items()
    ]


def costs_of(entry: Entry) -> dict[str, float | None]:
    keys = ("steps_used", "evaluation_steps", "simulated_steps", "cpu_seconds")
    scored = [run.scores for run in entry.runs if run.scores]
    memory = [peak for run in entry.runs if (peak := run.result.peak_memory_mb)]
    return {key: fmean(getattr(run.result, key) for run in entry.runs) for key in keys} | {
        "scoring_steps": fmean(
            sum(sum(EpisodeTable.of(played).column("steps")) for played in s.episodes.values())
            for s in scored
        )
        if scored
        else None,
        "scoring_cpu_seconds": fmean(s.cpu_seconds for s in scored) if scored else None,
        "peak_memory_mb": max(memory, default=None),
    }


def costs(entries: Sequence[Entry]) -> Section:
    header = ["Agent", "Plan", "Training\nsteps", "Selection\nsteps", "Simulated\nsteps", "Run\nCPU seconds"]
    header += ["Scoring\nsteps", "Scoring\nCPU seconds", "Peak\nmemory, MB"]
    tables = [
        Table(
            short_name(env),
            header,
            [
                [e.label, e.plan, *("-" if v is None else f"{v:,.0f}" for v in costs_of(e).values())]
                for e in listed
            ],
            folded=len(entries) > 12,
        )
        for env, listed in by_env(entries).items()
    ]
    runs = [run for entry in entries for run in entry.runs]
    machines = dict.fromkeys(run.result.hardware for run in runs)
    software = dict.fromkeys(
        f"{name} {version}" for run in runs for name, version in run.result.versions.items()
    )
    commits = dict.fromkeys(run.scores.commit for run in runs if run.scores and run.scores.commit)
    text = "Means over seeds, and the highest memory. "
    text += f"Hardware: {'; '.join(machines)}. Software: {', '.join(software)}."
    return Section("costs", "Costs", text + (f" Commits: {', '.join(commits)}." if commits else ""), tables)
