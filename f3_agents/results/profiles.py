"""A profile: a method's scores on its training worlds, on unseen worlds and under each shift, world by world."""

import functools
import gzip
import json
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import PlainSerializer, PlainValidator

from f3_agents.results.groups import SeedGroup, in_order
from f3_agents.results.runs import UNSHIFTED, Row
from f3_agents.results.stats.intervals import Estimate
from f3_agents.results.stats.samples import Sample, change, gap
from f3_agents.storage.base import Record
from f3_agents.storage.conditions import Given
from f3_agents.storage.files import write_atomically
from f3_agents.storage.tests import TRAINED, TUNING, UNSEEN
from f3_envs.game import Metric
from f3_envs.registry import short_name
from f3_envs.worlds.names import parse_span

PUBLISHED = Path(__file__).parents[1] / "policies" / "published-profiles.json.gz"
OTHER_TIERS = "other tiers"  # the row of unseen worlds from the tiers that it did not train on


def _read_sample(data: Any) -> Sample:
    if isinstance(data, Sample):
        return data
    seeds, worlds, tiers, values = data
    return Sample(seeds, np.array(worlds), np.array(tiers), np.array(values, float), is_rate=True)


def _saved_sample(sample: Sample) -> list[Any]:
    """Only rates are published."""
    values = [
        [None if np.isnan(value) else value for value in row] for row in sample.values.round(4).tolist()
    ]
    return [sample.seeds, sample.worlds.tolist(), sample.tiers.tolist(), values]


Saved = Annotated[Sample, PlainValidator(_read_sample), PlainSerializer(_saved_sample)]


