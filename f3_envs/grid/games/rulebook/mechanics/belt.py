"""Conveyor belts."""

from f3_envs.arrays import Bytes, Ints
from f3_envs.grid.board import STRIDES
from f3_envs.grid.games.rulebook.rule import DIRECTIONS, PATCH, Event, Motion, Rule, Thing
from f3_envs.runtime.jit import hot


@hot
def carry(level: Bytes, position: Ints, event: Event) -> Motion:
    return Motion(STRIDES[event.setting], 1, False)


RULE = Rule(
    "belt",
    (Thing("belt", "=", count=(2, 5), place=PATCH),),
    {way: f"Whatever enters a {{belt}} is carried one cell {way}." for way in DIRECTIONS},
    arrive=carry,
)
