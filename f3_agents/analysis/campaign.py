"""Levels in order for one F3 controller, by ARC's rules: a death costs an action, and not the level."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from f3_agents.agents.simulator import Simulator
from f3_agents.evaluation.loop import Loop
from f3_agents.zoo.f3.controller import Controller, Decision, grid_kinds, to_grid_action
from f3_envs.arguments import whole_number
from f3_envs.arrays import Array, Bools, Doubles, Ints
from f3_envs.errors import F3Error
from f3_envs.registry import load_game
from f3_envs.runtime.episode import LOST, STATUS, WON
from f3_envs.runtime.slots import Slots
from f3_envs.scores import rhae
from f3_envs.seeds import derive_seed
from f3_envs.worlds.sets import WorldSet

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


class _Attempts(Slots):
    """A level that goes on until it is won. After a death, the next action starts it again."""

    def step(self, slots: Ints, actions: Array) -> Doubles:
        if self.states[0, STATUS] != LOST:
            return super().step(slots, actions)
        self.start(slots, [self.lookup(self.world_index.item())])
        return np.zeros(1)

    def running(self) -> Bools:
        running: Bools = self.states[:, STATUS] != WON
        return running


class _Player:
    """A controller as a policy. It learns from each step at once, so that a hook sees what it made of the step."""

    def __init__(self, controller: Controller, slots: Slots) -> None:
        self._controller, self._slots = controller, slots

    def inform(self, simulator: Simulator) -> None:
        self._controller.inform(simulator)

    def reset(self, slots: Ints, seeds: Ints) -> None:
        self._controller.begin_level(self._slots.observe()[0], grid_kinds(self._slots.action_count))

    def act(self, obs: Array) -> Array:
        started = time.process_time()
        action = to_grid_action(self._controller.act())
        self.seconds = time.process_time() - started
        return np.array([action])

    def feedback(self, slots: Ints, rewards: Doubles, info: Mapping[str, Array]) -> None:
        self.frame, started = self._slots.observe()[0], time.process_time()
        self.completed, self.game_over = info["completed"].item(), info["game_over"].item()
        self._controller.observe(self.frame, completed=self.completed, game_over=self.game_over)
        self.seconds += time.process_time() - started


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
        slots = _Attempts(chosen, 1, obs_mode="frame", twists=dict(level_twists), time_limit=2**62)
        slots.seed(0, derive_seed(seed, "campaign", level))
        slots.start(slots.all, [slots.lookup(level)])
        player, actions, deaths = _Player(controller, slots), 0, 0
        loop = Loop(player, slots, [seed], informed=controller.settings.access == "informed")
        while actions < limit and len(loop.playing):
            before, action = slots.states[0].copy(), loop.act()
            loop.step(action)
            if on_step:
                move = (before, slots.states[0].copy(), action.item(), player.frame, controller.last)
                on_step(
                    CampaignStep(
                        level, actions, slots, *move, player.completed, player.game_over, player.seconds
                    )
                )
            actions, deaths = actions + 1, deaths + player.game_over
        reference = slots.reference(chosen[level])
        assert reference is not None
        results.append(LevelResult(chosen[level].name, reference, actions, player.completed, deaths))
    return results
