"""Barrels, which are pulled."""

from f3_envs.arrays import Bytes, Ints
from f3_envs.grid.board import AT
from f3_envs.grid.games.rulebook.rule import GAP, STOP, Event, Motion, Rule, Thing
from f3_envs.grid.games.rulebook.state import PIECE, first_in_line, where
from f3_envs.runtime.jit import hot

TOW, MAGNET = range(2)


@hot
def pull(level: Bytes, position: Ints, event: Event) -> Motion:
    if event.stride == 0 or position[AT] == event.cell:
        return STOP
    near = where(position, event.body) == event.cell - event.stride
    if near or (
        event.setting == MAGNET and first_in_line(level, position, event.cell, -event.stride) == event.body
    ):
        return Motion(event.stride, 1, False)
    return STOP


_WORDS = "A {barrel} cannot be pushed. It comes one step after a player who walks straight away from it, "

RULE = Rule(
    "barrel",
    (Thing("barrel", "b", PIECE, (1, 1), GAP),),
    {"tow": _WORDS + "from the next cell.", "magnet": _WORDS + "from any distance in clear sight."},
    follow=pull,
)
