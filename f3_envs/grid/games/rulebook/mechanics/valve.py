"""One-way tiles."""

from f3_envs.arrays import Bytes, Ints
from f3_envs.grid.board import STRIDES
from f3_envs.grid.games.rulebook.rule import DIRECTIONS, GAP, Event, Rule, Thing
from f3_envs.runtime.jit import hot


@hot
def admit(level: Bytes, position: Ints, event: Event) -> bool:
    return event.stride == STRIDES[event.setting]


RULE = Rule(
    "valve",
    (Thing("valve", "v", count=(2, 3), place=GAP),),
    {way: f"A {{valve}} can be entered only by moving {way}." for way in DIRECTIONS},
    enter=admit,
)
