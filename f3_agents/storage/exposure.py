"""Which worlds a policy has met, by digest, so that a renamed or rotated world is still recognised."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from f3_agents.agents.interface import Tree
from f3_envs.arrays import Bytes
from f3_envs.game import Game
from f3_envs.worlds.names import FILE_PREFIX, Span, compress, parse_span
from f3_envs.worlds.plans import WorldPlan
from f3_envs.worlds.sets import World, WorldSet
from f3_envs.worlds.twins import MAX_COMPARED

EXPOSURES = ("train", "validation", "twin", "unseen", "unknown")


def _as_rows(digests: Iterable[str]) -> Bytes:
    return np.frombuffer(bytes.fromhex("".join(sorted(digests))), np.uint8).reshape(-1, 16)


@dataclass
class PlayedWorlds:
    digests: set[str] = field(default_factory=set)
    names: set[str] = field(default_factory=set)  # for people to read; may hold ranges

    def add(self, world: World) -> None:
        self.digests.add(world.level.glimpse)
        self.names.add(world.name)

    @property
    def name_count(self) -> int:
        return sum(len(parse_span(name) or [name]) for name in compress(self.names))

    def to_tree(self) -> Tree:
        return {"digests": _as_rows(self.digests), "names": compress(self.names)}

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        return cls({row.tobytes().hex() for row in tree["digests"]}, set(tree["names"]))


@dataclass
class Exposure:
    """It covers a policy's ancestors too. The default is a policy about which nothing is known."""

    trained: PlayedWorlds = field(default_factory=PlayedWorlds)
    validated: PlayedWorlds = field(default_factory=PlayedWorlds)
    complete: bool = False  # whether a world that is not recorded was surely never met

    def of(self, *digests: str) -> str:
        if not self.trained.digests.isdisjoint(digests):
            return "train"
        if not self.validated.digests.isdisjoint(digests):
            return "validation"
        return "unseen" if self.complete else "unknown"

    def of_world(self, world: World) -> str:
        """Stored policies hold either of a level's two digests."""
        return self.of(world.level.glimpse, world.digest)

    def to_tree(self) -> Tree:
        return {
            "train": self.trained.to_tree(),
            "validation": self.validated.to_tree(),
            "complete": self.complete,
        }

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        return cls(
            PlayedWorlds.from_tree(tree["train"]),
            PlayedWorlds.from_tree(tree["validation"]),
            tree["complete"],
        )


def recorded_worlds(game: Game, names: Iterable[str], levels: Mapping[str, str]) -> WorldSet:
    """Those of a policy's recorded worlds that can be had. An ancestor's level files are not in its plan."""
    available = [name for name in names if name in levels or not name.startswith(FILE_PREFIX)]
    return WorldSet(game, available, levels)


def known_worlds(game: Game, plan: WorldPlan, met: Iterable[str] = ()) -> WorldSet:
    """Those whose twins are no test: all that any agent could meet under the plan, and any others that were `met`.

    Of a plan too large to build, only those that were met.
    """
    offered = WorldSet(game, plan.train + plan.validation, plan.levels)
    if len(offered) > MAX_COMPARED:
        offered = WorldSet(game, ())
    spans = [part for part in offered.parts if isinstance(part, Span)]
    others = (
        name
        for name in met
        if not ((own := parse_span(name)) and any(s.shared_with(own) == own for s in spans))
    )
    return recorded_worlds(game, [*offered.names, *others], plan.levels)
