"""Springs, which throw things over walls."""

from f3_envs.arrays import Bytes, Ints
from f3_envs.grid.games.rulebook.rule import BRINK, Event, Motion, Rule, Thing
from f3_envs.runtime.jit import hot

HOPS = (2, 3)


@hot
def launch(level: Bytes, position: Ints, event: Event) -> Motion:
    return Motion(event.stride, HOPS[event.setting], False)


RULE = Rule(
    "spring",
    (Thing("spring", "^", count=(1, 3), place=BRINK),),
    {
        name: f"Whatever enters a {{spring}} jumps {name} cells on, over anything, if it can land there."
        for name in ("two", "three")
    },
    arrive=launch,
)
