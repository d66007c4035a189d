"""Campaigns: levels in order, played by one controller whose memory keeps learning."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from f3_agents.contract.agents.simulator import Simulator
from f3_agents.zoo.f3.controller import Controller, Decision, grid_kinds, to_grid_action
from f3_envs.arguments import whole_number
from f3_envs.arrays import Array, Ints
from f3_envs.errors import F3Error
from f3_envs.registry import load_game
from f3_envs.runtime.episode import LOST, STATUS, WON
from f3_envs.runtime.slots import Slots
from f3_envs.scores import rhae
from f3_envs.seeds import derive_seed
from f3_envs.worlds.sets import World, WorldSet

CLASSIC = ("classic-1", "classic-2", "classic-3")
ACTION_LIMIT = 200


@dataclass(frozen=True)
class CampaignStep:
    """One real action, for the hook."""

    level: int  # from 0
    number: int  # within the level, from 0
    slots: Slots  # the level's env; its only slot is now in the state `after`
    before: Ints  # the engine's state rows
    after: Ints
    action: int  # the env's number for it
    frame: Array  # after the action
    decision: Decision
    completed: bool
    game_over: bool
    seconds: float  # CPU time of `act` and `observe`


@dataclass(frozen=True)
class LevelResult:
    world: str
    reference: int
    actions: int  # of all attempts
    completed: bool
    deaths: int


def generated(number: int, split: str = "validation") -> tuple[str, ...]:
    """The worlds of a generated easy-medium-hard campaign."""
    return tuple(f"{tier}/{split}/{number}" for tier in ("easy", "medium", "hard"))


def campaign_rhae(levels: Sequence[LevelResult], weighted: bool = True) -> float:
    """When weighted, level k counts k times."""
    used = [level.actions if level.completed else None for level in levels]
    weights = range(1, len(levels) + 1) if weighted else None
    return rhae([level.reference for level in levels], used, weights)


def play_campaign(
    controller: Controller,
    game: str,
    worlds: Sequence[str] = CLASSIC,
    *,
    twists: Mapping[str, Any] | Sequence[Mapping[str, Any]] | None = None,
    seed: int = 0,
    limit: int = ACTION_LIMIT,
    on_step: Callable[[CampaignStep], None] | None = None,
) -> list[LevelResult]:
    """Play each world until it is won or `limit` actions are spent; a level that is not won is left behind.

    `twists` holds for every level, or is a list with an entry for each. The reset after a death costs an action.
    """
    whole_number("The action limit", limit, 1)
    chosen = WorldSet(load_game(game), list(worlds))
    if chosen.game.view != "grid":
        raise F3Error(f"Campaigns are for the grid games, and {game} is not one.")
    each = twists if isinstance(twists, Sequence) else [twists or {}] * len(chosen)
    if len(each) != len(chosen):
        raise F3Error(f"Give one set of twists, or one for each of the {len(chosen)} levels.")
    results = []
    for level, level_twists in enumerate(each):
        slots = Slots(chosen, 1, obs_mode="frame", twists=dict(level_twists), time_limit=2**62)
        slots.seed(0, derive_seed(seed, "campaign", level))
        results.append(_play_level(controller, slots, slots.lookup(level), limit, on_step))
    return results


def _play_level(
    controller: Controller,
    slots: Slots,
    place: tuple[int, World],
    limit: int,
    on_step: Callable[[CampaignStep], None] | None,
) -> LevelResult:
    level, world = place
    slots.start(slots.all, [place])
    if controller.settings.access == "informed":
        controller.inform(Simulator(slots))
    controller.begin_level(np.array(slots.observe()[0]), grid_kinds(slots.action_count))
    actions = deaths = 0
    completed = game_over = False
    while actions < limit and not completed:
        before, started = np.array(slots.states[0]), time.process_time()
        action = to_grid_action(controller.act())
        seconds = time.process_time() - started
        if game_over:
            slots.start(slots.all, [place])
        else:
            slots.step(slots.all, np.array([action]))
        frame, after = np.array(slots.observe()[0]), np.array(slots.states[0])
        completed, game_over = bool(after[STATUS] == WON), bool(after[STATUS] == LOST)
        started = time.process_time()
        controller.observe(frame, completed=completed, game_over=game_over)
        seconds += time.process_time() - started
        if on_step:
            outcome = (controller.last, completed, game_over, seconds)
            on_step(CampaignStep(level, actions, slots, before, after, action, frame, *outcome))
        actions, deaths = actions + 1, deaths + game_over
    reference = slots.engine.reference(world.level)
    assert reference is not None
    return LevelResult(world.name, reference, actions, completed, deaths)
