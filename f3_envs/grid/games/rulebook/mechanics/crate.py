"""Crates, which are pushed or kicked."""

from f3_envs.arrays import Bytes, Ints
from f3_envs.grid.games.rulebook.rule import GAP, Event, Motion, Rule, Thing
from f3_envs.grid.games.rulebook.state import PIECE
from f3_envs.runtime.jit import hot

PUSH, KICK = range(2)


@hot
def push(level: Bytes, position: Ints, event: Event) -> Motion:
    return Motion(event.stride, 1, event.setting == KICK)


RULE = Rule(
    "crate",
    (Thing("crate", "c", PIECE, (1, 1), GAP),),
    {
        "push": "Walking into a {crate} pushes it.",
        "kick": "Walking into a {crate} sends it gliding over bare floor, and the player stays.",
    },
    bump=push,
)
