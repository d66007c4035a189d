"""Any Stable-Baselines3 algorithm as an agent. Its settings are the algorithm's own keyword arguments."""

import copy
import functools
import logging
import numbers
import warnings
from typing import Any, ClassVar

import gymnasium
import torch
from gymnasium import spaces
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.preprocessing import get_flattened_obs_dim, is_image_space
from stable_baselines3.common.torch_layers import CombinedExtractor
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    VecEnv,
    VecFrameStack,
    VecNormalize,
    VecTransposeImage,
)

from f3_agents.adapters.sb3_env import to_sb3
from f3_agents.adapters.sb3_policy import Normalise, SB3Policy
from f3_agents.adapters.sb3_settings import parameters_of, read_arguments, read_normalize, with_noise
from f3_agents.agents.interface import Arrays, Policy
from f3_agents.agents.registry import STOCK_ALGORITHMS
from f3_agents.training.run import Run
from f3_envs.arguments import MAX_SLOTS, whole_number
from f3_envs.errors import F3Error

MIN_SIDE = 36  # of an image that SB3's convolutions can read
_OWN_SETTINGS = ["n_envs", "obs_mode", "flatten", "frame_stack", "normalize", "deterministic", "key_order"]


class RunLogger(Logger):
    """Passes each measurement to `run.log` at once, since SB3 clears its records only when it prints them."""

    def __init__(self, run: Run) -> None:
        super().__init__(None, [])
        self._run = run

    def record(self, key: str, value: Any, exclude: str | tuple[str, ...] | None = None) -> None:
        # What SB3 keeps from TensorBoard is a count of updates, which a resumed run begins again.
        if key.startswith("train/") and isinstance(value, numbers.Real) and exclude != "tensorboard":
            self._run.log(key.removeprefix("train/"), value)


def _is_small_image(space: spaces.Space[Any]) -> bool:
    return is_image_space(space) and sorted(space.shape or ())[1] < MIN_SIDE


class _FlatSmallImages(CombinedExtractor):
    def __init__(self, observation_space: spaces.Dict, **arguments: Any) -> None:
        parts = {
            key: spaces.Box(0, 1, (get_flattened_obs_dim(part),)) if _is_small_image(part) else part
            for key, part in observation_space.items()
        }
        super().__init__(spaces.Dict(parts), **arguments)


def _warn_if_it_never_updates(model: Any, budget: int) -> None:
    if isinstance(model, OnPolicyAlgorithm):
        needed, cause = model.n_envs * model.n_steps, f"n_envs={model.n_envs} times n_steps={model.n_steps}"
    else:
        needed = getattr(model, "learning_starts", 0) + 1
        cause = f"more than learning_starts={needed - 1}"
    if budget < needed:
        logging.getLogger(__name__).warning(
            "This run will learn nothing: its first update needs %s steps (%s), and the budget is %s. "
            "Raise --budget, or lower the setting with --set.",
            *(f"{needed:,}", cause, f"{budget:,}"),
        )


