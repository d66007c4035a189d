"""A piece that comes for the player on sight."""

from f3_envs.arrays import Bytes, Ints
from f3_envs.grid.board import AT, NOWHERE, STRIDES
from f3_envs.grid.games.rulebook.rule import GAP, STOP, Event, Motion, Rule, Thing
from f3_envs.grid.games.rulebook.state import PIECE, THE_PLAYER, first_in_line, put, where
from f3_envs.runtime.jit import hot

TAME, FIERCE = range(2)


@hot
def chase(level: Bytes, position: Ints, event: Event) -> Motion:
    cell = where(position, event.body)
    for stride in STRIDES:
        if first_in_line(level, position, cell, stride) == THE_PLAYER:
            if event.setting == FIERCE and cell + stride == position[AT]:
                put(position, THE_PLAYER, NOWHERE)
            return Motion(stride, 1, False)
    return STOP


_WORDS = (
    "After each move, a {hunter} that has the player in clear sight, along a row or column, steps that way. "
)

RULE = Rule(
    "hunter",
    (Thing("hunter", "h", PIECE, (1, 1), GAP),),
    {
        "tame": _WORDS + "It stops beside the player.",
        "fierce": _WORDS + "If it reaches the player, the player is lost.",
    },
    follow=chase,
)
