"""Episodes kept in a tenth of the memory that their objects take, so that a report can hold thousands of runs."""

import functools
import sys
from collections.abc import Iterator, Sequence
from dataclasses import fields
from typing import Any, Self, overload

import numpy as np

from f3_agents.contract.evaluation.episodes import Episode
from f3_envs.arrays import Array

_NUMBERS = ("seed", "completed", "progress", "total_reward")  # other fields have few distinct values
_FIELDS = [field.name for field in fields(Episode) if field.name != "actions"]


@functools.lru_cache(maxsize=4096)
def _shared(values: tuple[Any, ...]) -> Array:
    """Most runs were scored on the same worlds, and so hold one copy of their names."""
    return np.array([sys.intern(value) if isinstance(value, str) else value for value in values], object)


def _column(name: str, values: list[Any]) -> tuple[Array | None, Array]:
    """The distinct values and each row's index among them, or else None and the values."""
    if name in _NUMBERS:
        return None, np.array(values)
    distinct = {value: index for index, value in enumerate(dict.fromkeys(values))}
    return _shared(tuple(distinct)), np.array(
        [distinct[v] for v in values], np.min_scalar_type(len(distinct))
    )


class EpisodeTable(Sequence[Episode]):
    def __init__(self, columns: dict[str, tuple[Array | None, Array]]) -> None:
        self._columns = columns

    @classmethod
    def of(cls, episodes: Sequence[Episode]) -> Self:
        if isinstance(episodes, cls):
            return episodes
        return cls(
            {name: _column(name, [getattr(episode, name) for episode in episodes]) for name in _FIELDS}
        )

    def column(self, name: str) -> Array:
        distinct, rows = self._columns[name]
        return rows if distinct is None else distinct[rows]

    def _rows(self, chosen: Any) -> Self:
        return type(self)(
            {name: (distinct, rows[chosen]) for name, (distinct, rows) in self._columns.items()}
        )

    def where(self, name: str, value: str | None) -> Self:
        """The episodes whose field has this value. None keeps all."""
        return self if value is None else self._rows(self.column(name) == value)

    def __len__(self) -> int:
        return len(self._columns["seed"][1])

    def __iter__(self) -> Iterator[Episode]:
        return map(Episode, *(self.column(name).tolist() for name in _FIELDS))

    @overload
    def __getitem__(self, index: int) -> Episode: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: int | slice) -> Episode | Self:
        return self._rows(index) if isinstance(index, slice) else next(iter(self._rows([index])))
