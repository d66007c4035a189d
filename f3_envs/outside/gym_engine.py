"""Gymnasium envs behind the engine's interface: one env a slot, made when the slot first plays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import gymnasium
import numpy as np
from gymnasium import spaces

from f3_envs.arrays import Array, Bools, Bytes, Doubles, Ints
from f3_envs.errors import F3Error, blame
from f3_envs.game import Engine, Level, Unsolved
from f3_envs.outside.observations import Observations
from f3_envs.runtime import batches
from f3_envs.runtime.actions import mask_size
from f3_envs.runtime.episode import (
    HEADER,
    LOST,
    NO_ACTION,
    OUT_OF_TIME,
    PROGRESS,
    STATUS,
    STEPS,
    WON,
    begin_episode,
    begin_step,
    end_step,
)

Env: TypeAlias = gymnasium.Env[Any, Any]
SLOT = HEADER  # a row says whose it is, since `render` is given no more than the row


class LastStep(NamedTuple):
    """How an episode ended."""

    reward: float
    terminated: bool  # False if it was truncated
    info: dict[str, Any]
    total_reward: float


@dataclass
class _Episode:
    env: Env
    obs: Any
    info: dict[str, Any]
    actions: list[Any] = field(default_factory=list)
    total_reward: float = 0.0


def seed_of(level: Bytes) -> int:
    return int.from_bytes(level.tobytes(), "little")


def own_action(space: Any, action: Any) -> Any:
    """Agents number Discrete actions from 0."""
    return int(space.start + action) if isinstance(space, spaces.Discrete) else np.array(action, space.dtype)


def own_mask(env: Env, info: dict[str, Any]) -> Bools | None:
    """As sb3-contrib asks for it, or as Gymnasium's own envs give it."""
    mask = (
        env.get_wrapper_attr("action_masks")()
        if env.has_wrapper_attr("action_masks")
        else info.get("action_mask")
    )
    return None if mask is None else np.concatenate(list(mask), axis=None).astype(bool)


class GymEngine(Engine):
    state_size = SLOT + 1

    def __init__(
        self,
        name: str,
        make: Callable[[], Env],
        observations: Observations,
        actions: Any,
        completed: Callable[[LastStep], bool],
        flatten: bool,
    ) -> None:
        self._name, self._make, self._observations, self._completed = name, make, observations, completed
        self._actions, self._flatten = actions, flatten
        self._episodes: dict[int, _Episode] = {}
        self.observation_space = observations.space if flatten else observations.given
        self.action_space = (
            spaces.Discrete(int(actions.n)) if isinstance(actions, spaces.Discrete) else actions
        )

    def _begin(self, slot: int, level: Bytes) -> _Episode:
        env = self._episodes[slot].env if slot in self._episodes else self._make()
        self._episodes[slot] = _Episode(env, *env.reset(seed=seed_of(level)))
        return self._episodes[slot]

    def _act(self, episode: _Episode, action: Any) -> tuple[LastStep, bool]:
        episode.obs, reward, terminated, truncated, info = episode.env.step(own_action(self._actions, action))
        episode.info = info
        episode.actions.append(action)
        episode.total_reward += float(reward)
        if not np.isfinite(episode.total_reward):
            raise F3Error(f"{self._name} gave the reward {reward}. Rewards must be finite.")
        return LastStep(float(reward), bool(terminated), info, episode.total_reward), bool(truncated)

    def reset(self, levels: Bytes, states: Ints, slots: Ints, seeds: Ints) -> None:
        with blame(f"The env {self._name}"):
            for slot, seed in zip(slots.tolist(), seeds.tolist(), strict=True):
                self._begin(slot, levels[slot])
                begin_episode(states[slot], seed)
                states[slot, SLOT] = slot

    def step(
        self,
        levels: Bytes,
        states: Ints,
        slots: Ints,
        actions: Ints,
        rewards: Doubles,
        sticky: int,
        time_limit: int,
    ) -> None:
        with blame(f"The env {self._name}"):
            for slot in slots.tolist():
                state = states[slot]
                episode = self._episodes[slot]
                fresh = NO_ACTION - 1 - state.item(STEPS)  # stands for this action, and for no earlier one
                repeats = begin_step(state, fresh, sticky) != fresh and episode.actions
                last, truncated = self._act(episode, episode.actions[-1] if repeats else actions[slot].copy())
                rewards[slot] = last.reward
                if last.terminated or truncated:
                    state[STATUS] = LOST if last.terminated else OUT_OF_TIME
                end_step(state, time_limit)
                if state[STATUS] and self._completed(last):
                    state[STATUS], state[PROGRESS] = WON, 1

    def observe(self, levels: Bytes, states: Ints, slots: Ints, out: Array) -> None:
        try:
            for slot in slots.tolist():
                obs = self._episodes[slot].obs
                shown = self._observations(obs) if self._flatten else obs
                batches.each_part(lambda part, value, slot=slot: part.__setitem__(slot, value), out, shown)
        except (LookupError, TypeError, ValueError) as error:
            raise F3Error(f"{self._name} gave an observation outside its space ({error}).") from error

    def within_space(self, slot: int, obs: Array) -> bool:
        return self._episodes[slot].env.observation_space.contains(self._episodes[slot].obs)

    def own_info(self, slot: int) -> dict[str, Any]:
        """Without `episode`, which Gymnasium's wrapper for statistics refuses to find there."""
        info = self._episodes[slot].info if slot in self._episodes else {}
        return {key: value for key, value in info.items() if key != "episode"}

    def action_masks(self, levels: Bytes, states: Ints) -> Bools:
        masks = np.ones((len(states), mask_size(self.action_space)), bool)
        with blame(f"The env {self._name}"):
            for slot, episode in self._episodes.items():
                if (own := own_mask(episode.env, episode.info)) is not None:
                    masks[slot] = own
        return masks

    def histories(self, slots: Ints) -> list[Array]:
        return [np.array(self._episodes[slot].actions) for slot in slots.tolist()]

    def replay(self, levels: Bytes, states: Ints, slots: Ints, histories: Sequence[Any]) -> None:
        with blame(f"The env {self._name}"):
            for slot, actions in zip(slots.tolist(), histories, strict=True):
                episode, states[slot, SLOT] = self._begin(slot, levels[slot]), slot
                for action in actions:
                    last, truncated = self._act(episode, action)
                    if (last.terminated or truncated) and not states[
                        slot, STATUS
                    ]:  # it strayed from its seed
                        self._begin(slot, levels[slot])
                        break

    def render(self, level: Bytes, state: Ints) -> Bytes:
        env = self._episodes[int(state[SLOT])].env
        if env.render_mode != "rgb_array":
            raise F3Error(f"{self._name} draws no pictures. Give it the render mode 'rgb_array'.")
        with blame(f"The env {self._name}"):
            return np.asarray(env.render(), np.uint8)

    def overview(self, level: Level) -> Bytes:
        states, first = np.zeros((1, self.state_size), np.int64), np.zeros(1, np.int64)
        self.reset(level.data[None], states, first, first)
        return self.render(level.data, states[0])

    def solve(self, level: Level) -> Sequence[int]:
        raise Unsolved(f"{self._name} does not run on our engine, so it has no solver.")

    def close(self) -> None:
        for episode in self._episodes.values():
            episode.env.close()
        self._episodes.clear()
