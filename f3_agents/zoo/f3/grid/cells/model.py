"""From rules to the tables of a model, and to sentences."""

import numpy as np

from f3_agents.zoo.f3.grid.cells.dynamics import TRIGGERS, Model
from f3_agents.zoo.f3.grid.cells.keys import ARROWS
from f3_agents.zoo.f3.grid.cells.kinds import KINDS, NONE
from f3_agents.zoo.f3.grid.cells.mechanics import (
    interacting,
    portals,
    pushing,
    recolouring,
    roaming,
    sliding,
    switches,
    timing,
    walking,
)
from f3_agents.zoo.f3.grid.cells.memory import Memory
from f3_agents.zoo.f3.grid.cells.rules import UNKNOWN, Question, Topic
from f3_agents.zoo.f3.grid.cells.scene import Scene

# In the order in which they fill the tables. The ring of OUTSIDE cells is all that keeps compiled code within the
# ground, so none of them may let a rule change it.
_TABULATED = (walking, sliding, pushing, portals, switches, recolouring, interacting)
_ALL = (*_TABULATED, roaming, timing)
_SAME = np.arange(KINDS, dtype=np.uint8)


def build(scene: Scene) -> Model:
    model = Model(
        enter=np.full(KINDS, UNKNOWN),
        slides=np.zeros(KINDS, bool),
        rolls=np.zeros(KINDS, bool),
        leaves=np.arange(KINDS),
        needs_gone=np.zeros(KINDS, np.int64),
        onto=np.full((KINDS, KINDS), NONE),
        turns=np.tile(_SAME, (TRIGGERS, KINDS, 1)),
        triggers=np.zeros((TRIGGERS, KINDS), bool),
        local=np.zeros(KINDS, bool),
        cycle=_SAME.copy(),
        use=_SAME.copy(),
        usable=np.zeros(KINDS, bool),
        links=np.full(len(scene.view), NONE),
        walls=scene.walls,
        jumps=scene.jumps,
        beneath=scene.beneath,
        inert=scene.inert.copy(),
        reach=recolouring.reach(scene.memory),
        strides=np.zeros(ARROWS, np.int64),
        width=scene.width,
        slide_limit=scene.memory.get(Topic.SLIDE_LIMIT, default=0),
    )
    for mechanic in _TABULATED:
        mechanic.tabulate(scene, model)
    return model


def sentence(memory: Memory, question: Question, answer: int) -> str | None:
    """None for a rule that only says that nothing special happens."""
    return next(filter(None, (mechanic.sentence(memory, question, answer) for mechanic in _ALL)), None)
