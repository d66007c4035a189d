"""A Stable-Baselines3 model as a policy, with the observation wrappers that it was trained through."""

import copy
import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common import distributions
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.off_policy_algorithm import OffPolicyAlgorithm
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.vec_env import VecNormalize

from f3_agents.adapters.sampling import SlotSampler
from f3_agents.adapters.sb3_wrappers import WHOLE, Normalise, Step, by_key, steps_of
from f3_agents.adapters.torch_policy import frozen_copy
from f3_agents.agents.interface import Arrays, Policy
from f3_envs.arrays import Array, Bools, Ints
from f3_envs.errors import F3Error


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
        self.was_normalised = model._last_original_obs is not None and not isinstance(
            model, OffPolicyAlgorithm
        )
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
            if isinstance(step, Normalise):
                named = step.named(self._for_training)
                arrays |= {name: np.array(getattr(owner, part)) for name, owner, part in named}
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
