"""One of a user's envs, kept apart from the others and from the agent."""

import contextlib
import inspect
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from gymnasium import spaces

from f3_envs import randomness
from f3_envs.arrays import Bools, Bytes
from f3_envs.errors import F3Error
from f3_envs.outside.making import PICTURES, Env, Maker
from f3_envs.outside.whole_games import LIVES, WholeGame, for_scoring, named_layers
from f3_envs.runtime.actions import random_action

T = TypeVar("T")

ENV_ARGS = "env_args"  # among a level's options: the arguments for the env's constructor

_NEW_API = "Gymnasium's guide to migration from the old Gym has the changes."


class Start(NamedTuple):
    """How an episode begins."""

    seed: int
    options: Mapping[str, Any] | None = None
    level: int | None = None  # which of the listed levels it is, if it needs an env of its own

    @property
    def env_args(self) -> dict[str, Any]:
        return dict((self.options or {}).get(ENV_ARGS, {}))

    @property
    def keywords(self) -> dict[str, Any]:
        options = self.options and {key: value for key, value in self.options.items() if key != ENV_ARGS}
        return {"seed": self.seed} | ({"options": options} if options else {})


class Transition(NamedTuple):
    """What a reset or a step gave."""

    obs: Any
    reward: float
    terminated: bool
    truncated: bool
    info: dict[str, Any]
    points: float | None = None  # the game's raw score so far, where wrappers clip it

    @property
    def ended(self) -> bool:
        return self.terminated or self.truncated


def _has_nan(obs: Any) -> bool:
    if isinstance(obs, (dict, tuple)):
        return any(map(_has_nan, obs.values() if isinstance(obs, dict) else obs))
    values = np.asarray(obs)  # `argmax` stops at a NaN, and takes a tenth of the time of `isnan` and `any`
    return values.dtype.kind == "f" and values.size > 0 and math.isnan(values.item(values.argmax()))


class Hosted:
    """It takes Discrete actions numbered from 0, as agents give them. Its env is made when an episode needs one."""

    env: Env
    _holder: ClassVar["Hosted | None"] = None  # of this process's one exclusive env

    def __init__(self, maker: Maker, drawing: bool = False) -> None:
        self._maker, self._drawing = maker, drawing
        self._start: Start | None = None  # None while it has no env
        self._actions: list[Any] = []

    @staticmethod
    def make_way() -> None:
        """Close the exclusive env that this process holds. Its holder makes another at its next reset."""
        if Hosted._holder:
            Hosted._holder.close()

    def open(self, start: Start) -> Env:
        """A new env for this level."""
        maker = self._maker
        self.close()
        if maker.exclusive:
            self.make_way()
            Hosted._holder = self
        make = replace(maker, arguments={**maker.arguments, **start.env_args})
        self.env = self._own_chance(make, 0)(self._drawing)
        self._start, self._last = start, Transition(None, 0.0, False, False, {})
        self._lives, space = named_layers(self.env, LIVES), self.env.action_space
        self._played = self.env if maker.training else for_scoring(self.env)
        self._first_action = space.start if isinstance(space, spaces.Discrete) else None
        return self.env

    def _own_chance(self, call: Callable[..., T], seed: int | None = None) -> Callable[..., T]:
        """During this call the process's generators are the episode's, if the env uses them."""
        return self._generators(seed)(call) if self._maker.uses_global_generators else call

    @contextlib.contextmanager
    def _generators(self, seed: int | None) -> Iterator[None]:
        outer = randomness.capture()
        if seed is None:
            randomness.restore(self._saved)
        else:
            randomness.seed_all(seed)
        try:
            yield
        finally:
            self._saved: dict[str, Any] = randomness.capture()
            randomness.restore(outer)

    def reset(self, start: Start) -> Transition:
        if self._start is None or self._maker.remembers or start.level != self._start.level:
            self.open(start)
            self._check_reset_takes(start)
        self._start, self._actions = start, []
        for lives in self._lives:  # only training goes on with the game's next life
            if not (self._maker.training and self._last.terminated):
                lives.was_real_done = True
        given = self._own_chance(self._played.reset, start.seed)(**start.keywords)
        if not (isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], dict)):
            raise F3Error(f"{self._maker.name}'s reset() must return (observation, info). {_NEW_API}")
        return self._checked(Transition(given[0], 0.0, False, False, given[1]))

    def _checked(self, step: Transition) -> Transition:
        if _has_nan(step.obs):
            assert self._start
            raise F3Error(
                f"The env {self._maker.name} gave NaN in its observation, at step {len(self._actions):,} of the "
                f"episode with the seed {self._start.seed}. Fix the env, or replace NaN in a wrapper."
            )
        self._last = step
        return step

    def _check_reset_takes(self, start: Start) -> None:
        try:
            inspect.signature(self.env.unwrapped.reset).bind_partial(**start.keywords)
        except TypeError:
            raise F3Error(
                f"{self._maker.name}'s reset() must take the keywords seed and options. {_NEW_API}"
            ) from None

    def step(self, action: Any) -> Transition:
        self._actions.append(action)
        first = self._first_action
        own = np.array(action, self.env.action_space.dtype) if first is None else first + int(action)
        given = self._own_chance(self._played.step)(own)
        if len(given) != 5:
            raise F3Error(
                f"{self._maker.name}'s step() must return (observation, reward, terminated, truncated, info), "
                f"not {len(given)} values. {_NEW_API}"
            )
        obs, reward, terminated, truncated, info = given
        reward = reward.item() if isinstance(reward, np.ndarray) else float(reward)
        if not math.isfinite(reward):
            raise F3Error(f"{self._maker.name} gave the reward {reward}. Rewards must be finite.")
        points = self._played.points if isinstance(self._played, WholeGame) else None
        return self._checked(Transition(obs, reward, bool(terminated), bool(truncated), info, points))

    def reseed(self, seed: int) -> None:
        """From here on, chance goes as in any other episode that was given this seed."""
        self.env.unwrapped.np_random = np.random.default_rng(seed)
        self._own_chance(lambda: None, seed)()

    def mask(self) -> Bools | None:
        """As sb3-contrib asks for it, or as Gymnasium's own envs give it."""
        env = self.env
        has_method = env.has_wrapper_attr("action_masks")
        mask = env.get_wrapper_attr("action_masks")() if has_method else self._last.info.get("action_mask")
        if mask is None:
            return None
        flat, space = np.concatenate(list(mask), axis=None), env.action_space
        if not has_method and isinstance(space, spaces.MultiBinary) and flat.size == spaces.flatdim(space):
            return np.stack([flat != 1, flat != 0], axis=1).ravel()  # 0 and 1 force a value, and 2 is free
        return flat.astype(bool)

    def random_action(self, rng: np.random.Generator) -> Any:
        space = self.env.action_space
        return random_action(space, rng, None if isinstance(space, spaces.Box) else self.mask())

    def picture(self) -> Bytes:
        """The first call replays the episode in an env that draws, which then takes this one's place."""
        if self.env.render_mode != PICTURES:
            if PICTURES not in self.env.metadata.get("render_modes", ()):
                raise F3Error(f"{self._maker.name} draws no pictures. Give it the render mode {PICTURES!r}.")
            start, actions, self._drawing = self._start, self._actions, True
            assert start is not None
            self.close()
            self.reset(start)
            for action in actions:
                self.step(action)
        return np.asarray(self.frame(), np.uint8)

    def frame(self) -> Any:
        return self._own_chance(self.env.render)()

    def close(self) -> None:
        if self._start:
            self._start = None
            self.env.close()
