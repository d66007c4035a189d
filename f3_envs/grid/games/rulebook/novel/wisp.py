"""A piece that changes places with the player from afar."""

from f3_envs.arrays import Bytes, Ints
from f3_envs.grid.games.rulebook.rule import GAP, Event, Rule, Thing
from f3_envs.grid.games.rulebook.state import PIECE, THE_PLAYER, belongs, first_in_line, put, where
from f3_envs.runtime.jit import hot


@hot
def change_places(level: Bytes, position: Ints, event: Event) -> int:
    here = where(position, THE_PLAYER)
    seen = first_in_line(level, position, here, event.stride)
    if not belongs(level, seen, event.slot):
        return event.stride
    put(position, THE_PLAYER, where(position, seen))
    put(position, seen, here)
    return 0


RULE = Rule(
    "wisp",
    (Thing("wisp", "y", PIECE, (1, 1), GAP),),
    {"": "A move towards a {wisp} in clear sight, at any distance, makes the player change places with it."},
    steer=change_places,
)
