"""The episode table. Every mean is taken here, and within each world first, since a world's episodes are alike."""

import collections
import math
import sys
import weakref
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from f3_agents.storage.records import Totals
from f3_envs.arrays import Array, Doubles
from f3_envs.game import Metric
from f3_envs.scores import level_rhae
from f3_envs.seeds import derive_seed

KEPT_ACTIONS = 300  # a longer episode is stored without its actions, unless a report may replay it
_NONE = -1  # stands for None in a column of whole numbers
_ALL = slice(None)
_NAMES = ("world", "digest", "tier", "exposure")
_OPTIONAL = ("seed", "deaths", "reference_actions")
_MAY_NOT_APPLY = (*_OPTIONAL, "simulated_steps", "actions")
_TYPES: dict[str, Any] = dict.fromkeys(_NAMES, object) | {
    "seed": np.int64,
    "completed": bool,
    "progress": float,
    "steps": np.int32,
    "return": float,
    "deaths": np.int32,
    "reference_actions": np.int32,
    "simulated_steps": np.int64,
    "actions": object,
}


def episode_seed(seed: int, stream: str, digest: str, number: int) -> int:
    return derive_seed(seed, stream, digest, number) % 2**53  # exact in any JSON reader


class Episode(NamedTuple):
    """One row of the table."""

    world: str
    digest: str
    tier: str
    exposure: str
    seed: int  # `env.reset(seed=seed, options={"world": world})` starts the same episode
    completed: bool
    progress: float
    steps: int
    total_reward: float
    deaths: int | None  # in a game that counts them
    reference_actions: int | None  # grids only, where the solver proved one
    simulated_steps: int = 0  # an informed policy's, shared evenly among the episodes played together
    actions: tuple[Any, ...] | None = None  # those that the policy chose, as ints or lists, if recorded

    @property
    def rhae(self) -> float | None:
        if self.reference_actions is None:
            return None
        return level_rhae(self.reference_actions, self.steps if self.completed else None)

    def to_dict(self) -> dict[str, Any]:
        return dict(zip(_TYPES, self[:-1], strict=False)) | {"rhae": self.rhae}


@dataclass(frozen=True, eq=False)
class _Coded:
    """A column with few distinct values, as those and each row's place among them."""

    distinct: Array
    places: Array

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, rows: Array | slice) -> Array:
        return self.distinct.take(self.places[rows])


_IN_USE = weakref.WeakValueDictionary[tuple[str, ...], _Coded]()  # runs mostly play the same worlds


def _names(values: Sequence[str]) -> _Coded:
    if (found := _IN_USE.get(tuple(values))) is None:
        names = tuple(map(sys.intern, values))
        places = {name: place for place, name in enumerate(dict.fromkeys(names))}
        found = _IN_USE[names] = _Coded(np.fromiter(places, object), np.fromiter(map(places.get, names), int))
    return found


def _column(name: str, values: Sequence[Any]) -> Array | _Coded:
    if name in _NAMES:
        return _names(values)
    count = len(values)
    if name in _MAY_NOT_APPLY and count and values.count(values[0]) == count:
        values = values[:1]  # which is stored once
    if name in _OPTIONAL and None in values:
        values = [_NONE if value is None else value for value in values]
    column = np.fromiter(values, _TYPES[name], len(values))
    return column if len(column) == count else np.broadcast_to(column, count)


