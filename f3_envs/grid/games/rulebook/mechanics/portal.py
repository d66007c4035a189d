"""Portals: a pair of cells that lead to each other."""

from f3_envs.arrays import Bytes, Ints
from f3_envs.grid.board import NOWHERE
from f3_envs.grid.games.rulebook.rule import ACROSS, STOP, Event, Motion, Rule, Thing
from f3_envs.grid.games.rulebook.state import NOBODY, body_at, find_spot, put
from f3_envs.runtime.jit import hot

PORTAL = 1
ONTO, THROUGH = range(2)


@hot
def teleport(level: Bytes, position: Ints, event: Event) -> Motion:
    twin = find_spot(level, position, event.slot, PORTAL, event.cell)
    twin = twin or find_spot(level, position, event.slot, PORTAL, NOWHERE)
    if body_at(level, position, twin) != NOBODY:
        return STOP
    put(position, event.body, twin)
    return Motion(event.stride, 1, False) if event.setting == THROUGH else STOP


_WORDS = "Whatever enters a {portal} comes out on the other, if that is free"

RULE = Rule(
    "portal",
    (Thing("portal", "O", count=(2, 2), place=ACROSS),),
    {"onto": _WORDS + ".", "through": _WORDS + ", and goes one step on."},
    check=lambda counts: (
        f"a portal (O) needs two ends, and has {counts[0]}" if counts[0] not in (0, 2) else None
    ),
    arrive=teleport,
)
