"""Any Gymnasium env as a game. A world is a reset seed, known by its fingerprint."""

import difflib
import functools
import hashlib
import itertools
import logging
import numbers
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from f3_envs.errors import F3Error, blame, unknown
from f3_envs.game import NO_TIERS, Game, Level, Metric, Preset
from f3_envs.outside.gym_engine import Env, GymEngine, LastStep, own_action, own_mask
from f3_envs.outside.headline import MAX_STEPS, Headline, Outcome, from_play
from f3_envs.outside.observations import NUMERIC, Observations
from f3_envs.registry import GYM_PREFIX
from f3_envs.runtime.actions import random_action
from f3_envs.sources import import_location

MAX_ACTIONS = 4096
TIME_LIMIT = 10_000  # for an env that declares none
SEEDS_TRIED = 8  # to tell whether an env follows its seed

_notice = logging.getLogger(__name__).warning


def _succeeded(last: LastStep) -> bool:
    return bool(last.info.get("is_success", last.terminated and last.reward > 0))


def _first_sight(env: Env, obs: Any) -> Any:
    return obs, env.render() if env.render_mode == "rgb_array" else None


def _content(value: Any) -> bytes:
    """Equal for equal values, in any process."""
    if isinstance(value, Mapping):
        return _content(sorted(value.items(), key=lambda item: str(item[0])))
    if isinstance(value, set | frozenset):
        return b"{%b}" % b",".join(sorted(map(_content, value)))
    if isinstance(value, list | tuple):
        return b"[%b]" % b",".join(map(_content, value))
    if isinstance(value, np.ndarray | np.generic | numbers.Number) and np.asarray(value).dtype != object:
        return repr(np.asarray(value).shape).encode() + np.asarray(value).tobytes()
    if value is None or isinstance(value, str | bytes | int):
        return repr(value).encode()
    raise F3Error(
        f"A fingerprint is made of numbers, text, arrays, lists and dicts, not of a {type(value).__name__}."
    )


