"""The one loop in which any policy plays: single episodes, or campaigns with its memory kept or wiped."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from f3_agents.agents.interface import AgentError, blame
from f3_agents.agents.simulator import Simulator
from f3_agents.agents.tracks import MASKS
from f3_agents.storage.episodes import Episode
from f3_envs import progress
from f3_envs.arrays import Array, Bools, Doubles, Ints
from f3_envs.errors import F3Error
from f3_envs.runtime import batches
from f3_envs.runtime.campaigns import EndedLevels
from f3_envs.runtime.episode import PROGRESS, PROGRESS_FULL, STATUS, STEPS, WON
from f3_envs.runtime.slots import Slots
from f3_envs.seeds import derive_seed
from f3_envs.worlds.sets import World, WorldSet


def remembers(policy: object) -> bool:
    """Whether it keeps its memory through a campaign."""
    return hasattr(policy, "feedback")


class Loop:
    """Call `step(act())` while any slot is `playing`. The caller has started all slots, with these `seeds`.

    Where memory is wiped, slots wait for each other at the end of a level. So a policy is only ever reset in all its
    slots at once, as it is for single episodes. `aids` gains those that the policy takes as it plays.
    """

    def __init__(
        self,
        policy: Any,
        slots: Slots,
        seeds: Sequence[int],
        informed: bool = False,
        aids: set[str] | None = None,
        wiped: bool = False,
    ) -> None:
        slots.require_observations()
        self._policy, self._slots, self._seeds = policy, slots, seeds
        self._aids = set() if aids is None else aids
        self._wipes = slots.campaigns is not None and (wiped or not remembers(policy))
        self.simulator = Simulator(slots) if informed else None
        self.playing, self._obs = slots.all, slots.observe()
        with blame("The policy"):
            if hasattr(policy, "take_action_space"):
                policy.take_action_space(slots.engine.action_space)
            if hasattr(policy, "take_info"):
                policy.take_info(lambda: list(map(slots.engine.own_info, range(slots.count))))
            if self.simulator and hasattr(policy, "inform"):
                policy.inform(self.simulator)
            if hasattr(policy, "take_masks"):
                policy.take_masks(self._masks)
        self._reset()

    def _masks(self) -> Bools:
        allowed = self._slots.action_masks()
        if not allowed.all():
            self._aids.add(MASKS)
        return allowed

    def _reset(self) -> None:
        self._level = int(self._slots.level_numbers()[0])
        name = f"policy {self._level}" if self._level else "policy"
        seeds = np.array([derive_seed(seed, name) for seed in self._seeds], np.int64)
        with blame("The policy"):
            self._policy.reset(self._slots.all.copy(), seeds)

    def act(self) -> Array:
        """Checked actions for the slots that are `playing`, in an array with one entry for every slot."""
        policy, slots, playing, obs = self._policy, self._slots, self.playing, self._obs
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

    def step(self, actions: Array) -> tuple[Doubles, EndedLevels | None]:
        """Every slot's reward, and the levels that gave way to another."""
        slots, stepped = self._slots, self.playing
        rewards = slots.step(stepped, actions)
        ended = slots.level_up(stepped)
        if remembers(self._policy):
            info = slots.outcome(stepped, ended)
            with blame("The policy"):
                self._policy.feedback(stepped.copy(), slots.engine.own_rewards(stepped, rewards), info)
        self.playing = running = slots.running().nonzero()[0]
        if self._wipes and len(running):
            self.playing = running[slots.level_numbers()[running] == self._level]
            if not len(self.playing):
                self.playing = running
                self._reset()
        slots.observe(self.playing, out=self._obs)
        return rewards, ended

    def episodes(self, record: bool) -> list[Episode]:
        """Play to the end. There is a row for each level, slot by slot, whose exposure and seed the caller knows."""
        slots, report, fields = self._slots, progress.listener(), self._slots.engine.info_fields
        rows: list[list[Episode]] = [[] for _ in slots.all]
        taken: list[list[Any]] = [[] for _ in slots.all]
        returns, references = np.zeros(slots.count), list(map(self._reference, range(slots.count)))

        def end(slot: int, world: World, state: Ints) -> None:
            episode = Episode(
                *(world.name, world.digest, world.tier, "unknown", 0),
                completed=bool(state[STATUS] == WON),
                progress=float(state[PROGRESS] / state[PROGRESS_FULL]),
                steps=int(state[STEPS]),
                total_reward=float(returns[slot]),
                deaths=int(state[fields["deaths"]]) if "deaths" in fields else None,
                reference_actions=references[slot],
                actions=tuple(taken[slot]) if record else None,
            )
            rows[slot].append(episode)
            returns[slot], taken[slot] = 0.0, []

        steps, longest = 0, slots.time_limit * (slots.campaigns.length if slots.campaigns else 1)
        while len(playing := self.playing):
            actions = self.act()
            rewards, ended = self.step(actions)
            returns += rewards
            if record:
                for slot, action in zip(playing.tolist(), actions[playing].tolist(), strict=True):
                    taken[slot].append(action)
            for slot, world, state in zip(*ended[:3], strict=True) if ended else ():
                end(slot, world, state)
                references[slot] = self._reference(slot)
            steps += 1
            report(1 - len(self.playing) / slots.count * max(1 - steps / longest, 0))
        for slot, state in enumerate(slots.states):
            end(slot, slots.world(slot), state)
        played = [episode for levels in rows for episode in levels]
        share, extra = divmod(self.simulator.steps if self.simulator else 0, len(played))
        return [episode._replace(simulated_steps=share + (k < extra)) for k, episode in enumerate(played)]

    def _reference(self, slot: int) -> int | None:
        """The fewest actions from where a slot's level has just begun."""
        slots, world = self._slots, self._slots.world(slot)
        return slots.checked_length(world, slots.engine.reference_from(world.level, slots.states[slot]))


def replay(worlds: WorldSet, episode: Episode, options: Mapping[str, Any]) -> Iterator[tuple[Slots, float]]:
    """A slot that takes a recorded episode's actions, with each reward. It comes first as the episode begins."""
    world = WorldSet(worlds.game.under(options), episode.world, worlds.file_texts())
    with contextlib.closing(Slots(world, 1, **options)) as slots:
        slots.seed(0, episode.seed)
        slots.start(slots.all, [slots.lookup(0)])
        yield slots, 0.0
        for action in episode.actions or ():
            yield slots, slots.step(slots.all, slots.checked_actions([action], slots.all)).item()
