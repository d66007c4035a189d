"""Shifts: what a policy is played under after selection, to see how far it carries."""

import contextlib
import itertools
import json
from collections.abc import Mapping
from typing import Any

from gymnasium import spaces
from pydantic import Field

from f3_agents.evaluation.options import check_env_args, flattened, merged_env_args
from f3_agents.storage.base import Record
from f3_agents.storage.conditions import Given
from f3_envs.arguments import whole_number
from f3_envs.errors import F3Error
from f3_envs.game import EACH_EPISODE, NOVEL_TIER, SIBLING, Game, Shift, Unsolved
from f3_envs.registry import GYM_PREFIX, load_game
from f3_envs.runtime.batches import is_text
from f3_envs.runtime.campaigns import MAX_LEVELS
from f3_envs.runtime.slots import Slots
from f3_envs.worlds.generation import store_of
from f3_envs.worlds.sets import World, WorldSet

# With the shifts, the tests of a profile. A suite's own `worlds` are `extra`, or `tuning` where it has no test.
TRAINED, UNSEEN, TUNING, EXTRA = "trained", "unseen", "tuning", "extra"
STICKY = "sticky"
DISTURBANCES = (STICKY, "noise", "delay")  # the standard shifts of an outside env
CAMPAIGNS_PER_TIER = 20
SAMPLE_PER_TIER = 40  # of the unseen worlds, for a shift that changes only options


class ShiftSpec(Record):
    env_args: dict[str, Any] = Field(default_factory=dict)
    worlds: list[str] = Field(default_factory=list)  # by default, a sample of the unseen ones
    levels: dict[str, str] = Field(default_factory=dict)  # the text of those from files
    curve: tuple[str, str, Any] | None = None  # that it is one point of: its name, the option and the value

    @property
    def content(self) -> tuple[dict[str, Any], list[str]]:
        """A level from a file is known by its text, wherever the file is."""
        return self.env_args, [self.levels.get(name, name) for name in self.worlds]

    @property
    def campaign(self) -> int:
        """Its number of levels, or 0 if it plays single episodes."""
        return int(self.env_args.get("campaign") or 0)

    def was_trained_on(self, given: Given) -> bool:
        """Whether training varied an option that this shift changes. Playing campaigns changes nothing by itself."""
        pairs = itertools.product(flattened(self.env_args).keys() - {"campaign"}, given.trained_under)
        return any(trained in (ours, ours.partition(".")[0]) for ours, trained in pairs)


def standard_shifts(game: Game) -> dict[str, ShiftSpec]:
    return {
        name: ShiftSpec(env_args=dict(shift.env_args), worlds=list(shift.worlds), curve=shift.curve)
        for name, shift in game.shifts.items()
    }


def sibling_shift(game: Game, name: str) -> Shift:
    """To another registered env. This imports any module in its name, and the shift holds only its id."""
    if game.compiled:
        raise F3Error(f"{name} can stand in only for another Gymnasium env, and not for {game.name}.")
    return Shift({SIBLING: load_game(name).own_id})


def _shapes(game: Game, options: Mapping[str, Any]) -> list[str]:
    """Of its observations and actions. A policy can play on where only their bounds change."""

    def shape(space: spaces.Space[Any]) -> str:
        if isinstance(space, spaces.Dict | spaces.Tuple):
            return f"({', '.join(map(shape, space.values() if isinstance(space, spaces.Dict) else space))})"
        return (
            f"Box{space.shape}" if isinstance(space, spaces.Box) else "text" if is_text(space) else str(space)
        )

    with contextlib.closing(Slots(WorldSet(game, ()), 1, **options)) as slots:
        return [shape(slots.engine.observation_space), shape(slots.engine.action_space)]


def require_same_spaces(
    game: Game, name: str, env_args: Mapping[str, Any], changes: Mapping[str, Any]
) -> None:
    pairs = zip(_shapes(game, env_args), _shapes(game, merged_env_args(game, env_args, changes)), strict=True)
    for what, (before, after) in zip(("observations", "actions"), pairs, strict=True):
        if before != after:
            raise F3Error(
                f"The shift {name} changes {game.name}'s {what} from {before} to {after}. A policy needs the same."
            )


def own_shift(game: Game, name: str, shift: Shift, worlds: WorldSet) -> ShiftSpec:
    """A user's, checked."""
    env_args = check_env_args(shift.env_args)
    if {name, shift.curve and shift.curve[0]} & {TRAINED, UNSEEN, TUNING, EXTRA, *game.shifts}:
        raise F3Error(f"A profile already has a test called {name!r}. Give this shift another name.")
    if not env_args and not len(worlds):
        raise F3Error("A shift needs env_args, worlds or both.")
    for key in env_args.keys() & game.interface.keys():
        raise F3Error(f"A policy is made for one {key}, so no shift can change it.")
    if str(env_args.get(SIBLING)).startswith(GYM_PREFIX):
        env_args |= sibling_shift(game, env_args[SIBLING]).env_args
    if "campaign" in env_args:
        whole_number("campaign", env_args["campaign"], 2, MAX_LEVELS)
    require_same_spaces(game, name, game.changes, env_args)
    return ShiftSpec(
        env_args=env_args, worlds=list(worlds.names), levels=worlds.file_texts(), curve=shift.curve
    )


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
        count = (
            CAMPAIGNS_PER_TIER * min(shift.campaign, 1 if game.has_siblings else shift.campaign)
            or SAMPLE_PER_TIER
        )
        first = [k for ranges in tiers for k in itertools.islice(itertools.chain(*ranges), count)]
        chosen = WorldSet(game, [unseen[k].name for k in first], unseen.file_texts())
    options = merged_env_args(game, env_args, shift.env_args)
    if (shifted := game.under(options)) is not game:  # in which the same seeds may be other levels
        return WorldSet(shifted, chosen.names), 0
    risky = {key: options[key] for key in game.risky_options if key in shift.env_args}
    if not risky or EACH_EPISODE in flattened(risky).values():
        return chosen, 0
    proved = [world.name for world in chosen if _is_proved(game, world, risky)]
    return WorldSet(game, proved, chosen.file_texts()), len(chosen) - len(proved)
