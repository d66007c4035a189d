"""Noticing what an agent has learned from, other than its metered envs."""

import contextlib
import hashlib
import inspect
import logging
import pickle
import weakref
from collections.abc import Callable, Iterator
from typing import Any

from f3_agents.agents.tracks import HOLD_NO_WORLDS, SOLVER
from f3_agents.training.run import RunState
from f3_envs.arrays import Ints
from f3_envs.runtime.slots import Slots

_HAVE_TRAINED: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()  # agents, by id
_FIRST_STATE: weakref.WeakKeyDictionary[type, dict[str, bytes]] = weakref.WeakKeyDictionary()


@contextlib.contextmanager
def watched_by(onlooker: Callable[[Slots, Ints | None], None] | None) -> Iterator[None]:
    before, Slots.onlooker = Slots.onlooker, onlooker
    try:
        yield
    finally:
        Slots.onlooker = before


def note_unmetered(state: RunState, slots: Slots, stepped: Ints | None) -> None:
    """Steps, or for None a call of the solver, in an env that the run did not make."""
    if slots.training:
        return
    meter = state.meter
    if slots.game is state.worlds.game:
        for slot in (slots.all if stepped is None else stepped).tolist():
            meter.exposure.trained.add(slots.world(slot))
    if stepped is None:
        meter.aids.add(SOLVER)
        return
    if not meter.unmetered_steps:
        logging.getLogger(__name__).warning(
            "The agent is stepping a %s env that the run did not make. These steps are recorded beside the budget, "
            "and their worlds count as trained on. Make its envs with run.make_envs(), and not with Gymnasium.",
            slots.game.name,
        )
    meter.unmetered_steps += len(stepped)


def unaccounted(state: RunState) -> str | None:
    """Why an agent that has trained may have learned from worlds of which there is no record."""
    if state.dataset is not None:
        return None
    if aids := sorted(state.declared_aids - HOLD_NO_WORLDS):
        return f"declares the aid {aids[0]!r}"
    used_solver = SOLVER in state.meter.aids
    if state.declared_track == "taught" and not used_solver:
        return "declares that it was taught"
    has_played = state.meter.steps or state.meter.unmetered_steps or used_solver
    return None if has_played else "took no step"


def _state_of(cls: type) -> dict[str, bytes]:
    """A digest of each value that the class itself holds."""
    digests = {}
    for name, value in vars(cls).items():
        if not name.startswith(("__", "_abc_")) and not inspect.isroutine(value):
            with contextlib.suppress(Exception):  # what cannot be pickled cannot be compared
                digests[name] = hashlib.sha256(pickle.dumps(value)).digest()
    return digests


def may_remember(agent: object) -> str | None:
    """Where an agent that is about to train may hold an earlier run's worlds."""
    trained_before = id(agent) in _HAVE_TRAINED
    with contextlib.suppress(TypeError):
        _HAVE_TRAINED[id(agent)] = agent
    for cls in type(agent).__mro__[:-1]:
        now = _state_of(cls)
        if changed := now.items() - _FIRST_STATE.setdefault(cls, now).items():
            return f"{cls.__name__}.{min(changed)[0]}, which is on the class and not on self"
    return "the agent object itself" if trained_before else None
