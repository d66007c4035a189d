"""Two things that combine into a third, which breaks seals."""

from f3_envs.arrays import Bytes, Ints
from f3_envs.grid.board import NOWHERE
from f3_envs.grid.games.rulebook import state
from f3_envs.grid.games.rulebook.mechanics.crate import push
from f3_envs.grid.games.rulebook.rule import BEFORE, GAP, STOP, Event, Motion, Rule, Thing
from f3_envs.grid.games.rulebook.state import BLOCKS, GONE, ITEM, PIECE
from f3_envs.runtime.jit import hot

ORE, ANVIL, CHARM, SEAL = 1, 2, 3, 4


@hot
def combine(level: Bytes, position: Ints, event: Event) -> bool:
    thing = state.thing_at(level, position, event.cell)
    if thing == ANVIL and state.belongs(level, event.body, event.slot):
        state.put(position, event.body, NOWHERE)
        state.change(level, position, event.cell, CHARM)
    return thing == CHARM


@hot
def break_seals(level: Bytes, position: Ints, event: Event) -> Motion:
    state.change(level, position, event.cell, GONE)
    seal = state.find_spot(level, position, event.slot, SEAL, NOWHERE)
    while seal:
        state.change(level, position, seal, GONE)
        seal = state.find_spot(level, position, event.slot, SEAL, seal)
    return STOP


RULE = Rule(
    "forge",
    (
        Thing("ore", "o", PIECE, (1, 1), BEFORE),
        Thing("anvil", "A", BLOCKS, (1, 1), BEFORE),
        Thing("charm", "a", ITEM),
        Thing("seal", "Z", BLOCKS, (1, 2), GAP),
    ),
    {
        "": "Walking into {ore} pushes it. Ore that runs into an {anvil} combines with it into a {charm}. "
        "Stepping on that removes every {seal}."
    },
    bump=push,
    enter=combine,
    arrive=break_seals,
)
