"""Push a parcel to its address."""

from f3_envs.arrays import Bytes, Ints
from f3_envs.grid.board import NOWHERE
from f3_envs.grid.games.rulebook.mechanics.crate import push
from f3_envs.grid.games.rulebook.rule import STOP, Event, Motion, Rule, Thing
from f3_envs.grid.games.rulebook.state import GONE, PIECE, WANTED, belongs, change, put
from f3_envs.runtime.jit import hot


@hot
def receive(level: Bytes, position: Ints, event: Event) -> Motion:
    if belongs(level, event.body, event.slot):
        change(level, position, event.cell, GONE)
        put(position, event.body, NOWHERE)
    return STOP


RULE = Rule(
    "deliver",
    (Thing("parcel", "q", PIECE, (1, 1)), Thing("address", "Q", WANTED, (1, 1))),
    {"": "Bring a {parcel} onto every {address} to win. Walking into a parcel pushes it."},
    check=lambda counts: "every address (Q) needs a parcel (q)" if counts[0] < counts[1] else None,
    bump=push,
    arrive=receive,
)