class Episodes:
    """The episodes that one policy played, by column. A campaign's levels are consecutive rows.

    A part of a table shares the table's columns, and knows which rows of them it has.
    """

    def __init__(self, columns: Mapping[str, Any], rows: Array | slice = _ALL) -> None:
        self._columns, self._rows = columns, rows

    @classmethod
    def of(cls, rows: Iterable[Episode] = ()) -> Self:
        return cls.from_columns(dict(zip(_TYPES, zip(*rows, strict=True), strict=False)))

    @classmethod
    def from_columns(cls, columns: Mapping[str, Sequence[Any]]) -> Self:
        """The seeds and the actions may be missing."""
        count = len(columns["world"]) if columns else 0
        given = {"seed": [None] * count, "actions": [None] * count, **columns}
        found = {name: _column(name, given[name] if count else ()) for name in _TYPES}
        for name, column in found.items():
            if len(column) != count:
                raise ValueError(f"the column {name} has {len(column)} values, for {count} episodes")
        return cls(found)

    @classmethod
    def joined(cls, tables: Iterable["Episodes"]) -> Self:
        every: list[Episodes] = [cls.of(), *tables]
        return cls.of().replace(**{name: np.concatenate([table[name] for table in every]) for name in _TYPES})

    def _values(self, name: str) -> list[Any]:
        values: list[Any] = self[name].tolist()
        return [None if value == _NONE else value for value in values] if name in _OPTIONAL else values

    def to_columns(self) -> dict[str, list[Any]]:
        """As a file holds them. Actions are text, with spaces between them, and only Discrete ones are kept."""
        columns, firsts = {name: self._values(name) for name in _TYPES}, self._firsts()
        for name in ("progress", "return"):
            columns[name] = [float(f"{value:.9g}") for value in columns[name]]
        for row, actions in enumerate(columns["actions"]):
            if isinstance(actions, tuple):
                is_kept = type(next(iter(actions))) is int and (len(actions) <= KEPT_ACTIONS or row in firsts)
                columns["actions"][row] = " ".join(map(str, actions)) if is_kept else None
        return columns

    def _firsts(self) -> list[int]:
        """Each tier's first completed episode, and its first that was not completed."""
        kinds = 2 * self._places("tier") + self["completed"]
        firsts: list[int] = np.unique(kinds, return_index=True)[1].tolist()
        return firsts

    def with_few_actions(self) -> Self:
        """Only the episodes that a report may replay keep their actions."""
        firsts = self._firsts()
        places = np.zeros(len(self), np.min_scalar_type(len(firsts)))
        places[firsts] = range(1, len(firsts) + 1)
        return self.replace(actions=_Coded(np.append(np.array([None]), self["actions"][firsts]), places))

    def with_seeds(self, seed: int, stream: str) -> Self:
        """An archive holds no seeds, since they follow from the rest."""
        if _NONE not in self["seed"]:
            return self
        earlier, seeds = collections.Counter[str](), []
        for world, digest in zip(self["world"], self["digest"], strict=True):
            seeds.append(episode_seed(seed, stream, digest, earlier[world]))
            earlier[world] += 1
        return self.replace(seed=np.array(seeds))

    def replace(self, **columns: Any) -> Self:
        kept = self._columns if isinstance(self._rows, slice) else {}
        changed = {name: self[name] for name in _TYPES if name not in kept} | columns
        coded = {name: _names(changed[name].tolist()) for name in _NAMES if name in changed}
        return type(self)({**kept, **changed, **coded})

    def __len__(self) -> int:
        return len(self._columns["steps"] if isinstance(self._rows, slice) else self._rows)

    def __iter__(self) -> Iterator[Episode]:
        for *values, actions in zip(*map(self._values, _TYPES), strict=True):
            taken = tuple(map(int, actions.split())) if type(actions) is str else actions
            yield Episode._make([*values, taken])

    def __getitem__(self, name: str) -> Array:
        """A column, or each episode's score by a metric. RHAE is NaN where the fewest actions are not known."""
        if name == "rhae":
            reference = self["reference_actions"]
            efficiency = np.minimum(1.0, reference / np.maximum(self["steps"], 1)) ** 2
            return np.where(reference == _NONE, np.nan, efficiency * self["completed"])
        column: Array = self._columns["completed" if name == "completion" else name][self._rows]
        return column

    def _places(self, name: str) -> Array:
        places: Array = self._columns[name].places[self._rows]
        return places

    def take(self, rows: Array | slice) -> Self:
        every = np.arange(len(self._columns["steps"]), dtype=np.int32)
        return type(self)(self._columns, every[self._rows][rows])

    def where(self, name: str, among: Iterable[str]) -> Self:
        wanted = map(set(among).__contains__, self._columns[name].distinct.tolist())
        kept = np.fromiter(wanted, bool).take(self._places(name))
        return self if kept.all() else self.take(kept)

    def distinct(self, name: str) -> list[str]:
        return list(dict.fromkeys(self[name].tolist()))

    def _means(self, metric: Metric, key: str) -> tuple[Array, Doubles]:
        scores, places = self[metric], self._places(key)
        if (unknown := np.isnan(scores)).any():
            scores, places = scores[~unknown], places[~unknown]
        (played,) = (counts := np.bincount(places)).nonzero()
        return played, np.bincount(places, scores)[played] / counts[played]

    def by_world(self, metric: Metric, key: str = "digest") -> tuple[list[str], Doubles]:
        """The worlds that have this score, and each world's mean. With `key="world"`, two names of a level are two."""
        played, means = self._means(metric, key)
        return self._columns[key].distinct[played].tolist(), means

    def mean(self, metric: Metric, key: str = "digest") -> float | None:
        return _mean(self._means(metric, key)[1].tolist()) if self else None


def _mean(values: Collection[float]) -> float | None:
    return math.fsum(values) / len(values) if values else None


def mean_of(runs: Iterable[Episodes], metric: Metric, key: str = "digest") -> float | None:
    """Each run weighs the same, and within it each world, whichever worlds the runs have in common."""
    return _mean([mean for run in runs if (mean := run.mean(metric, key)) is not None])


def totals_of(*runs: Episodes, key: str = "world") -> Totals:
    return Totals(
        worlds=len(set().union(*(run[key].tolist() for run in runs))),
        played=sum(map(len, runs)),
        completed=sum(int(run["completed"].sum()) for run in runs),
        completion=mean_of(runs, "completion", key),
        progress=mean_of(runs, "progress", key),
        rhae=mean_of(runs, "rhae", key),
        mean_return=mean_of(runs, "return", key),
    )


def wins_earn_less(episodes: Episodes) -> bool:
    """Whether completion and return disagree on which of these episodes went well."""
    won, returns = episodes["completed"], episodes["return"]
    return bool(won.any() and not won.all() and returns[won].mean() < returns[~won].mean())
