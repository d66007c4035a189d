"""One of a user's envs, kept apart from the others and from the agent."""

import contextlib
import inspect
import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from f3_envs import randomness
from f3_envs.arrays import Bools, Bytes
from f3_envs.errors import F3Error
from f3_envs.outside.making import PICTURES, Maker
from f3_envs.runtime.actions import random_action

_NEW_API = "Gymnasium's guide to migration from the old Gym has the changes."
_AS_THEY_ARE = contextlib.nullcontext()


class Start(NamedTuple):
    """The arguments of a reset."""

    seed: int
    options: Mapping[str, Any] | None = None


class Turn(NamedTuple):
    """What a reset or a step gave."""

    obs: Any
    reward: float
    terminated: bool
    truncated: bool
    info: dict[str, Any]

    @property
    def ended(self) -> bool:
        return self.terminated or self.truncated


class Hosted:
    """It takes Discrete actions numbered from 0, as agents give them."""

    def __init__(self, maker: Maker, drawing: bool = False) -> None:
        self._maker, self._drawing = maker, drawing
        self._start: Start | None = None
        self._actions: list[Any] = []
        self._renew()

    def _renew(self) -> None:
        with self._generators(0):
            self.env = self._maker(self._drawing)
        space = self.env.action_space
        self._first_action = int(space.start) if isinstance(space, spaces.Discrete) else None

    def _generators(self, seed: int | None = None) -> contextlib.AbstractContextManager[None]:
        return self._own_generators(seed) if self._maker.uses_global_generators else _AS_THEY_ARE

    @contextlib.contextmanager
    def _own_generators(self, seed: int | None) -> Iterator[None]:
        """For a while, the process's generators are this episode's."""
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

    def reset(self, start: Start) -> Turn:
        if self._start and self._maker.remembers:
            self.close()
            self._renew()
        if self._start is None:
            self._check_reset_takes(start)
        self._start, self._actions = start, []
        with self._generators(start.seed):
            options = {} if start.options is None else {"options": dict(start.options)}
            given = self.env.reset(seed=start.seed, **options)
        if not (isinstance(given, tuple) and len(given) == 2 and isinstance(given[1], dict)):
            raise F3Error(f"{self._maker.name}'s reset() must return (observation, info). {_NEW_API}")
        self._turn = Turn(given[0], 0.0, False, False, given[1])
        return self._turn

    def _check_reset_takes(self, start: Start) -> None:
        needed = ["seed"] if start.options is None else ["seed", "options"]
        try:
            inspect.signature(self.env.unwrapped.reset).bind_partial(**dict.fromkeys(needed))
        except TypeError:
            raise F3Error(
                f"{self._maker.name}'s reset() must take the keywords seed and options. {_NEW_API}"
            ) from None

    def step(self, action: Any) -> Turn:
        self._actions.append(action)
        first = self._first_action
        own = np.array(action, self.env.action_space.dtype) if first is None else first + int(action)
        if self._maker.uses_global_generators:
            with self._generators():
                given = self.env.step(own)
        else:
            given = self.env.step(own)
        if len(given) != 5:
            raise F3Error(
                f"{self._maker.name}'s step() must return (observation, reward, terminated, truncated, info), "
                f"not {len(given)} values. {_NEW_API}"
            )
        obs, reward, terminated, truncated, info = given
        reward = reward.item() if isinstance(reward, np.ndarray) else float(reward)
        if not math.isfinite(reward):
            raise F3Error(f"{self._maker.name} gave the reward {reward}. Rewards must be finite.")
        self._turn = Turn(obs, reward, bool(terminated), bool(truncated), info)
        return self._turn

    def reseed(self, seed: int) -> None:
        """From here on, chance goes as in any other episode that was given this seed."""
        self.env.unwrapped.np_random = np.random.default_rng(seed)
        with self._generators(seed):
            pass

    def mask(self) -> Bools | None:
        """As sb3-contrib asks for it, or as Gymnasium's own envs give it."""
        env = self.env
        has_method = env.has_wrapper_attr("action_masks")
        mask = env.get_wrapper_attr("action_masks")() if has_method else self._turn.info.get("action_mask")
        return None if mask is None else np.concatenate(list(mask), axis=None).astype(bool)

    def random_action(self, rng: np.random.Generator) -> Any:
        space = self.env.action_space
        return random_action(space, rng, None if isinstance(space, spaces.Box) else self.mask())

    def picture(self) -> Bytes:
        """The first call replays the episode in an env that draws, which then takes this one's place."""
        if self.env.render_mode != PICTURES:
            if PICTURES not in self.env.metadata.get("render_modes", ()):
                raise F3Error(f"{self._maker.name} draws no pictures. Give it the render mode {PICTURES!r}.")
            start, actions, self._start, self._drawing = self._start, self._actions, None, True
            assert start is not None
            self.close()
            self._renew()
            self.reset(start)
            for action in actions:
                self.step(action)
        return np.asarray(self.frame(), np.uint8)

    def frame(self) -> Any:
        with self._generators():
            return self.env.render()

    def close(self) -> None:
        self.env.close()
