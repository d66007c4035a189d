"""A profile: a method's headline score on trained worlds, on unseen ones and under each shift, world by world."""

import functools
import gzip
import json
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, Self

from f3_agents.results.groups import MIXED, Content, SeedGroup
from f3_agents.results.stats.intervals import Estimate
from f3_agents.results.stats.seeds import mean_over_runs
from f3_agents.results.stats.units import bounds
from f3_agents.storage.base import Record
from f3_agents.storage.conditions import Given
from f3_agents.storage.episodes import Episodes
from f3_agents.storage.files import write_atomically
from f3_agents.storage.records import GameFacts
from f3_agents.storage.tests import EXTRA, TRAINED
from f3_envs.game import Metric
from f3_envs.registry import short_name

PUBLISHED = Path(__file__).parents[1] / "policies" / "published-profiles.json.gz"
_DIGITS = 10  # of a digest, which is enough to pair worlds


class ProfileTest(Record):
    seeds: dict[str, dict[str, float]]  # each independent seed's score on each world
    content: Content
    counts: bool
    trained_on: bool
    left_out: int  # worlds, for want of a proof
    inert: bool = False
    curve: tuple[str, str, Any] | None = None
    by_level: list[Estimate] | None = None  # where it plays campaigns
    by_level_wiped: list[Estimate] | None = None

    @property
    def mean(self) -> float:
        return fmean(fmean(scores.values()) for scores in self.seeds.values())

    def estimate(self, metric: Metric) -> Estimate:
        return mean_over_runs(list(self.seeds.values()), bounds(metric))


def _by_level(group: SeedGroup, runs: list[Sequence[Episodes]]) -> list[Estimate] | None:
    return [mean_over_runs(list(group.by_seed(level).values())) for level in zip(*runs, strict=True)] or None


class Profile(Record):
    """Of the seeds of one method on one game and plan."""

    label: str
    env: str
    plan: str
    plan_digest: str
    built_in: str | None  # the zoo's name for its agent
    is_baseline: bool
    given: Given
    metric: Metric
    source: str | None  # the digest of a user's game
    behaviour: list[float] | None
    sweep: str | None
    tests: dict[str, ProfileTest]  # those that all its runs have alike
    lacks: list[str]  # the method's runs that are left out
    notes: list[str]
    published: bool = False
    scale: tuple[float, float] | None = (0.0, 1.0)  # as in `GameFacts`
    reason: str = ""  # for its metric, where that was chosen
    other: "Profile | None" = None  # of an outside env: the same by completion, or else by return

    @classmethod
    def of(cls, group: SeedGroup) -> Self:
        game = group.game
        if game.detail != "return":
            return cls._by(group, game)
        other = game.replace(
            headline="completion" if game.headline == "return" else "return", headline_reason=MIXED
        )
        return cls._by(group, game).replace(other=cls._by(group, other))

    @classmethod
    def _by(cls, group: SeedGroup, game: GameFacts) -> Self:
        first, where = group.runs[0].result, f"On {short_name(group.env)}"
        runs = [run.rows for run in group.runs]
        tests, notes, digits = {}, list(group.notes), 12 if game.headline == "return" else 4
        notes += [game.doubt] * bool(game.doubt)
        if not group.conditions.metered:
            presumed = any(run.presumes_unseen for run in group.runs)
            notes.append(
                f"{where}, {group.label} was trained elsewhere, with no meter"
                + (", and its test worlds are only presumed unseen." if presumed else ".")
            )
        for name in dict.fromkeys(name for run in runs for name in run):
            own = [run[name] for run in runs if name in run]
            contents = {Content.of(run, name) for run in group.runs if name in run.rows}
            if len(own) < len(runs) or len({content.options for content in contents}) > 1:
                notes.append(
                    f"{where}, the test {name} is left out: not all runs of {group.label} have the same one."
                )
                continue
            seeds = group.by_seed((row.episodes for row in own), game.headline)
            if len(seeds) == len({run.lineage for run in group.runs}):
                tests[name] = ProfileTest(
                    seeds={
                        seed: {
                            sys.intern(world[:_DIGITS]): round(score, digits)
                            for world, score in scores.items()
                        }
                        for seed, scores in seeds.items()
                    },
                    content=min(contents),
                    counts=name not in (TRAINED, EXTRA),
                    trained_on=any(row.trained_on for row in own),
                    left_out=own[0].test.left_out,
                    inert=all(row.test.inert for row in own),
                    curve=own[0].test.curve,
                    by_level=_by_level(group, [row.by_level for row in own]),
                    by_level_wiped=_by_level(group, [row.by_level_wiped for row in own]),
                )
        if (count := len({run.lineage for run in group.runs})) < len(runs):
            notes.append(
                f"{where}, the {len(runs)} runs of {group.label} share parents, and count as {in_seeds(count)}."
            )
        return cls(
            label=group.label,
            env=group.env,
            plan=group.plan,
            plan_digest=group.plan_digest,
            built_in=first.built_in,
            is_baseline=group.is_baseline,
            given=Given(**{key: getattr(group.conditions, key) for key in Given.model_fields}),
            metric=game.headline,
            scale=game.scale,
            reason=game.headline_reason,
            source=first.env_source_sha256,
            behaviour=group.game.behaviour,
            sweep=group.sweep,
            tests=tests,
            lacks=list(map(str, group.left_out)),
            notes=notes,
        )

    def by(self, metric: Metric) -> "Profile":
        return (
            self.other.replace(label=self.label, other=self) if self.other and self.metric != metric else self
        )

    @property
    def seeds(self) -> int:
        return max(len(test.seeds) for test in self.tests.values())

    @property
    def means(self) -> dict[str, float]:
        return {name: test.mean for name, test in self.tests.items()}


def in_seeds(count: int) -> str:
    return f"{count} seed{'s' * (count != 1)}"


def left_out_in_words(runs: Iterable[str]) -> str:
    names = ", ".join(sorted(set(runs)))
    return names and f"Runs that are left out, and could change this: {names}."


def lacking(profiles: Iterable[Profile]) -> str:
    """For every figure that is made from these."""
    return left_out_in_words(run for profile in profiles for run in profile.lacks)


def profiles_of(groups: Iterable[SeedGroup]) -> list[Profile]:
    """Of those that are scored."""
    return [profile for profile in map(Profile.of, groups) if profile.tests]


def save_published(profiles: Iterable[Profile]) -> None:
    text = json.dumps(
        [profile.replace(published=True).to_dict() for profile in profiles], separators=(",", ":")
    )
    write_atomically(PUBLISHED, gzip.compress(text.encode(), mtime=0))


@functools.cache
def published_profiles() -> list[Profile]:
    return [Profile.read(data, PUBLISHED) for data in json.loads(gzip.decompress(PUBLISHED.read_bytes()))]
