"""Playing a frozen policy."""

import contextlib
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from f3_agents.contract.agents.interface import AgentError, Policy, blame
from f3_agents.contract.agents.simulator import Simulator
from f3_agents.contract.agents.tracks import MASKS
from f3_agents.contract.storage.exposure import Exposure
from f3_envs import randomness
from f3_envs.arrays import Array, Bools, Ints
from f3_envs.errors import F3Error
from f3_envs.game import Metric
from f3_envs.runtime import batches
from f3_envs.runtime.episode import STEPS
from f3_envs.runtime.slots import Slots
from f3_envs.scores import rhae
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
        return rhae([self.reference_actions], [self.steps if self.completed else None])

    def score(self, metric: Metric) -> float | None:
        if metric == "rhae":
            return self.rhae
        return {"progress": self.progress, "return": self.total_reward}.get(metric, float(self.completed))

    @classmethod
    def from_dict(cls, row: Mapping[str, Any]) -> "Episode":
        names = cls.__dataclass_fields__.keys() - {"total_reward", "actions"}
        return cls(**{name: row[name] for name in names}, total_reward=row["return"])

    def to_dict(self) -> dict[str, Any]:
        fields = {("return" if key == "total_reward" else key): value for key, value in vars(self).items()}
        del fields["actions"]
        return fields | {"rhae": self.rhae}


def with_twins(episodes: Sequence[Episode], twins: Container[str]) -> list[Episode]:
    return [
        replace(e, exposure="twin") if e.world in twins and e.exposure == "unseen" else e for e in episodes
    ]


def wins_earn_less(episodes: Sequence[Episode]) -> bool:
    """Whether completion and return disagree on which of these episodes went well."""
    won, lost = ([e.total_reward for e in episodes if e.completed is outcome] for outcome in (True, False))
    return bool(won and lost and np.mean(won) < np.mean(lost))


def policy_actions(policy: Policy, slots: Slots, playing: Ints, obs: Array) -> Array:
    """Checked actions for the slots in `playing`, in an array with one entry for every slot."""
    with blame("The policy"):
        if hasattr(policy, "act_on"):
            shown = obs[playing] if slots.obs_is_box else batches.take(obs, playing)
            chosen = np.asarray(policy.act_on(playing, shown))
            actions = np.zeros((slots.count, *chosen.shape[1:]), chosen.dtype)
            actions[playing] = chosen
        else:
            actions = np.asarray(policy.act(batches.each_part(np.copy, obs)))
    try:
        return slots.checked_actions(actions, playing)
    except F3Error as error:
        raise AgentError(f"The policy returned bad actions. {error}") from None


def start_policy(
    policy: Policy, slots: Slots, seeds: Sequence[int], informed: bool, aids: set[str] | None = None
) -> Simulator | None:
    """Begin a policy's episodes in all slots, which the caller has started with the same seeds.

    `aids` gains those that the policy takes as it plays.
    """

    def masks() -> Bools:
        allowed = slots.action_masks()
        if aids is not None and not allowed.all():
            aids.add(MASKS)
        return allowed

    simulator = Simulator(slots) if informed else None
    with blame("The policy"):
        if hasattr(policy, "take_action_space"):
            policy.take_action_space(slots.engine.action_space)
        if hasattr(policy, "take_info"):
            policy.take_info(lambda: list(map(slots.engine.own_info, range(slots.count))))
        if simulator:
            policy.inform(simulator)  # type: ignore[attr-defined]
        if hasattr(policy, "take_masks"):
            policy.take_masks(masks)
        policy.reset(slots.all.copy(), np.array([derive_seed(seed, "policy") for seed in seeds], np.int64))
    return simulator


def _play_batch(
    policy: Policy,
    slots: Slots,
    jobs: Sequence[tuple[int, int]],
    exposure: Exposure,
    informed: bool,
    record: bool,
    aids: set[str],
) -> list[Episode]:
    for slot, (_, seed) in enumerate(jobs):
        slots.seed(slot, seed)
    slots.start(slots.all, [slots.lookup(index) for index, _ in jobs])
    references = [
        slots.checked_length(slot, slots.engine.reference_from(slots.world(slot).level, state))
        for slot, state in enumerate(slots.states)
    ]
    simulator = start_policy(policy, slots, [seed for _, seed in jobs], informed, aids)
    returns, playing, obs = np.zeros(slots.count), slots.all, slots.observe()
    history = []
    while len(playing):
        actions = policy_actions(policy, slots, playing, obs)
        returns += slots.step(playing, actions)
        history += [actions.copy()] if record else []
        playing = slots.running().nonzero()[0]
        slots.observe(playing, out=obs)
    info = slots.report()
    chosen = np.array(history)
    share, extra = divmod(simulator.steps if simulator else 0, len(jobs))
    return [
        Episode(
            world=world.name,
            digest=world.digest,
            tier=world.tier,
            exposure=exposure.of(world.digest),
            seed=jobs[slot][1],
            completed=bool(info["completed"][slot]),
            progress=float(info["progress"][slot]),
            steps=int(slots.states[slot, STEPS]),
            total_reward=float(returns[slot]),
            deaths=int(info["deaths"][slot]) if "deaths" in info else None,
            reference_actions=references[slot],
            simulated_steps=share + (slot < extra),
            actions=tuple(chosen[: slots.states[slot, STEPS], slot].tolist()) if record else None,
        )
        for slot, world in enumerate(map(slots.world, range(slots.count)))
    ]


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
) -> list[Episode]:
    """Play each world `episodes` times, in order. `options` are the env's, `sticky` among them."""
    if len(worlds) * episodes > MAX_EPISODES:
        raise F3Error(
            f"{len(worlds):,} worlds x {episodes:,} episodes is over the limit of {MAX_EPISODES:,}. "
            "Name fewer worlds or episodes."
        )
    jobs = [
        (index, episode_seed(seed, stream, world.digest, episode))
        for index, world in enumerate(worlds)
        for episode in range(episodes)
    ]
    played = []
    with randomness.isolated(derive_seed(seed, stream)):
        for first in range(0, len(jobs), BATCH):
            batch = jobs[first : first + BATCH]
            with contextlib.closing(Slots(worlds, len(batch), **options)) as slots:
                played += _play_batch(policy, slots, batch, exposure, informed, record, aids)
    return played
