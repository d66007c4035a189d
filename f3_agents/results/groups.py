"""The seeds of one method on one game and plan."""

import collections
import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from f3_agents.agents.registry import Track
from f3_agents.evaluation.worldscores import WorldScores, mean_of, totals_of
from f3_agents.scoring.runs import LeftOut, ScoredRun
from f3_agents.scoring.table import HELD_OUT, Content
from f3_agents.storage.conditions import Conditions
from f3_agents.storage.records import GameFacts, Totals
from f3_envs.game import NOVEL_TIER, TIERS, Metric

MIXED = "The headline is return, because it is for some of these runs."


@dataclass(frozen=True, eq=False)
class SeedGroup:
    """Its runs are all scored, or none is."""

    label: str  # the method's name, which no other has
    plan: str  # its name, which no other on this game has
    plan_digest: str  # of its training and validation worlds
    runs: list[ScoredRun]
    left_out: Sequence[LeftOut] = ()  # the runs that may be this method's, on any game
    notes: Sequence[str] = ()  # on the method as a whole

    @property
    def env(self) -> str:
        return self.runs[0].result.env

    @property
    def game(self) -> GameFacts:
        return self.runs[0].game

    @property
    def is_baseline(self) -> bool:
        return self.runs[0].result.is_baseline

    @property
    def tested(self) -> bool:
        return self.runs[0].tested

    @property
    def sweep(self) -> str | None:
        return self.runs[0].table.record.scoring.sweep if self.runs[0].table else None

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

    @property
    def held_out_content(self) -> tuple[Content | None, str | None]:
        """Groups are ranked together only where this is equal."""
        first = self.runs[0]
        return first.table.held_out_content if first.table else None, first.result.env_source_sha256

    def scores(self, group: str, kind: str = "clean", tier: str | None = None) -> list[WorldScores]:
        return [run.scores(group, kind, tier) for run in self.runs]

    def totals(self, group: str, kind: str = "clean", tier: str | None = None) -> Totals:
        return totals_of(*self.scores(group, kind, tier))

    @functools.cached_property
    def held_out_score(self) -> float | None:
        return mean_of(self.scores(HELD_OUT), self.game.headline)

    def by_seed(
        self, scores: Iterable[WorldScores], metric: Metric | None = None
    ) -> dict[str, dict[str, float]]:
        """From each run's scores, each independent seed's score on each world: by default, the headline."""
        seeds: dict[str, dict[str, list[float]]] = {}
        for run, own in zip(self.runs, scores, strict=True):
            for world, score in own.by_world(metric or self.game.headline).items():
                seeds.setdefault(run.lineage, collections.defaultdict(list))[world].append(score)
        return {seed: {world: fmean(some) for world, some in own.items()} for seed, own in seeds.items()}


def by_env(groups: Iterable[SeedGroup]) -> dict[str, list[SeedGroup]]:
    found = collections.defaultdict(list)
    for group in groups:
        found[group.env].append(group)
    return dict(found)


def tiers_of(groups: Iterable[SeedGroup], part: str, novel: bool = True) -> list[str]:
    found = {tier for group in groups for run in group.runs if run.table for tier in run.table.tiers(part)}
    found -= set() if novel else {NOVEL_TIER}
    return [tier for tier in TIERS if tier in found] + sorted(found - set(TIERS))
