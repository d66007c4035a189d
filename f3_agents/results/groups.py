"""The seeds of one method on one game and plan."""

import collections
import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from f3_agents.agents.registry import Track
from f3_agents.results.runs import HELD_OUT, LeftOut, SavedRun
from f3_agents.results.stats.samples import Sample
from f3_agents.storage.conditions import Conditions
from f3_agents.storage.episodes import Episodes, mean_of, totals_of
from f3_agents.storage.records import GameFacts, Totals
from f3_envs.game import NOVEL_TIER, TIERS, Metric

_DIGITS = 16  # of a digest, which is enough to pair worlds


@dataclass(frozen=True, eq=False)
class SeedGroup:
    """Its runs are all scored, or none is."""

    label: str  # the method's name, which no other has
    plan: str  # its name, which no other on this game has
    plan_digest: str  # of its training and validation worlds
    runs: list[SavedRun]
    game: GameFacts
    left_out: Sequence[LeftOut] = ()  # the runs that may be this method's, on any game
    notes: Sequence[str] = ()  # on the method as a whole

    @property
    def env(self) -> str:
        return self.runs[0].result.env

    @property
    def is_baseline(self) -> bool:
        return self.runs[0].result.is_baseline

    @property
    def tested(self) -> bool:
        return self.runs[0].tested

    @property
    def sweep(self) -> str | None:
        return self.runs[0].scores.scoring.sweep if self.runs[0].scores else None

    @functools.cached_property
    def conditions(self) -> Conditions:
        """The most that any seed was given."""
        return functools.reduce(Conditions.joined, (run.conditions for run in self.runs))

    @property
    def track(self) -> Track:
        return self.conditions.track

    @property
    def lacks(self) -> list[LeftOut]:
        """The runs that may belong here."""
        return [run for run in self.left_out if run.identity is None or run.identity.env == self.env]

    def scores(self, part: str, kind: str = "clean", tier: str | None = None) -> list[Episodes]:
        return [run.counted(part, kind, tier) for run in self.runs]

    def totals(self, part: str, kind: str = "clean", tier: str | None = None) -> Totals:
        return totals_of(*self.scores(part, kind, tier), key="digest")

    @functools.cached_property
    def held_out_score(self) -> float | None:
        """On every tier, whichever it trained on, so that all agents are ranked on the same worlds."""
        return mean_of(self.scores(HELD_OUT), self.game.headline)

    def sample(self, tables: Iterable[Episodes], metric: Metric | None = None) -> Sample | None:
        """From a table for each run: by default, of the main metric. None unless every seed has a score."""
        metric, tiers = metric or self.game.headline, dict[str, str]()
        seeds: dict[str, dict[str, list[float]]] = {run.lineage: {} for run in self.runs}
        for run, table in zip(self.runs, tables, strict=True):
            worlds, means = table.by_world(metric)
            for world, mean in zip(worlds, means.tolist(), strict=True):
                seeds[run.lineage].setdefault(world, []).append(mean)
            tiers |= zip(table["digest"].tolist(), table["tier"].tolist(), strict=True)
        if not all(seeds.values()):
            return None
        worlds = sorted({world for own in seeds.values() for world in own})
        values = [
            [fmean(own[world]) if world in own else np.nan for world in worlds] for own in seeds.values()
        ]
        names = np.array([world[-_DIGITS:] for world in worlds]), np.array([tiers[world] for world in worlds])
        return Sample(list(seeds), *names, np.array(values), metric != "return")


def by_env(groups: Iterable[SeedGroup]) -> dict[str, list[SeedGroup]]:
    found = collections.defaultdict(list)
    for group in groups:
        found[group.env].append(group)
    return dict(found)


def in_order(tiers: Iterable[str]) -> list[str]:
    """The easiest first."""
    return sorted(set(tiers), key=lambda tier: ([*TIERS, tier].index(tier), tier))


def tiers_of(groups: Iterable[SeedGroup], part: str, novel: bool = True) -> list[str]:
    """`novel` is among the held-out tiers where a plan's test worlds include it."""
    runs = [run for group in groups for run in group.runs]
    found = in_order(tier for run in runs for tier in run.counted(part).distinct("tier"))
    planned = (name for run in runs if run.tested for name in run.result.worlds.test)
    return found + [NOVEL_TIER] * (
        novel and part == HELD_OUT and any(n.startswith(NOVEL_TIER) for n in planned)
    )
