"""Reach the exit."""

from f3_envs.arrays import Bytes, Ints
from f3_envs.grid.games.rulebook.rule import STOP, Event, Motion, Rule, Thing
from f3_envs.grid.games.rulebook.state import AIM, GONE, ITEM, WANTED, change
from f3_envs.runtime.jit import hot


@hot
def take(level: Bytes, position: Ints, event: Event) -> Motion:
    change(level, position, event.cell, GONE)
    return STOP


RULE = Rule(
    "exit",
    (Thing("exit", "*", WANTED | ITEM | AIM, (1, 1)),),
    {"": "Step on the {exit} to win."},
    check=lambda counts: "a level needs one exit (*)" if counts[0] > 1 else None,
    arrive=take,
)
