"""A follower, which the player's keys move too."""

from f3_envs.arrays import Bytes, Ints
from f3_envs.grid.games.rulebook.rule import GAP, Event, Motion, Rule, Thing
from f3_envs.grid.games.rulebook.state import PIECE
from f3_envs.runtime.jit import hot

SAME, OPPOSITE = range(2)


@hot
def mimic(level: Bytes, position: Ints, event: Event) -> Motion:
    return Motion(event.stride if event.setting == SAME else -event.stride, 1, False)


_WORDS = "After each move, even a blocked one, the {shadow} steps the %s way. It cannot be pushed."

RULE = Rule(
    "shadow",
    (Thing("shadow", "f", PIECE, (1, 1), GAP),),
    {"same": _WORDS % "same", "opposite": _WORDS % "opposite"},
    partners=("plate", "water"),
    follow=mimic,
)
