"""Evolutionary reinforcement learning (Khadka and Tumer, 2018), in its discrete form.

A population and a Double DQN learner fill one replay, and the learner is copied into the population. The saved policy
is the population's best network, so the learner counts only through its copies.

Departures from the paper:
- The learner plays as several `explorers` and not as one actor, so that more of the replay is near its own policy.
- Its copy replaces a child that has not been scored, since the weakest networks are gone by then. It is copied in
  every generation, because mutation alone moves a network of this size very slowly.
- Mutation has no rare large changes and no resets. The path layer's costs are the learner's, and are not evolved.
- On our games, fitness is progress with a bonus for a win. An episode ends at its first death, or when it stalls.
"""

import copy
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field, model_validator

from f3_agents.agents.interface import Arrays, Tree
from f3_agents.training.run import Run
from f3_agents.zoo.common.acting import ViewAgent, choose
from f3_agents.zoo.common.curriculum import Count, Share, Weight
from f3_agents.zoo.common.network import initial_weights
from f3_agents.zoo.evolution.generations import BY_RETURN, Generations, GenerationSettings, Transitions
from f3_agents.zoo.evolution.population import Population
from f3_agents.zoo.gradient.qlearning import QLearner, QSettings
from f3_envs.arrays import Bytes, Doubles, Floats, Ints
from f3_envs.seeds import derive_seed

TOURNAMENT = 3  # candidates drawn to choose one parent
MUTATED_SHARE = 0.1  # of a child's weights


class ERLSettings(QSettings, GenerationSettings):
    population: int = Field(10, ge=2, le=256)
    """Networks in a generation."""
    explorers: int = Field(10, ge=1, le=256)
    """Copies of the learner that play beside the population, each with its own random actions."""
    elites: Count = 2
    """The number of fittest networks that pass on unchanged, and are scored again."""
    crossover: Share = 0.5
    """The share of children that take each unit from either of two parents."""
    mutation: Weight = 0.1
    """A tenth of a child's weights are each scaled by 1 plus noise of this standard deviation."""
    copy_every: Count = 1
    """Generations between copies of the learner into the population."""
    episodes: int = Field(8, ge=1, le=1024)
    patience: Count = 100  # Skyline Run's `hard` worlds need waits for ferries, and climbs that lead left

    tuned: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        **QSettings.tuned,
        "grid": {
            **QSettings.tuned["grid"],
            "explorers": 4,
            "patience": 30,
            "episodes": 32,
            "batch_size": 192,  # smaller than `dqn`'s, to pay for Double DQN's extra pass
            "temperature": 0.01,
        },
        "plain": {**QSettings.tuned["plain"], **BY_RETURN, "explorers": 4},
    }

    @model_validator(mode="after")
    def _fits_the_population(self) -> Self:
        if self.elites >= self.population:
            raise ValueError("elites must be fewer than population")
        return self


class ERLAgent(ViewAgent):
    Settings = ERLSettings
    settings: ERLSettings

    def train(self, run: Run) -> None:
        s = self.settings
        self._generations = generations = Generations(s, run, s.population + s.explorers)
        self._view = view = generations.view
        self.learner = QLearner(s, run, view, generations.envs.num_envs, double=True)
        # The explorers follow the candidates, so that one call plays them all.
        self.population = population = Population(view, s.hidden, s.population + s.explorers, s.paths)
        self._candidates, self._generation = population.genomes[: s.population], 0
        if saved := run.resume():
            self._candidates[:], self._generation = saved["candidates"], saved["generation"]
            self.learner.restore(saved["learner"])
        else:
            for member in range(s.population):
                seed = derive_seed(run.seed, "population", member)
                weights = initial_weights(view, s.hidden, seed, run.initial, s.paths)
                self._candidates[member] = population.genome(weights)
        learned = self._learned()
        while True:
            population.genomes[s.population :] = learned
            if (fitness := generations.play(self._act, self._remember)) is None:
                return
            self.learner.learn()
            learned = self._learned()
            rng = np.random.default_rng(derive_seed(run.seed, "children", run.steps_used))
            self._reproduce(generations.logged(fitness[: s.population]), rng)
            self._generation += 1
            if self._generation % s.copy_every == 0:
                self._candidates[-1] = learned
            run.safe_point()

    def _learned(self) -> Floats:
        """The learner's genome. The population takes over its path costs."""
        weights = self.learner.online
        self.population.costs = copy.copy(weights.get("costs"))
        return self.population.genome(weights)

    def _act(self, slots: Ints, members: Ints, packed: Bytes) -> Ints:
        s, scores = self.settings, self.population.scores(members, packed)
        split = np.searchsorted(members, s.population)
        played, _ = choose(scores[:split], s.temperature, self._generations.streams, slots[:split])
        return np.concatenate([played, self.learner.explore(slots[split:], scores[split:])])

    def _remember(self, step: Transitions) -> None:
        terminated = step.terminated | step.died
        self.learner.replay.add(step.slots, step.packed, step.actions, step.rewards, terminated)
        if (cut := step.ended & ~terminated).any():
            self.learner.replay.cut_off(step.slots[cut], step.next_packed[cut])

    def _reproduce(self, fitness: Doubles, rng: np.random.Generator) -> None:
        """The elites come first, best first. A tie goes to the later candidate, so to the learner's copy."""
        s = self.settings
        ranked = self._candidates[np.argsort(fitness, kind="stable")[::-1]]
        self._candidates[: s.elites] = ranked[: s.elites]
        for child in self._candidates[s.elites :]:
            first, second = rng.integers(s.population, size=(2, TOURNAMENT)).min(1)
            child[:] = ranked[first]
            if rng.random() < s.crossover:
                self._cross(child, ranked[second], rng)
            genes = rng.integers(len(child), size=int(MUTATED_SHARE * len(child)))
            child[genes] *= 1 + s.mutation * rng.standard_normal(len(genes), np.float32)

    def _cross(self, child: Floats, other: Floats, rng: np.random.Generator) -> None:
        for layer, theirs in zip(self.population.layers(child), self.population.layers(other), strict=True):
            layer[:] = np.where(rng.random(layer.shape[1]) < 0.5, theirs, layer)

    def weights(self) -> Arrays:
        """The best candidate of the last whole generation."""
        return self.population.weights(self._candidates[0])

    def checkpoint(self) -> Tree:
        learner = self.learner.to_tree()
        return {"candidates": self._candidates, "generation": self._generation, "learner": learner}
