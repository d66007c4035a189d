"""The three NEATs' settings."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from f3_agents.zoo.common.curriculum import Count, Share, Weight
from f3_agents.zoo.evolution.generations import ELSEWHERE, ON_GRIDS, SearchSettings


class NeatSettings(SearchSettings):
    species: int = Field(2, ge=1, le=1024)
    """The number of species that the compatibility threshold is steered towards."""
    survivors: float = Field(0.33, gt=0, le=1)
    """The share of each species that may be parents."""
    full_links: int = Field(2000, ge=0, le=100_000)
    """A new genome connects every input to every output, if that takes at most this many connections."""
    first_links: int = Field(100, ge=0, le=10_000)
    """A new genome that is not fully connected gets this many random connections. On Skyline Run, it also connects
    every scalar input."""
    new_links: int = Field(6, ge=0, le=1000)
    """Connections that a child gains. Half of all children also lose one."""
    new_weight: Weight = 0.33
    """The standard deviation of a new connection's weight."""
    node_rate: Share = 0.05
    """The chance that a child gains a hidden node."""
    mutation_rate: Share = 1.0
    """The chance that each of a child's weights changes."""
    mutation_power: Weight = 0.25
    """The standard deviation of such a change."""
    change_cost: Weight = 0.3  # keeps a population on Skyline Run from jumping all the time

    tuned: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "grid": {
            **ON_GRIDS,
            "episodes": 12,
            "survivors": 0.25,
            "new_links": 3,
            "new_weight": 1.0,
            "mutation_rate": 0.8,
            "mutation_power": 0.55,
            "final_mutation": 0.25,
            "time_limit": 50,
            "curriculum": ((2, 1, 0), (1, 2, 0)),
        },
        "plain": {
            **ELSEWHERE,
            "survivors": 0.25,
            "full_links": 256,
            "first_links": 30,
            "new_links": 3,
            "new_weight": 2.0,
            "mutation_rate": 0.5,
            "mutation_power": 0.5,
        },
    }


class LifetimeSettings(NeatSettings):
    lessons: Count = 2
    """Episodes that each genome learns from before it is scored; at most `episodes`."""
    learning_rate: float = Field(0.15, gt=0, le=1)
    """The size of the step that follows the lessons, in units of `temperature`. A larger step teaches a young
    population more, and harms an evolved one."""
    gamma: Share = 0.97
    """The discount."""

    tuned: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        kind: {**changes, "lessons": 8, "learning_rate": 0.3, "gamma": 0.9}
        for kind, changes in NeatSettings.tuned.items()
    }

    @model_validator(mode="after")
    def _samples_its_actions(self) -> Self:
        if self.temperature == 0:
            raise ValueError("a policy gradient needs a temperature above 0")
        return self
