"""A grid game's tiles and rules, compiled into a step and a solver."""

import weakref
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from f3_envs.arrays import Bytes, Ints
from f3_envs.game import Level, Unsolved
from f3_envs.grid import paint, play, solver
from f3_envs.grid.board import start_position
from f3_envs.grid.tiles import Tile, layering
from f3_envs.runtime.jit import specialise

_FIRST_NODE_LIMIT = 2048  # most searches are tiny, and clearing a large table would be most of their cost
_NODE_LIMIT_GROWTH = 32

# For each level and pair of delay and repeat, its shortest solution or why there is none.
_SOLVED: weakref.WeakKeyDictionary[Level, dict[tuple[int, int], tuple[int, ...] | str]]
_SOLVED = weakref.WeakKeyDictionary()


class GridRules:
    name: str
    tiles: ClassVar[Sequence[Tile]]
    cleared: ClassVar[Sequence[int]] = ()  # tiles that turn to floor when marked
    swapped: ClassVar[Sequence[tuple[int, int]]] = ()  # the tiles whose looks the `swap` twist exchanges
    refused_twists: ClassVar[Sequence[str]] = ()
    own_scenery: ClassVar[int] = 0  # where levels have their own colours, the field that starts their scenery

    def __init__(self, **rules: Callable[..., Any]) -> None:
        self.layers = layering(self.tiles, self.cleared)
        self.paint = rules.get("paint", paint.paint)
        self.advance = specialise(play.advance, self.name, allocates=False, **rules)
        self.step = specialise(play.step, self.name, allocates=False, advance=self.advance, **rules)
        self._explore = specialise(solver.explore, self.name, allocates=False, advance=self.advance, **rules)

    @property
    def impossible_twists(self) -> tuple[str, ...]:
        """Those that it refuses, and `swap` if it has nothing to exchange."""
        return (*self.refused_twists, *(() if self.swapped else ("swap",)))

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
                    "The level can be played, but it has no RHAE, because its shortest solution is unknown."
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
