"""Ice: what enters it slides on."""

from f3_envs.arrays import Bytes, Ints
from f3_envs.grid.games.rulebook.rule import PATCH, Event, Motion, Rule, Thing
from f3_envs.runtime.jit import hot

NEAR, FAR = range(2)


@hot
def slide(level: Bytes, position: Ints, event: Event) -> Motion:
    return Motion(event.stride, 1, event.setting == FAR)


RULE = Rule(
    "ice",
    (Thing("ice", "~", count=(3, 7), place=PATCH),),
    {
        "near": "Whatever enters {ice} slides on to the next cell.",
        "far": "Whatever enters {ice} glides on, over bare floor too.",
    },
    arrive=slide,
)
