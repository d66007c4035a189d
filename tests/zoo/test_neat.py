import json
import random

import neat
import numpy as np
import pytest

from f3_agents import check_agent, train
from f3_agents.zoo.common.network import output_gradient
from f3_agents.zoo.common.views.cells import SharedView, colour_kinds
from f3_agents.zoo.common.views.tiles import TileView
from f3_agents.zoo.evolution.generations import Generations
from f3_agents.zoo.evolution.neat.agents import BaldwinAgent, LamarckAgent
from f3_agents.zoo.evolution.neat.genome import Genome
from f3_agents.zoo.evolution.neat.networks import Networks, forward, gradients, scores
from f3_agents.zoo.evolution.neat.population import Population
from f3_agents.zoo.evolution.neat.settings import LifetimeSettings, NeatSettings
from f3_envs.errors import F3Error
from f3_envs.worlds.plans import WorldPlan

SKYLINE = "F3/SkylineRun-v0"
PLAN = WorldPlan("easy/train/0..1", "easy/validation/0")
SMALL = {"population": 8, "episodes": 2, "heats": 1}
TANGLED = NeatSettings(view="plain", population=12, node_rate=0.9, new_links=12, mutation_power=0.3)
PLAIN = TileView(TANGLED, 6)
SHARED = SharedView(
    NeatSettings(view="shared", radius=1, click_radius=1),
    261,
    colour_kinds({0: "floor", 1: "player"}),
)


def observations(view, count):
    rng = np.random.default_rng(0)
    if view.shared:
        return rng.choice(4, (count, 16, 16), p=[0.9, 0.04, 0.03, 0.03])
    return (rng.integers(-16, 17, (count, 443)) / 16 * (rng.random((count, 443)) < 0.6)).astype(np.float32)


def evolved(view, generations=25, settings=TANGLED):
    random.seed(0)
    population, rng = Population(settings, view), np.random.default_rng(0)
    population.notice(view.tokens(view.pack(observations(view, 8))))
    population.begin()
    for _ in range(generations):
        population.reproduce(rng.random(settings.population))
    return population


def test_a_new_genome_wires_every_scalar_and_samples_tiles():
    sampled = set()
    for genome in evolved(PLAIN, 0).genomes:
        links = {(-source - 1, output) for source, output in genome.connections}
        scalars = {(index, output) for index in range(432, 443) for output in range(6)}
        assert scalars < links
        sampled |= {index for index, _ in links - scalars}
    assert sampled <= set(range(432))
    assert len(sampled) > 100


def test_a_fully_connected_genome_loses_only_the_inputs_that_were_never_seen():
    population = evolved(SHARED, 0, NeatSettings(population=4, full_links=2 * SHARED.size))
    tokens = SHARED.tokens(SHARED.pack(observations(SHARED, 8)))
    assert {len(genome.connections) for genome in population.genomes} == {2 * SHARED.size}
    before = forward(population.networks(), np.arange(8) % 4, tokens)
    population.prune_unseen()
    assert {len(genome.connections) for genome in population.genomes} == {2 * len(set(tokens.inputs))}
    assert (forward(population.networks(), np.arange(8) % 4, tokens) == before).all()


def test_weight_decay_shrinks_a_childs_weights_less_as_mutation_cools():
    population = evolved(PLAIN, 0, NeatSettings(population=8, species=1, mutation_rate=0, weight_decay=0.4))
    for genome in population.genomes:
        for gene in genome.connections.values():
            gene.weight = 1.0
    population.reproduce(np.arange(8.0), cooling=0.5)
    usual = {
        np.median([gene.weight for gene in genome.connections.values()]) for genome in population.genomes
    }
    assert usual == {1.0, 0.9}  # elites, and children


def test_the_compiled_population_equals_activate():
    population, obs = evolved(PLAIN), observations(PLAIN, 36)
    nets, members = population.networks(), np.arange(36) % 12
    assert any(min(key) >= 6 for genome in population.genomes for key in genome.connections)
    assert not all(gene.enabled for genome in population.genomes for gene in genome.connections.values())
    peers = [neat.nn.FeedForwardNetwork.create(g, population.library_config) for g in population.genomes]
    expected = [peers[member].activate(row.tolist()) for member, row in zip(members, obs, strict=True)]
    np.testing.assert_allclose(forward(nets, members, PLAIN.tokens(PLAIN.pack(obs))), expected, 1e-6, 1e-6)