class GymGame(Game):
    """`make()` returns a new env.

    `completed(last)` says whether an episode was completed, from its last step's `reward`, `terminated`, `info`
    and `total_reward`. `fingerprint(env, obs)` gives, just after a reset, what tells one level from another.
    """

    compiled = False
    tiers = (NO_TIERS,)
    level_size = 8  # the seed
    detail = "return"
    interface: Mapping[str, Any] = {"flatten": True}
    presets: Mapping[str, Preset] = {
        "single": Preset((1,)),
        "generalization": Preset((10,), (5,)),
        "procedural": Preset((10_000,), (36,)),
    }

    def __init__(
        self,
        make: Callable[[], Env],
        name: str,
        *,
        completed: Callable[[LastStep], bool] | None = None,
        fingerprint: Callable[[Env, Any], Any] | None = None,
        headline: Metric | None = None,
    ) -> None:
        if not callable(make):
            raise F3Error(f"GymGame takes a function that returns a new env, not a {type(make).__name__}.")
        if headline not in (None, "return", "completion"):
            raise unknown("headline", headline, ["return", "completion"])
        self.name, self._make = name, make
        self._told = headline and Headline(headline, "the game says so")
        if completed and not headline:
            self._told = Headline("completion", "the game says what counts as completed")
        self._completed, self._fingerprint = completed or _succeeded, fingerprint or _first_sight

    def _new_env(self) -> Env:
        with blame(f"Making {self.name}"):
            env = self._make()
        if not isinstance(env, gymnasium.Env):
            raise F3Error(f"{self.name} must make one gymnasium.Env, not a {type(env).__name__}.")
        if "rgb_array" in env.metadata.get("render_modes", ()):
            env.unwrapped.render_mode = "rgb_array"
        return env

    @functools.cached_property
    def _env(self) -> Env:
        """For its spaces, and for fingerprints."""
        env = self._new_env()
        actions = env.action_space
        if not isinstance(actions, NUMERIC) or spaces.flatdim(actions) > MAX_ACTIONS:
            raise F3Error(
                f"{self.name} has the action space {actions}. The suite plays Discrete, Box, MultiDiscrete and "
                f"MultiBinary actions, of up to {MAX_ACTIONS:,} choices or numbers. Convert them with a wrapper."
            )
        if self._new_env().unwrapped is env.unwrapped:
            raise F3Error(
                f"{self.name} makes the same env each time. Episodes run side by side, so make a new one."
            )
        return env

    @functools.cached_property
    def _observations(self) -> Observations:
        found = Observations(self.name, self._env.observation_space)
        if found.left_out:
            _notice(
                "%s: agents are not shown the text in its observations (%s).",
                self.name,
                ", ".join(found.left_out),
            )
        return found

    def _random_play(self) -> Iterator[Outcome]:
        env, rng = self._env, np.random.default_rng(0)
        for seed in itertools.count():
            info, paid, reports = env.reset(seed=seed)[1], False, False
            for step in range(1, min(self.time_limit, MAX_STEPS) + 1):  # noqa: B007
                mask = None if isinstance(env.action_space, spaces.Box) else own_mask(env, info)
                action = own_action(env.action_space, random_action(env.action_space, rng, mask))
                _, reward, terminated, truncated, info = env.step(action)
                paid, reports = paid or bool(reward and not terminated), reports or "is_success" in info
                if terminated or truncated:
                    break
            yield Outcome(step, paid, float(reward), reports)

    @functools.cached_property
    def _headline(self) -> Headline:
        is_minigrid = any(kind.__name__ == "MiniGridEnv" for kind in type(self._env.unwrapped).__mro__)
        with blame(f"The env {self.name}"):
            return self._told or from_play(self._random_play(), is_minigrid)

    @property
    def headline(self) -> Metric:  # type: ignore[override]
        return self._headline.metric

    @property
    def headline_reason(self) -> str:  # type: ignore[override]
        return self._headline.reason

    @property
    def selects_by(self) -> tuple[Metric, ...]:  # type: ignore[override]
        by_return = self.headline == "return" or self._headline.paid_for_wins
        return ("return", "completed") if by_return else ("completed", "return")

    @property
    def reward_threshold(self) -> float | None:  # type: ignore[override]
        threshold = getattr(self._env.spec, "reward_threshold", None)
        return None if threshold is None else float(threshold)

    @property
    def discrete_actions(self) -> bool:  # type: ignore[override]
        return isinstance(self._env.action_space, spaces.Discrete)

    @functools.cached_property
    def time_limit(self) -> int:  # type: ignore[override]
        return getattr(self._env.spec, "max_episode_steps", None) or TIME_LIMIT

    @functools.cached_property
    def render_fps(self) -> int:  # type: ignore[override]
        return int(self._env.metadata.get("render_fps") or Game.render_fps)

    @functools.cached_property
    def follows_seed(self) -> bool:  # type: ignore[override]
        seeds, other = range(SEEDS_TRIED), self._new_env()
        again = [self._digest(other, seed) for seed in reversed(seeds)]
        if [self._digest(self._env, seed) for seed in seeds] == again[::-1]:
            return True
        _notice(
            "%s does not follow its seed: two resets with one seed gave different levels, so no world can be called "
            "unseen. In reset(), call super().reset(seed=seed) and draw from self.np_random only.",
            self.name,
        )
        return False

    def _digest(self, env: Env, seed: int) -> str:
        with blame(f"The env {self.name}"):
            obs, _ = env.reset(seed=seed)
            return hashlib.blake2b(_content(self._fingerprint(env, obs)), digest_size=16).hexdigest()

    def engine(self, flatten: object = True, **options: object) -> GymEngine:
        for option in options:
            raise F3Error(
                f"{self.name} does not run on our engine, so it has no option {option!r}: only sticky and time_limit. "
                "To pass arguments to the env, make it in a GymGame."
            )
        actions: Any = self._env.action_space
        return GymEngine(
            self.name, self._new_env, self._observations, actions, self._completed, bool(flatten)
        )

    def draw(self, tier: str, seed: int) -> Level:
        return Level(np.array([seed], "<i8").view(np.uint8), self._digest(self._env, seed), tier)

    def prove(self, level: Level) -> None:
        return None

    def authored(self, name: str) -> Level:
        raise unknown(f"{self.name} world", name, ())

    def parse(self, text: str, source: str) -> list[Level | F3Error]:
        raise F3Error(f"{self.name} reads no level files. Its worlds are seeds, named as in train/0..9.")

    def format(self, level: Level) -> str:
        raise F3Error(f"{self.name} has no level text. Its worlds are seeds; export one as a .png to see it.")


class RegisteredGame(GymGame):
    """The env that Gymnasium knows as `ID`, or as `MODULE:ID` once that module is imported."""

    def __init__(self, name: str) -> None:
        location, _, env_id = name.rpartition(":")
        with blame(f"Importing {location}"):
            self._modules = [import_location(location).__name__] if location else []
        if env_id not in gymnasium.registry:
            near = difflib.get_close_matches(env_id, gymnasium.registry, n=1, cutoff=0.8)
            fix = (
                f"Did you mean {near[0]!r}?"
                if near
                else f"Name the module that registers it: {GYM_PREFIX}MODULE:{env_id}."
            )
            raise F3Error(f"Gymnasium knows no env {env_id!r}. {fix}")
        super().__init__(functools.partial(gymnasium.make, env_id, disable_env_checker=True), env_id)

    @property
    def own_id(self) -> str:
        return GYM_PREFIX + self.name

    def modules(self) -> list[str]:
        return [*self._modules, type(self._env.unwrapped).__module__]
