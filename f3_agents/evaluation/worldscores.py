"""Scores by world. Every mean is taken here, and within each world first, since its episodes are alike."""

import collections
import math
import sys
from collections.abc import Callable, Container, Hashable, Iterable
from operator import attrgetter
from typing import Any, Self

import numpy as np

from f3_agents.evaluation.episodes import Episode
from f3_agents.storage.records import Totals
from f3_envs.arrays import Array
from f3_envs.game import Metric

_NAMES = ("world", "digest", "tier", "exposure")
_COUNTS = ("played", "completed", "deathless", "steps", "reference")
_MEANS: tuple[Metric, ...] = ("completion", "progress", "rhae", "return")
_ROW = np.dtype(
    [*((n, object) for n in _NAMES), *((n, np.int32) for n in _COUNTS), *((n, float) for n in _MEANS)]
)
_REPEATS = {
    "train": "repeat a level that it trained on",
    "validation": "repeat a level that it was selected on",
    "twin": "are twins of the plan's other worlds",
}

BY_NAME, BY_LEVEL = attrgetter("world"), attrgetter("digest", "exposure")
_NAMED, _SCORES = attrgetter(*_NAMES), attrgetter("completed", "steps", "progress", "total_reward", "rhae")


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return math.fsum(known) / len(known) if known else None


def _row(episodes: list[Episode]) -> tuple[Any, ...]:
    first, count = episodes[0], len(episodes)
    won, steps, progress, returns, rhae = zip(*map(_SCORES, episodes), strict=True)
    mean_rhae = _mean(rhae)
    return (
        *map(sys.intern, _NAMED(first)),
        count,
        sum(won),
        -1 if first.deaths is None else sum(e.completed and not e.deaths for e in episodes),
        sum(steps),
        first.reference_actions or 0,
        sum(won) / count,
        math.fsum(progress) / count,
        math.nan if mean_rhae is None else mean_rhae,
        math.fsum(returns) / count,
    )


class WorldScores:
    """A row for each world that one policy played. `deathless` is -1 in a game that counts no deaths."""

    def __init__(self, rows: Array) -> None:
        self._rows = rows

    @classmethod
    def of(cls, episodes: Iterable[Episode] = (), key: Callable[[Episode], Hashable] = BY_NAME) -> Self:
        groups = collections.defaultdict(list)
        for episode in episodes:
            groups[key(episode)].append(episode)
        return cls(np.array(list(map(_row, groups.values())), _ROW))

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, column: str) -> list[Any]:
        values: list[Any] = self._rows[column].tolist()
        return values

    def where(self, column: str, among: Container[str]) -> Self:
        kept = [value in among for value in self[column]]
        return self if all(kept) else type(self)(self._rows[kept])

    def by_world(self, metric: Metric) -> dict[str, float]:
        """By digest, for the worlds that have this score."""
        return {
            d: score for d, score in zip(self["digest"], self[metric], strict=True) if not math.isnan(score)
        }

    def mean(self, metric: Metric) -> float | None:
        return _mean(score for score in self[metric] if not math.isnan(score))

    @property
    def repeats(self) -> dict[str, int]:
        """How many of these worlds are not unseen, for each reason."""
        return {mark: self["exposure"].count(mark) for mark in _REPEATS}

    def repeats_in_words(self) -> str:
        """Why some of these test worlds are not `unseen`. Empty if all are."""
        if "unknown" in self["exposure"]:
            return "Not all that this policy has met is known, so no test world counts as unseen."
        parts = [f"{n} of {len(self)} test worlds {_REPEATS[mark]}." for mark, n in self.repeats.items() if n]
        left = len(self) - sum(self.repeats.values())
        outcome = (
            f"Only the other {left} count as unseen."
            if left
            else "So none is unseen: there are too few levels."
        )
        return " ".join([*parts, outcome]) if parts else ""


def mean_of(runs: Iterable[WorldScores], metric: Metric) -> float | None:
    """Each run weighs the same, and within it each world, whichever worlds the runs have in common."""
    return _mean(run.mean(metric) for run in runs)


def totals_of(*runs: WorldScores) -> Totals:
    return Totals(
        worlds=len({world for run in runs for world in run["world"]}),
        played=sum(sum(run["played"]) for run in runs),
        completed=sum(sum(run["completed"]) for run in runs),
        completion=mean_of(runs, "completion"),
        progress=mean_of(runs, "progress"),
        rhae=mean_of(runs, "rhae"),
        mean_return=mean_of(runs, "return"),
    )


def summarise(episodes: Iterable[Episode]) -> Totals:
    return totals_of(WorldScores.of(episodes))
