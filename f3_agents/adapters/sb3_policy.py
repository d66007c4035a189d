"""A Stable-Baselines3 model as a policy, with the observation wrappers that it was trained through."""

import copy
import functools
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

import gymnasium
import numpy as np
import torch
from gymnasium import spaces, wrappers
from stable_baselines3.common import distributions, vec_env
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.running_mean_std import RunningMeanStd
from stable_baselines3.common.vec_env import VecNormalize

from f3_agents.adapters.sampling import SlotSampler
from f3_agents.adapters.torch_policy import frozen_copy
from f3_agents.agents.interface import Arrays, Policy
from f3_agents.storage.wrappers import needs_saving
from f3_envs.arrays import Array, Bools, Ints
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
Step: TypeAlias = Callable[[str, Array, Bools], Array]  # given a key, its batch, and the slots that start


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
    def of(cls, wrapper: VecNormalize) -> Self:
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
            for part in ("mean", "var", "count") if for_training else ("mean", "var"):
                yield f"{prefix}.{part}", owner, part

    def arrays(self, for_training: bool) -> Arrays:
        return {name: np.array(getattr(owner, part)) for name, owner, part in self.named(for_training)}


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


def env_wrappers(envs: Any) -> list[str]:
    """The names of the wrappers round each single env. They belong to the env, so no policy carries them."""
    while isinstance(envs, vec_env.VecEnvWrapper):
        envs = vars(envs).get("venv")
    if isinstance(envs, vec_env.SubprocVecEnv) and not envs.closed and not envs.has_attr("needs_saving"):
        kinds = (gymnasium.ObservationWrapper, gymnasium.ActionWrapper)
        return [kind.__name__ for kind in kinds if any(envs.env_is_wrapped(kind))]
    return [
        type(layer).__name__
        for layer in (_layers(envs.envs[0]) if isinstance(envs, vec_env.DummyVecEnv) else ())
        if not isinstance(layer, wrappers.NormalizeObservation)
        if layer.observation_space.shape == layer.env.observation_space.shape  # or the model would refuse
    ]


def _inside(envs: Any) -> Iterator[Step]:
    """The statistics that a wrapper round each single env has learned with the model."""
    is_remote = isinstance(envs, vec_env.SubprocVecEnv) and not envs.closed
    if is_remote and any(envs.env_is_wrapped(wrappers.NormalizeObservation)):
        raise F3Error("A NormalizeObservation in another process cannot be saved. Use VecNormalize.")
    each_env = map(_layers, envs.envs) if isinstance(envs, vec_env.DummyVecEnv) else ()
    for place, alike in enumerate(zip(*each_env, strict=False)):
        if isinstance(layer := alike[0], wrappers.NormalizeObservation):
            if place:
                raise F3Error(
                    "This model trains through a NormalizeObservation inside other wrappers, where its statistics "
                    "cannot be saved. Make it the outermost, or use VecNormalize."
                )
            pooled = RunningMeanStd(0, layer.obs_rms.mean.shape)
            for each in alike:
                pooled.combine(each.obs_rms)
            yield Normalise({WHOLE: pooled}, None, NO_CLIP, layer.epsilon)


def steps_of(env: Any, normalise: VecNormalize | None) -> Iterator[Step]:
    """From the innermost. `normalise` stands in for the env's own."""
    if not isinstance(env, vec_env.VecEnvWrapper):
        yield from _inside(env)
        return
    yield from steps_of(getattr(env, "venv", None), normalise)
    if isinstance(env, VecNormalize):
        yield copy.deepcopy(Normalise.of(normalise or env))
    elif type(env) is vec_env.VecFrameStack:
        yield Stack.of(env)
    elif type(env) is vec_env.VecTransposeImage:
        yield from [] if env.skip else [Transpose(vars(env).get("image_space_keys", [WHOLE]))]
    elif isinstance(env, _LEAVE_OBSERVATIONS) or not needs_saving(env):
        return
    else:
        raise F3Error(
            f"This model trains through a {type(env).__name__}, and from_sb3() can save only VecFrameStack, "
            "VecTransposeImage and VecNormalize. Move the wrapper's work into the features extractor. If the wrapper "
            "changes no observation or action, or is for training only, set `needs_saving = False` on it."
        )
    vars(env)["needs_saving"] = False  # so that the contract knows that the policy carries it


