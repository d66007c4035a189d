"""Twins: worlds with different digests, so alike that having met one makes the other no test."""

import functools
from collections.abc import Iterable, Iterator

from f3_envs.game import Game, Level
from f3_envs.worlds.generation import KEPT_IN_MEMORY, store_of
from f3_envs.worlds.names import Span, parse_span
from f3_envs.worlds.sets import World, WorldSet

MAX_COMPARED = 50_000  # generated worlds that are built to find twins or to rule out an overlap
_STORED_FROM = 100  # worlds in a range whose keys are worth a place in the disk cache


@functools.lru_cache(maxsize=KEPT_IN_MEMORY)
def key_of(game: Game, level: Level) -> str:
    return game.twin_key(level)


@functools.lru_cache(maxsize=64)
def _keys_of_span(game: Game, span: Span) -> list[str]:
    stored = store_of(game).read(f"twins {span}") if len(span) >= _STORED_FROM else None
    if stored is not None:
        return [stored[start : start + 32].decode() for start in range(0, len(stored), 32)]
    keys = [key_of(game, world.level) for world in WorldSet(game, str(span))]
    if len(span) >= _STORED_FROM:
        store_of(game).write(f"twins {span}", "".join(keys).encode())
    return keys


def keyed_names(game: Game, parts: Iterable[Span | World]) -> Iterator[tuple[str, str]]:
    """Each world's twin key and name."""
    for part in parts:
        if isinstance(part, Span):
            names = map(part.name, range(part.first, part.last + 1))
            yield from zip(_keys_of_span(game, part), names, strict=True)
        else:
            yield key_of(game, part.level), part.name


def _home(game: Game, part: Span | World) -> tuple[str, ...] | None:
    """What generated worlds must share to be twins. Tiers differ in size, and siblings' rules decide their split."""
    span = part if isinstance(part, Span) else parse_span(part.name.partition("+")[0])
    return None if span is None else (span.tier, span.split) if game.has_siblings else (span.tier,)


def twins_among(worlds: list[World], known: WorldSet) -> set[str]:
    """The names of those that are a twin of another, `known` world, or of an earlier one among themselves."""
    game = known.game
    homes = {_home(game, world) for world in worlds}
    parts = [part for part in known.parts if None in homes or _home(game, part) in (None, *homes)]
    first = dict(reversed(list(keyed_names(game, parts))))
    return {name for key, name in keyed_names(game, worlds) if first.setdefault(key, name) != name}
