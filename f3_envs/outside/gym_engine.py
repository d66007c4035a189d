"""Gymnasium envs behind the engine's interface."""

import functools
import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from f3_envs.arrays import Array, Bools, Bytes, Doubles, Ints
from f3_envs.errors import F3Error, blame
from f3_envs.game import Engine, Level, Unsolved
from f3_envs.outside.hosted import Start, Transition
from f3_envs.outside.hosts import Hosts
from f3_envs.outside.making import Maker
from f3_envs.outside.observations import Noise, Observations
from f3_envs.runtime import batches
from f3_envs.runtime.actions import allows, mask_size
from f3_envs.runtime.episode import (
    GAME_STREAM,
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
from f3_envs.runtime.jit import kernel

SLOT = HEADER  # a row says whose it is, since `render` is given no more than the row
TIME_LIMIT = 10_000  # in training, for an env that declares none
LONGEST = 200_000  # steps of such an env's scored episode. One more is an error
_ENDLESS = 2**62


@kernel
def _begin_steps(states: Ints, slots: Ints, sticky: int) -> Bools:
    """Whether each slot's last action sticks."""
    repeats = np.empty(len(slots), np.bool_)
    for k, slot in enumerate(slots):
        fresh = NO_ACTION - 1 - states[slot, STEPS]  # stands for this action, and for no earlier one
        repeats[k] = begin_step(states[slot], fresh, sticky) != fresh
    return repeats


class LastStep(NamedTuple):
    """How an episode ended."""

    reward: float
    terminated: bool  # False if it was truncated
    info: dict[str, Any]
    total_reward: float


@dataclass
class _Episode:
    last: Transition
    actions: list[Any] = field(default_factory=list)  # after sticking, and before any delay
    total_reward: float = 0.0
    score: float | None = None  # so far, where that is not the sum of the rewards
    succeeded: bool | None = None  # at any step so far; None while the env has not said
    mask: Bools | None = None  # if it was asked for since the last step


@dataclass(eq=False)
class GymEngine(Engine):
    maker: Maker
    start_of: Callable[[int, int], Start]  # from a level's seed and an episode's
    saw: Callable[[Start, Any], None]  # is told of each first observation
    observations: Observations
    actions: Any
    completed: Callable[[LastStep], bool] | str | None
    score_key: str | None  # of the number in `info` that is an episode's score
    own_limit: int | None
    flatten: bool
    noise: Noise
    noise_scale: float
    delay: int

    state_size = SLOT + 1

    def __post_init__(self) -> None:
        self._limit_is_raised = False
        self._episodes: dict[int, _Episode] = {}
        self._hosts = Hosts(self.maker, self.start_of(0, 0), 1)
        self.observation_space = self.observations.space if self.flatten else self.observations.given
        self._is_discrete = isinstance(self.actions, spaces.Discrete)
        self.action_space = spaces.Discrete(int(self.actions.n)) if self._is_discrete else self.actions

    @property
    def time_limit(self) -> int:  # type: ignore[override]
        return self.own_limit or (TIME_LIMIT if self.training else _ENDLESS)

    @functools.cached_property
    def _score_key(self) -> str | None:
        return None if self.training else self.score_key

    def configure(self, time_limit: int, threads: int) -> None:
        self._limit_is_raised = time_limit > (self.own_limit or time_limit)
        raised = time_limit if self._limit_is_raised else None
        maker = replace(self.maker, time_limit=raised, training=self.training)
        self._hosts = Hosts(maker, self.start_of(0, 0), threads)

    def _begin(self, levels: Bytes, states: Ints, slots: list[int]) -> None:
        seeds = [(levels[k].view("<i8").item(), states.item(k, GAME_STREAM) % 2**32) for k in slots]
        starts = [self.start_of(level, episode) for level, episode in seeds]
        steps = self._hosts.run("reset", [(k, (start,)) for k, start in zip(slots, starts, strict=True)])
        for slot, start, step in zip(slots, starts, steps, strict=True):
            self._episodes[slot], states[slot, SLOT] = _Episode(step), slot
            self.saw(start, step.obs)

    def _due(self, chosen: list[Any]) -> int:
        """Until a delay has passed, the first action stands."""
        return max(len(chosen) - 1 - self.delay, 0)

    def _act(self, slots: list[int], episodes: list[_Episode]) -> list[float]:
        """What each step adds to the return."""
        due = [e.actions[self._due(e.actions) if self.delay else -1] for e in episodes]
        steps = self._hosts.run("step", list(zip(slots, zip(due), strict=True)))
        return list(map(self._count, episodes, steps))

    def _count(self, episode: _Episode, step: Transition) -> float:
        episode.last, episode.mask, gain = step, None, step.reward
        if (
            step.info
            and (key := self.completed if isinstance(self.completed, str) else "success") in step.info
        ):
            episode.succeeded = episode.succeeded or bool(step.info[key])
        if self._score_key or step.points is not None:
            gain = self._gain_in_score(episode, step)
        episode.total_reward += gain
        return gain

    def _gain_in_score(self, episode: _Episode, step: Transition) -> float:
        before = episode.score or 0.0
        if not self._score_key:
            episode.score = step.points
        elif self._score_key in step.info:
            with blame(f"Reading {self.maker.name}'s info[{self._score_key!r}] as one number"):
                episode.score = float(np.asarray(step.info[self._score_key]).item())
        if not math.isfinite(gain := (episode.score or 0.0) - before):
            raise F3Error(f"{self.maker.name} gave the score {episode.score}. Scores must be finite.")
        return gain

    def reset(self, levels: Bytes, states: Ints, slots: Ints, seeds: Ints) -> None:
        for slot, seed in zip(slots.tolist(), seeds.tolist(), strict=True):
            begin_episode(states[slot], seed)
        self._begin(levels, states, slots.tolist())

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
        playing, repeats = slots.tolist(), _begin_steps(states, slots, sticky).tolist()
        episodes = [self._episodes[slot] for slot in playing]
        given = actions[slots].tolist() if self._is_discrete else actions[slots]
        for episode, action, sticks in zip(episodes, given, repeats, strict=True):
            chosen, mask = episode.actions, episode.mask
            chosen.append(chosen[-1] if sticks and chosen else action)
            if mask is not None and not allows(self.action_space, mask, chosen[due := self._due(chosen)]):
                chosen[due] = action  # no sticking or delay forces an action that is masked
        rewards[slots] = self._act(playing, episodes)
        for slot, episode in zip(playing, episodes, strict=True):
            if episode.last.terminated or episode.last.truncated or len(episode.actions) >= time_limit:
                self._end(episode, states[slot], time_limit)
            elif time_limit == _ENDLESS and len(episode.actions) >= LONGEST:
                raise F3Error(
                    f"An episode of {self.maker.name} has not ended after {LONGEST:,} steps. Say how long an "
                    "episode is with the env option time_limit, or with Gymnasium's TimeLimit wrapper."
                )

    def _end(self, episode: _Episode, state: Ints, time_limit: int) -> None:
        step, name = episode.last, self.maker.name
        if step.ended:
            state[STATUS] = LOST if step.terminated else OUT_OF_TIME
        elif self.own_limit is None and time_limit == TIME_LIMIT:
            warnings.warn(
                f"{name} declares no time limit, so training cuts an episode after {TIME_LIMIT:,} "
                "steps. Selection and scoring play whole episodes, unless the env option time_limit is set.",
                stacklevel=1,
            )
        if self._limit_is_raised and step.truncated and len(episode.actions) == self.own_limit:
            warnings.warn(
                f"{name} ends its episodes itself, so time_limit cannot lengthen them.", stacklevel=1
            )
        end_step(state, time_limit)
        if self._score_key and episode.score is None:
            raise self._never_reported(self._score_key, step)
        if self._is_completed(episode):
            state[STATUS], state[PROGRESS] = WON, 1

    def _never_reported(self, key: str, last: Transition) -> F3Error:
        return F3Error(
            f"{self.maker.name} is scored by info[{key!r}], and an episode never reported it. "
            f"Its last info has: {', '.join(map(str, last.info)) or 'nothing'}."
        )

    def _is_completed(self, episode: _Episode) -> bool:
        step = episode.last
        if callable(self.completed):
            last = LastStep(step.reward, step.terminated, step.info, episode.total_reward)
            with blame(f"{self.maker.name}'s completed()"):
                return bool(self.completed(last))
        if self.completed and episode.succeeded is None:
            raise self._never_reported(self.completed, step)
        if self.completed is None and "is_success" in step.info:
            return bool(step.info["is_success"])
        if self.completed is None and episode.succeeded is None:
            return step.terminated and step.reward > 0
        return bool(episode.succeeded)

    def own_rewards(self, slots: Ints, rewards: Doubles) -> Doubles:
        return np.array([self._episodes[slot].last.reward for slot in slots.tolist()])

    def observe(self, levels: Bytes, states: Ints, slots: Ints, out: Array) -> None:
        for slot in slots.tolist():
            obs = self._episodes[slot].last.obs
            if self.noise_scale:
                rng = np.random.default_rng(states[slot, [GAME_STREAM, STEPS]].astype(np.uint64))
                obs = self.noise(obs, self.noise_scale, rng)
            if self.flatten:
                out[slot] = self.observations(obs)
            else:
                batches.each_part(lambda part, value, slot=slot: part.__setitem__(slot, value), out, obs)

    def misfit(self, slot: int, obs: Array) -> str:
        return self.observations.misfit(self._episodes[slot].last.obs)

    def own_info(self, slot: int) -> dict[str, Any]:
        """Without `episode`, which Gymnasium's wrapper for statistics refuses to find there."""
        info = self._episodes[slot].last.info if slot in self._episodes else {}
        return {key: value for key, value in info.items() if key != "episode"} if info else {}

    def action_masks(self, levels: Bytes, states: Ints) -> Bools:
        masks, slots = np.ones((len(states), mask_size(self.action_space)), bool), list(self._episodes)
        for slot, own in zip(slots, self._hosts.run("mask", [(slot, ()) for slot in slots]), strict=True):
            if own is not None and own.shape != masks.shape[1:]:
                raise F3Error(
                    f"{self.maker.name} gave a mask of {own.size} values, for {masks.shape[1]} choices."
                )
            masks[slot], self._episodes[slot].mask = True if own is None else own, own
        return masks

    def histories(self, slots: Ints) -> list[Array]:
        return [np.array(self._episodes[slot].actions) for slot in slots.tolist()]

    def replay(self, levels: Bytes, states: Ints, slots: Ints, histories: Sequence[Any]) -> None:
        self._begin(levels, states, slots.tolist())
        for slot, actions in zip(slots.tolist(), histories, strict=True):
            for action in actions:
                (episode := self._episodes[slot]).actions.append(action)
                self._act([slot], [episode])
                if episode.last.ended and not states[slot, STATUS]:  # it strayed from its seed
                    self._begin(levels, states, [slot])
                    states[slot, STEPS] = 0
                    break

    def render(self, level: Bytes, state: Ints) -> Bytes:
        picture: Bytes = self._hosts.run("picture", [(int(state[SLOT]), ())])[0]
        return picture

    def overview(self, level: Level) -> Bytes:
        states, first = np.zeros((1, self.state_size), np.int64), np.zeros(1, np.int64)
        self.reset(level.data[None], states, first, first)
        return self.render(level.data, states[0])

    def solve(self, level: Level) -> Sequence[int]:
        raise Unsolved(f"{self.maker.name} does not run on our engine, so it has no solver.")

    def close(self) -> None:
        self._hosts.close()
        self._episodes.clear()
