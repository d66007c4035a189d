"""NEAT (Stanley and Miikkulainen, 2002), and the two forms in which a genome learns before it is scored.

Departures from the paper:
- The population is 32 and not 150, and it races as the GA's does. The compatibility threshold is steered.
- A new genome is fully connected only up to `full_links` connections, and later loses those from inputs that were
  never on. An input's chance of a new connection follows its standard deviation in training.
- Networks are feed-forward, with ReLU hidden nodes and linear outputs. Actions are sampled from a softmax.

Departures from NEAT+Q (Whiteson and Stone, 2006), in the forms that learn:
- A policy gradient replaces Q-learning, which would pull scores towards values while evolution tunes them as odds.
- A network is scored after it has learned, so that its fitness belongs to the weights that are saved.

The three agents have the same settings on each game, apart from those of the lessons.
"""

import numpy as np

from f3_agents.agents.interface import Arrays, Policy, Tree
from f3_agents.training.run import Run
from f3_agents.zoo.common.acting import ViewAgent, choose
from f3_agents.zoo.common.views import View
from f3_agents.zoo.evolution.generations import Generations
from f3_agents.zoo.evolution.neat.lifetime import PolicyGradient
from f3_agents.zoo.evolution.neat.networks import NeatPolicy, Networks, scores
from f3_agents.zoo.evolution.neat.population import Population
from f3_agents.zoo.evolution.neat.settings import LifetimeSettings, NeatSettings
from f3_envs.arrays import Array, Bytes, Ints

NOTICE_EVERY = 8  # calls; a sample is enough to tell which inputs vary
PRUNE_AFTER = 8  # generations, by which the inputs that a game uses have been seen


class NeatAgent(ViewAgent):
    Settings: type[NeatSettings] = NeatSettings
    settings: NeatSettings

    def train(self, run: Run) -> None:
        self._generations = generations = Generations(self.settings, run)
        self._view = view = generations.view
        self.population = population = Population(self.settings, view)
        if saved := run.resume():
            population.restore(saved["population"])
            self._champion = Networks.from_arrays(saved["champion"], view)
        else:
            population.notice(view.tokens(view.pack(generations.envs.start_batch(*generations.draw(), 1))))
            population.begin(Networks.from_arrays(run.initial, view) if run.initial else None)
            self._champion = population.networks().member(0)
        while run.steps_left:
            self.networks, self._calls = population.networks(), 0
            self._live()
            if (fitness := generations.race(self._act, self.settings.heats)) is None:
                break
            self._champion = self.networks.member(int(np.argmax(fitness)))
            population.reproduce(fitness, self.settings.cooling(run))
            if population.fully_connected and population.generation == PRUNE_AFTER and not run.initial:
                population.prune_unseen()
            run.log("species", len(population.species.species))
            run.safe_point()

    def _live(self) -> None:
        """What happens to the networks between birth and scoring."""

    def _act(self, slots: Ints, members: Ints, packed: Bytes) -> Array:
        tokens = self._view.tokens(packed)
        if self._calls % NOTICE_EVERY == 0:
            self.population.notice(tokens)
        self._calls += 1
        each = scores(self.networks, members, self._view, tokens)
        return choose(each, float(self.settings.temperature), self._generations.streams, slots)[0]

    def weights(self) -> Arrays:
        return self._champion.arrays()

    def _policy(self, view: View, arrays: Arrays) -> Policy:
        return NeatPolicy(view, Networks.from_arrays(arrays, view), self.settings.temperature)

    def checkpoint(self) -> Tree:
        return {"population": self.population.to_tree(), "champion": self._champion.arrays()}


class BaldwinAgent(NeatAgent):
    """A network learns, and is then scored with its weights fixed. Its genome gains only the fitness."""

    Settings = LifetimeSettings
    settings: LifetimeSettings

    def _live(self) -> None:
        s, generations = self.settings, self._generations
        batch = generations.draw(s.lessons)
        rule = PolicyGradient(s, self.networks, self._view, len(batch.worlds))
        generations.play(self._act, rule.add, batch=batch)
        rule.finish()


class LamarckAgent(BaldwinAgent):
    """The same, and the learned weights are written to the genome."""

    def _live(self) -> None:
        super()._live()
        for member, genome in enumerate(self.population.genomes):
            genome.inherit(self.population.config, self.networks.member(member))
