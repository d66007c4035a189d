"""Playing a frozen policy."""

import contextlib
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from f3_agents.agents.interface import Policy
from f3_agents.evaluation.loop import Loop
from f3_agents.storage.exposure import Exposure
from f3_envs import progress, randomness
from f3_envs.arrays import Array, Doubles, Ints
from f3_envs.errors import F3Error
from f3_envs.game import Metric
from f3_envs.runtime.campaigns import NOT_LISTED, EndedLevels, Listed, checked_length, in_campaigns
from f3_envs.runtime.episode import PROGRESS, PROGRESS_FULL, STATUS, STEPS, WON
from f3_envs.runtime.slots import Slots
from f3_envs.scores import level_rhae
from f3_envs.seeds import derive_seed
from f3_envs.worlds.sets import WorldSet

BATCH = 512  # episodes played side by side
MAX_EPISODES = 1_000_000


@dataclass(frozen=True)
class Episode:
    world: str
    digest: str
    tier: str
    exposure: str
    seed: int  # `env.reset(seed=seed, options={"world": world})` starts the same episode
    completed: bool
    progress: float
    steps: int
    total_reward: float
    deaths: int | None  # in a game that counts them
    reference_actions: int | None  # grids only, where the solver proved one
    simulated_steps: int = 0  # an informed policy's, shared evenly among the episodes played together
    actions: tuple[Any, ...] | None = None  # those that the policy chose, as ints or lists, if recorded

    @property
    def rhae(self) -> float | None:
        if self.reference_actions is None:
            return None
        return level_rhae(self.reference_actions, self.steps if self.completed else None)

    def score(self, metric: Metric) -> float | None:
        if metric == "rhae":
            return self.rhae
        return {"progress": self.progress, "return": self.total_reward}.get(metric, float(self.completed))

    @classmethod
    def from_dict(cls, row: Mapping[str, Any]) -> "Episode":
        return cls(*_SAVED_FIELDS(row))

    def to_dict(self) -> dict[str, Any]:
        saved = {("return" if key == "total_reward" else key): value for key, value in vars(self).items()}
        del saved["actions"]
        return saved | {"rhae": self.rhae}


_SAVED_FIELDS = itemgetter(*("return" if f.name == "total_reward" else f.name for f in fields(Episode)[:-1]))


def with_twins(episodes: Sequence[Episode], twins: Container[str]) -> list[Episode]:
    return [
        replace(e, exposure="twin") if e.world in twins and e.exposure == "unseen" else e for e in episodes
    ]


def wins_earn_less(episodes: Sequence[Episode]) -> bool:
    """Whether completion and return disagree on which of these episodes went well."""
    won, lost = ([e.total_reward for e in episodes if e.completed is outcome] for outcome in (True, False))
    return bool(won and lost and np.mean(won) < np.mean(lost))


class _Job(NamedTuple):
    """One slot's episode: a world, or the levels of a campaign."""

    levels: tuple[Listed, ...]
    seeds: list[int]  # of each level. The first decides all that is left to chance


class _Outcomes:
    """Follows a batch, and makes an `Episode` of each level as it ends."""

    def __init__(self, slots: Slots, jobs: Sequence[_Job], exposure: Exposure, record: bool) -> None:
        self._slots, self._jobs, self._exposure = slots, jobs, exposure
        self._history: list[Array] | None = [] if record else None
        self._returns, self._last_step = np.zeros(slots.count), np.zeros(slots.count, np.int64)
        self._references = list(map(self._reference, range(slots.count)))
        self.episodes: list[list[Episode]] = [[] for _ in jobs]

    def _reference(self, slot: int) -> int | None:
        slots, world = self._slots, self._slots.world(slot)
        return slots.checked_length(world, slots.engine.reference_from(world.level, slots.states[slot]))

    def add(self, playing: Ints, actions: Array, rewards: Doubles, ended: EndedLevels | None) -> None:
        self._returns += rewards
        if self._history is not None:
            self._history.append(actions.copy())
            self._last_step[playing] = len(self._history)
        for slot, state in zip(ended.slots.tolist(), ended.states, strict=True) if ended else ():
            self.end(slot, state)
            self._references[slot] = self._reference(slot)

    def end(self, slot: int, state: Ints) -> None:
        job, level, own = self._jobs[slot], len(self.episodes[slot]), self._slots.engine.info_fields
        world, steps, last = job.levels[level][1], int(state[STEPS]), self._last_step[slot]
        taken = None if self._history is None else self._history[last - steps : last]
        episode = Episode(
            world=world.name,
            digest=world.digest,
            tier=world.tier,
            exposure=self._exposure.of_world(world),
            seed=job.seeds[level],
            completed=bool(state[STATUS] == WON),
            progress=float(state[PROGRESS] / state[PROGRESS_FULL]),
            steps=steps,
            total_reward=float(self._returns[slot]),
            deaths=int(state[own["deaths"]]) if "deaths" in own else None,
            reference_actions=self._references[slot],
            actions=None if taken is None else tuple(actions[slot].tolist() for actions in taken),
        )
        self.episodes[slot].append(episode)
        self._returns[slot] = 0.0


