"""Genomes in species, reproduced by neat-python, with state that can be saved without pickles."""

import itertools
from types import SimpleNamespace
from typing import Any

import neat
import numpy as np
from neat.reporting import ReporterSet
from neat.species import Species

from f3_agents.agents.interface import Tree
from f3_agents.zoo.common.views import Tokens, View
from f3_agents.zoo.common.views.tiles import SCALAR_COUNT, TileView
from f3_agents.zoo.evolution.neat.genome import Genome, input_key
from f3_agents.zoo.evolution.neat.networks import LARGEST_WEIGHT, Networks
from f3_agents.zoo.evolution.neat.settings import NeatSettings
from f3_envs.arrays import Doubles

STEERING = 1.05  # the factor by which the compatibility threshold moves in a generation
FITNESS_SCALE = 100  # the library shares offspring evenly among species whose fitnesses differ by under 1
UNSEEN_ODDS = 1e-4  # of connecting an input that has always been zero, beside up to 1 for others
ELITES = 2  # of each species


def _section(kind: Any, **values: object) -> Any:
    return kind.parse_config({key: str(value) for key, value in values.items()})


def _number(name: str, mean: float, spread: float, rate: float = 0, power: float = 0) -> dict[str, object]:
    values = {"init_mean": mean, "init_stdev": spread, "init_type": "gaussian"}
    values |= {"mutate_rate": rate, "mutate_power": power, "replace_rate": 0}
    values |= {"min_value": -LARGEST_WEIGHT, "max_value": LARGEST_WEIGHT}
    return {f"{name}_{key}": value for key, value in values.items()}


def _genome_config(s: NeatSettings, view: View) -> Any:
    config = _section(
        Genome,
        num_inputs=view.size,
        num_outputs=view.outputs,
        num_hidden=0,
        feed_forward=True,
        initial_connection="unconnected",
        single_structural_mutation=False,
        structural_mutation_surer=False,
        compatibility_disjoint_coefficient=1,
        compatibility_weight_coefficient=0.5,
        conn_add_prob=1,
        conn_delete_prob=0.5,
        node_add_prob=s.node_rate,
        node_delete_prob=s.node_rate / 2,
        activation_default="relu",
        activation_options="relu",
        activation_mutate_rate=0,
        aggregation_default="sum",
        aggregation_options="sum",
        aggregation_mutate_rate=0,
        enabled_default=True,
        enabled_mutate_rate=0,
        enabled_rate_to_true_add=0,
        enabled_rate_to_false_add=0,
        **_number("weight", 0, s.new_weight, s.mutation_rate, s.mutation_power),
        **_number("bias", 0, 0, s.mutation_rate, s.mutation_power),
        **_number("response", 1, 0),
        **_number("time_constant", 1, 0),
    )
    scalars = SCALAR_COUNT if isinstance(view, TileView) else 0
    wired = view.size if view.size * view.outputs <= s.full_links else scalars
    config.always_wired = range(view.size - wired, view.size)
    config.weight_kept = 1.0
    config.first_links, config.new_links = s.first_links, s.new_links
    config.node_indexer = itertools.count(config.num_outputs)
    return config


