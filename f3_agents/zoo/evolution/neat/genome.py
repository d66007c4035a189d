"""neat-python's genome, with first connections and new connections that suit hundreds of inputs."""

import graphlib
import itertools
import random
from types import SimpleNamespace
from typing import Any, Self

import neat
import numpy as np
from neat.genes import DefaultConnectionGene
from neat.graphs import creates_cycle

from f3_agents.agents.interface import Tree
from f3_agents.zoo.evolution.neat.networks import Networks

HIDDEN_SOURCES = 0.1  # the share of new connections that start at a hidden node, where there is one
WIRED_WEIGHT = 0.3  # the many connections that every genome has start weak, or would drown the sampled ones
STAYS_DISABLED = 0.75  # the chance, for a gene that one parent has disabled
_NO_CYCLE_CHECK = SimpleNamespace(feed_forward=False)


def input_key(index: int) -> int:
    """neat-python's key for an input. It is its own inverse."""
    return -index - 1


class Connection(DefaultConnectionGene):  # type: ignore[misc]
    """The library's gene with its two attributes spelled out, since looking them up by name is slow."""

    def __init__(
        self, key: tuple[int, int], innovation: int, weight: float = 0, enabled: bool = True
    ) -> None:
        self.key, self.innovation, self.weight, self.enabled = key, innovation, weight, enabled

    def copy(self) -> "Connection":
        return Connection(self.key, self.innovation, self.weight, self.enabled)

    def crossover(self, other: Self) -> "Connection":
        weight = self.weight if self.weight == other.weight or random.random() < 0.5 else other.weight
        enabled = self.enabled if self.enabled == other.enabled else random.random() >= STAYS_DISABLED
        return Connection(self.key, self.innovation, weight, enabled)

    def mutate(self, config: Any) -> None:
        self.weight *= config.weight_kept
        if random.random() < config.weight_mutate_rate:
            weight = random.gauss(self.weight, config.weight_mutate_power)
            self.weight = min(max(weight, config.weight_min_value), config.weight_max_value)


class Genome(neat.DefaultGenome):  # type: ignore[misc]
    """Its config also has `always_wired`, `first_links`, `new_links`, `weight_kept` and `input_odds` (cumulative)."""

    @classmethod
    def parse_config(cls, param_dict: dict[str, Any]) -> Any:
        config = super().parse_config(param_dict)
        config.connection_gene_type = Connection
        return config

    def configure_new(self, config: Any) -> None:
        self._add_nodes(config, config.output_keys)
        for index, output in itertools.product(config.always_wired, config.output_keys):
            self._connect(config, input_key(index), output).weight *= WIRED_WEIGHT
        others = config.input_odds[: config.num_inputs - len(config.always_wired)]
        if not others:
            return
        for index in random.choices(range(len(others)), cum_weights=others, k=config.first_links):
            self._connect(config, input_key(index), random.choice(config.output_keys))

    def _add_nodes(self, config: Any, keys: list[int]) -> None:
        for key in keys:
            self.nodes[key] = self.create_node(config, key)
            if key < config.num_outputs:
                self.nodes[key].activation = "identity"

    def _connect(self, config: Any, source: int, target: int) -> Any:
        if (source, target) not in self.connections:
            innovation = config.innovation_tracker.get_innovation_number(source, target)
            self.connections[source, target] = self.create_connection(config, source, target, innovation)
        return self.connections[source, target]

    def configure_crossover(self, genome1: Self, genome2: Self, config: Any) -> None:
        # A child has just its fitter parent's connections, so the library's quadratic check finds nothing.
        super().configure_crossover(genome1, genome2, _NO_CYCLE_CHECK)

    def mutate_add_connection(self, config: Any) -> None:
        nodes = list(self.nodes)
        hidden = [key for key in nodes if key >= config.num_outputs]
        inputs = random.choices(range(config.num_inputs), cum_weights=config.input_odds, k=config.new_links)
        for index in inputs:
            source, target = input_key(index), random.choice(nodes)
            if hidden and random.random() < HIDDEN_SOURCES:
                source = random.choice(hidden)
                if creates_cycle(list(self.connections), (source, target)):
                    continue
            self._connect(config, source, target).enabled = True

    def _expressed(self, config: Any) -> dict[int, list[Any]]:
        """Each node's enabled connections, with the nodes in the order of `Networks`."""
        links: dict[int, list[Any]] = {key: [] for key in self.nodes}
        order = graphlib.TopologicalSorter({key: () for key in self.nodes if key >= config.num_outputs})
        for (source, target), gene in self.connections.items():
            if gene.enabled:
                links[target].append(gene)
                if source >= 0 and target >= config.num_outputs:
                    order.add(target, source)
        return {key: links[key] for key in (*order.static_order(), *config.output_keys)}

    def network(self, config: Any) -> Networks:
        links = self._expressed(config)
        place = {key: config.num_inputs + k for k, key in enumerate(links)}
        genes = [gene for genes in links.values() for gene in genes]
        return Networks(
            config.num_inputs,
            config.num_outputs,
            np.array([0, len(links)]),
            np.cumsum([0, *map(len, links.values())]),
            np.array([place.get(gene.key[0], input_key(gene.key[0])) for gene in genes], np.int64),
            np.array([gene.weight for gene in genes], np.float64),
            np.array([self.nodes[key].bias for key in links], np.float64),
        )

    def inherit(self, config: Any, network: Networks) -> None:
        """Write back the weights that this genome's own network has learned."""
        weights = iter(network.weight.tolist())
        for (key, genes), bias in zip(self._expressed(config).items(), network.bias.tolist(), strict=True):
            self.nodes[key].bias = bias
            for gene in genes:
                gene.weight = next(weights)

    def copy_network(self, config: Any, network: Networks) -> None:
        """Become the genome of a saved network."""
        keys = [*range(config.num_outputs, len(network.bias)), *config.output_keys]
        self.nodes.clear()
        self.connections.clear()
        self._add_nodes(config, keys)
        for place, key in enumerate(keys):
            self.nodes[key].bias = float(network.bias[place])
            for link in range(*network.first_link[place : place + 2]):
                index = int(network.source[link])
                source = input_key(index) if index < network.inputs else keys[index - network.inputs]
                self._connect(config, source, key).weight = float(network.weight[link])

    def to_tree(self) -> Tree:
        return {
            "key": self.key,
            "nodes": [[key, gene.bias] for key, gene in self.nodes.items()],
            "connections": [[*key, g.innovation, g.weight, g.enabled] for key, g in self.connections.items()],
        }

    @classmethod
    def from_tree(cls, config: Any, tree: Tree) -> Self:
        genome, state = cls(tree["key"]), random.getstate()
        genome._add_nodes(config, [key for key, _ in tree["nodes"]])
        random.setstate(state)  # making a node draws a bias
        for key, bias in tree["nodes"]:
            genome.nodes[key].bias = bias
        for source, target, innovation, weight, enabled in tree["connections"]:
            genome.connections[source, target] = Connection((source, target), innovation, weight, enabled)
        return genome
