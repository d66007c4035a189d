"""A piece that falls."""

from f3_envs.arrays import Bytes, Ints
from f3_envs.grid.board import STRIDES
from f3_envs.grid.games.rulebook.rule import DIRECTIONS, GAP, Event, Motion, Rule, Thing
from f3_envs.grid.games.rulebook.state import PIECE
from f3_envs.runtime.jit import hot


@hot
def shove(level: Bytes, position: Ints, event: Event) -> Motion:
    return Motion(event.stride, 1, False)


@hot
def fall(level: Bytes, position: Ints, event: Event) -> Motion:
    return Motion(STRIDES[event.setting], 1, True)


RULE = Rule(
    "boulder",
    (Thing("boulder", "B", PIECE, (1, 1), GAP),),
    {
        way: f"Walking into a {{boulder}} pushes it. After each move it glides {way}, as if it fell."
        for way in DIRECTIONS
    },
    bump=shove,
    follow=fall,
)
