"""The three NEATs' settings."""

from collections.abc import Mapping
from typing import Any, ClassVar

from pydantic import Field

from f3_agents.zoo.common.curriculum import Count, Share, TierWeights, Weight
from f3_agents.zoo.common.views.base import Reach
from f3_agents.zoo.evolution.generations import BY_RETURN, GenerationSettings


class NeatSettings(GenerationSettings):
    species: int = Field(2, ge=1, le=1024)
    """The number of species that the compatibility threshold is steered towards."""
    survivors: float = Field(0.2, gt=0, le=1)
    """The share of each species that may be parents."""
    first_links: int = Field(30, ge=0, le=10_000)
    """Sampled connections of a new genome. On Skyline they come from tiles, beside those from the scalars."""
    new_links: int = Field(3, ge=0, le=1000)
    """Connections that a child gains. Half of all children also lose one."""
    node_rate: Share = 0.05
    """The chance that a child gains a hidden node."""
    mutation_rate: Share = 0.1
    """The chance that each of a child's weights changes."""
    mutation_power: Weight = 0.3
    """The standard deviation of such a change."""
    temperature: Weight = 0.3
    """Actions are sampled from the softmax of the scores over this, in training and after. 0 takes the best."""
    population: int = Field(32, ge=2, le=4096)
    episodes: int = Field(8, ge=1, le=1024)
    patience: Count = 8
    window: tuple[Reach, Reach, Reach, Reach] = (2, 1, 0, 2)
    curriculum: tuple[TierWeights, TierWeights] | None = ((1, 0, 0), (1, 0, 0))

    tuned: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "grid": {
            "view": "shared",
            "radius": 2,
            "click_radius": 1,
            "episodes": 40,
            "patience": 16,
            "time_limit": 30,
        },
        "plain": BY_RETURN,
    }


class LifetimeSettings(NeatSettings):
    lessons: Count = 1
    """Episodes that each genome learns from before it is scored; at most as many as score it."""
    learning_rate: float = Field(0.0005, gt=0, le=1)
    """The size of a temporal-difference step."""
    gamma: Share = 0.9
    """The discount."""
