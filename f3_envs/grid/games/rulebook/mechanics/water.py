"""Water, which a piece fills."""

from f3_envs.arrays import Bytes, Ints
from f3_envs.grid.board import NOWHERE
from f3_envs.grid.games.rulebook.rule import PATCH, STOP, Event, Motion, Rule, Thing
from f3_envs.grid.games.rulebook.state import GONE, THE_PLAYER, change, put
from f3_envs.runtime.jit import hot

BAR, DROWN = range(2)


@hot
def admit(level: Bytes, position: Ints, event: Event) -> bool:
    return event.body != THE_PLAYER or event.setting == DROWN


@hot
def swallow(level: Bytes, position: Ints, event: Event) -> Motion:
    put(position, event.body, NOWHERE)
    if event.body != THE_PLAYER:
        change(level, position, event.cell, GONE)
    return STOP


_WORDS = " A piece that enters it sinks, and leaves floor."

RULE = Rule(
    "water",
    (Thing("water", "w", count=(1, 3), place=PATCH),),
    {"bar": "The player cannot enter {water}." + _WORDS, "drown": "The player is lost in {water}." + _WORDS},
    partners=("crate", "barrel", "shadow"),
    enter=admit,
    arrive=swallow,
)
