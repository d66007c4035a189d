"""The settings of `ppo-raw`."""

from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import Field

from f3_agents.agents.settings import Settings
from f3_agents.zoo.common.curriculum import Count, Share, Weight


class RawSettings(Settings):
    board: bool = True
    """Whether an image of flat squares in few colours is read as a board."""
    channels: Count = 16
    """Of the convolutions."""
    depth: Count = 6
    """A board's residual layers."""
    trail: Share = 0.95
    """On a board, how much of the memory that a square changed is kept at each step."""
    hidden: Count = 128
    """Units in a fully connected layer."""
    num_envs: Count = 128
    """Episodes played side by side."""
    rollout_steps: Count = 32
    """Steps of each env between updates."""
    batch_size: int = Field(512, ge=2)
    """Transitions in one gradient step."""
    epochs: Count = 3
    """Passes over each rollout."""
    learning_rate: float = Field(1e-3, gt=0)
    """Adam's rate at the start. Both rates fall evenly to 0."""
    muon_rate: Weight = 0.003
    """Muon's rate, for the hidden layers' matrices."""
    gamma: Share = 0.97
    """The discount."""
    gae_lambda: Share = 0.9
    """How far advantages look ahead."""
    clip: float = Field(0.2, gt=0)
    """How far one update may move an action's probability ratio."""
    entropy: Weight = 0.01
    """The bonus for keeping actions uncertain."""
    value_weight: Weight = 0.5
    """The critic's share of the loss."""
    reward_scale: float = Field(0.2, gt=0)
    """Rewards are multiplied by this."""
    idle_cost: Weight = 0.0
    """Taken from the reward, in training, of an action that leaves the observation as it was."""
    time_limit: Count | None = None
    """Actions in a training episode. By default, the game's own limit."""
    temperature: Weight = 0.5
    """Of the saved policy's sampling: 1 plays as in training, and 0 always takes the likeliest action."""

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
        "plain": {"num_envs": 32, "batch_size": 256, "reward_scale": 0.1},
    }