def _steps(model: BaseAlgorithm, normalise: VecNormalize | None) -> list[Step]:
    steps = list(steps_of(model.env, normalise))
    if normalise is None or model.get_vec_normalize_env() is not None:
        return steps
    inner = [] if steps else steps_of(vars(normalise).get("venv"), None)
    vars(normalise)["needs_saving"] = False
    return [*inner, copy.deepcopy(Normalise.of(normalise)), *steps]


class SB3Policy(Policy):
    """`for_training` adds to its arrays the statistics that only further training needs."""

    def __init__(
        self,
        model: BaseAlgorithm,
        normalise: VecNormalize | None = None,
        deterministic: bool | None = None,
        for_training: bool = False,
    ) -> None:
        self.network, self.steps = frozen_copy(model.policy), _steps(model, normalise)
        self.env_wrappers = env_wrappers(model.env or (normalise and vars(normalise).get("venv")))
        self.predict: Any = self.network.predict
        self.takes_masks = "action_masks" in inspect.signature(self.predict).parameters
        # An on-policy algorithm's best choice can get stuck for good. A mean action only drops the noise.
        samples = isinstance(model, OnPolicyAlgorithm) and not isinstance(model.action_space, spaces.Box)
        self.deterministic = not samples if deterministic is None else deterministic
        self.algorithm, self.use_sde = type(model), model.use_sde
        self.policy_kwargs = dict(model.policy_kwargs)
        self.seed, self.num_timesteps = model.seed, model.num_timesteps
        self.returns = [float(episode["r"]) for episode in model.ep_info_buffer or ()]
        # An algorithm with a replay buffer keeps this observation whether or not it normalises.
        has_replay = isinstance(model, OffPolicyAlgorithm)
        self.was_normalised = model._last_original_obs is not None and not has_replay
        self._for_training = for_training
        self._memory: Any = None
        self._starting: set[int] = set()
        self._sampler = SlotSampler()
        self._masks: Callable[[], Bools] | None = None
        laws = [law for part in self.network.modules() if (law := getattr(part, "action_dist", None))]
        self.can_sample = bool(laws)
        for law in laws:
            law.sample = functools.partial(self._sample, law)
        if hasattr(self.network, "lstm_actor"):
            self.feedback = self._keep_memory

    def _keep_memory(self, slots: Ints, rewards: Array, info: Any) -> None:
        """Its network reads no reward. Having `feedback` spares its state from a reset at each level."""

    def _sample(self, law: Any) -> torch.Tensor:
        """From each slot's own generator, where SB3 would use torch's global one."""
        parts = law.distributions if hasattr(law, "distributions") else law.distribution
        drawn = torch.as_tensor(self._sampler.sample(range(self._count), parts))
        squashed = isinstance(law, distributions.SquashedDiagGaussianDistribution)
        return drawn.tanh() if squashed or getattr(law, "bijector", None) else drawn

    def take_masks(self, masks: Callable[[], Bools]) -> None:
        self._masks = masks if self.takes_masks else None

    def reset(self, slots: Ints, seeds: Ints) -> None:
        self._starting |= set(np.asarray(slots).tolist())
        self._sampler.reset(slots, seeds)

    def act(self, obs: Any) -> Array:
        parts = by_key(obs)
        self._count = len(next(iter(parts.values())))
        starts = np.isin(np.arange(self._count), list(self._starting))
        self._starting = set()
        if starts.all():
            self._memory = None
        for step in self.steps:
            parts = {key: step(key, part, starts) for key, part in parts.items()}
        masks = {"action_masks": self._masks()} if self._masks else {}
        seen = parts.get(WHOLE, parts)
        actions, self._memory = self.predict(seen, self._memory, starts, self.deterministic, **masks)
        return np.asarray(actions)

    def arrays(self) -> Arrays:
        arrays = {name: tensor.cpu().numpy() for name, tensor in self.network.state_dict().items()}
        for step in self.steps:
            arrays |= step.arrays(self._for_training) if isinstance(step, Normalise) else {}
        return arrays


def from_sb3(
    model: BaseAlgorithm, normalise: VecNormalize | None = None, *, deterministic: bool | None = None
) -> Policy:
    """A frozen copy of an SB3 model as a policy, recurrent ones included.

    It sees observations through the model's `VecFrameStack`, `VecTransposeImage` and `VecNormalize`, for which
    `normalise` stands in if it is given. By default, as in `f3 import`, an on-policy algorithm such as PPO samples
    discrete actions, and in every other case the model takes its best action.
    """
    if not isinstance(model, BaseAlgorithm):
        raise F3Error(f"from_sb3() takes a Stable-Baselines3 model, not a {type(model).__name__}.")
    return SB3Policy(model, normalise, deterministic)
