"""Which worlds a policy has met, by digest, so that a renamed or rotated world is still recognised."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from f3_agents.agents.interface import Tree
from f3_envs.arrays import Bytes
from f3_envs.worlds.names import compress, parse_span
from f3_envs.worlds.sets import World

EXPOSURES = ("train", "validation", "twin", "unseen", "unknown")


def _as_rows(digests: Iterable[str]) -> Bytes:
    return np.frombuffer(bytes.fromhex("".join(sorted(digests))), np.uint8).reshape(-1, 16)


@dataclass
class Met:
    """Worlds that were really played."""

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

    trained: Met = field(default_factory=Met)
    validated: Met = field(default_factory=Met)
    complete: bool = False  # whether a world that is not recorded was surely never met

    def of(self, *digests: str) -> str:
        if not self.trained.digests.isdisjoint(digests):
            return "train"
        if not self.validated.digests.isdisjoint(digests):
            return "validation"
        return "unseen" if self.complete else "unknown"

    def of_world(self, world: World) -> str:
        """Version 0.2 recorded digests in place of glimpses."""
        return self.of(world.level.glimpse, world.digest)

    def to_tree(self) -> Tree:
        return {
            "train": self.trained.to_tree(),
            "validation": self.validated.to_tree(),
            "complete": self.complete,
        }

    @classmethod
    def from_tree(cls, tree: Tree) -> Self:
        return cls(Met.from_tree(tree["train"]), Met.from_tree(tree["validation"]), tree["complete"])
