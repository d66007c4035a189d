"""Shifts: what a policy is played under after selection, to see how far it carries."""

import itertools
import json
from typing import Any

from pydantic import Field

from f3_agents.contract.evaluation.options import check_env_args, flattened, merged_env_args
from f3_agents.contract.storage.base import Record
from f3_agents.contract.storage.conditions import Given
from f3_envs.errors import F3Error
from f3_envs.game import EACH_EPISODE, NOVEL_TIER, Game, Unsolved
from f3_envs.runtime.slots import Slots
from f3_envs.worlds.generation import store_of
from f3_envs.worlds.sets import World, WorldSet

# With the shifts, the tests of a profile. A suite's own `worlds` are `extra`, or `tuning` where it has no test.
TRAINED, UNSEEN, TUNING, EXTRA = "trained", "unseen", "tuning", "extra"
STICKY = "sticky"
SAMPLE_PER_TIER = 40  # of the unseen worlds, for a shift that changes only options


class ShiftSpec(Record):
    env_args: dict[str, Any] = Field(default_factory=dict)
    worlds: list[str] = Field(default_factory=list)  # by default, a sample of the unseen ones
    levels: dict[str, str] = Field(default_factory=dict)  # the text of those from files

    @property
    def content(self) -> tuple[dict[str, Any], list[str]]:
        """A level from a file is known by its text, wherever the file is."""
        return self.env_args, [self.levels.get(name, name) for name in self.worlds]

    def was_trained_on(self, given: Given) -> bool:
        """Whether training varied an option that this shift changes."""
        pairs = itertools.product(flattened(self.env_args), given.trained_under)
        return any(trained in (ours, ours.partition(".")[0]) for ours, trained in pairs)


def standard_shifts(game: Game) -> dict[str, ShiftSpec]:
    return {
        name: ShiftSpec(env_args=dict(shift.env_args), worlds=list(shift.worlds))
        for name, shift in game.shifts.items()
    }


def own_shift(game: Game, name: str, env_args: dict[str, Any], worlds: WorldSet) -> ShiftSpec:
    """A user's, checked."""
    if name in (TRAINED, UNSEEN, TUNING, *game.shifts):
        raise F3Error(f"A profile already has a test called {name!r}. Give this shift another name.")
    if not env_args and not len(worlds):
        raise F3Error("A shift needs env_args, worlds or both.")
    for key in check_env_args(env_args).keys() & game.interface.keys():
        raise F3Error(f"A policy is made for one {key}, so no shift can change it.")
    Slots(worlds, 1, **env_args).close()
    return ShiftSpec(env_args=env_args, worlds=list(worlds.names), levels=worlds.file_texts())


def _is_proved(game: Game, world: World, options: dict[str, Any]) -> bool:
    store, name = store_of(game), f"proved {world.digest} {json.dumps(options, sort_keys=True)}"
    if (known := store.read(name)) is None:
        try:
            known = bytes([bool(game.engine(**options).solve(world.level))])
        except Unsolved:
            known = bytes([False])
        store.write(name, known)
    return any(known)


def shift_worlds(shift: ShiftSpec, unseen: WorldSet, env_args: dict[str, Any]) -> tuple[WorldSet, int]:
    """The worlds that a shift plays, and how many it leaves out for want of a proof under its options."""
    game = unseen.game
    if shift.worlds:
        chosen = WorldSet(game, shift.worlds, shift.levels)
    else:
        tiers = [
            ranges
            for tier, ranges in unseen.by_tier().items()
            if tier != NOVEL_TIER or len(unseen.by_tier()) == 1
        ]
        first = [k for ranges in tiers for k in itertools.islice(itertools.chain(*ranges), SAMPLE_PER_TIER)]
        chosen = WorldSet(game, [unseen[k].name for k in first], unseen.file_texts())
    options = merged_env_args(game, env_args, shift.env_args)
    risky = {key: options[key] for key in game.risky_options if key in shift.env_args}
    if not risky or EACH_EPISODE in flattened(risky).values():
        return chosen, 0
    proved = [world.name for world in chosen if _is_proved(game, world, risky)]
    return WorldSet(game, proved, chosen.file_texts()), len(chosen) - len(proved)
