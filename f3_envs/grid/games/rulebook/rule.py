"""What a goal or a mechanic declares: its things, its settings, and the kernels that the engine calls."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from f3_envs.arrays import Bytes, Ints

DIRECTIONS = ("up", "down", "left", "right")  # as settings, in the order of STRIDES

# Where the generator puts a thing. A board is a few rooms, and each mechanic bars the way into a room of its own.
ANYWHERE = 0
BEFORE = 1  # in an earlier room
GAP = 2  # the first in a gap that leads into the room, and the others in any passage
PATCH = 3  # the first in such a gap, and the others mostly beside one another
PASSAGE = 4  # in any gap or narrow place
BRINK = 5  # the first against the room's wall, on the near side
ACROSS = 6  # the first in an earlier room, and the others in the room


class Event(NamedTuple):
    """What a rule's kernel is told. `Rule` says what `cell` and `body` are for each."""

    slot: int
    setting: int  # its place among the rule's settings
    cell: int
    body: int
    stride: int


class Motion(NamedTuple):
    """How a body goes on."""

    stride: int
    hop: int  # cells in its next step; 0 to stop
    glides: bool  # whether it then keeps going over bare floor


STOP = Motion(0, 0, False)

Test: TypeAlias = Callable[[Bytes, Ints, Event], bool]
Effect: TypeAlias = Callable[[Bytes, Ints, Event], None]
Impulse: TypeAlias = Callable[[Bytes, Ints, Event], Motion]


@dataclass(frozen=True)
class Thing:
    """One colour of a rule."""

    name: str
    symbol: str = ""  # in a level file; none if it appears only in play
    traits: int = 0
    count: tuple[int, int] = (0, 0)  # in a generated level, least and most
    place: int = ANYWHERE
    only: str = ""  # the one setting that has it, if not all do


@dataclass(frozen=True, eq=False)
class Rule:
    """A goal or a mechanic. The kernels are listed in the order in which one action calls them."""

    name: str
    things: tuple[Thing, ...]  # at most four
    settings: Mapping[str, str]  # each with the rule in words, in which `{thing}` is a thing and its colour
    partners: tuple[str, ...] = ()  # rules of which a generated rule set must also have one
    lamp: bool = False  # whether it shows a state in the wall, in the colour of its first thing
    check: Callable[[list[int]], str | None] | None = None  # from a file's count of each thing, what is wrong

    steer: Callable[[Bytes, Ints, Event], int] | None = None  # the stride that a key gives; 0 for no move
    bump: Impulse | None = None  # the player walks into its piece, `body`
    enter: Test | None = None  # whether `body` may enter its spot in `cell`, in place of the trait BLOCKS
    leave: Effect | None = None  # `body` has left its spot in `cell`
    arrive: Impulse | None = None  # `body` has entered its spot in `cell`
    follow: Impulse | None = None  # the turn of its piece, `body`. The player began the action in `cell`
    finish: Effect | None = None  # the action, which the player began in `cell`, ends
