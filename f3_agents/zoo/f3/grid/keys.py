"""Actions as numbers on a lattice: 0-3 are the arrows, then the interact key, then a click on each cell."""

from f3_agents.zoo.f3.grid import actions

ARROWS, USE, FIRST_CLICK = 4, 4, 5
RESTART, UNDO = -1, -2  # which no rule predicts
KINDS_OF = {
    RESTART: actions.RESET,
    UNDO: actions.UNDO,
    USE: actions.INTERACT,
    **dict(enumerate(actions.MOVES)),
}
KEYS = {kind: key for key, kind in KINDS_OF.items()}
