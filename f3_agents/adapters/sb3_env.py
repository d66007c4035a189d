"""Our vector envs as a Stable-Baselines3 `VecEnv`."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env import VecEnv

from f3_envs.arrays import Array, Bools, Floats
from f3_envs.errors import F3Error, unknown
from f3_envs.runtime.vector import Info, SlotVectorEnv

Indices = int | Sequence[int] | Any | None
_FOR_EACH_ENV = ("render", "get_state", "observe", "action_masks")


def _one_info_each(info: Info, count: int) -> list[dict[str, Any]]:
    infos: list[dict[str, Any]] = [{} for _ in range(count)]
    for key in info:
        if not key.startswith(("_", "final_")):
            for each, value, present in zip(infos, info[key].tolist(), info[f"_{key}"].tolist(), strict=True):
                if present:
                    each[key] = value
    return infos


class _NativeVecEnv(VecEnv):
    needs_saving = False  # it changes no observation or action

    def __init__(self, envs: SlotVectorEnv) -> None:
        self._envs = envs
        self._actions: Array = np.zeros(envs.num_envs, np.int64)
        self._attributes: list[dict[str, Any]] = [{} for _ in range(envs.num_envs)]
        super().__init__(envs.num_envs, envs.single_observation_space, envs.single_action_space)
        self.metadata["render_fps"] = envs.metadata["render_fps"]

    def reset(self) -> Array:
        for key in {key for each in self._options for key in each} - {"world"}:
            raise unknown("reset option", key, ["world"])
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

    def _chosen(self, indices: Indices) -> list[int]:
        return [range(self.num_envs)[index] for index in self._get_indices(indices)]

    def get_attr(self, attr_name: str, indices: Indices = None) -> list[Any]:
        shared = f"single_{attr_name}" if attr_name.endswith("_space") else attr_name
        own = [self._attributes[slot] for slot in self._chosen(indices)]
        return [each[attr_name] if attr_name in each else getattr(self._envs, shared) for each in own]

    def set_attr(self, attr_name: str, value: Any, indices: Indices = None) -> None:
        if hasattr(self._envs, attr_name):
            self._require_all(attr_name, indices)
            setattr(self._envs, attr_name, value)
        for slot in self._chosen(indices):
            self._attributes[slot][attr_name] = value

    def _require_all(self, name: str, indices: Indices) -> None:
        if len(set(self._chosen(indices))) < self.num_envs:
            raise F3Error(
                f"All envs of a vector env share {name!r}, so it cannot be used on some. Leave out indices."
            )

    @functools.cached_property
    def _spare(self) -> Any:
        """One more of a user's env, which plays no episode."""
        engine: Any = self._envs._slots.engine
        return engine.maker()

    def env_method(self, method_name: str, *args: Any, indices: Indices = None, **kwargs: Any) -> list[Any]:
        """A method with a result for each env gives the chosen ones'. Any other is called once, for all."""
        chosen = self._chosen(indices)
        if method_name == "compute_reward":  # for HER. It depends on its arguments only
            return [self._spare.get_wrapper_attr(method_name)(*args, **kwargs)] * len(chosen)
        if method_name == "reset":
            mask = np.isin(np.arange(self.num_envs), chosen)
            kwargs["options"] = {**(kwargs.get("options") or {}), "reset_mask": mask}
            obs, info = self._envs.reset(*args, **kwargs)
            infos = _one_info_each(info, self.num_envs)
            return [(obs[slot], infos[slot]) for slot in chosen]
        if not (for_each := method_name in _FOR_EACH_ENV):
            self._require_all(method_name, indices)
        result = getattr(self._envs, method_name)(*args, **kwargs)
        return [result[slot] if for_each and result is not None else result for slot in chosen]

    def env_is_wrapped(self, wrapper_class: type, indices: Indices = None) -> list[bool]:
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
