"""Gymnasium's vector observation wrappers, carried from an agent's training envs into its saved policy."""

import gc
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv, VectorObservationWrapper, VectorWrapper
from gymnasium.wrappers import vector

from f3_agents.agents.interface import AgentError, Arrays, Policy
from f3_agents.agents.policies import PolicyWrapper
from f3_agents.agents.settings import plain
from f3_agents.storage.records import Wrapper
from f3_envs.arrays import Array, Ints
from f3_envs.runtime import batches

PREFIX = "wrapper."  # of the arrays that hold their statistics
NORMALISE = "NormalizeObservation"
STATELESS = tuple(
    f"{kind}Observation" for kind in ("Flatten", "Grayscale", "Resize", "Reshape", "Rescale", "Dtype")
)
_STATISTICS = ("mean", "var", "count")
_CARRIED = {getattr(vector, name) for name in (NORMALISE, *STATELESS)}


def needs_saving(layer: object) -> bool:
    """False where a wrapper says so itself. Many hand unknown attributes on, so the env inside is not asked."""
    return bool(vars(layer).get("needs_saving", getattr(type(layer), "needs_saving", True)))


def is_carried(layer: object) -> bool:
    return type(layer) in _CARRIED and needs_saving(layer)


def refusal(layer: object, fault: str) -> AgentError:
    return AgentError(
        f"The agent trains through a {type(layer).__name__}, which {fault} and cannot be saved with its policy. Do "
        f"that work in the policy, or use Gymnasium's {', '.join((NORMALISE, *STATELESS))}, or SB3's wrappers with "
        "from_sb3(). If the policy already does it, or it is for training only, set `needs_saving = False` on it."
    )


def carried(layers: Sequence[Any]) -> list[Any]:
    """Those that are saved with the policy."""
    for layer in layers:
        if isinstance(layer, VectorObservationWrapper) and needs_saving(layer) and not is_carried(layer):
            raise refusal(layer, "changes observations")
    return list(filter(is_carried, layers))


def _layers(env: Any) -> list[Any]:
    """The wrappers around an env, from the innermost."""
    return [*_layers(env.env), env] if isinstance(env, VectorWrapper) else []


def find_wrappers(envs: Sequence[VectorEnv[Any, Any, Any]]) -> list[Any]:
    """Those to be saved, whether or not a step has gone through them. A wrapper never tells its env."""
    around = [
        each for each in gc.get_objects() if issubclass(type(each), VectorWrapper) and "env" in vars(each)
    ]
    return max((carried(_layers(each)) for each in around if each.unwrapped in envs), key=len, default=[])


def require_alike(saved: Sequence[Any], others: Sequence[Any]) -> None:
    """A policy has one set of wrappers, so all of its training must go through that set."""
    first, second = (list(map(described, layers)) for layers in (saved, others))
    if first != second:
        before, now = (", ".join(each.name for each in side) or "no wrapper" for side in (first, second))
        raise AgentError(
            f"The agent first saw its envs through {before}, and now through {now}"
            f"{' with other arguments' * (before == now)}. Its policy is saved with one set of wrappers, so wrap "
            "every env alike, before the first step."
        )
    for own, other in zip(saved, others, strict=True):
        if type(own).__name__ == NORMALISE and other.update_running_mean and other.obs_rms is not own.obs_rms:
            raise AgentError(
                f"The agent trains through two {NORMALISE} wrappers, and its policy is saved with one set of "
                "statistics. Share them, as in `second.obs_rms = first.obs_rms`."
            )


def described(wrapper: Any) -> Wrapper:
    name = type(wrapper).__name__
    given = {"epsilon": wrapper.epsilon} if name == NORMALISE else dict(wrapper.wrapper._saved_kwargs)
    if "dtype" in given:
        given["dtype"] = np.dtype(given["dtype"]).name
    return Wrapper(name=name, arguments=plain(given))


def _statistics_of(wrappers: Sequence[Any]) -> Iterator[tuple[str, Any, str]]:
    for place, wrapper in enumerate(wrappers):
        if type(wrapper).__name__ == NORMALISE:
            yield from ((f"{PREFIX}{place}.{key}", wrapper.obs_rms, key) for key in _STATISTICS)


def statistics(wrappers: Sequence[Any]) -> Arrays:
    return {name: np.array(getattr(owner, key)) for name, owner, key in _statistics_of(wrappers)}


def restore_statistics(wrappers: Sequence[Any], arrays: Arrays) -> None:
    for name, owner, key in _statistics_of(wrappers):
        if name in arrays:
            setattr(owner, key, arrays[name].copy() if arrays[name].ndim else arrays[name].item())


def without_statistics(arrays: Arrays) -> Arrays:
    return {name: array.copy() for name, array in arrays.items() if not name.startswith(PREFIX)}


def _function(
    wrapper: Wrapper, place: int, space: Any, arrays: Arrays
) -> tuple[Callable[[Array], Array], Any]:
    """What a wrapper does to a batch, and the space that comes out of it."""
    if wrapper.name == NORMALISE:
        # A policy that was frozen before its wrapper was made has no statistics.
        mean, var = arrays.get(f"{PREFIX}{place}.mean", 0.0), arrays.get(f"{PREFIX}{place}.var", 1.0)
        spread = np.sqrt(var + wrapper.arguments["epsilon"])
        unbounded = spaces.Box(-np.inf, np.inf, space.shape)
        return lambda obs: ((obs - mean) / spread).astype(np.float32), unbounded
    if wrapper.name not in STATELESS:
        raise AgentError(f"This policy needs the wrapper {wrapper.name!r}, which this version lacks.")
    kinds: dict[str, Callable[[Any], Any]] = {
        "shape": tuple,
        "dtype": lambda name: np.dtype(name).type,
        "min_obs": np.float32,
        "max_obs": np.float32,
    }
    stand_in: Any = gymnasium.Env()
    stand_in.observation_space = space
    arguments = {key: kinds.get(key, bool)(value) for key, value in wrapper.arguments.items()}
    single = getattr(gymnasium.wrappers, wrapper.name)(stand_in, **arguments)
    return lambda obs: np.array(list(map(single.observation, batches.rows(obs)))), single.observation_space


class Wrapping:
    """Saved wrappers, ready to apply. `space` is what comes out of them."""

    def __init__(self, wrappers: Sequence[Wrapper], space: spaces.Space[Any], arrays: Arrays) -> None:
        self.functions, self.space = [], space
        self.arrays = {name: array for name, array in arrays.items() if name.startswith(PREFIX)}
        for place, wrapper in enumerate(wrappers):
            function, self.space = _function(wrapper, place, self.space, arrays)
            self.functions.append(function)

    def around(self, policy: Policy) -> Policy:
        return _Wrapped(policy, self) if self.functions else policy


class _Wrapped(PolicyWrapper):
    def __init__(self, policy: Policy, wrapping: Wrapping) -> None:
        super().__init__(policy)
        self._wrapping = wrapping

    def alter(self, slots: Ints, obs: Array) -> Array:
        for function in self._wrapping.functions:
            obs = function(obs)
        return obs

    def arrays(self) -> Arrays:
        return {**self.policy.arrays(), **self._wrapping.arrays}
