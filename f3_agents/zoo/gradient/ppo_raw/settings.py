"""The settings of `ppo-raw`."""

from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import Field

from f3_agents.zoo.common.curriculum import Count, Share, Weight
from f3_agents.zoo.gradient.ppo import RolloutSettings


class RawSettings(RolloutSettings):
    board: bool = True
    """Whether an image of flat squares in few colours is read as a board."""
    channels: Count = 16
    """The number of channels in each convolution."""
    depth: Count = 6
    """The number of residual layers in the network for boards."""
    trail: Share = 0.95
    """On a board, each square's count of changes is multiplied by this at each step. 0 keeps only the last change."""
    hidden: Count = 128
    """Units in a fully connected layer."""
    learning_rate: float = Field(1e-3, gt=0)
    """Adam's rate at the start. Both rates fall evenly to 0."""
    muon_rate: Weight = 0.003
    """Muon's rate, for the hidden layers' matrices."""
    idle_cost: Weight = 0.0
    """In training, this is subtracted from the reward of an action that does not change the observation."""
    bound_cost: Weight = 0.0
    """The weight of a loss on the squared distance by which a continuous action's mean is out of bounds."""
    time_limit: Count | None = None
    """Actions in a training episode. By default, the game's own limit."""

    tuned: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "grid": {
            "hidden": 64,
            "rollout_steps": 16,
            "batch_size": 256,
            "epochs": 1,
            "learning_rate": 2e-3,
            "muon_rate": 0.006,
            "gamma": 0.95,
            "gae_lambda": 0.7,
            "entropy": 0.03,
            "value_weight": 5.0,
            "reward_scale": 1.0,
            "idle_cost": 0.02,
            "time_limit": 60,
        },
        "plain": {"num_envs": 32, "batch_size": 256, "reward_scale": 0.1, "bound_cost": 0.1},
    }
