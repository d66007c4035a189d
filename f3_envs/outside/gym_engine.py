"""Gymnasium envs behind the engine's interface: one env a slot, made when the slot first plays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import gymnasium
import numpy as np
from gymnasium import spaces

from f3_envs.arrays import Array, Bytes, Doubles, Ints
from f3_envs.errors import F3Error, blame
from f3_envs.game import Engine, Level, Unsolved
from f3_envs.outside.observations import Observations
from f3_envs.runtime.episode import (
    HEADER,
    LOST,
    OUT_OF_TIME,
    PROGRESS,
    STATUS,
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
    obs: Any = None
    actions: list[int] = field(default_factory=list)
    total_reward: float = 0.0


def seed_of(level: Bytes) -> int:
    return int.from_bytes(level.tobytes(), "little")


class GymEngine(Engine):
    state_size = SLOT + 1

    def __init__(
        self,
        name: str,
        make: Callable[[], Env],
        observations: Observations,
        actions: "spaces.Discrete[Any]",
        completed: Callable[[LastStep], bool],
    ) -> None:
        self._name, self._make, self._observations, self._completed = name, make, observations, completed
        self._first_action = int(actions.start)
        self._episodes: dict[int, _Episode] = {}
        self.observation_space, self.action_space = observations.space, spaces.Discrete(int(actions.n))

    def _begin(self, slot: int, level: Bytes) -> _Episode:
        env = self._episodes[slot].env if slot in self._episodes else self._make()
        self._episodes[slot] = _Episode(env, env.reset(seed=seed_of(level))[0])
        return self._episodes[slot]

    def _act(self, episode: _Episode, action: int) -> tuple[LastStep, bool]:
        episode.obs, reward, terminated, truncated, info = episode.env.step(self._first_action + action)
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
                last, truncated = self._act(self._episodes[slot], begin_step(state, actions[slot], sticky))
                rewards[slot] = last.reward
                if last.terminated or truncated:
                    state[STATUS] = LOST if last.terminated else OUT_OF_TIME
                end_step(state, time_limit)
                if state[STATUS] and self._completed(last):
                    state[STATUS], state[PROGRESS] = WON, 1

    def observe(self, levels: Bytes, states: Ints, slots: Ints, out: Array) -> None:
        try:
            for slot in slots.tolist():
                out[slot] = self._observations(self._episodes[slot].obs)
        except (LookupError, TypeError, ValueError) as error:
            raise F3Error(f"{self._name} gave an observation outside its space ({error}).") from error

    def within_space(self, slot: int, obs: Array) -> bool:
        return self._episodes[slot].env.observation_space.contains(self._episodes[slot].obs)

    def histories(self, slots: Ints) -> list[list[int]]:
        return [list(self._episodes[slot].actions) for slot in slots.tolist()]

    def replay(self, levels: Bytes, states: Ints, slots: Ints, histories: Sequence[Sequence[int]]) -> None:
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
