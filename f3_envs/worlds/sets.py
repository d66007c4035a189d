"""Worlds, and lazy lists of them."""

import bisect
import functools
import itertools
import os
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from f3_envs.errors import F3Error, unknown
from f3_envs.game import NO_TIERS, Game, Level
from f3_envs.registry import GameSource, load_game, portable
from f3_envs.worlds.generation import KEPT_IN_MEMORY, generated_level, stored_level
from f3_envs.worlds.levelfiles import FileLevels, named_levels, read_levels, saved_level, split_file_name
from f3_envs.worlds.names import FILE_PREFIX, Span, WorldNames, example_names, name_list, parse_span, span_in

_SIBLING = re.compile(r"([a-z0-9/-]+)\+([1-9][0-9]{0,8})")


@dataclass(frozen=True, eq=False)
class World:
    """A named level. A generated one is built when its content is first needed."""

    name: str
    tier: str
    _load: Callable[[], Level] = field(repr=False)

    @classmethod
    def holding(cls, name: str, level: Level) -> "World":
        return cls(name, level.tier, lambda: level)

    @functools.cached_property
    def level(self) -> Level:
        return self._load()

    @property
    def digest(self) -> str:
        return self.level.digest

    def __reduce__(self) -> tuple[object, ...]:
        return World.holding, (self.name, self.level)


def sibling_of(game: Game, world: World, number: int) -> World:
    """The world `NAME+number`, from 1 on, of an authored or generated world. See `Game.sibling`."""
    name = f"{world.name}+{number}"
    load = functools.partial(stored_level, game, name, world.tier, lambda: game.sibling(world.level, number))
    return World(name, world.tier, load)


def _checked_span(game: Game, span: Span) -> Span:
    if span.tier not in game.tiers and NO_TIERS in game.tiers:
        raise F3Error(f"{game.name} has no tiers. Write {replace(span, tier=NO_TIERS)} for {span}.")
    if span.tier not in (tiers := game.tiers + game.shift_tiers):
        raise F3Error(f"World {str(span)!r}: {unknown(f'{game.name} tier', span.tier, tiers)}")
    if span.tier not in game.training_tiers and span.split != "test":
        raise F3Error(f"The {span.tier} tier has only test worlds. Write {span.tier}/test/{span.first}.")
    if (count := game.world_count(span.split)) is not None and span.last >= count:
        raise F3Error(
            f"World {str(span)!r}: {game.name} has only {count:,} {span.split} levels, numbered from 0."
        )
    return span


def _resolve(
    game: Game, name: str, saved: Mapping[str, str], read: Callable[[str], FileLevels]
) -> list[Span | World]:
    if name in game.authored_names:
        return [World.holding(name, game.authored(name))]
    if name in saved:
        return [World.holding(name, saved_level(game, name, saved[name]))]
    if span := span_in(game, name):
        return [_checked_span(game, span)]
    match = _SIBLING.fullmatch(name) if game.has_siblings else None
    if match and (match[1] in game.authored_names or span_in(game, match[1])):
        return [sibling_of(game, WorldSet(game, match[1])[0], int(match[2]))]
    location = os.path.expanduser(split_file_name(name)[0])  # noqa: PTH111 - Path raises on odd names
    if name.startswith(FILE_PREFIX) or os.path.exists(location):  # noqa: PTH110
        return list(itertools.starmap(World.holding, named_levels(name, read).items()))
    raise F3Error(
        f"{unknown(f'{game.name} world', name, game.authored_names)} "
        f"Or name generated worlds, as in {example_names(game, 'train')!r}, or a level file that exists."
    )


class WorldSet:
    """The worlds that a list of names stands for, in order. `saved` holds the text of levels from files.

    `held_out` has the twin keys of worlds that a campaign must not add as siblings of these.
    """

    def __init__(
        self,
        game: Game,
        names: WorldNames,
        saved: Mapping[str, str] | None = None,
        held_out: frozenset[str] = frozenset(),
    ) -> None:
        self.game, self.held_out = game, held_out
        read = functools.cache(functools.partial(read_levels, game))  # many names may share a file
        self.parts = [part for name in name_list(names) for part in _resolve(game, name, saved or {}, read)]
        self._starts = [0, *itertools.accumulate(len(p) if isinstance(p, Span) else 1 for p in self.parts)]
        starts = list(zip(self.parts, self._starts, strict=False))
        self._named = {part.name: start for part, start in reversed(starts) if isinstance(part, World)}
        self._spans = [(part, start) for part, start in starts if isinstance(part, Span)]
        self._built: dict[int, World] = {}

    @property
    def from_files(self) -> list[World]:
        return [part for part in self.parts if isinstance(part, World) and part.name.startswith(FILE_PREFIX)]

    @property
    def names(self) -> tuple[str, ...]:
        """Names that stand for exactly these worlds, with ranges kept whole."""
        return tuple(str(part) if isinstance(part, Span) else part.name for part in self.parts)

    def __len__(self) -> int:
        return self._starts[-1]

    def __iter__(self) -> Iterator[World]:
        return map(self.__getitem__, range(len(self)))

    def __reduce__(self) -> tuple[object, ...]:
        return _unpickled, (portable(self.game), self.names, self.file_texts(), self.held_out)

    def __repr__(self) -> str:
        return f"WorldSet({self.game.name}, {list(self.names)})"

    def __getitem__(self, index: int) -> World:
        if world := self._built.get(index):
            return world
        position = range(len(self))[index]
        which = bisect.bisect_right(self._starts, position) - 1
        part = self.parts[which]
        if isinstance(part, World):
            world = part
        else:
            number = part.first + position - self._starts[which]
            load = functools.partial(generated_level, self.game, part.tier, part.split, number)
            world = World(part.name(number), part.tier, load)
        if len(self._built) >= KEPT_IN_MEMORY:
            self._built.clear()
        self._built[index] = world
        return world

    def find(self, name: str) -> int | None:
        """The index of the world with this name, if it is here."""
        for spelling in (name, FILE_PREFIX + name):
            if spelling in self._named:
                return self._named[spelling]
        wanted = parse_span(name)
        for span, start in self._spans:
            if wanted and len(wanted) == 1 and span.shared_with(wanted):
                return start + wanted.first - span.first
        return None

    def by_tier(self) -> dict[str, list[range]]:
        """The indices of each tier's worlds, without building any."""
        tiers: dict[str, list[range]] = {}
        for part, (start, stop) in zip(self.parts, itertools.pairwise(self._starts), strict=True):
            tiers.setdefault(part.tier, []).append(range(start, stop))
        return tiers

    def file_texts(self) -> dict[str, str]:
        """The text of every level that came from a file."""
        return {world.name: self.game.format(world.level) for world in self.from_files}


def _unpickled(game: GameSource, *arguments: Any) -> WorldSet:
    return WorldSet(load_game(game), *arguments)
