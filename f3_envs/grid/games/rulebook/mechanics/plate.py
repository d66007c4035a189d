"""A pressure plate, which holds gates open."""

from f3_envs.arrays import Bytes, Ints
from f3_envs.grid.board import NOWHERE
from f3_envs.grid.games.rulebook.rule import BEFORE, GAP, Event, Rule, Thing
from f3_envs.grid.games.rulebook.state import BLOCKS, NOBODY, body_at, exchange, find_spot
from f3_envs.runtime.jit import hot

PLATE, SHUT, OPEN = 1, 2, 3


@hot
def weigh(level: Bytes, position: Ints, event: Event) -> None:
    plate = find_spot(level, position, event.slot, PLATE, NOWHERE)
    while plate and body_at(level, position, plate) == NOBODY:
        plate = find_spot(level, position, event.slot, PLATE, plate)
    if find_spot(level, position, event.slot, SHUT if plate else OPEN, NOWHERE):
        exchange(level, position, event.slot, SHUT, OPEN)


RULE = Rule(
    "plate",
    (Thing("plate", "p", 0, (1, 1), BEFORE), Thing("gate", "P", BLOCKS, (1, 2), GAP), Thing("gateway")),
    {
        "": "While anything stands on a {plate}, each {gate} is an open {gateway}. "
        "They stay open while something stands in one."
    },
    partners=("crate", "barrel", "shadow", "forge", "deliver"),
    finish=weigh,
)
