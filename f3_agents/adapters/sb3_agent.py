"""Any Stable-Baselines3 algorithm as an agent. Its settings are the algorithm's own keyword arguments."""

import copy
import functools
import inspect
import warnings
from typing import Any, ClassVar

import gymnasium
import torch
from gymnasium import spaces
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecFrameStack, VecNormalize

from f3_agents.adapters.sb3_env import to_sb3
from f3_agents.adapters.sb3_log import RunLogger
from f3_agents.adapters.sb3_policy import from_sb3
from f3_agents.contract.agents.interface import Arrays, Policy
from f3_agents.contract.agents.registry import STOCK_ALGORITHMS
from f3_agents.contract.training.run import Run
from f3_envs.arguments import MAX_SLOTS, whole_number
from f3_envs.errors import unknown

_THE_CONTRACTS = ("self", "env", "seed", "device", "tensorboard_log", "verbose", "_init_setup_model")


class SB3Agent:
    algorithm: ClassVar[Any]

    def __init__(
        self,
        n_envs: int = 8,
        obs_mode: str = "rgb",
        frame_stack: int = 1,
        normalize: bool = False,
        **arguments: Any,
    ) -> None:
        own = [
            name
            for name in inspect.signature(self.algorithm.__init__).parameters
            if name not in _THE_CONTRACTS
        ]
        for name in arguments.keys() - set(own):
            raise unknown("setting", name, ["n_envs", "obs_mode", "frame_stack", "normalize", *own])
        self._count, self._frames = (
            whole_number("n_envs", n_envs, 1, MAX_SLOTS),
            whole_number("frame_stack", frame_stack, 1, 64),
        )
        self._obs_mode, self._normalise, self._arguments = obs_mode, normalize, arguments

    def _make(self, envs: VecEnv, **arguments: Any) -> Any:
        envs = VecFrameStack(envs, self._frames) if self._frames > 1 else envs
        is_image = is_image_space(envs.observation_space) and not self._normalise
        envs = VecNormalize(envs, gamma=self._arguments.get("gamma", 0.99)) if self._normalise else envs
        usual = next(
            name for name in self.algorithm.policy_aliases if name.startswith("Cnn" if is_image else "Mlp")
        )
        return self.algorithm(**{"policy": usual, **copy.deepcopy(self._arguments), **arguments}, env=envs)

    def _set_weights(self, model: Any, arrays: Arrays) -> None:
        model.policy.load_state_dict({name: torch.tensor(arrays[name]) for name in model.policy.state_dict()})
        if normalising := model.get_vec_normalize_env():
            normalising.obs_rms.mean, normalising.obs_rms.var = (
                arrays["normalise.mean"],
                arrays["normalise.var"],
            )

    def _policy_of(self, model: Any) -> Policy:
        return from_sb3(model, deterministic=not isinstance(model, OnPolicyAlgorithm))

    def train(self, run: Run) -> None:
        envs = to_sb3(
            run.make_envs(self._count, **({} if self._obs_mode == "rgb" else {"obs_mode": self._obs_mode}))
        )
        self._model = self._make(envs, seed=run.seed, device=run.device)
        self._model.set_logger(RunLogger(run))
        if run.initial:
            self._set_weights(self._model, run.initial)

        def on_step(*_: object) -> bool:
            run.safe_point()
            return True

        self._model.learn(run.budget, on_step)  # which rounds up to whole rollouts, until the meter ends it

    def freeze(self) -> Policy:
        return self._policy_of(self._model)

    def load(
        self, arrays: Arrays, observation_space: spaces.Box, action_space: "spaces.Discrete[Any]"
    ) -> Policy:
        stand_in: Any = gymnasium.Env()
        stand_in.observation_space, stand_in.action_space = observation_space, action_space
        unused = (
            {"buffer_size": 1}
            if "buffer_size" in inspect.signature(self.algorithm.__init__).parameters
            else {}
        )
        with warnings.catch_warnings(action="ignore"):  # about sizes of batches, which playing never uses
            model = self._make(DummyVecEnv([lambda: stand_in]), device="cpu", **unused)
        self._set_weights(model, arrays)
        return self._policy_of(model)


@functools.cache
def agent_for(algorithm: type) -> type:
    """It takes the algorithm's module, so that its source is the agent's."""
    name = f"{algorithm.__module__.partition('.')[0]}:{algorithm.__name__}"
    namespace = {"algorithm": algorithm, "__module__": algorithm.__module__}
    return type(name if name in STOCK_ALGORITHMS else algorithm.__name__, (SB3Agent,), namespace)
