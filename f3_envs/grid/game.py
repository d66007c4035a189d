"""The base of every grid game. A game supplies its tiles, rules, classic levels and generator."""

import dataclasses
import functools
import hashlib
import weakref
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from f3_envs.arrays import Bools, Bytes, Ints
from f3_envs.errors import F3Error, unknown
from f3_envs.game import CUSTOM_TIER, Game, Level, Unsolved
from f3_envs.grid import play, sketch, solver
from f3_envs.grid.board import LEVEL_SIZE, START_CELL, picture_of, settle, start_position, walk
from f3_envs.grid.engine import GridEngine
from f3_envs.grid.screen import SIDE
from f3_envs.grid.text import Entry, Malformed, crop, entries, read_picture, write_picture
from f3_envs.grid.tiles import CLICKABLE, CODES, WALL, Tile, layering
from f3_envs.runtime.jit import specialise

_FIRST_NODE_LIMIT = 2048  # most searches are tiny, and clearing a large table would be most of their cost
_NODE_LIMIT_GROWTH = 32

# For each level and pair of delay and repeat, its shortest solution or why there is none.
_SOLVED: weakref.WeakKeyDictionary[Level, dict[tuple[int, int], tuple[int, ...] | str]]
_SOLVED = weakref.WeakKeyDictionary()


