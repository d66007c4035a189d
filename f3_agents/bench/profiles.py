"""A profile: an agent's headline score on trained worlds, on unseen ones and under each shift, world by world."""

import functools
import gzip
import hashlib
import json
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Self

from f3_agents.bench.entries import Entry, Finished
from f3_agents.bench.scores import SHIFT_GROUP
from f3_agents.contract.agents.registry import Track
from f3_agents.contract.evaluation.episodes import Episode
from f3_agents.contract.evaluation.shifts import STICKY, TRAINED, UNSEEN
from f3_agents.contract.storage.files import write_atomically
from f3_agents.contract.storage.records import Record
from f3_agents.stats.means import world_means
from f3_envs.game import NOVEL_TIER, Metric

PUBLISHED = Path(__file__).parents[1] / "policies" / "published-profiles.json.gz"
_DIGITS = 10  # of a digest, which is enough to pair worlds


def _tests(run: Finished) -> dict[str, Sequence[Episode]]:
    def usual(episodes: Sequence[Episode]) -> Sequence[Episode]:
        return [episode for episode in episodes if episode.tier != NOVEL_TIER] or episodes

    tests: dict[str, Sequence[Episode]] = {
        TRAINED: run.episodes("train"),
        UNSEEN: usual(run.episodes("unseen")),
        NOVEL_TIER: run.episodes("unseen", tier=NOVEL_TIER),
        STICKY: usual(run.episodes("unseen", STICKY)),
    }
    for name in (run.scores and run.scores.shifts) or ():
        tests[name] = run.episodes(SHIFT_GROUP + name).where("exposure", "unseen") or tests.get(name, [])
    return tests


class Profile(Record):
    """Of the seeds of one agent on one game and plan."""

    label: str
    env: str
    plan: str
    track: Track
    built_in: str | None  # the zoo's name for its agent
    is_baseline: bool
    budget: int
    metric: Metric
    seeds: list[int]
    course: str  # equal where the unseen worlds and the env's options are
    tests: dict[
        str, list[dict[str, float]]
    ]  # for each seed, the score on each world. Only those that all have
    shifts: dict[str, str]  # what each of the user's own shifts is
    trained_on: list[str]  # the shifts whose options its training varied
    left_out: dict[str, int]  # worlds, by shift, for want of a proof

    @classmethod
    def of(cls, entry: Entry) -> Self:
        metric, first, conditions = entry.game.headline, entry.runs[0], entry.conditions
        runs = [
            {
                name: world_means(
                    (sys.intern(episode.digest[:_DIGITS]), episode.score(metric)) for episode in episodes
                )
                for name, episodes in _tests(run).items()
            }
            for run in entry.runs
        ]
        played = (first.scores and first.scores.shifts) or {}
        own = first.scores.scoring.shifts if first.scores else {}
        trained_on = {name: shift.trained_on for name, shift in played.items()}
        return cls(
            label=entry.label,
            env=entry.env,
            plan=entry.plan,
            track=entry.track,
            built_in=first.result.built_in,
            is_baseline=entry.is_baseline,
            budget=first.result.budget,
            metric=metric,
            seeds=[run.seed for run in entry.runs],
            course=hashlib.sha256(repr((sorted(entry.course[0]), entry.course[1])).encode()).hexdigest()[
                :_DIGITS
            ],
            tests={
                name: [{world: round(score, 4) for world, score in run[name].items()} for run in runs]
                for name in runs[0]
                if all(run.get(name) for run in runs)
            },
            shifts={
                name: repr((s.env_args, sorted(s.levels.values()) or s.worlds)) for name, s in own.items()
            },
            trained_on=[
                name for name, was in ({STICKY: conditions.training_sticky} | trained_on).items() if was
            ],
            left_out={name: shift.left_out for name, shift in played.items() if shift.left_out},
        )

    @property
    def means(self) -> dict[str, float]:
        return {name: fmean(fmean(run.values()) for run in runs) for name, runs in self.tests.items()}


def profiles_of(entries: Sequence[Entry]) -> list[Profile]:
    """Of those that are scored."""
    return [profile for profile in map(Profile.of, entries) if profile.tests]


def save_published(profiles: Sequence[Profile]) -> None:
    text = json.dumps([profile.to_dict() for profile in profiles], separators=(",", ":"))
    write_atomically(PUBLISHED, gzip.compress(text.encode(), mtime=0))


@functools.cache
def published_profiles() -> list[Profile]:
    return [Profile.read(data, PUBLISHED) for data in json.loads(gzip.decompress(PUBLISHED.read_bytes()))]
