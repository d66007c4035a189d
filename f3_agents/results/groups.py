"""The seeds of one method on one game and plan."""

import collections
import functools
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from f3_agents.agents.registry import Track
from f3_agents.results.runs import LeftOut, SavedRun
from f3_agents.storage.conditions import Conditions
from f3_agents.storage.episodes import Episodes, mean_of, totals_of
from f3_agents.storage.files import short_digest
from f3_agents.storage.records import GameFacts, Totals
from f3_agents.storage.tests import STICKY, TRAINED
from f3_envs.game import NOVEL_TIER, TIERS, Metric

MIXED = "The headline is return, because it is for some of these runs."
HELD_OUT = "held out"  # the unseen test worlds, or in a run without a test the unseen tuning worlds


class Content(NamedTuple):
    """What a test is, whatever it is called."""

    options: str
    worlds: str  # a digest of all that were played

    @classmethod
    def of(cls, run: SavedRun, name: str) -> "Content":
        test = run.scores.tests.get(name) if run.scores else None
        options = json.dumps([run.options, test.env_args if test else {}], sort_keys=True)
        played = run.rows[name].episodes if test and test.campaign else run.episodes(name)
        return cls(options, short_digest(sorted(played.distinct("digest"))))


def counted(run: SavedRun, part: str, kind: str = "clean", tier: str | None = None) -> Episodes:
    """`part` is a group of episodes.csv, or `HELD_OUT`, which has the tier `novel` only when that is asked for."""
    if part == HELD_OUT:
        names = (NOVEL_TIER, f"test/{STICKY}") if tier == NOVEL_TIER else (run.main, STICKY)
        found = run.unseen(names[kind == STICKY])
    else:
        found = run.episodes(TRAINED if (part, kind) == ("train", "clean") else f"{part}/{kind}")
    found = found.where("exposure", ["train"]) if part == "train" else found
    return found if tier is None else found.where("tier", [tier])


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

    @functools.cached_property
    def held_out_content(self) -> tuple[Content | None, str | None]:
        """Groups are ranked together only where this is equal."""
        first = self.runs[0]
        return Content.of(first, first.main) if first.scores else None, first.result.env_source_sha256

    def scores(self, group: str, kind: str = "clean", tier: str | None = None) -> list[Episodes]:
        return [counted(run, group, kind, tier) for run in self.runs]

    def totals(self, group: str, kind: str = "clean", tier: str | None = None) -> Totals:
        return totals_of(*self.scores(group, kind, tier), key="digest")

    @functools.cached_property
    def held_out_score(self) -> float | None:
        return mean_of(self.scores(HELD_OUT), self.game.headline)

    def by_seed(
        self, scores: Iterable[Episodes], metric: Metric | None = None
    ) -> dict[str, dict[str, float]]:
        """From each run's scores, each independent seed's score on each world: by default, the headline."""
        seeds: dict[str, dict[str, list[float]]] = {}
        for run, own in zip(self.runs, scores, strict=True):
            worlds, means = own.by_world(metric or self.game.headline)
            for world, score in zip(worlds, means.tolist(), strict=True):
                seeds.setdefault(run.lineage, collections.defaultdict(list))[world].append(score)
        return {seed: {world: fmean(some) for world, some in own.items()} for seed, own in seeds.items()}


def by_env(groups: Iterable[SeedGroup]) -> dict[str, list[SeedGroup]]:
    found = collections.defaultdict(list)
    for group in groups:
        found[group.env].append(group)
    return dict(found)


def tiers_of(groups: Iterable[SeedGroup], part: str, novel: bool = True) -> list[str]:
    runs = [run for group in groups for run in group.runs]
    found = {tier for run in runs for tier in counted(run, part).distinct("tier")}
    if (
        novel
        and part == HELD_OUT
        and any(NOVEL_TIER in "".join(run.result.worlds.test) for run in runs if run.tested)
    ):
        found.add(NOVEL_TIER)
    return [tier for tier in TIERS if tier in found] + sorted(found - set(TIERS))
