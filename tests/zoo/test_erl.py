import itertools

import numpy as np
import pytest

from f3_agents import check_agent, train
from f3_agents.zoo.evolution.erl import MUTATED_SHARE, ERLAgent, ERLSettings
from f3_agents.zoo.evolution.generations import Generations
from tests.zoo_spies import CLICKS, ICE, MANY, played, stored, watch_starts, watch_steps

SMALL = {"population": 6, "explorers": 2, "episodes": 2, "time_limit": 5, "train_every": 20, "batch_size": 8}


def history(monkeypatch, **settings):
    """The agent after training, and each generation's genomes (the explorers' last) and fitness."""
    agent, generations, play = ERLAgent(ERLSettings(**SMALL | settings, radius=2)), [], Generations.play

    def spy(self, *arguments):
        generations.append((agent.population.genomes.copy(), play(self, *arguments)))
        return generations[-1][1]

    monkeypatch.setattr(Generations, "play", spy)
    train(agent, ICE, plan=MANY, budget=603, boundaries=1)
    return agent, generations


def test_the_population_and_the_learner_fill_one_replay_with_each_step_once(monkeypatch):
    steps = watch_steps(monkeypatch)
    agent, _ = history(monkeypatch, patience=3)
    assert any(step.terminated.any() for step in steps)
    assert any(step.truncated.any() for step in steps)
    kept = stored(agent.learner.replay)
    assert kept <= played(steps)
    assert played(steps[:-2]) <= kept, "only the steps that the budget left open may be missing"


def test_the_learner_is_copied_in_at_intervals_and_elites_pass_unchanged(monkeypatch):
    _, generations = history(monkeypatch, copy_every=3)
    copied = [(genomes[5] == genomes[6]).all() for genomes, _ in generations]
    assert copied[:7] == [False, False, False, True, False, False, True]
    for (before, fitness), (after, _) in itertools.pairwise(generations):
        assert (before[6] != after[6]).any()
        assert (after[:2] == before[np.argsort(fitness[:6], kind="stable")[:-3:-1]]).all()


def test_crossover_takes_whole_units_from_two_parents(monkeypatch):
    agent, ((before, _), (after, _), *_) = history(monkeypatch, crossover=1, mutation=0, copy_every=9)
    parents = np.array([agent.population.layers(genome)[0] for genome in before[:6]])
    counts = []
    for child in after[2:6]:
        matches = (parents == agent.population.layers(child)[0]).all(1)  # by parent and unit
        assert matches.any(0).all()
        counts.append(matches.any(1).sum())
    assert max(counts) == 2


def test_mutation_changes_a_share_of_one_parents_weights(monkeypatch):
    _, ((before, _), (after, _), *_) = history(monkeypatch, crossover=0, copy_every=9)
    for child in after[2:6]:
        assert (child != before[:6]).mean(1).min() == pytest.approx(MUTATED_SHARE, abs=0.02)


def test_all_play_the_same_batch_and_a_cut_short_generation_does_not_reproduce(monkeypatch):
    starts = watch_starts(monkeypatch)
    agent, generations = history(monkeypatch)
    assert all(start.shape[:2] == (8, 2) and (start == start[0]).all() for start in starts)
    assert len(starts) == len(generations)
    last, fitness = generations[-1]
    assert fitness is None
    assert (agent.population.genomes == last).all()


def test_it_keeps_the_contract_on_a_click_game():
    check_agent("erl", CLICKS, budget=1003, settings=SMALL | {"replay_size": 300, "copy_every": 2})
