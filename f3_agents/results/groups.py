"""The seeds of one method on one game and plan, and the profile that their episodes give."""

import functools
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from f3_agents.agents.registry import Track
from f3_agents.results.profiles import Profile, ProfileTest
from f3_agents.results.runs import HELD_OUT, LeftOut, SavedRun
from f3_agents.results.stats.samples import Difference, Sample
from f3_agents.results.stats.units import counted
from f3_agents.storage.conditions import Conditions, Given
from f3_agents.storage.episodes import Episodes, totals_of
from f3_agents.storage.records import GameFacts, Totals
from f3_agents.storage.tests import TRAINED
from f3_envs.game import NOVEL_TIER, TIERS, Metric
from f3_envs.registry import short_name
from f3_envs.worlds.names import parse_span

_DIGITS = 16  # of a digest, which is enough to pair worlds
T = TypeVar("T")
K = TypeVar("K")


def grouped(items: Iterable[T], key: Callable[[T], K]) -> dict[K, list[T]]:
    found: dict[K, list[T]] = {}
    for item in items:
        found.setdefault(key(item), []).append(item)
    return found


def in_order(tiers: Iterable[str]) -> list[str]:
    """The easiest first."""
    return sorted(set(tiers), key=lambda tier: ([*TIERS, tier].index(tier), tier))


def sample_of(seeds: Sequence[str], tables: Sequence[Episodes], metric: Metric) -> Sample | None:
    """From each run's training and table. None unless every training has a score."""
    scores, distinct = [table.by_world(metric) for table in tables], list(dict.fromkeys(seeds))
    places = {world: place for place, world in enumerate(sorted({w for own, _ in scores for w in own}))}
    (sums, counts), tiers = np.zeros((2, len(distinct), len(places))), dict[str, str]()
    for seed, table, (worlds, means) in zip(seeds, tables, scores, strict=True):
        cells = distinct.index(seed), np.array([places[world] for world in worlds], int)
        sums[cells] += means
        counts[cells] += 1
        tiers |= zip(table["digest"].tolist(), table["tier"].tolist(), strict=True)
    if not counts.any(1).all():
        return None
    names = np.array([level[-_DIGITS:] + mark + k for level, mark, k in (w.partition("#") for w in places)])
    values = sums / np.where(counts, counts, np.nan)
    return Sample(distinct, names, np.array([tiers[world] for world in places]), values, metric != "return")


