"""A level's things, each with a number. An object is things that touch and move together."""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple, TypeAlias

from f3_agents.zoo.f3.grid.perception import pixels as px
from f3_agents.zoo.f3.grid.perception.pixels import Pixels
from f3_agents.zoo.f3.grid.perception.shapes import Look, Thing

# A thing keeps its number through a level, and is None while it is gone.
Things: TypeAlias = tuple[Thing | None, ...]
Pose: TypeAlias = tuple[tuple[Look, int, int], ...]  # an object's things, each with its row and column in it


class State(NamedTuple):
    things: Things
    scenery: int = 0  # a hash of how all else differs from the level's first frame


def get(things: Things, number: int) -> Thing | None:
    return things[number] if 0 <= number < len(things) else None


def present(things: Things, numbers: Iterable[int] | None = None) -> dict[int, Thing]:
    """Those of these numbers, or of all, that are not gone."""
    if numbers is None:
        return {number: thing for number, thing in enumerate(things) if thing}
    count = len(things)
    return {number: thing for number in numbers if number < count and (thing := things[number])}


def corner(things: Collection[Thing]) -> tuple[int, int]:
    """The top and left of the box around them."""
    return min(thing.y for thing in things), min(thing.x for thing in things)


def pose_of(things: Collection[Thing]) -> Pose:
    top, left = corner(things)
    return tuple((thing.look, thing.y - top, thing.x - left) for thing in things)


def with_marks(things: Things, number: int) -> list[int]:
    """A thing, and those that lie within its box."""
    if (owner := things[number]) is None:
        return [number]
    outside = ~owner.box
    return [
        number,
        *(n for n, mark in enumerate(things) if mark and n != number and not mark.pixels & outside),
    ]


def packed(things: Sequence[Thing | None]) -> Things:
    """Without the gone ones at the end, so that a state is the same before a thing came and after it went."""
    end = len(things)
    while end and things[end - 1] is None:
        end -= 1
    return tuple(things[:end])


def touching_groups(things: dict[int, Thing]) -> list[tuple[int, ...]]:
    groups: list[tuple[Pixels, tuple[int, ...]]] = []
    for number, thing in things.items():
        near = px.grown(thing.pixels)
        joined = [group for group in groups if group[0] & near]
        groups = [group for group in groups if not group[0] & near]
        members = sorted([number, *(other for _, numbers in joined for other in numbers)])
        groups.append((thing.pixels | px.union(pixels for pixels, _ in joined), tuple(members)))
    return [numbers for _, numbers in groups]
