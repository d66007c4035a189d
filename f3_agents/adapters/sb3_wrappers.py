"""What the wrappers that a Stable-Baselines3 model trained through do to observations, without their envs."""

import copy
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol, Self

import gymnasium
import numpy as np
from gymnasium import wrappers
from stable_baselines3.common import vec_env
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.running_mean_std import RunningMeanStd

from f3_agents.storage.wrappers import needs_saving
from f3_envs.arrays import Array, Bools
from f3_envs.errors import F3Error

WHOLE = ""  # the key of an observation that is no Dict
NO_CLIP = 1e30  # JSON has no infinity

_LEAVE_OBSERVATIONS = (vec_env.VecMonitor, vec_env.VecCheckNan, vec_env.VecVideoRecorder)
_LEAVE_THE_TASK = (
    Monitor,
    gymnasium.RewardWrapper,
    wrappers.NormalizeReward,
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.RecordVideo,
    wrappers.RenderCollection,
    wrappers.HumanRendering,
    wrappers.TimeLimit,
)


class Step(Protocol):
    def __call__(self, key: str, obs: Array, starts: Bools) -> Array:
        """On one key's part of a batch."""


def by_key(value: Any) -> dict[str, Any]:
    return dict(value) if isinstance(value, dict) else {WHOLE: value}


@dataclass
class Stack:
    frames: int
    axes: dict[str, int]
    _kept: dict[str, list[Array]] = field(default_factory=dict)

    @classmethod
    def of(cls, wrapper: vec_env.VecFrameStack) -> Self:
        parts = by_key(getattr(wrapper.stacked_obs, "sub_stacked_observations", wrapper.stacked_obs))
        return cls(wrapper.stacked_obs.n_stack, {k: 1 if v.channels_first else -1 for k, v in parts.items()})

    def __call__(self, key: str, obs: Array, starts: Bools) -> Array:
        if starts.all() or key not in self._kept:
            self._kept[key] = [np.zeros_like(obs) for _ in range(self.frames)]
        for frame in self._kept[key]:
            frame[starts] = 0
        self._kept[key] = [*self._kept[key][1:], obs.copy()]
        return np.concatenate(self._kept[key], self.axes[key])


@dataclass
class Normalise:
    observations: dict[str, RunningMeanStd]
    returns: RunningMeanStd | None
    clip: float
    epsilon: float

    @classmethod
    def of(cls, wrapper: vec_env.VecNormalize) -> Self:
        """It shares the wrapper's statistics."""
        observations = by_key(wrapper.obs_rms) if wrapper.norm_obs else {}
        returns = wrapper.ret_rms if wrapper.norm_reward else None
        return cls(observations, returns, min(float(wrapper.clip_obs), NO_CLIP), float(wrapper.epsilon))

    def __call__(self, key: str, obs: Array, starts: Bools) -> Array:
        if (own := self.observations.get(key)) is None:
            return obs
        scaled = (obs - own.mean) / np.sqrt(own.var + self.epsilon)
        return np.asarray(np.clip(scaled, -self.clip, self.clip), np.float32)

    def named(self, for_training: bool) -> Iterator[tuple[str, RunningMeanStd, str]]:
        """Each array's name, its owner and its attribute. Without a count, the next batch would replace the rest."""
        owners = {f"normalise.{key}".removesuffix("."): own for key, own in self.observations.items()}
        if for_training and self.returns:
            owners["normalise_returns"] = self.returns
        for prefix, owner in owners.items():
            yield from (
                (f"{prefix}.{part}", owner, part) for part in ("mean", "var", "count")[: 2 + for_training]
            )


@dataclass
class Transpose:
    keys: list[str]

    def __call__(self, key: str, obs: Array, starts: Bools) -> Array:
        return vec_env.VecTransposeImage.transpose_image(obs) if key in self.keys else obs


def _layers(env: Any) -> list[Any]:
    """Gymnasium's wrappers that may change what a policy meets, from the outermost."""
    if not isinstance(env, gymnasium.Wrapper):
        return []
    harmless = isinstance(env, _LEAVE_THE_TASK) or not needs_saving(env)
    return [env] * (not harmless) + _layers(env.env)


def _warn_of(name: str) -> None:
    warnings.warn(
        f"This model trains through {name}, which its policy does not carry. That is right only on an env with the "
        "same wrapper: make one with GymGame, and set `needs_saving = False` on the wrapper to say so.",
        stacklevel=1,
    )


def _inside(envs: Any) -> Iterator[Step]:
    """Wrappers round each single env. They belong to the env, but for statistics that were learned with the model."""
    if isinstance(envs, vec_env.SubprocVecEnv) and not envs.closed:
        if any(envs.env_is_wrapped(wrappers.NormalizeObservation)):
            raise F3Error("A NormalizeObservation in another process cannot be carried. Use VecNormalize.")
        for kind in (gymnasium.ObservationWrapper, gymnasium.ActionWrapper):
            if any(envs.env_is_wrapped(kind)):
                _warn_of(f"an {kind.__name__}")
    if not isinstance(envs, vec_env.DummyVecEnv):
        return
    for place, alike in enumerate(zip(*map(_layers, envs.envs), strict=False)):
        layer = alike[0]
        if isinstance(layer, wrappers.NormalizeObservation):
            if place:
                raise F3Error(
                    "This model trains through a NormalizeObservation inside other wrappers, where its statistics "
                    "cannot be carried. Make it the outermost, or use VecNormalize."
                )
            pooled = RunningMeanStd(0, layer.obs_rms.mean.shape)
            for each in alike:
                pooled.combine(each.obs_rms)
            yield Normalise({WHOLE: pooled}, None, NO_CLIP, layer.epsilon)
        elif layer.observation_space.shape == layer.env.observation_space.shape:  # or the model would refuse
            _warn_of(type(layer).__name__)


def steps_of(env: Any, normalise: vec_env.VecNormalize | None) -> Iterator[Step]:
    """From the innermost. `normalise` stands in for the env's own."""
    if not isinstance(env, vec_env.VecEnvWrapper):
        yield from _inside(env)
        return
    yield from steps_of(getattr(env, "venv", None), normalise)
    if isinstance(env, vec_env.VecNormalize):
        yield copy.deepcopy(Normalise.of(normalise or env))
    elif type(env) is vec_env.VecFrameStack:
        yield Stack.of(env)
    elif type(env) is vec_env.VecTransposeImage:
        yield from [] if env.skip else [Transpose(vars(env).get("image_space_keys", [WHOLE]))]
    elif isinstance(env, _LEAVE_OBSERVATIONS) or not needs_saving(env):
        return
    else:
        raise F3Error(
            f"This model trains through a {type(env).__name__}, which from_sb3() cannot carry into its policy. "
            "It carries VecFrameStack, VecTransposeImage and VecNormalize. Move the rest into the features extractor. "
            "If it changes no observation or action, or is for training only, set `needs_saving = False` on it."
        )
    vars(env)["needs_saving"] = False  # so that the contract knows that the policy carries it
