"""A dial that turns the controls. The lamp shows that they are turned."""

from f3_envs.arrays import Bytes, Ints
from f3_envs.grid.board import STRIDES
from f3_envs.grid.games.rulebook.rule import GAP, STOP, Event, Motion, Rule, Thing
from f3_envs.grid.games.rulebook.state import THE_PLAYER, is_lit, light
from f3_envs.runtime.jit import hot

TURNED = ((1, 0, 3, 2), (3, 2, 0, 1), (2, 3, 1, 0))  # by setting and key, the move that is made


@hot
def turn(level: Bytes, position: Ints, event: Event) -> int:
    if is_lit(level, position, event.slot):
        for key in range(len(STRIDES)):
            if STRIDES[key] == event.stride:
                return STRIDES[TURNED[event.setting][key]]
    return event.stride


@hot
def toggle(level: Bytes, position: Ints, event: Event) -> Motion:
    if event.body == THE_PLAYER:
        light(level, position, event.slot, not is_lit(level, position, event.slot))
    return STOP


_WORDS = "When the player steps on a {dial}, the controls are %s, until the player steps on one again."

RULE = Rule(
    "dial",
    (Thing("dial", "&", count=(1, 2), place=GAP),),
    {
        "reverse": _WORDS % "reversed",
        "clockwise": _WORDS % "turned a quarter clockwise",
        "anticlockwise": _WORDS % "turned a quarter anticlockwise",
    },
    lamp=True,
    steer=turn,
    arrive=toggle,
)
