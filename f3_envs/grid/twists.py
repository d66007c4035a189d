"""The twists of a grid env, checked."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields

import numpy as np

from f3_envs.arguments import probability, whole_number
from f3_envs.errors import F3Error, unknown
from f3_envs.game import EACH_EPISODE

MAX_DELAY = 5
MAX_REPEAT = 5
DRAWN = -2  # in place of a seed: each episode has its own


@dataclass(frozen=True)
class Twists:
    """Departures from a game's plain rules and looks. The defaults change nothing."""

    palette: int | None = None  # seed of a permutation of the colours
    layout: int | None = None  # seed of the board's place on the screen
    delay: int = 0  # actions between a click and its effect
    repeat: int = 1  # uses that a mechanism needs
    slip: float = 0.0  # chance that an action does nothing
    flicker: bool = False  # draw a decoration that changes colour
    counter: bool = False  # draw a step counter along the bottom edge
    swap: bool = False  # the mechanism and the decoys exchange looks


NAMES = tuple(field.name for field in fields(Twists))


def flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise F3Error(f"{name} must be true or false, not {value!r}.")
    return bool(value)


def read_twists(given: object, game: str, refused: Collection[str]) -> Twists:
    if given is None:
        return Twists()
    if not isinstance(given, Mapping):
        raise F3Error(f"twists must be a dict such as {{'palette': 1}}, not {given!r}.")
    for name in given:
        if name not in NAMES:
            raise unknown("twist", name, NAMES)
        if name in refused:
            taken = ", ".join(other for other in NAMES if other not in refused)
            raise F3Error(f"{game} cannot take the twist {name!r}. It takes: {taken}.")

    def seed(name: str) -> int | None:
        if given.get(name) == EACH_EPISODE:
            return DRAWN
        return whole_number(f"The twist {name!r}", given[name], 0) if name in given else None

    return Twists(
        palette=seed("palette"),
        layout=seed("layout"),
        delay=whole_number("The twist 'delay'", given.get("delay", 0), 0, MAX_DELAY),
        repeat=whole_number("The twist 'repeat'", given.get("repeat", 1), 1, MAX_REPEAT),
        slip=probability("The twist 'slip'", given.get("slip", 0.0)),
        flicker=flag("The twist 'flicker'", given.get("flicker", False)),
        counter=flag("The twist 'counter'", given.get("counter", False)),
        swap=flag("The twist 'swap'", given.get("swap", False)),
    )