@pytest.mark.parametrize(
    ("view", "actions"), [(PLAIN, [0, 5, 2, 3, 1, 4]), (SHARED, [0, 4, 3, None, 4, None])]
)
def test_gradients_match_finite_differences(view, actions):
    nets = Networks.join(list(map(evolved(view).networks().member, (0, 1, 3))))
    members = np.array([0, 0, 2, 2, 2, 0])
    nets.bias[:] += 0.137  # off the ReLU's corner
    tokens = view.tokens(view.pack(observations(view, 6)))
    actions = np.array(
        [tokens.action[tokens.owner == k][-1] if a is None else a for k, a in enumerate(actions)]
    )
    amounts = np.linspace(-1, 2, 6)
    found = gradients(
        nets,
        members,
        tokens,
        output_gradient(view, tokens, np.eye(view.action_count)[actions] * amounts[:, None]),
    )
    for values, gradient in zip((nets.weight, nets.bias), found, strict=True):
        expected = np.zeros(len(values))
        for k, value in enumerate(values.copy()):
            for sign in (1, -1):
                values[k] = value + sign * 1e-3
                expected[k] += sign * amounts @ scores(nets, members, view, tokens)[range(6), actions] / 2e-3
            values[k] = value
        assert np.count_nonzero(expected) > 5
        np.testing.assert_allclose(gradient, expected, atol=0.01)


@pytest.mark.parametrize("kind", [BaldwinAgent, LamarckAgent])
def test_only_lamarck_inherits_and_both_save_what_was_scored(kind, monkeypatch):
    agent, plays, play = kind(LifetimeSettings(**SMALL)), [], Generations.play

    def watched(self, *arguments, **options):
        genes, weights = agent.population.networks().weight, agent.networks.weight.copy()
        fitness = play(self, *arguments, **options)
        plays.append((genes, weights, agent.networks, fitness))
        return fitness

    monkeypatch.setattr(Generations, "play", watched)
    train(agent, SKYLINE, plan=PLAN, budget=3_000, boundaries=1)
    (born, *_), (genes, learned, nets, _) = plays[:2]
    assert (learned != born).any()
    assert (nets.weight == learned).all()  # scoring changes nothing
    assert (genes == (learned if kind is LamarckAgent else born)).all()
    *_, nets, fitness = next(play for play in plays[1::2][::-1] if play[-1] is not None)
    assert agent.freeze().arrays()["weight"].tolist() == nets.member(fitness.argmax()).weight.tolist()


def test_a_restored_population_evolves_alike():
    first, second = evolved(PLAIN, 5), Population(TANGLED, PLAIN)
    tree, state = first.to_tree(), random.getstate()
    second.restore(json.loads(json.dumps(tree | {"moments": None})) | {"moments": tree["moments"]})
    assert random.getstate() == state
    for population in (first, second):
        random.setstate(state)
        for fitness in np.random.default_rng(1).random((20, 12)):
            population.reproduce(fitness)
    assert first.to_tree() | {"moments": None} == second.to_tree() | {"moments": None}


@pytest.mark.parametrize(("size", "species"), [(2, 1), (3, 5), (9, 1024), (24, 6)])
def test_flat_fitness_and_many_species_keep_the_population_whole(size, species):
    population = evolved(PLAIN, 0, NeatSettings(view="plain", population=size, species=species))
    for _ in range(40):
        population.reproduce(np.zeros(size))
        assert len(population.genomes) == size


def test_a_network_becomes_a_genome_again():
    population = evolved(PLAIN)
    network, genome = population.networks().member(3), Genome(0)
    genome.copy_network(population.config, network)
    arguments = np.zeros(8, np.int64), PLAIN.tokens(PLAIN.pack(observations(PLAIN, 8)))
    assert (forward(genome.network(population.config), *arguments) == forward(network, *arguments)).all()


@pytest.mark.parametrize("name", ["source", "first_link", "bias", "weight", "sizes"])
def test_a_damaged_network_is_refused(name):
    arrays = evolved(PLAIN, 3).networks().member(0).arrays()
    arrays[name] = arrays[name] + 443 if name in ("source", "first_link") else arrays[name][1:]
    with pytest.raises(F3Error, match=r"damaged|another view"):
        Networks.from_arrays(arrays, PLAIN)


def test_training_continues_from_a_policy():
    options = {"plan": PLAN, "budget": 4_000, "boundaries": 1}
    first = train("neat-lamarck", SKYLINE, settings=SMALL | {"node_rate": 1}, **options)
    seen = []
    train("neat-lamarck", SKYLINE, start_from=first.policy, callback=seen.append, **options)
    assert seen[0].weights_sha256 == first.result["weights_sha256"] != seen[1].weights_sha256


@pytest.mark.parametrize(
    ("name", "env", "view"),
    [
        ("neat", SKYLINE, "plain"),
        ("neat-baldwin", SKYLINE, "crop"),
        ("neat-lamarck", "F3/SwitchDoor-v0", "shared"),
        ("neat-baldwin", "F3/IceSlide-v0", "plain"),
        ("neat", "F3/Sokoban-v0", "crop"),
        ("neat-lamarck", "F3/ColorToggle-v0", "compact"),
    ],
)
def test_the_contract_holds_under_every_view(name, env, view):
    check_agent(name, env, settings={"population": 6, "episodes": 2, "view": view})
