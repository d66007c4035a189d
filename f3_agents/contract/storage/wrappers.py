"""Gymnasium's vector observation wrappers, carried from an agent's training envs into its saved policy."""

import gc
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.vector import VectorEnv, VectorObservationWrapper, VectorWrapper
from gymnasium.wrappers import vector

from f3_agents.contract.agents.interface import AgentError, Arrays, Policy
from f3_agents.contract.agents.policywrapper import PolicyWrapper
from f3_agents.contract.agents.settings import plain
from f3_agents.contract.storage.records import Wrapper
from f3_envs.arrays import Array, Ints

PREFIX = "wrapper."  # of the arrays that hold their statistics
NORMALISE = "NormalizeObservation"
STATELESS = tuple(
    f"{kind}Observation" for kind in ("Flatten", "Grayscale", "Resize", "Reshape", "Rescale", "Dtype")
)
_STATISTICS = ("mean", "var", "count")


def _layers(env: Any) -> list[Any]:
    """The wrappers around an env, from the innermost."""
    return [*_layers(env.env), env] if isinstance(env, VectorWrapper) else []


def find_wrappers(envs: Sequence[VectorEnv[Any, Any, Any]]) -> list[Any]:
    """Those that change what an agent sees of these envs. A wrapper never tells its env, so they are searched for."""
    around = [
        each for each in gc.get_objects() if issubclass(type(each), VectorWrapper) and "env" in vars(each)
    ]
    layers = max((_layers(each) for each in around if each.unwrapped in envs), key=len, default=[])
    carried = [getattr(vector, name) for name in (NORMALISE, *STATELESS)]
    for layer in layers:
        if isinstance(layer, VectorObservationWrapper) and type(layer) not in carried:
            raise AgentError(
                f"The agent trains through a {type(layer).__name__}, which cannot be saved with its policy. Do that "
                f"work in the policy itself, or use Gymnasium's {', '.join((NORMALISE, *STATELESS))}."
            )
    return [layer for layer in layers if type(layer) in carried]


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
    wrapper: Wrapper, place: int, space: spaces.Box, arrays: Arrays
) -> tuple[Callable[[Array], Array], Any]:
    """What a wrapper does to a batch, and the space that comes out of it."""
    if wrapper.name == NORMALISE:
        mean, var = (arrays[f"{PREFIX}{place}.{key}"] for key in _STATISTICS[:2])
        spread = np.sqrt(var + wrapper.arguments["epsilon"])
        return lambda obs: ((obs - mean) / spread).astype(np.float32), spaces.Box(
            -np.inf, np.inf, space.shape
        )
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
    return lambda obs: np.array([single.observation(row) for row in obs]), single.observation_space


class Wrapping:
    """Saved wrappers, ready to apply. `space` is what comes out of them."""

    def __init__(self, wrappers: Sequence[Wrapper], space: spaces.Box, arrays: Arrays) -> None:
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
