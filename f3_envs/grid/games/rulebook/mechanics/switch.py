"""A switch that opens the shut doors and shuts the open ones."""

from f3_envs.arrays import Bytes, Ints
from f3_envs.grid.games.rulebook.rule import BEFORE, GAP, PASSAGE, STOP, Event, Motion, Rule, Thing
from f3_envs.grid.games.rulebook.state import BLOCKS, exchange, thing_at
from f3_envs.runtime.jit import hot

BUTTON, LEVER, SHUT, OPEN = 1, 2, 3, 4


@hot
def throw(level: Bytes, position: Ints, event: Event) -> bool:
    thing = thing_at(level, position, event.cell)
    if thing == LEVER:
        exchange(level, position, event.slot, SHUT, OPEN)
    return thing in (BUTTON, OPEN)


@hot
def press(level: Bytes, position: Ints, event: Event) -> Motion:
    if thing_at(level, position, event.cell) == BUTTON:
        exchange(level, position, event.slot, SHUT, OPEN)
    return STOP


_WORDS = " turns each {door} into a {doorway} and the reverse, unless something stands in a doorway. A door blocks."

RULE = Rule(
    "switch",
    (
        Thing("button", "s", 0, (1, 1), BEFORE, only="step"),
        Thing("lever", "S", BLOCKS, (1, 1), BEFORE, only="bump"),
        Thing("door", "D", BLOCKS, (1, 2), GAP),
        Thing("doorway", "d", 0, (0, 2), PASSAGE),
    ),
    {"step": "Whatever enters the {button}" + _WORDS, "bump": "Whatever runs into the {lever}" + _WORDS},
    enter=throw,
    arrive=press,
)
