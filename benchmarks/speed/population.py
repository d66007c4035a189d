"""A NEAT population's compiled evaluation beside neat-python's `activate`, on the same evolved genomes."""

import random
import time
from collections.abc import Callable

import gymnasium as gym
import neat
import numpy as np

from benchmarks.speed.table import heading, ratio, row
from f3_agents.zoo.common.views.tiles import TileView
from f3_agents.zoo.evolution.neat.networks import forward
from f3_agents.zoo.evolution.neat.population import Population
from f3_agents.zoo.evolution.neat.settings import NeatSettings

GENOMES = 150
GENERATIONS = 30


def _rate(evaluate: Callable[[], object]) -> float:
    evaluate()
    start, calls = time.perf_counter(), 0
    while (spent := time.perf_counter() - start) < 1:
        evaluate()
        calls += 1
    return GENOMES * calls / spent


def population(_: str) -> None:
    settings = NeatSettings.for_game("tiles", "SkylineRun", {"view": "plain", "population": GENOMES})
    rng = np.random.default_rng(0)
    envs = gym.make_vec("f3_envs:F3/SkylineRun-v0", num_envs=GENOMES, worlds="medium/train/0..19")
    envs.reset(seed=0)
    for actions in rng.choice([2, 5], (30, GENOMES)):  # run and jump into the worlds
        obs = envs.step(actions)[0]
    view, members, rows = TileView(settings, 6), np.arange(GENOMES), obs.tolist()
    random.seed(0)
    evolved = Population(settings, view)
    evolved.notice(view.tokens(view.pack(obs)))
    evolved.begin()
    for fitness in rng.random((GENERATIONS, GENOMES)):
        evolved.reproduce(fitness)
    nets = evolved.networks()
    peers = [neat.nn.FeedForwardNetwork.create(genome, evolved.library_config) for genome in evolved.genomes]

    title = f"{GENOMES} NEAT genomes on all 443 inputs, {len(nets.weight) // GENOMES} connections each"
    heading(title, "Evaluation", "Networks/s")
    peer = _rate(lambda: [net.activate(inputs) for net, inputs in zip(peers, rows, strict=True)])
    row("Peer: neat-python's `activate`, on ready lists", peer)
    tokens = view.tokens(view.pack(obs))
    ours = _rate(lambda: forward(nets, members, tokens))
    row("One compiled call, on ready inputs", ratio(ours, peer, 30))
    ours = _rate(lambda: forward(nets, members, view.tokens(view.pack(obs))))
    row("The same, with the view's packing of the observations", ratio(ours, peer))