class ProfileTest(Record):
    sample: Saved
    options: str  # of the env, as JSON
    paired: bool = False  # these four are as in `Test`
    inert: bool = False
    curve: tuple[str, str, Any] | None = None
    left_out: int = 0
    trained_on: bool = False  # its options or all of its worlds were met in training or selection
    by_level: list[Saved] = []  # noqa: RUF012 - where it plays campaigns. pydantic copies a default
    by_level_wiped: list[Saved] = []  # noqa: RUF012

    @classmethod
    def of(cls, group: SeedGroup, rows: list[Row], metric: Metric) -> Self | None:
        """From a row of each run. None unless all runs have a score, under the same options."""
        options = {
            json.dumps([run.options, row.test.env_args], sort_keys=True)
            for run, row in zip(group.runs, rows, strict=True)
        }
        sample, test = group.sample((row.episodes for row in rows), metric), rows[0].test
        if sample is None or len(options) > 1:
            return None
        kept, wiped = (
            [own for level in zip(*levels, strict=True) if (own := group.sample(level, metric))]
            for levels in ([row.by_level for row in rows], [row.by_level_wiped for row in rows])
        )
        return cls(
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

    def on_tiers(self, tiers: Collection[str]) -> Self | None:
        sample = self.sample.on_tiers(tiers)
        kept, wiped = ([s.on_tiers(tiers) for s in levels] for levels in (self.by_level, self.by_level_wiped))
        return self.replace(sample=sample, by_level=kept, by_level_wiped=wiped) if sample else None


class Profile(Record):
    """Of the seeds of one method on one game and plan."""

    label: str
    env: str
    plan: str
    plan_digest: str
    plan_tiers: list[str]  # of the plan's generated training worlds
    levels_trained: int | None  # the most that a seed played, if that is known
    built_in: str | None  # the zoo's name for its agent
    is_baseline: bool
    given: Given
    metric: Metric
    scale: tuple[float, float] | None  # as in `GameFacts`
    reason: str  # for its metric, where that was chosen
    source: str | None  # the digest of a user's game
    behaviour: list[float] | None
    sweep: str | None
    presumes_unseen: bool
    tests: dict[str, ProfileTest]  # those that all its runs have alike, on every tier
    lacks: list[str]  # the method's runs that are left out
    notes: list[str]
    published: bool = False
    by_return: "Profile | None" = None  # of a Gymnasium env whose main metric is completion

    @classmethod
    def of(cls, group: SeedGroup, metric: Metric | None = None) -> Self:
        game = group.game.replace(headline=metric or group.game.headline)
        first, runs, where = group.runs[0].result, group.runs, f"On {short_name(group.env)}"
        tests, notes = {}, list(group.notes)
        for name in dict.fromkeys(name for run in runs for name in run.rows):
            rows = [run.rows[name] for run in runs if name in run.rows]
            if len(rows) == len(runs) and (test := ProfileTest.of(group, rows, game.headline)):
                tests[name] = test
            elif len(runs) > 1 and name != TRAINED:
                notes.append(
                    f"{where}, the test {name} is left out, since not all runs of {group.label} have it."
                )
        if (count := len({run.lineage for run in runs})) < len(runs):
            notes.append(
                f"{where}, the {len(runs)} runs of {group.label} are copies of the same models or continue from "
                f"them, so they count as {counted(count, 'training')}."
            )
        return cls(
            label=group.label,
            env=group.env,
            plan=group.plan,
            plan_digest=group.plan_digest,
            plan_tiers=in_order(span.tier for span in map(parse_span, first.worlds.train) if span),
            levels_trained=max(run.result.levels_trained or 0 for run in runs) or None,
            built_in=first.built_in,
            is_baseline=group.is_baseline,
            given=Given(**{key: getattr(group.conditions, key) for key in Given.model_fields}),
            metric=game.headline,
            scale=game.scale,
            reason=game.headline_reason,
            source=first.env_source_sha256,
            behaviour=game.behaviour,
            sweep=group.sweep,
            presumes_unseen=any(run.presumes_unseen for run in runs),
            tests=tests,
            lacks=list(map(str, group.left_out)),
            notes=notes,
            by_return=cls.of(group, "return") if game.detail == "return" != game.headline else None,
        )

    @property
    def main(self) -> str | None:
        """The test from which changes are measured."""
        return next((name for name in (UNSEEN, TUNING, UNSHIFTED) if name in self.tests), None)

    @property
    def seeds(self) -> int:
        return max(len(test.sample.seeds) for test in self.tests.values())

    def tiers(self, name: str | None) -> set[str]:
        return set(self.tests[name].sample.tiers.tolist()) if name in self.tests else set()

    @property
    def trained_tiers(self) -> set[str]:
        """Those on which it has scores for both training and held-out worlds."""
        return self.tiers(TRAINED) & self.tiers(self.main)

    def _on_tiers(self, tiers: set[str]) -> Iterator[tuple[str, ProfileTest | None]]:
        main = self.tests[self.main].on_tiers(tiers) if self.main else None
        for name, test in self.tests.items():
            if name == TRAINED and main and (own := test.on_tiers(tiers)):
                yield name, own.replace(sample=own.sample.with_tiers_as(main.sample))
            else:
                yield name, test.on_tiers(tiers) if main and (test.paired or name == self.main) else test
            if name == self.main and main and (others := self.tiers(name) - tiers):
                yield OTHER_TIERS, test.on_tiers(others)

    def rows(self, tiers: set[str] | None = None) -> dict[str, ProfileTest]:
        """Its tests, where `trained`, `unseen` and each change of options cover the same tiers.

        By default these are the tiers that it trained on.
        """
        return {
            name: test
            for name, test in self._on_tiers(self.trained_tiers if tiers is None else tiers)
            if test
        }

    @property
    def means(self) -> dict[str, float]:
        return {name: test.sample.mean for name, test in self.rows().items()}

    @functools.cached_property
    def changes(self) -> dict[str, Estimate]:
        """Each row's change from `main`. `trained` has one only if unseen worlds of its tiers were played."""
        rows = self.rows()
        if self.main not in rows:
            return {}
        usual, found = rows.pop(self.main).sample, {}
        for name, test in rows.items():
            if name != TRAINED:
                found[name] = change(test.sample, usual, test.paired)
            elif self.trained_tiers and self.main != UNSHIFTED:
                found[name] = gap(test.sample, usual)
        return found


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def profiles_of(groups: Iterable[SeedGroup]) -> list[Profile]:
    """Of those that are scored."""
    return [profile for profile in map(Profile.of, groups) if profile.tests]


def published_text(profiles: Iterable[Profile]) -> bytes:
    """A line for each, which begins with its label, so that a comparison parses only the lines that it needs."""
    return b"\n".join(profile.replace(published=True).model_dump_json().encode() for profile in profiles)


def save_published(profiles: Iterable[Profile]) -> None:
    write_atomically(PUBLISHED, gzip.compress(published_text(profiles), mtime=0))


@functools.cache
def _published_lines() -> dict[str, list[bytes]]:
    found: dict[str, list[bytes]] = {}
    for line in gzip.decompress(PUBLISHED.read_bytes()).splitlines():
        found.setdefault(line.split(b'"', 4)[3].decode(), []).append(line)
    return found


def published_labels() -> list[str]:
    return list(_published_lines())


def published_profiles(label: str) -> list[Profile]:
    return [Profile.read(json.loads(line), PUBLISHED) for line in _published_lines().get(label, ())]
