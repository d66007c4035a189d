"""Keys and locks. The lamp shows a key that is held."""

from f3_envs.arrays import Bytes, Ints
from f3_envs.grid.games.rulebook.rule import BEFORE, GAP, STOP, Event, Motion, Rule, Thing
from f3_envs.grid.games.rulebook.state import BLOCKS, GONE, ITEM, THE_PLAYER, change, is_lit, light, thing_at
from f3_envs.runtime.jit import hot

KEY, LOCK = 1, 2
KEPT, SPENT = range(2)


@hot
def unlock(level: Bytes, position: Ints, event: Event) -> bool:
    held = is_lit(level, position, event.slot)
    if thing_at(level, position, event.cell) == KEY:
        return not held
    if not held or event.body != THE_PLAYER:
        return False
    change(level, position, event.cell, GONE)
    light(level, position, event.slot, event.setting == KEPT)
    return True


@hot
def pick_up(level: Bytes, position: Ints, event: Event) -> Motion:
    change(level, position, event.cell, GONE)
    light(level, position, event.slot, True)
    return STOP


_WORDS = (
    "The player picks up a {key}, unless one is held, and with it can walk into a {lock}, which vanishes. "
)

RULE = Rule(
    "key",
    (Thing("key", "k", ITEM, (1, 2), BEFORE), Thing("lock", "K", BLOCKS, (1, 2), GAP)),
    {"kept": _WORDS + "The key is kept.", "spent": _WORDS + "That uses up the key."},
    lamp=True,
    enter=unlock,
    arrive=pick_up,
)
