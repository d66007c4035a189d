"""Cells that open and shut in time with the player's moves."""

from f3_envs.arrays import Bytes, Ints
from f3_envs.grid.games.rulebook.rule import GAP, PASSAGE, Event, Rule, Thing
from f3_envs.grid.games.rulebook.state import BLOCKS, exchange
from f3_envs.runtime.jit import hot

FLOOD, EBB = 1, 2


@hot
def turn(level: Bytes, position: Ints, event: Event) -> None:
    exchange(level, position, event.slot, FLOOD, EBB)


RULE = Rule(
    "tide",
    (Thing("flood", "T", BLOCKS, (1, 3), GAP), Thing("ebb", "t", 0, (0, 2), PASSAGE)),
    {
        "": "After each move, even a blocked one, each {flood} turns into an {ebb} and the reverse, "
        "unless something stands on an ebb. A flood blocks."
    },
    finish=turn,
)