class Population:
    """Call `notice` with some observations, and then `begin` or `restore`. It draws from Python's `random`."""

    def __init__(self, settings: NeatSettings, view: View) -> None:
        self._settings, self.config = settings, _genome_config(settings, view)
        self.library_config = SimpleNamespace(genome_type=Genome, genome_config=self.config)
        reporters = ReporterSet()
        stagnation = _section(
            neat.DefaultStagnation, species_fitness_func="mean", max_stagnation=15, species_elitism=2
        )
        reproduction = _section(
            neat.DefaultReproduction,
            elitism=ELITES,
            survival_threshold=settings.survivors,
            min_species_size=ELITES,
        )
        self._reproduction = neat.DefaultReproduction(
            reproduction, reporters, neat.DefaultStagnation(stagnation, reporters)
        )
        species = _section(neat.DefaultSpeciesSet, compatibility_threshold=2)
        self.species = neat.DefaultSpeciesSet(species, reporters)
        self.genomes: list[Genome] = []
        self.generation = 0
        self._rows, self._moments = 0, np.zeros((2, view.size))

    def notice(self, tokens: Tokens) -> None:
        """Count how inputs vary. Most one-hot inputs never do, and a connection from one would be wasted."""
        self._rows += len(tokens.owner)
        for power, sums in enumerate(self._moments, 1):
            sums += np.bincount(tokens.inputs, tokens.value**power, len(sums))

    def _weigh_inputs(self) -> None:
        mean, square = self._moments / max(self._rows, 1)
        odds = np.sqrt((square - 0.99 * mean**2).clip(0)) + UNSEEN_ODDS  # a constant input keeps a tenth
        self.config.input_odds = odds.cumsum().tolist()

    def begin(self, ancestor: Networks | None = None) -> None:
        """New genomes, or one that has a saved network and its mutants."""
        self._weigh_inputs()
        genomes = self._reproduction.create_new(Genome, self.config, self._settings.population)
        if ancestor is not None:
            self.config.node_indexer = itertools.count(len(ancestor.bias))
            for place, genome in enumerate(genomes.values()):
                genome.copy_network(self.config, ancestor)
                if place:
                    genome.mutate(self.config)
        self._speciate(genomes)

    @property
    def fully_connected(self) -> bool:
        """Whether new genomes are."""
        return bool(len(self.config.always_wired) == self.config.num_inputs)

    def prune_unseen(self) -> None:
        """Delete the connections from inputs that have always been zero, which cost time and do nothing."""
        unseen = {input_key(index) for index in np.flatnonzero(self._moments[1] == 0).tolist()}
        for genome in self.genomes:
            genome.connections = {k: gene for k, gene in genome.connections.items() if k[0] not in unseen}

    def networks(self) -> Networks:
        return Networks.join([genome.network(self.config) for genome in self.genomes])

    def reproduce(self, fitness: Doubles, cooling: float = 1.0) -> None:
        """`cooling` is the share of the mutations' size that is left."""
        s = self._settings
        self.config.weight_mutate_power = self.config.bias_mutate_power = s.mutation_power * cooling
        self.config.weight_kept = 1 - s.weight_decay * cooling**2
        for genome, value in zip(self.genomes, fitness.tolist(), strict=True):
            genome.fitness = FITNESS_SCALE * value
        self._weigh_inputs()
        genomes = self._reproduction.reproduce(
            self.library_config, self.species, s.population, self.generation
        )
        self._reproduction.ancestors.clear()
        for species in self.species.species.values():
            species.fitness_history = [max(species.fitness_history)]
        self.generation += 1
        self._speciate(genomes)

    def _speciate(self, genomes: dict[int, Genome]) -> None:
        s, config, before = self._settings, self.species.species_set_config, self.species.species
        most = max(min(2 * s.species, s.population // 4), 1)  # with more, the library runs out of offspring
        while True:
            self.species.species = dict(before)
            self.species.speciate(self.library_config, genomes, self.generation)
            if len(self.species.species) <= most:
                break
            config.compatibility_threshold *= STEERING**2
        excess = len(self.species.species) - s.species
        threshold = config.compatibility_threshold * STEERING ** ((excess > 0) - (excess < 0))
        config.compatibility_threshold = min(max(threshold, 0.01), 100.0)
        self.genomes = list(genomes.values())

    def to_tree(self) -> Tree:
        counters = self.config.node_indexer, self._reproduction.genome_indexer, self.species.indexer
        self._set_counters(counts := list(map(next, counters)))  # reading advanced them
        return {
            "genomes": [genome.to_tree() for genome in self.genomes],
            "species": [
                [s.key, s.created, s.last_improved, s.fitness_history, s.representative.key, list(s.members)]
                for s in self.species.species.values()
            ],
            "counts": counts,
            "innovations": self._reproduction.innovation_tracker.global_counter,
            "threshold": self.species.species_set_config.compatibility_threshold,
            "generation": self.generation,
            "rows": self._rows,
            "moments": self._moments.copy(),
        }

    def _set_counters(self, counts: list[int]) -> None:
        counters = map(itertools.count, counts)
        self.config.node_indexer, self._reproduction.genome_indexer, self.species.indexer = counters

    def restore(self, tree: Tree) -> None:
        self.genomes = [Genome.from_tree(self.config, saved) for saved in tree["genomes"]]
        by_key = {genome.key: genome for genome in self.genomes}
        for key, created, improved, history, representative, members in tree["species"]:
            species = self.species.species[key] = Species(key, created)
            species.last_improved, species.fitness_history = improved, list(history)
            species.update(by_key[representative], {member: by_key[member] for member in members})
        self._set_counters(tree["counts"])
        self._reproduction.innovation_tracker.global_counter = tree["innovations"]
        self.species.species_set_config.compatibility_threshold = tree["threshold"]
        self.generation, self._rows, self._moments = tree["generation"], tree["rows"], tree["moments"].copy()
