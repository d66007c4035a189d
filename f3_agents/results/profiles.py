"""A profile: a method's scores on its training worlds, on unseen worlds and under each shift, world by world."""

import functools
import gzip
import io
import json
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import PlainSerializer, PlainValidator

from f3_agents.results.runs import UNSHIFTED
from f3_agents.results.stats.intervals import Estimate
from f3_agents.results.stats.samples import Sample, change, gap
from f3_agents.results.stats.units import column_name
from f3_agents.storage.base import Record
from f3_agents.storage.conditions import Given
from f3_agents.storage.tests import TRAINED, TUNING, UNSEEN
from f3_envs.game import METRIC_NAMES, Metric

PUBLISHED = Path(__file__).parents[1] / "policies" / "published-profiles.json.gz"
OTHER_TIERS = "other tiers"  # the row of unseen worlds from the tiers that it did not train on


def _read_sample(data: Any) -> Sample:
    if isinstance(data, Sample):
        return data
    seeds, worlds, tiers, values = data
    return Sample(seeds, np.array(worlds), np.array(tiers), np.array(values, float), is_rate=True)


def _saved_sample(sample: Sample) -> list[Any]:
    """Only rates are published."""
    values = np.where(np.isnan(sample.values), np.array(None), sample.values.round(4)).tolist()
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

    def family(self, name: str) -> str:
        """The name that all the points of a curve share, or else its own."""
        return self.curve[0] if self.curve else name

    def on_tiers(self, tiers: Collection[str]) -> Self | None:
        sample = self.sample.on_tiers(tiers)
        kept, wiped = ([s.on_tiers(tiers) for s in levels] for levels in (self.by_level, self.by_level_wiped))
        return self.replace(sample=sample, by_level=kept, by_level_wiped=wiped) if sample else None


class Profile(Record):
    """Of the seeds of one method on one game and plan."""

    label: str
    env: str
    plan: str
    plan_digests: tuple[str, str]  # as in `SavedRun`
    plan_tiers: list[str]  # of the plan's generated training worlds
    levels_trained: int | None  # the most that a seed played, if that is known
    built_in: str | None  # the zoo's name for its agent
    is_baseline: bool
    given: Given
    metric: Metric
    return_name: str  # these two are as in `GameFacts`
    scale: tuple[float, float] | None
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

    @property
    def training(self) -> str:
        """The digest of its plan's training and validation worlds."""
        return self.plan_digests[0]

    @property
    def metric_name(self) -> str:
        return self.return_name if self.metric == "return" else METRIC_NAMES[self.metric]

    @property
    def heading(self) -> str:
        return column_name(self.metric, self.return_name)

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
        found = self._on_tiers(self.trained_tiers if tiers is None else tiers)
        return {name: test for name, test in found if test}

    @functools.cached_property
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


def on_same_tiers(profiles: Sequence[Profile]) -> list[tuple[Profile, dict[str, ProfileTest]]]:
    """The rows of agents that are shown together, on the tiers that any of them trained on."""
    tiers = set.union(*(profile.trained_tiers for profile in profiles))
    return [(profile, profile.rows(tiers)) for profile in profiles]


@functools.cache
def _published_lines() -> dict[str, list[bytes]]:
    """Each begins with its label, so that a comparison parses only the lines that it needs."""
    found: dict[str, list[bytes]] = {}
    for line in io.BytesIO(gzip.decompress(PUBLISHED.read_bytes())):
        found.setdefault(line[:1000].split(b'"')[3].decode(), []).append(line)
    return found


def published_labels() -> list[str]:
    return list(_published_lines())


def published_profiles(label: str) -> list[Profile]:
    return [Profile.read(json.loads(line), PUBLISHED) for line in _published_lines().get(label, ())]
