"""Campaigns: one episode of several different worlds under the same conventions. Which worlds, and how far it is."""

import bisect
import collections
import functools
import itertools
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from f3_envs.arguments import whole_number
from f3_envs.arrays import Array, Ints
from f3_envs.errors import F3Error
from f3_envs.game import Game
from f3_envs.runtime.episode import RUNNING, STATUS, WON
from f3_envs.runtime.jit import kernel
from f3_envs.runtime.streams import mix
from f3_envs.worlds.generation import KEPT_IN_MEMORY
from f3_envs.worlds.names import FILE_PREFIX
from f3_envs.worlds.sets import World, WorldSet, sibling_of
from f3_envs.worlds.twins import key_of

MAX_LEVELS = 100
NOT_LISTED = -1  # the `world_index` of a world that is not among the env's
SEED, LEVEL, WINS = range(3)  # a campaign's numbers. Levels count from 0, and WINS is of the earlier ones
_TRIED_A_LEVEL = 20  # worlds that are looked through for each different one

Listed: TypeAlias = tuple[int, World]  # a world, after its `world_index`


class EndedLevels(NamedTuple):
    """The levels that one step ended and that gave way to another, with a row for each."""

    slots: Ints
    worlds: Array
    states: Ints
    frames: Array


def checked_length(game: Game, campaign: object) -> int:
    if game.family != "grid":
        raise F3Error(f"Campaigns are for the grid games, and {game.name} is not one. Leave out `campaign`.")
    return whole_number("campaign", campaign, 1, MAX_LEVELS)


def _different(worlds: Iterable[World], count: int) -> tuple[World, ...]:
    """The first `count` different ones, or fewer. Two names may hold the same world."""
    found: dict[str, World] = {}
    for world in itertools.islice(worlds, _TRIED_A_LEVEL * count):
        found.setdefault(world.digest, world)
        if len(found) == count:
            break
    return tuple(found.values())


def _leads_siblings(game: Game, world: World) -> bool:
    return game.has_siblings and not world.name.startswith(FILE_PREFIX) and "+" not in world.name


@functools.lru_cache(maxsize=KEPT_IN_MEMORY)
def _with_siblings(
    game: Game, world: World, length: int, held_out: frozenset[str] = frozenset()
) -> tuple[World, ...]:
    drawn = (sibling_of(game, world, k) for k in range(1, _TRIED_A_LEVEL * length + len(held_out)))
    further = (other for other in drawn if not held_out or key_of(game, other.level) not in held_out)
    found = _different(itertools.chain([world], further), length)
    if len(found) < length:
        raise F3Error(f"The rules of {world.name} gave only {len(found)} different levels. Lower `campaign`.")
    return found


def in_campaigns(game: Game, worlds: Sequence[World], length: int) -> list[tuple[World, ...]]:
    """These worlds in turn, each once, as campaigns. Those that are left over make shorter ones.

    A world with rules of its own leads its siblings. Tiers are kept apart if each fills a campaign.
    """
    different = _different(worlds, len(worlds))
    campaigns = [_with_siblings(game, w, length) for w in different if _leads_siblings(game, w)]
    rest = [world for world in different if not _leads_siblings(game, world)]
    by_tier = all(count >= length for count in collections.Counter(world.tier for world in rest).values())
    groups = collections.defaultdict[Hashable, list[World]](list)
    for world in rest:
        groups[game.conventions(world.level), by_tier and world.tier].append(world)
    for group in groups.values():
        campaigns += [tuple(group[first : first + length]) for first in range(0, len(group), length)]
    return campaigns


@kernel
def _count_off(states: Ints, numbers: Ints, stepped: Ints, length: int) -> Ints:
    ended, count = np.empty(len(stepped), np.int64), 0
    for slot in stepped:
        if states[slot, STATUS] != RUNNING and numbers[slot, LEVEL] + 1 < length:
            numbers[slot, LEVEL] += 1
            numbers[slot, WINS] += states[slot, STATUS] == WON
            ended[count] = slot
            count += 1
    return ended[:count]


@kernel
def _level_seeds(numbers: Ints, slots: Ints) -> Ints:
    """A first level has its campaign's seed, and so plays as a single episode would."""
    seeds = np.empty(len(slots), np.int64)
    for k, slot in enumerate(slots):
        seed, level = numbers[slot, SEED], numbers[slot, LEVEL]
        seeds[k] = mix(mix(seed) ^ level) if level else seed
    return seeds


