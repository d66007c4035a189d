"""Visit three flags in an order that only trying shows."""

from f3_envs.arrays import Bytes, Ints
from f3_envs.grid.board import NOWHERE
from f3_envs.grid.games.rulebook.rule import STOP, Event, Motion, Rule, Thing
from f3_envs.grid.games.rulebook.state import GONE, ITEM, WANTED, change, find_spot, thing_at
from f3_envs.runtime.jit import hot

FIRST = 1
WAIT, BLOCK = range(2)


@hot
def is_due(level: Bytes, position: Ints, event: Event) -> bool:
    for earlier in range(FIRST, thing_at(level, position, event.cell)):
        if find_spot(level, position, event.slot, earlier, NOWHERE):
            return False
    return True


@hot
def admit(level: Bytes, position: Ints, event: Event) -> bool:
    return event.setting == WAIT or is_due(level, position, event)


@hot
def take_if_due(level: Bytes, position: Ints, event: Event) -> Motion:
    if is_due(level, position, event):
        change(level, position, event.cell, GONE)
    return STOP


_WORDS = "Step on the {first}, then the {second}, then the {third} to win. Before its turn, one "

RULE = Rule(
    "order",
    (
        Thing("first", "1", WANTED | ITEM, (1, 1)),
        Thing("second", "2", WANTED | ITEM, (1, 1)),
        Thing("third", "3", WANTED | ITEM, (1, 1)),
    ),
    {"wait": _WORDS + "does nothing.", "block": _WORDS + "blocks the way."},
    enter=admit,
    arrive=take_if_due,
)
