"""Figures from played campaigns."""

import collections
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np

from f3_agents.analysis.ablation.playing import CLASSES, Campaign, Step
from f3_agents.analysis.campaign import campaign_rhae
from f3_agents.results.stats.intervals import mean_estimate
from f3_envs.arrays import Doubles

Row = dict[str, Any]
HIGH_NOVELTY = 0.9  # the quantile, among a condition's steps with any novelty, from which it is high


def steps_of(campaigns: Sequence[Campaign], first: int = 0) -> list[Step]:
    return [step for campaign in campaigns for step in campaign.steps if step.level >= first]


def scores(campaigns: Sequence[Campaign], first: int = 0) -> Row:
    """Totals over the levels from `first` on, and RHAE as a mean over campaigns."""
    levels = [level for campaign in campaigns for level in campaign.levels[first:]]
    failures: collections.Counter[int] = collections.Counter()
    for campaign in campaigns:
        failures[campaign.number] += sum(not level.completed for level in campaign.levels[first:])
    return {
        "completed": sum(level.completed for level in levels),
        "levels": len(levels),
        "most_failures": max(failures.values()),
        "weighted": fmean(campaign_rhae(campaign.levels[first:]) for campaign in campaigns),
        "unweighted": fmean(campaign_rhae(campaign.levels[first:], weighted=False) for campaign in campaigns),
        "actions": sum(level.actions for level in levels),
        "reference_actions": sum(level.reference for level in levels),
    }


def interval(values: Doubles) -> Row:
    """The mean of one value for each campaign, with its 95% interval."""
    return dict(zip(("mean", "low", "high"), mean_estimate(values), strict=True))


def effects(both: Doubles, first: Doubles, second: Doubles, neither: Doubles) -> tuple[Doubles, ...]:
    """A 2x2 design's two main effects and its interaction, for each campaign."""
    return (
        (both - second + first - neither) / 2,
        (both - first + second - neither) / 2,
        (both - second) - (first - neither),
    )


def recoveries(steps: Sequence[Step]) -> list[int | None]:
    """For each spell off course after a refuted rule, its actions. None if the level ended first."""
    spells: list[int | None] = []
    since = None
    for index, step in enumerate(steps):
        if since is not None and step.on_course:
            spells.append(index - since)
            since = None
        elif since is None and step.refuted:
            since = index
        if since is not None and (index + 1 == len(steps) or steps[index + 1].level != step.level):
            spells.append(None)
            since = None
    return spells


def mistakes(campaigns: Sequence[Campaign], first: int = 0) -> Row:
    spells = [spell for campaign in campaigns for spell in recoveries(steps_of([campaign], first))]
    ended = [spell for spell in spells if spell is not None]
    return {
        "wrongly_blocked": sum(step.wrongly_blocked for step in steps_of(campaigns, first)),
        "wrong_rules": len(spells),
        "recovery_actions": fmean(ended) if ended else None,
        "unrecovered": len(spells) - len(ended),
    }


def high_novelty(campaigns: Sequence[Campaign]) -> Row:
    novel = [step for step in steps_of(campaigns) if step.novelty > 0]
    least = np.quantile([step.novelty for step in novel], HIGH_NOVELTY) if novel else 0
    high = [step for step in novel if step.novelty >= least]
    return {
        "high_novelty": len(high),
        "opened_actions": sum(step.opened for step in high),
        "only_visual": sum(step.verdict == "no_effect" for step in high),
    }


def measured(campaigns: Sequence[Campaign], first: int = 0) -> Row:
    """The figures of one condition, but for its times."""
    counts = collections.Counter(step.verdict for step in steps_of(campaigns, first))
    return {
        **scores(campaigns, first),
        **mistakes(campaigns, first),
        **high_novelty(campaigns),
        **{name: counts[name] for name in CLASSES},
    }


def costs(campaigns: Sequence[Campaign]) -> Row:
    steps = steps_of(campaigns)
    median, slow = np.quantile([1000 * step.seconds for step in steps], [0.5, 0.95]).tolist()
    return {"median_ms": median, "p95_ms": slow, "simulated_steps": fmean(s.simulated_steps for s in steps)}