def _play_batch(
    policy: Policy, slots: Slots, jobs: Sequence[_Job], exposure: Exposure, record: bool, **manner: Any
) -> list[Episode]:
    for slot, job in enumerate(jobs):
        slots.seed(slot, job.seeds[0])
    slots.start(slots.all, levels=[job.levels for job in jobs])
    outcomes = _Outcomes(slots, jobs, exposure, record)
    loop = Loop(policy, slots, [job.seeds[0] for job in jobs], **manner)
    report = progress.listener()
    while len(playing := loop.playing):
        actions = loop.act()
        outcomes.add(playing, actions, *loop.step(actions))
        report(1 - len(loop.playing) / len(jobs))
    for slot, state in enumerate(slots.states):
        outcomes.end(slot, state)
    played = [episode for levels in outcomes.episodes for episode in levels]
    if not loop.simulator:
        return played
    share, extra = divmod(loop.simulator.steps, len(played))
    return [replace(episode, simulated_steps=share + (k < extra)) for k, episode in enumerate(played)]


def _in_turn(worlds: WorldSet, campaign: object) -> list[tuple[Listed, ...]]:
    """Each world alone, or as many whole campaigns as they make."""
    if campaign is None:
        return [(listed,) for listed in enumerate(worlds)]
    length = checked_length(worlds.game, campaign)
    whole = [levels for levels in in_campaigns(worlds.game, list(worlds), length) if len(levels) == length]
    if len(worlds) and not whole:
        raise F3Error(
            f"A campaign of {length} levels needs {length} different worlds. Name more, or lower `campaign`."
        )
    return [tuple((NOT_LISTED, world) for world in levels) for levels in whole]


def episode_seed(seed: int, stream: str, digest: str, number: int) -> int:
    return derive_seed(seed, stream, digest, number) % 2**53  # exact in any JSON reader


def play(
    policy: Policy,
    worlds: WorldSet,
    *,
    episodes: int,
    seed: int,
    stream: str,
    options: Mapping[str, Any],
    exposure: Exposure,
    aids: set[str],
    informed: bool = False,
    record: bool = False,
    wiped: bool = False,
) -> list[Episode]:
    """Play each world `episodes` times, in order. `options` are the env's, `sticky` among them.

    With the option `campaign`, each level is an `Episode`, and those of one campaign follow each other.
    """
    if len(worlds) * episodes > MAX_EPISODES:
        raise F3Error(
            f"{len(worlds):,} worlds x {episodes:,} episodes is over the limit of {MAX_EPISODES:,}. "
            "Name fewer worlds or episodes."
        )
    jobs = [
        _Job(levels, [episode_seed(seed, stream, world.digest, episode) for _, world in levels])
        for levels in _in_turn(worlds, options.get("campaign"))
        for episode in range(episodes)
    ]
    played = []
    with randomness.isolated(derive_seed(seed, stream)):
        for batch in progress.in_turn([jobs[k : k + BATCH] for k in range(0, len(jobs), BATCH)], len):
            with contextlib.closing(Slots(worlds, len(batch), **options)) as slots:
                played += _play_batch(
                    policy, slots, batch, exposure, record, informed=informed, aids=aids, wiped=wiped
                )
    return played