class SB3Agent:
    algorithm: ClassVar[Any]

    def __init__(
        self,
        n_envs: int = 8,
        obs_mode: str = "rgb",
        frame_stack: int = 1,
        normalize: bool | str | dict[str, Any] = False,
        deterministic: bool | None = None,
        flatten: bool | None = None,
        **arguments: Any,
    ) -> None:
        self._key_order = arguments.pop("key_order", None)  # in which an imported network joins a Dict
        self._arguments = read_arguments(self.algorithm, arguments, _OWN_SETTINGS)
        self._count = whole_number("n_envs", n_envs, 1, MAX_SLOTS)
        self._frames = whole_number("frame_stack", frame_stack, 1, 64)
        for name, value in (("deterministic", deterministic), ("flatten", flatten)):
            if value not in (None, True, False):
                raise F3Error(f"Setting {name} must be true or false, not {value!r}.")
        self._normalise, self._deterministic = read_normalize(normalize), deterministic
        self._options: dict[str, Any] = {} if obs_mode == "rgb" else {"obs_mode": obs_mode}
        self._hindsight = "HerReplayBuffer" in str(arguments.get("replay_buffer_class"))
        if flatten is not None or self._hindsight or str(arguments.get("policy")).startswith("MultiInput"):
            self._options["flatten"] = bool(flatten)

    def _wrapped(self, envs: VecEnv) -> VecEnv:
        options = {"gamma": self._arguments.get("gamma", 0.99), **(self._normalise or {})}
        before_stack = options.pop("before_stack", False)
        if options.pop("after_transpose", False):
            envs = VecTransposeImage(envs)
        if self._normalise is not None and before_stack:
            envs = VecNormalize(envs, **options)
        if self._frames > 1:
            envs = VecFrameStack(envs, self._frames)
        if self._normalise is not None and not before_stack:
            envs = VecNormalize(envs, **options)
        if self._key_order:
            parts: Any = envs.observation_space
            envs.observation_space = spaces.Dict([(key, parts[key]) for key in self._key_order])
        return envs

    def _make(self, envs: VecEnv, **arguments: Any) -> Any:
        envs = self._wrapped(envs)
        space = envs.observation_space
        arguments = with_noise(copy.deepcopy(self._arguments), envs.action_space.shape) | arguments
        kind = "Cnn" if is_image_space(space) and not _is_small_image(space) else "Mlp"
        if isinstance(space, spaces.Dict):
            kind = "MultiInput"
            if any(map(_is_small_image, space.values())):
                given = arguments.get("policy_kwargs") or {}
                arguments["policy_kwargs"] = {"features_extractor_class": _FlatSmallImages, **given}
        is_stock = type(self).__name__ in STOCK_ALGORITHMS  # a subclass may bring its own convolutions
        if is_stock and _is_small_image(space) and str(arguments.get("policy")).startswith("Cnn"):
            raise F3Error(
                f"SB3's convolutions need an image of {MIN_SIDE}x{MIN_SIDE} or more, and this env's has the "
                f"shape {space.shape}. Leave `policy` out, and it is read as a vector."
            )
        aliases = list(self.algorithm.policy_aliases)
        usual = next((name for name in aliases if name.startswith(kind)), aliases[0])
        return self.algorithm(**{"policy": usual, **arguments}, env=envs)

    def _set_weights(self, model: Any, arrays: Arrays) -> None:
        model.policy.load_state_dict({name: torch.tensor(arrays[name]) for name in model.policy.state_dict()})
        if normalising := model.get_vec_normalize_env():
            for name, owner, part in Normalise.of(normalising).named(for_training=True):
                if name in arrays:
                    setattr(owner, part, arrays[name].copy()[()])

    def _policy_of(self, model: Any) -> Policy:
        """What an on-policy algorithm improves is the policy that samples."""
        usual, asked = not isinstance(model, OnPolicyAlgorithm), self._deterministic
        return SB3Policy(model, None, usual if asked is None else asked, for_training=True)

    def train(self, run: Run) -> None:
        if self._count > 1 and "n_delta" in parameters_of(self.algorithm):
            raise F3Error(
                "ARS learns from one env, and would waste the steps of any others. Leave out n_envs."
            )
        envs = to_sb3(run.make_envs(self._count, **self._options))
        parts = getattr(envs.observation_space, "spaces", ())
        if self._hindsight and not {"achieved_goal", "desired_goal"} <= set(parts):
            raise F3Error(
                "replay_buffer_class=HerReplayBuffer needs an env with compute_reward(), whose observation is a Dict "
                "with achieved_goal and desired_goal."
            )
        self._model = self._make(envs, seed=run.seed, device=run.device)
        self._model.set_logger(RunLogger(run))
        if run.initial:
            self._set_weights(self._model, run.initial)
        _warn_if_it_never_updates(self._model, run.budget)

        def on_step(*_: object) -> bool:
            run.safe_point()
            return True

        self._model.learn(run.budget, on_step)  # which rounds up to whole rollouts, until the meter ends it

    def freeze(self) -> Policy:
        return self._policy_of(self._model)

    def untrained(self, observation_space: spaces.Space[Any], action_space: spaces.Space[Any]) -> Any:
        """A model to play with, on no env."""
        stand_in: Any = gymnasium.Env()
        stand_in.observation_space, stand_in.action_space = copy.deepcopy(observation_space), action_space
        unused = {"buffer_size": 1} if "buffer_size" in parameters_of(self.algorithm) else {}
        with warnings.catch_warnings(action="ignore"):  # about sizes of batches, which playing never uses
            return self._make(DummyVecEnv([lambda: stand_in]), device="cpu", **unused)

    def load(
        self, arrays: Arrays, observation_space: spaces.Space[Any], action_space: spaces.Space[Any]
    ) -> Policy:
        model = self.untrained(observation_space, action_space)
        self._set_weights(model, arrays)
        return self._policy_of(model)


@functools.cache
def agent_for(algorithm: type) -> type:
    """It takes the algorithm's module, so that its source is the agent's."""
    name = f"{algorithm.__module__.partition('.')[0]}:{algorithm.__name__}"
    namespace = {"algorithm": algorithm, "__module__": algorithm.__module__}
    if {"action_noise", "n_delta"} & parameters_of(algorithm).keys():
        # SAC and its kin update once a step, however many envs step, and ARS learns from one env only.
        namespace["__init__"] = functools.partialmethod(SB3Agent.__init__, n_envs=1)
    return type(name if name in STOCK_ALGORITHMS else algorithm.__name__, (SB3Agent,), namespace)
