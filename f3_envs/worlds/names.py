"""The names of generated worlds and of levels in files."""

import functools
import itertools
import re
from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike, fspath
from typing import TypeAlias

from f3_envs.errors import F3Error, unknown
from f3_envs.game import NO_TIERS, Game

SPLITS = ("train", "validation", "test")
FILE_PREFIX = "file:"
NUMBER_LIMIT = 2**31

WorldNames: TypeAlias = str | PathLike[str] | Iterable[str | PathLike[str]]

_GENERATED = re.compile(
    r"(?:([a-z]+)/([a-z]+)|(train|validation|test))/(\d{1,20})(?:\.\.(\d{1,20}))?", re.ASCII
)


@dataclass(frozen=True)
class Span:
    """Generated worlds `first` to `last`, inclusive."""

    tier: str
    split: str
    first: int
    last: int

    def __len__(self) -> int:
        return self.last - self.first + 1

    def __str__(self) -> str:
        return self.name(self.first) + (f"..{self.last}" if self.last > self.first else "")

    def name(self, number: int) -> str:
        return f"{self.tier}/{self.split}/{number}".removeprefix(f"{NO_TIERS}/")

    def shared_with(self, other: "Span") -> "Span | None":
        first, last = max(self.first, other.first), min(self.last, other.last)
        same = (self.tier, self.split) == (other.tier, other.split)
        return Span(self.tier, self.split, first, last) if same and first <= last else None


@functools.lru_cache(maxsize=2**15)  # each checkpoint lists thousands of worlds
def parse_span(name: str) -> Span | None:
    """The span that `name` stands for, or None if it has another form."""
    match = _GENERATED.fullmatch(name)
    if match is None:
        return None
    span = Span(match[1] or NO_TIERS, match[2] or match[3], int(match[4]), int(match[5] or match[4]))
    if span.split not in SPLITS:
        raise F3Error(f"World {name!r}: {unknown('split', span.split, SPLITS)}")
    if span.first > span.last:
        raise F3Error(f"World range {name!r} runs backwards. Write the smaller number first.")
    if span.last >= NUMBER_LIMIT:
        raise F3Error(f"World {name!r}: the number must be below {NUMBER_LIMIT}.")
    return span


def span_in(game: Game, name: str) -> Span | None:
    """In a game with tiers, a name without one is no world's, and may be a file's."""
    span = parse_span(name)
    return None if span and span.tier == NO_TIERS and NO_TIERS not in game.tiers else span


def example_names(game: Game, split: str) -> str:
    return str(Span(game.training_tiers[0], split, 0, 9))


def name_list(names: WorldNames) -> tuple[str, ...]:
    """One name, a path or a list of them, as a tuple of names."""
    items = list(names) if isinstance(names, Iterable) and not isinstance(names, str | dict) else [names]
    result = []
    for item in items:
        if not isinstance(item, str | PathLike):
            raise F3Error(f"A world is named by a string such as 'easy/train/0..9', not by {item!r}.")
        result.append(item.strip() if isinstance(item, str) else FILE_PREFIX + fspath(item))
    return tuple(result)


def compress(names: Iterable[str]) -> list[str]:
    """The same worlds, sorted, with neighbouring generated ones joined into ranges."""
    parsed = {name: parse_span(name) for name in names}
    spans = sorted((s.tier, s.split, s.first, s.last) for s in parsed.values() if s)
    joined: list[Span] = []
    for span in itertools.starmap(Span, spans):
        last = joined[-1] if joined else None
        if last and span.shared_with(Span(last.tier, last.split, last.first, last.last + 1)):
            joined[-1] = Span(last.tier, last.split, last.first, max(last.last, span.last))
        else:
            joined.append(span)
    return sorted(name for name, span in parsed.items() if not span) + [str(span) for span in joined]
