"""Bridges to Stable-Baselines3: our vector envs as its `VecEnv`, and its models as policies."""

import copy
from collections.abc import Sequence
from typing import Any, cast

import gymnasium
import numpy as np
import torch
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.vec_env import VecEnv, VecNormalize

from f3_agents.contract.agents.interface import Arrays, Policy
from f3_envs.arrays import Array, Bools, Floats, Ints
from f3_envs.errors import F3Error
from f3_envs.runtime.vector import Info, SlotVectorEnv

Indices = int | Sequence[int] | Any | None


def _one_info_each(info: Info, count: int) -> list[dict[str, Any]]:
    infos: list[dict[str, Any]] = [{} for _ in range(count)]
    for key in info:
        if not key.startswith(("_", "final_")):
            for each, value, present in zip(infos, info[key].tolist(), info[f"_{key}"].tolist(), strict=True):
                if present:
                    each[key] = value
    return infos


class _NativeVecEnv(VecEnv):
    def __init__(self, envs: SlotVectorEnv) -> None:
        self._envs = envs
        self._actions: Array = np.zeros(envs.num_envs, np.int64)
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)

    def reset(self) -> Array:
        options = self._options[0]
        if any(other != options for other in self._options):
            options = {"world": [each.get("world") for each in self._options]}
        obs, info = self._envs.reset(seed=list(self._seeds), options=options)
        self.reset_infos = _one_info_each(info, self.num_envs)
        self._reset_seeds()
        self._reset_options()
        return obs

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Array, Floats, Bools, list[dict[str, Any]]]:
        obs, rewards, terminated, truncated, info = self._envs.step(self._actions)
        infos, done = _one_info_each(info, self.num_envs), terminated | truncated
        if done.any():
            finals = _one_info_each(info["final_info"], self.num_envs)
            for slot in done.nonzero()[0]:
                self.reset_infos[slot], infos[slot] = infos[slot], finals[slot]
                infos[slot]["terminal_observation"] = info["final_obs"][slot]
        for each, out_of_time in zip(infos, truncated.tolist(), strict=True):
            each["TimeLimit.truncated"] = out_of_time
        return obs, rewards.astype(np.float32), done, infos

    def close(self) -> None:
        self._envs.close()

    def get_images(self) -> Sequence[Any]:
        return self._envs.render() or [None] * self.num_envs

    def get_attr(self, attr_name: str, indices: Indices = None) -> list[Any]:
        return [getattr(self._envs, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Indices = None) -> None:
        setattr(self._envs, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: Indices = None, **kwargs: Any) -> list[Any]:
        """Called once, on the vector env that all slots share."""
        result = getattr(self._envs, method_name)(*args, **kwargs)
        return [result for _ in self._get_indices(indices)]

    def env_is_wrapped(
        self, wrapper_class: type[gymnasium.Wrapper[Any, Any, Any, Any]], indices: Indices = None
    ) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


def to_sb3(envs: Any) -> VecEnv:
    """A native or metered vector env as an SB3 `VecEnv`. It switches the env to same-step autoreset."""
    if not isinstance(envs, SlotVectorEnv):
        raise F3Error(
            f"to_sb3() takes an unwrapped env from gymnasium.make_vec('F3/...') or run.make_envs(), "
            f"not a {type(envs).__name__}. Wrap the result with SB3's own wrappers instead."
        )
    envs.metadata["autoreset_mode"] = AutoresetMode.SAME_STEP
    return _NativeVecEnv(envs)


def _frozen_copy(network: BasePolicy) -> BasePolicy:
    """Without the optimiser, or the last action distribution, whose tensors cannot be copied."""
    left_out = [getattr(network, "optimizer", None), *vars(getattr(network, "action_dist", network)).values()]
    kinds = (torch.optim.Optimizer, torch.distributions.Distribution)
    return copy.deepcopy(network, {id(part): None for part in left_out if isinstance(part, kinds)})


class _SB3Policy(Policy):
    def __init__(self, model: BaseAlgorithm, normalise: VecNormalize | None, deterministic: bool) -> None:
        self._network = _frozen_copy(model.policy)
        self._normalise = copy.deepcopy(normalise)
        self._deterministic = deterministic
        self._memory: Any = None
        self._starting: set[int] = set()
        self._generators: dict[int, np.random.Generator] = {}
        if hasattr(self._network, "action_dist"):
            setattr(self._network.action_dist, "sample", self._sample)  # noqa: B010

    def _sample(self) -> torch.Tensor:
        """From each slot's own generator, where SB3 would use torch's global one."""
        logits = cast(Any, self._network.action_dist).distribution.logits
        for slot in range(len(logits)) - self._generators.keys():  # played without a reset
            self._generators[slot] = np.random.default_rng(slot)
        noise = np.array([self._generators[k].gumbel(size=logits.shape[1]) for k in range(len(logits))])
        return torch.as_tensor((logits.cpu().numpy() + noise).argmax(1))

    def reset(self, slots: Ints, seeds: Ints) -> None:
        self._starting |= set(np.asarray(slots).tolist())
        self._generators.update(
            zip(np.asarray(slots).tolist(), map(np.random.default_rng, seeds), strict=True)
        )

    def act(self, obs: Array) -> Array:
        starts = np.isin(np.arange(len(obs)), list(self._starting))
        self._starting = set()
        if starts.all():
            self._memory = None
        seen = obs if self._normalise is None else self._normalise.normalize_obs(obs)
        actions, self._memory = self._network.predict(seen, self._memory, starts, self._deterministic)
        return actions

    def arrays(self) -> Arrays:
        arrays = {name: tensor.cpu().numpy() for name, tensor in self._network.state_dict().items()}
        if self._normalise is not None and self._normalise.norm_obs:
            statistics: Any = self._normalise.obs_rms
            arrays |= {"normalise.mean": statistics.mean, "normalise.var": statistics.var}
        return arrays


def from_sb3(
    model: BaseAlgorithm, normalise: VecNormalize | None = None, *, deterministic: bool = True
) -> Policy:
    """A frozen copy of an SB3 model as a policy, recurrent ones included.

    Observations are normalised by `normalise`, or else by the `VecNormalize` that the model trains on.
    """
    if not isinstance(model, BaseAlgorithm):
        raise F3Error(f"from_sb3() takes a Stable-Baselines3 model, not a {type(model).__name__}.")
    return _SB3Policy(model, normalise or model.get_vec_normalize_env(), deterministic)
