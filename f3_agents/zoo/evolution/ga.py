"""The genetic algorithm of Such et al. (2017): truncation selection, Gaussian mutation and elitism.

Departures from the paper:
- The population is 32 and not 1,000, so that the budget buys more than a few generations.
- It adds crossover, racing, weight decay and shrinking mutations. `crossover=0`, `heats=1`, `weight_decay=0` and
  `final_mutation=1` turn them off.
- Elites get no extra episodes, and are scored again in the next generation. Genomes are weights, and not seeds.
- On our games the network is linear, because selection gives only one number for hundreds of steps.
"""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from f3_agents.agents.interface import Arrays, Tree
from f3_agents.training.run import Run
from f3_agents.zoo.common.acting import ViewAgent, choose
from f3_agents.zoo.common.curriculum import Count, Share
from f3_agents.zoo.common.network import Layers, initial_weights
from f3_agents.zoo.evolution.generations import ELSEWHERE, ON_GRIDS, Generations, SearchSettings
from f3_agents.zoo.evolution.population import Population
from f3_envs.arrays import Bytes, Doubles, Ints
from f3_envs.seeds import derive_seed


class GASettings(SearchSettings):
    hidden: Layers = ()
    """Units in each hidden layer. With none, the scores are linear."""
    parents: Count = 10
    """The number of fittest networks that have children. On Skyline Run, it is a third of `population`."""
    elites: Count = 2
    """The number of fittest networks that pass on unchanged, and are scored again."""
    crossover: Share = 1.0
    """The share of children that take each weight from either of two parents."""
    mutation: float = Field(0.25, gt=0)
    """The standard deviation of the noise that is added to every weight of a child."""
    initial_spread: float = Field(0.1, gt=0)
    """The standard deviation of the first generation's weights."""

    tuned: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "grid": {**ON_GRIDS, "episodes": 8, "parents": 8, "mutation": 0.5, "initial_spread": 0.5},
        "plain": {**ELSEWHERE, "hidden": (16,), "parents": 6, "mutation": 0.2},
    }

    @model_validator(mode="before")
    @classmethod
    def _a_third_are_parents(cls, given: dict[str, Any]) -> dict[str, Any]:
        population = given.get("population")
        return {"parents": max(population // 3, 1)} | given if isinstance(population, int) else given

    @model_validator(mode="after")
    def _fits_the_population(self) -> Self:
        if self.parents > self.population or self.elites >= self.population:
            raise ValueError("parents may be at most population, and elites must be fewer")
        return self


class GAAgent(ViewAgent):
    Settings = GASettings
    settings: GASettings

    def train(self, run: Run) -> None:
        s = self.settings
        self._generations = Generations(s, run)
        self._view = self._generations.view
        self.population = Population(self._view, s.hidden, s.population)
        genomes = self.population.genomes
        rng = np.random.default_rng(derive_seed(run.seed, "population"))
        if saved := run.resume():
            genomes[:] = saved["genomes"]
        elif run.initial:
            genomes[:] = self.population.genome(initial_weights(self._view, s.hidden, run.seed, run.initial))
            self._reproduce(np.zeros(s.population), rng, 1.0)
        else:
            genomes[:] = s.initial_spread * rng.standard_normal(genomes.shape, np.float32)
        while (fitness := self._generations.race(self._act, s.heats)) is not None:
            rng = np.random.default_rng(derive_seed(run.seed, "children", run.steps_used))
            self._reproduce(fitness, rng, s.cooling(run))
            run.safe_point()

    def _act(self, slots: Ints, members: Ints, packed: Bytes) -> Ints:
        scores = self.population.scores(members, packed)
        return choose(scores, self.settings.temperature, self._generations.streams, slots)[0]

    def _reproduce(self, fitness: Doubles, rng: np.random.Generator, cooling: float) -> None:
        """The elites come first, best first. A tie goes to the earlier candidate, so to an elite."""
        s, genomes = self.settings, self.population.genomes
        ranked = np.argsort(-fitness, kind="stable")
        parents = rng.choice(ranked[: s.parents], s.population - s.elites)
        children = genomes[parents]
        if s.crossover:
            mates = genomes[rng.choice(ranked[: s.parents], len(children))]
            crossed = rng.random((len(children), 1)) < s.crossover
            children = np.where(crossed & (rng.random(children.shape) < 0.5), mates, children)
        children *= 1 - s.weight_decay * cooling**2
        children += s.mutation * cooling * rng.standard_normal(children.shape, np.float32)
        genomes[:] = np.concatenate([genomes[ranked[: s.elites]], children])

    def weights(self) -> Arrays:
        """The best candidate of the last whole generation."""
        return self.population.weights(self.population.genomes[0])

    def checkpoint(self) -> Tree:
        return {"genomes": self.population.genomes}
