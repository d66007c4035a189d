"""A Stable-Baselines3 model as a policy, with the observation wrappers that it was trained through."""

import copy
import inspect
from collections.abc import Callable, Iterator
from typing import Any, Protocol, cast

import numpy as np
import torch
from stable_baselines3.common import vec_env
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy

from f3_agents.adapters.copying import frozen_copy
from f3_agents.adapters.sampling import SlotSampler
from f3_agents.contract.agents.interface import Arrays, Policy
from f3_agents.contract.storage.wrappers import needs_saving
from f3_envs.arrays import Array, Bools, Ints
from f3_envs.errors import F3Error

_LEAVE_OBSERVATIONS = (vec_env.VecMonitor, vec_env.VecCheckNan, vec_env.VecVideoRecorder)


class _Wrapper(Protocol):
    def __call__(self, obs: Array, starts: Bools) -> Array: ...


class _Stack:
    def __init__(self, wrapper: vec_env.VecFrameStack) -> None:
        self._frames, self._axis = (
            wrapper.stacked_obs.n_stack,
            1 if wrapper.stacked_obs.channels_first else -1,
        )
        self._kept: list[Array] = []

    def __call__(self, obs: Array, starts: Bools) -> Array:
        if starts.all() or not self._kept:
            self._kept = [np.zeros_like(obs) for _ in range(self._frames)]
        for frame in self._kept:
            frame[starts] = 0
        self._kept = [*self._kept[1:], obs.copy()]
        return np.concatenate(self._kept, self._axis)


class _Normalise:
    def __init__(self, wrapper: vec_env.VecNormalize) -> None:
        self.wrapper = copy.deepcopy(wrapper)  # which leaves out the envs inside it

    def __call__(self, obs: Array, starts: Bools) -> Array:
        return cast(Array, self.wrapper.normalize_obs(obs))


def _transpose(obs: Array, starts: Bools) -> Array:
    return vec_env.VecTransposeImage.transpose_image(obs)


def _wrappers(env: Any, normalise: vec_env.VecNormalize | None) -> Iterator[_Wrapper]:
    """From the innermost. `normalise` stands in for the env's own."""
    if not isinstance(env, vec_env.VecEnvWrapper):
        return
    yield from _wrappers(getattr(env, "venv", None), normalise)
    if isinstance(env, vec_env.VecNormalize):
        yield _Normalise(normalise or env)
    elif type(env) is vec_env.VecFrameStack:
        yield _Stack(env)
    elif type(env) is vec_env.VecTransposeImage:
        yield from [] if env.skip else [_transpose]
    elif isinstance(env, _LEAVE_OBSERVATIONS) or not needs_saving(env):
        return
    else:
        raise F3Error(
            f"This model trains through a {type(env).__name__}, which from_sb3() cannot carry into its policy. "
            "It carries VecFrameStack, VecTransposeImage and VecNormalize. Move the rest into the features extractor. "
            "If it changes no observation or action, or is for training only, set `needs_saving = False` on it."
        )
    vars(env)["needs_saving"] = False  # so that the contract knows that the policy carries it


def uses_masks(network: BasePolicy) -> bool:
    return "action_masks" in inspect.signature(network.predict).parameters


class SB3Policy(Policy):
    def __init__(
        self, model: BaseAlgorithm, normalise: vec_env.VecNormalize | None, deterministic: bool
    ) -> None:
        self._network, self._deterministic = frozen_copy(model.policy), deterministic
        self._wrappers = list(_wrappers(model.env, normalise))
        if normalise is not None and model.get_vec_normalize_env() is None:
            inner = [] if self._wrappers else list(_wrappers(vars(normalise).get("venv"), None))
            self._wrappers = [*inner, _Normalise(normalise), *self._wrappers]
            vars(normalise)["needs_saving"] = False
        self._memory: Any = None
        self._starting: set[int] = set()
        self._sampler = SlotSampler()
        self._masks: Callable[[], Bools] | None = None
        if hasattr(self._network, "action_dist"):
            setattr(self._network.action_dist, "sample", self._sample)  # noqa: B010

    def _sample(self) -> torch.Tensor:
        """From each slot's own generator, where SB3 would use torch's global one."""
        logits = cast(Any, self._network.action_dist).distribution.logits
        return torch.as_tensor(self._sampler.sample(range(len(logits)), logits.cpu().numpy()))

    def take_masks(self, masks: Callable[[], Bools]) -> None:
        self._masks = masks if uses_masks(self._network) else None

    def reset(self, slots: Ints, seeds: Ints) -> None:
        self._starting |= set(np.asarray(slots).tolist())
        self._sampler.reset(slots, seeds)

    def act(self, obs: Array) -> Array:
        starts = np.isin(np.arange(len(obs)), list(self._starting))
        self._starting = set()
        if starts.all():
            self._memory = None
        for wrapper in self._wrappers:
            obs = wrapper(obs, starts)
        masks = {"action_masks": self._masks()} if self._masks else {}
        actions, self._memory = self._network.predict(obs, self._memory, starts, self._deterministic, **masks)
        return actions

    def arrays(self) -> Arrays:
        arrays = {name: tensor.cpu().numpy() for name, tensor in self._network.state_dict().items()}
        for step in self._wrappers:
            if isinstance(step, _Normalise) and step.wrapper.norm_obs:
                statistics: Any = step.wrapper.obs_rms
                arrays |= {"normalise.mean": statistics.mean, "normalise.var": statistics.var}
        return arrays


def from_sb3(
    model: BaseAlgorithm, normalise: vec_env.VecNormalize | None = None, *, deterministic: bool = True
) -> Policy:
    """A frozen copy of an SB3 model as a policy, recurrent ones included.

    It sees observations through the model's `VecFrameStack`, `VecTransposeImage` and `VecNormalize`, for which
    `normalise` stands in if it is given. By default it takes the likeliest action, which in these games can score far
    less than sampling: for PPO and its kin, pass `deterministic=False`.
    """
    if not isinstance(model, BaseAlgorithm):
        raise F3Error(f"from_sb3() takes a Stable-Baselines3 model, not a {type(model).__name__}.")
    return SB3Policy(model, normalise, deterministic)
