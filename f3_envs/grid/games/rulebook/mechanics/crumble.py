"""Floor that can be crossed once."""

from f3_envs.arrays import Bytes, Ints
from f3_envs.grid.games.rulebook.rule import GAP, Event, Rule, Thing
from f3_envs.grid.games.rulebook.state import DEADLY, ITEM, RUBBLE, change
from f3_envs.runtime.jit import hot

CRACK, PIT = 1, 2
TO_WALL, TO_PIT = range(2)


@hot
def collapse(level: Bytes, position: Ints, event: Event) -> None:
    change(level, position, event.cell, RUBBLE if event.setting == TO_WALL else PIT)


RULE = Rule(
    "crumble",
    (Thing("crack", "x", count=(2, 3), place=GAP), Thing("pit", "X", DEADLY | ITEM, only="pit")),
    {
        "wall": "When anything leaves a {crack}, it turns into wall.",
        "pit": "When anything leaves a {crack}, it turns into a {pit}, in which the player is lost.",
    },
    leave=collapse,
)
