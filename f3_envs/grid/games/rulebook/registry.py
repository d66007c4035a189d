"""Every goal and mechanic. A new one is a file, and its name here. These lists belong to the env id's version."""

from f3_envs.grid.games.rulebook.goals import collect, deliver, exit, lights, order
from f3_envs.grid.games.rulebook.mechanics import (
    barrel,
    belt,
    crate,
    crumble,
    dial,
    forge,
    ice,
    key,
    plate,
    portal,
    shadow,
    spring,
    switch,
    valve,
    water,
)
from f3_envs.grid.games.rulebook.novel import held_out

GOALS = tuple(module.RULE for module in (exit, collect, order, deliver, lights))
MECHANICS = tuple(
    module.RULE
    for module in (
        ice,
        portal,
        key,
        switch,
        plate,
        valve,
        belt,
        crumble,
        water,
        spring,
        dial,
        crate,
        barrel,
        shadow,
        forge,
    )
)
HELD_OUT = held_out.RULES
RULES = (*GOALS, *MECHANICS, *HELD_OUT)
