"""A pressure plate, which holds gates open."""

from f3_envs.arrays import Bytes, Ints
from f3_envs.grid.games.rulebook.rule import BEFORE, GAP, Event, Rule, Thing
from f3_envs.grid.games.rulebook.state import (
    BLOCKS,
    NOBODY,
    SPOT_CELL,
    SPOT_COUNT,
    SPOT_SLOT,
    body_at,
    exchange,
    form_of,
)
from f3_envs.runtime.jit import hot

PLATE, SHUT, OPEN = 1, 2, 3


@hot
def weigh(level: Bytes, position: Ints, event: Event) -> None:
    is_pressed, things = False, 0
    for spot in range(level[SPOT_COUNT]):
        if level[SPOT_SLOT + spot] == event.slot:
            thing = form_of(position, spot)
            things |= 1 << thing
            if thing == PLATE:
                is_pressed |= body_at(level, position, level[SPOT_CELL + spot] + 0) != NOBODY
    if things >> (SHUT if is_pressed else OPEN) & 1:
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
