"""Light every bulb, when touching one turns others over too."""

from f3_envs.arrays import Bytes, Ints
from f3_envs.grid.games.rulebook import state
from f3_envs.grid.games.rulebook.rule import Event, Rule, Thing
from f3_envs.grid.games.rulebook.state import change, thing_at
from f3_envs.grid.screen import SIDE
from f3_envs.runtime.jit import hot

DARK, BRIGHT = 1, 2
LINE, OTHERS = range(2)


@hot
def touch(level: Bytes, position: Ints, event: Event) -> bool:
    if event.body != state.THE_PLAYER:
        return False
    for spot in range(level[state.SPOT_COUNT]):
        cell = level[state.SPOT_CELL + spot] + 0
        in_line = cell // SIDE == event.cell // SIDE or cell % SIDE == event.cell % SIDE
        is_reached = in_line if event.setting == LINE else cell != event.cell
        if is_reached and level[state.SPOT_SLOT + spot] == event.slot:
            change(level, position, cell, DARK + BRIGHT - thing_at(level, position, cell))
    return False


_WORDS = "Turn every {dark} into a {bright} to win. Walking into one of either turns over "

RULE = Rule(
    "lights",
    (Thing("dark", "u", state.WANTED | state.BLOCKS, (2, 3)), Thing("bright", "U", state.BLOCKS, (0, 1))),
    {"line": _WORDS + "all in its row and column, itself included.", "others": _WORDS + "all but itself."},
    enter=touch,
)