class _Pool:
    """Some of an env's worlds, by ranges of their indices, which may be too long to list."""

    def __init__(self, worlds: WorldSet, ranges: Sequence[range]) -> None:
        self._worlds, self._ranges = worlds, ranges
        self._starts = [0, *itertools.accumulate(map(len, ranges))]

    def __iter__(self) -> Iterator[World]:
        return map(self._worlds.__getitem__, itertools.chain(*self._ranges))

    def pick(self, bits: int) -> Listed:
        position = bits % self._starts[-1]
        which = bisect.bisect_right(self._starts, position) - 1
        index = self._ranges[which][position - self._starts[which]]
        return index, self._worlds[index]


class Campaigns:
    """Each slot's worlds, which are settled when its campaign begins, and its numbers."""

    def __init__(self, worlds: WorldSet, count: int, length: object) -> None:
        self._worlds, self.length = worlds, checked_length(worlds.game, length)
        self.levels = np.full(count, None, object)  # for each slot, a tuple of `Listed`
        self.numbers = np.zeros((count, WINS + 1), np.int64)
        self._pools: dict[Hashable, _Pool] = {}
        # Too few worlds are refused before any play.
        for world in worlds.parts if worlds.game.has_siblings else itertools.islice(worlds, 1):
            if isinstance(world, World) and not _leads_siblings(worlds.game, world):
                self._pool_of(world)

    @functools.cached_property
    def _by_conventions(self) -> dict[Hashable, list[range]]:
        """The indices of the worlds that are named one by one."""
        worlds, groups = self._worlds, collections.defaultdict[Hashable, list[range]](list)
        for world in worlds.parts:
            if isinstance(world, World) and (index := worlds.find(world.name)) is not None:
                groups[worlds.game.conventions(world.level)].append(range(index, index + 1))
        return groups

    def _pool_of(self, first: World) -> _Pool:
        """What can follow a first level: its tier if that fills a campaign, and else all of the env's worlds."""
        worlds, game = self._worlds, self._worlds.game
        key = game.conventions(first.level) if game.has_siblings else first.tier
        if key not in self._pools:
            if game.has_siblings:
                choices = [self._by_conventions[key]]
            else:
                choices = [worlds.by_tier().get(first.tier, []), [range(len(worlds))]]
            for pool in (_Pool(worlds, ranges) for ranges in choices):
                if (found := len(_different(pool, self.length))) == self.length:
                    return self._pools.setdefault(key, pool)
            which = f" with the rules of {first.name}" * game.has_siblings
            raise F3Error(
                f"A campaign of {self.length} levels needs {self.length} different worlds{which}, and there are "
                f"{found}. Name more worlds, or lower `campaign`."
            )
        return self._pools[key]

    def _drawn(self, first: Listed, seed: int) -> tuple[Listed, ...]:
        game, world = self._worlds.game, first[1]
        if _leads_siblings(game, world):
            siblings = _with_siblings(game, world, self.length, self._worlds.held_out)[1:]
            return first, *((NOT_LISTED, other) for other in siblings)
        pool, found = self._pool_of(world), {world.digest: first}
        while len(found) < self.length:
            seed = mix(~seed)
            further = pool.pick(seed)
            found.setdefault(further[1].digest, further)
        return tuple(found.values())

    def checked(self, levels: Sequence[Listed]) -> tuple[Listed, ...]:
        """Levels that a caller chose."""
        worlds, conventions = [world for _, world in levels], self._worlds.game.conventions
        if len(worlds) != self.length or len({world.digest for world in worlds}) != self.length:
            names = ", ".join(world.name for world in worlds[:10])
            raise F3Error(
                f"This env's campaigns need {self.length} different worlds, and you gave [{names}]."
            )
        for world in worlds[1:]:
            if conventions(world.level) != conventions(worlds[0].level):
                raise F3Error(
                    f"A campaign keeps to one rule set, but those of {world.name} and {worlds[0].name} differ."
                )
        return tuple(levels)

    def begin(self, slots: Ints, seeds: Ints, given: Iterable[Sequence[Listed]]) -> None:
        """Each slot is given all of its levels, checked, or only the first."""
        for slot, seed, levels in zip(slots.tolist(), seeds.tolist(), given, strict=True):
            self.levels[slot] = levels if len(levels) == self.length else self._drawn(levels[0], seed)
        self.numbers[slots] = 0
        self.numbers[slots, SEED] = seeds

    def count_off(self, states: Ints, stepped: Ints) -> Ints:
        """Those of `stepped` whose level has ended and is not the last. Their numbers move on to the next."""
        return _count_off(states, self.numbers, stepped, self.length)

    def current(self, slots: Ints) -> tuple[list[Listed], Ints]:
        """The world and the seed of the level that each slot's numbers stand at."""
        places = zip(self.levels[slots].tolist(), self.numbers[slots, LEVEL].tolist(), strict=True)
        return [levels[level] for levels, level in places], _level_seeds(self.numbers, slots)
