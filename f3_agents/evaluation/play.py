"""Playing one batch of episodes side by side, and making a row of each."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from f3_agents.agents.interface import Policy
from f3_agents.evaluation.loop import Loop
from f3_agents.storage.episodes import Episode
from f3_agents.storage.exposure import Exposure
from f3_envs import progress
from f3_envs.arrays import Array, Doubles, Ints
from f3_envs.runtime.campaigns import EndedLevels, Listed
from f3_envs.runtime.episode import PROGRESS, PROGRESS_FULL, STATUS, STEPS, WON
from f3_envs.runtime.slots import Slots


class Start(NamedTuple):
    """One slot's episode: a world, or the levels of a campaign."""

    levels: tuple[Listed, ...]
    seeds: list[int]  # of each level. The first decides all that is left to chance


class _Outcomes:
    """Follows a batch, and makes an `Episode` of each level as it ends."""

    def __init__(self, slots: Slots, starts: Sequence[Start], exposure: Exposure, record: bool) -> None:
        self._slots, self._starts, self._exposure, self._record = slots, starts, exposure, record
        self._history: list[Array] = []
        self._returns, self._last_step = np.zeros(slots.count), np.zeros(slots.count, np.int64)
        self._references = list(map(self._reference, range(slots.count)))
        self._ended: list[list[tuple[Episode, int]]] = [[] for _ in starts]  # each with its last step

    def _reference(self, slot: int) -> int | None:
        slots, world = self._slots, self._slots.world(slot)
        return slots.checked_length(world, slots.engine.reference_from(world.level, slots.states[slot]))

    def add(self, playing: Ints, actions: Array, rewards: Doubles, ended: EndedLevels | None) -> None:
        self._returns += rewards
        if self._record:
            self._history.append(actions.copy())
            self._last_step[playing] = len(self._history)
        for slot, state in zip(ended.slots.tolist(), ended.states, strict=True) if ended else ():
            self.end(slot, state)
            self._references[slot] = self._reference(slot)

    def end(self, slot: int, state: Ints) -> None:
        start, level, own = self._starts[slot], len(self._ended[slot]), self._slots.engine.info_fields
        world = start.levels[level][1]
        episode = Episode(
            world=world.name,
            digest=world.digest,
            tier=world.tier,
            exposure=self._exposure.of_world(world),
            seed=start.seeds[level],
            completed=bool(state[STATUS] == WON),
            progress=float(state[PROGRESS] / state[PROGRESS_FULL]),
            steps=int(state[STEPS]),
            total_reward=float(self._returns[slot]),
            deaths=int(state[own["deaths"]]) if "deaths" in own else None,
            reference_actions=self._references[slot],
        )
        self._ended[slot].append((episode, self._last_step[slot]))
        self._returns[slot] = 0.0

    def episodes(self) -> list[Episode]:
        history = np.array(self._history)
        return [
            episode._replace(actions=tuple(history[last - episode.steps : last, slot].tolist()))
            if self._record
            else episode
            for slot, levels in enumerate(self._ended)
            for episode, last in levels
        ]


def play_batch(
    policy: Policy, slots: Slots, starts: Sequence[Start], exposure: Exposure, record: bool, **manner: Any
) -> list[Episode]:
    """`manner` is for the `Loop`."""
    for slot, start in enumerate(starts):
        slots.seed(slot, start.seeds[0])
    slots.start(slots.all, levels=[start.levels for start in starts])
    outcomes = _Outcomes(slots, starts, exposure, record)
    loop = Loop(policy, slots, [start.seeds[0] for start in starts], **manner)
    report = progress.listener()
    while len(playing := loop.playing):
        actions = loop.act()
        outcomes.add(playing, actions, *loop.step(actions))
        report(1 - len(loop.playing) / len(starts))
    for slot, state in enumerate(slots.states):
        outcomes.end(slot, state)
    played = outcomes.episodes()
    if not loop.simulator:
        return played
    share, extra = divmod(loop.simulator.steps, len(played))
    return [episode._replace(simulated_steps=share + (k < extra)) for k, episode in enumerate(played)]