@dataclass(frozen=True, eq=False)
class SeedGroup:
    """Its runs are all scored, or none is."""

    label: str  # the method's name, which no other has
    plan: str  # its name, which no other on this game has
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

    @functools.cached_property
    def conditions(self) -> Conditions:
        """The most that any seed was given."""
        return functools.reduce(Conditions.joined, (run.conditions for run in self.runs))

    @property
    def track(self) -> Track:
        return self.conditions.track

    def scores(self, part: str, kind: str = "clean", tier: str | None = None) -> list[Episodes]:
        return [run.counted(part, kind, tier) for run in self.runs]

    def totals(self, part: str, kind: str = "clean", tier: str | None = None) -> Totals:
        return totals_of(*self.scores(part, kind, tier), key="digest")

    def sample(self, tables: Sequence[Episodes], metric: Metric | None = None) -> Sample | None:
        """From a table for each run: by default, of the main metric."""
        return sample_of([run.lineage for run in self.runs], tables, metric or self.game.headline)

    @functools.cached_property
    def held_out(self) -> Sample | None:
        """On every tier, whichever it trained on, so that all agents are ranked on the same worlds."""
        return self.sample(self.scores(HELD_OUT))

    def beats_random_baseline(self, groups: Iterable["SeedGroup"]) -> bool | None:
        """Whether its main score passes a one-sided test at 5% against every baseline. None if there is none."""
        baselines = (group for group in groups if group.is_baseline and group.env == self.env)
        others = [own.held_out for own in baselines if own.runs[0].task == self.runs[0].task and own.held_out]
        if not (self.held_out and others) or self.is_baseline:
            return None
        return all(Difference.between(self.held_out, theirs).estimate(0.9).low > 0 for theirs in others)

    def _test(self, name: str, metric: Metric) -> ProfileTest | None:
        """None unless all runs have a score, under the same options."""
        if not all(name in run.rows for run in self.runs):
            return None
        rows = [run.rows[name] for run in self.runs]
        options = {json.dumps([r.options, r.rows[name].test.env_args], sort_keys=True) for r in self.runs}
        sample, test = self.sample([row.episodes for row in rows], metric), rows[0].test
        if sample is None or len(options) > 1:
            return None
        kept, wiped = (
            [own for level in zip(*levels, strict=False) if (own := self.sample(level, metric))]
            for levels in ([row.by_level for row in rows], [row.by_level_wiped for row in rows])
        )
        return ProfileTest(
            sample=sample,
            options=options.pop(),
            paired=test.paired,
            inert=all(row.test.inert for row in rows),
            curve=test.curve,
            left_out=test.left_out,
            trained_on=any(row.trained_on for row in rows),
            by_level=kept,
            by_level_wiped=wiped,
        )

    def profile_by(self, metric: Metric) -> Profile:
        game, runs, where = self.game.replace(headline=metric), self.runs, f"On {short_name(self.env)}"
        tests = {name: self._test(name, metric) for name in {key: None for run in runs for key in run.rows}}
        notes = [
            f"{where}, the test {name} is left out, since not all runs of {self.label} have it."
            for name, test in tests.items()
            if not test and len(runs) > 1 and name != TRAINED
        ]
        if (count := len({run.lineage for run in runs})) < len(runs):
            notes.append(
                f"{where}, the {len(runs)} runs of {self.label} are copies of the same models or continue from "
                f"them, so they count as {counted(count, 'training')}."
            )
        first = runs[0]
        return Profile(
            label=self.label,
            env=self.env,
            plan=self.plan,
            plan_digests=first.plan_digests,
            plan_tiers=in_order(span.tier for span in map(parse_span, first.result.worlds.train) if span),
            levels_trained=max(run.result.levels_trained or 0 for run in runs) or None,
            built_in=first.result.built_in,
            is_baseline=self.is_baseline,
            given=Given(**{key: getattr(self.conditions, key) for key in Given.model_fields}),
            metric=metric,
            return_name=game.return_name,
            scale=game.scale,
            reason=game.headline_reason,
            source=first.result.env_source_sha256,
            behaviour=game.behaviour,
            sweep=first.scores.scoring.sweep if first.scores else None,
            presumes_unseen=any(run.presumes_unseen for run in runs),
            tests={name: test for name, test in tests.items() if test},
            lacks=list(map(str, self.left_out)),
            notes=[*self.notes, *notes],
            by_return=self.profile_by("return") if game.detail == "return" != metric else None,
        )

    @functools.cached_property
    def profile(self) -> Profile:
        """It has no tests until the runs are scored."""
        return self.profile_by(self.game.headline)


def profiles_of(groups: Iterable[SeedGroup]) -> list[Profile]:
    """Of those that are scored."""
    return [group.profile for group in groups if group.profile.tests]


def by_env(groups: Iterable[SeedGroup]) -> dict[str, list[SeedGroup]]:
    return grouped(groups, lambda group: group.env)


def ranked(groups: Iterable[SeedGroup]) -> list[SeedGroup]:
    """Those that have held-out scores, the best first."""
    scores = {group: round(group.held_out.mean, 9) for group in groups if group.held_out}
    return sorted(scores, key=lambda group: -scores[group])


def tiers_of(groups: Iterable[SeedGroup], part: str, novel: bool = True) -> list[str]:
    """`novel` is among the held-out tiers where a plan's test worlds include it."""
    runs = [run for group in groups for run in group.runs]
    found = in_order(tier for run in runs for tier in run.counted(part).distinct("tier"))
    planned = (name for run in runs if run.tested for name in run.result.worlds.test)
    has_novel = novel and part == HELD_OUT and any(name.startswith(NOVEL_TIER) for name in planned)
    return found + [NOVEL_TIER] * has_novel
