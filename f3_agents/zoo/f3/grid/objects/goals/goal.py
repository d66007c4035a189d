"""What a goal is, and the distance that several of them share."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from f3_agents.zoo.f3.grid.objects.perception.things import Things
from f3_agents.zoo.f3.grid.objects.scene import Scene
from f3_agents.zoo.f3.grid.perception.shapes import Thing

Distance: TypeAlias = Callable[[Things], float]  # roughly in pixels, and 0 when the goal is met
FAR = 64.0  # the distance of a thing that is gone
MISMATCH = 8.0  # of one that is a click away from looking right


class Goal(NamedTuple):
    idea: str  # what it shares with goals of other levels, whose colours may differ
    text: str
    prior: float  # from 0 to 1: how unlikely the scene is to suggest it by chance
    stages: tuple[Distance, ...]  # to be met in turn
    things: tuple[int, ...]  # that it is about
    claims: frozenset[str] = frozenset()  # guesses that a win confirms one by one; by default, the text


Proposer: TypeAlias = Callable[[Scene], Iterator[Goal]]


def pairing(pairs: Sequence[tuple[int, int]], gap: Callable[[Thing, Thing], float]) -> Distance:
    """The sum of the gaps when things are paired off, nearest first, each at most once."""

    def distance(things: Things) -> float:
        gaps, count = [], len(things)
        for one, other in pairs:
            a, b = things[one] if one < count else None, things[other] if other < count else None
            gaps.append((gap(a, b) if a and b else FAR, one, other))
        total, used = 0.0, set()
        for length, one, other in sorted(gaps):
            if one not in used and other not in used:
                used |= {one, other}
                total += length
        return total

    return distance


def members(pairs: Sequence[tuple[int, int]]) -> tuple[int, ...]:
    return tuple(sorted({number for pair in pairs for number in pair}))