class GridGame(Game):
    family = "grid"
    authored_names = ("classic-1", "classic-2", "classic-3")
    level_size = LEVEL_SIZE
    time_limit = 200
    render_fps = 8
    draw_limit = 5000

    tiles: ClassVar[Sequence[Tile]]
    cleared: ClassVar[Sequence[int]] = ()  # tiles that turn to floor when marked
    ornaments: ClassVar[Sequence[int]] = ()  # tiles that a file may put outside the walls, to be dropped
    swapped: ClassVar[Sequence[tuple[int, int]]]  # the tiles whose looks the `swap` twist exchanges
    interchangeable: ClassVar[Sequence[Mapping[int, int]]] = ()  # recolourings that give the same puzzle
    refused_twists: ClassVar[Sequence[str]] = ()
    classics: ClassVar[str]  # a level file
    recipes: ClassVar[Mapping[str, Any]]  # by tier; `actions` is the span of its shortest solutions
    draft_node_limit: ClassVar[int] = 0  # where searching is cheap, `draw` already rejects by search

    def __init__(self, **rules: Callable[..., Any]) -> None:
        """`rules` are the game's kernels: `sketch`, and any of `move`, `click` and `furnish`."""
        self.layers = layering(self.tiles, self.cleared)
        self._sketch = rules["sketch"]
        self._furnish = rules.get("furnish", sketch.furnish)
        self.advance = specialise(play.advance, self.name, allocates=False, **rules)
        self.step = specialise(play.step, self.name, allocates=False, advance=self.advance, **rules)
        self._explore = specialise(solver.explore, self.name, allocates=False, advance=self.advance, **rules)
        self._draft = specialise(sketch.draft, self.name, allocates=True, explore=self._explore, **rules)
        self._codes = {symbol: tile.code for tile in self.tiles for symbol in tile.symbols}
        self._symbols = {tile.code: tile.symbols[0] for tile in self.tiles if tile.symbols}

    def __reduce__(self) -> str:
        """A game is copied and pickled by name, like a class."""
        return "GAME"

    @abstractmethod
    def check(self, level: Bytes) -> None:
        """Raise `Malformed` if a level from a file breaks the game's requirements."""

    def engine(self, **options: object) -> GridEngine:
        return GridEngine(self, options)

    # Identity

    def reachable(self, level: Bytes) -> Bools:
        return walk(level, int(level[START_CELL])) >= 0

    def essence(self, level: Bytes) -> Bytes:
        """The level's picture, with a wall in every cell that plays no part."""
        picture = picture_of(level)
        return np.where(self.reachable(level) | (picture & CLICKABLE > 0), picture, np.uint8(WALL))

    @functools.cached_property
    def _relabelings(self) -> list[Bytes]:
        tables = [np.arange(CODES, dtype=np.uint8)]
        for pairs in self.interchangeable:
            exchange = tables[0].copy()
            exchange[[*pairs, *pairs.values()]] = [*pairs.values(), *pairs]
            tables += [exchange[table] for table in tables]
        return tables

    def _digest(self, level: Bytes) -> str:
        board = crop(self.essence(level).reshape(SIDE, SIDE), WALL)
        canonical = min(
            bytes(view.shape) + view.tobytes()
            for relabelled in (table[board] for table in self._relabelings)
            for turned in (relabelled, relabelled.T)
            for view in (turned, turned[::-1], turned[:, ::-1], turned[::-1, ::-1])
        )
        return hashlib.blake2b(self.name.encode() + canonical, digest_size=16).hexdigest()

    # Solving

    def shortest(
        self,
        level: Bytes,
        position: Ints,
        delay: int = 0,
        repeat: int = 1,
        node_limit: int = solver.NODE_LIMIT,
    ) -> tuple[int, ...]:
        """The fewest actions that win from a position without a restart. Raises `Unsolved`."""
        limit = min(_FIRST_NODE_LIMIT, node_limit)
        while True:
            nodes, links, table, actions = solver.workspace(limit)
            nodes[0] = position
            node = self._explore(level, delay, repeat, nodes, links, table, actions)
            if node == solver.NO_SOLUTION:
                raise Unsolved("This level cannot be won: the solver tried every position.")
            if node != solver.GAVE_UP:
                return solver.path_to(links, node)
            if limit == node_limit:
                raise Unsolved(
                    f"The solver reached its limit of {limit:,} positions. "
                    "The level can be played, but has no reference count."
                )
            limit = min(limit * _NODE_LIMIT_GROWTH, node_limit)

    def solution(self, level: Level, delay: int = 0, repeat: int = 1) -> tuple[int, ...]:
        """`shortest` from the level's start, searched for at most once."""
        if level.solution is not None and (delay, repeat) == (0, 1):
            return level.solution
        known = _SOLVED.setdefault(level, {})
        if (delay, repeat) not in known:
            try:
                known[delay, repeat] = self.shortest(level.data, start_position(level.data), delay, repeat)
            except Unsolved as error:
                known[delay, repeat] = str(error)
        result = known[delay, repeat]
        if isinstance(result, str):
            raise Unsolved(result)
        return result

    # Worlds

    @functools.cached_property
    def _classics(self) -> dict[str, Level]:
        found = entries(self.classics, self._codes)
        return {name: self._read(e, name) for name, e in zip(self.authored_names, found, strict=True)}

    def authored(self, name: str) -> Level:
        if name not in self._classics:
            raise unknown(f"{self.name} world", name, self.authored_names)
        return self._classics[name]

    def draw(self, tier: str, seed: int) -> Level | None:
        level, rng, recipe = np.zeros(LEVEL_SIZE, np.uint8), np.array([seed], np.int64), self.recipes[tier]
        if self.draft_node_limit:
            if not self._draft(level, self.layers, rng, recipe, *solver.workspace(self.draft_node_limit)):
                return None
        elif any(self._sketch(picture_of(level), rng, recipe) for _ in range(sketch.SKETCH_LIMIT)):
            settle(level, self.layers)
            self._furnish(level)
        else:
            return None
        return Level(level, self._digest(level), tier)

    def prove(self, level: Level) -> Level | None:
        try:
            actions = self.shortest(level.data, start_position(level.data))
        except Unsolved:
            return None
        least, most = self.recipes[level.tier].actions
        return dataclasses.replace(level, solution=actions) if least <= len(actions) <= most else None

    # Text

    def parse(self, text: str, source: str) -> list[Level | F3Error]:
        results: list[Level | F3Error] = []
        for entry in entries(text, self._codes):
            try:
                results.append(self._read(entry, source))
            except F3Error as error:
                results.append(error)
        return results

    def _read(self, entry: Entry, source: str) -> Level:
        line, tier = entry.stated("tier") or (0, CUSTOM_TIER)
        if tier.lower() not in (*self.tiers, CUSTOM_TIER):
            raise F3Error(f"{source}, line {line}: {unknown('tier', tier, (*self.tiers, CUSTOM_TIER))}")
        level = np.zeros(LEVEL_SIZE, np.uint8)
        try:
            picture_of(level)[:] = read_picture([row for _, row in entry.rows], self._codes, self.ornaments)
            settle(level, self.layers)
            self.check(level)
        except Malformed as fault:
            raise F3Error(f"{source}, line {entry.rows[fault.row][0]}: {fault}.") from None
        self._furnish(level)
        return Level(level, self._digest(level), tier.lower(), title=entry.title())

    def format(self, level: Level) -> str:
        title = f"Title: {level.title}\n" if level.title else ""
        return f"{title}Tier: {level.tier}\n{write_picture(picture_of(level.data), self._symbols)}\n"
