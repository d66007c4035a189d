import numpy as np
import pytest

from f3_agents import check_agent, train
from f3_agents.zoo.common.network import Pass
from f3_agents.zoo.evolution.ga import GAAgent, GASettings
from f3_agents.zoo.evolution.generations import Generations
from f3_envs.errors import F3Error
from tests.zoo_spies import CLICKS, MANY, SKYLINE, watch_starts

SMALL = {"population": 8, "parents": 3, "elites": 2, "episodes": 2, "heats": 1}


def history(monkeypatch, budget, **changes):
    """The agent after training, and the genomes and fitness of each generation."""
    steady = {"mutation": 0.01, "crossover": 0, "final_mutation": 1, "weight_decay": 0}
    agent, generations, race = GAAgent(GASettings(**SMALL | steady | changes)), [], Generations.race

    def spy(self, *arguments):
        generations.append((agent.population.genomes.copy(), race(self, *arguments)))
        return generations[-1][1]

    monkeypatch.setattr(Generations, "race", spy)
    train(agent, SKYLINE, plan=MANY, budget=budget, boundaries=1)
    return agent, generations


def test_elites_pass_unchanged_and_each_child_is_one_fit_parent_with_noise(monkeypatch):
    _, ((before, fitness), (after, _), *_) = history(monkeypatch, 3001)
    ranked = before[np.argsort(-fitness, kind="stable")]
    assert len(set(fitness)) > 2
    assert (after[:2] == ranked[:2]).all()
    for child in after[2:]:
        assert (child - ranked[:3]).std(1).min() == pytest.approx(0.01, rel=0.1)


def test_crossover_takes_each_weight_from_one_of_two_fit_parents(monkeypatch):
    _, ((before, fitness), (after, _), *_) = history(monkeypatch, 3001, crossover=1, mutation=1e-12)
    shares = (after[2:, None] == before[np.argsort(-fitness, kind="stable")[:3]]).mean(
        2
    )  # by child and parent
    assert shares.sum(1) == pytest.approx(1, abs=0.01)
    assert {tuple(np.sort(row.round(1))) for row in shares} - {(0, 0, 1)} == {(0, 0.5, 0.5)}


def test_weight_decay_stops_the_drift(monkeypatch):
    short = {"mutation": 0.1, "time_limit": 1, "elites": 1}
    spreads = [
        history(monkeypatch, 3001, **short, weight_decay=decay)[0].population.genomes.std()
        for decay in (0, 0.1)
    ]
    assert spreads[1] == pytest.approx(0.1 / (1 - 0.9**2) ** 0.5, rel=0.15)
    assert spreads[0] > 1.5 * spreads[1]


def test_mutations_shrink_as_the_budget_is_spent(monkeypatch):
    _, generations = history(monkeypatch, 1601, time_limit=1, parents=1, final_mutation=0.2)
    sizes = [(genomes[2:] - genomes[0]).std() for genomes, _ in generations[1:]]
    assert sizes == pytest.approx(np.linspace(0.01, 0.002, 101)[1:], rel=0.05)


def test_a_generation_that_is_cut_short_does_not_reproduce(monkeypatch):
    agent, generations = history(monkeypatch, 3001)
    (whole, fitness), (last, unscored) = generations[-2:]
    assert unscored is None
    assert (agent.population.genomes == last).all()
    assert (agent.population.genome(agent.freeze().arrays()) == whole[fitness.argmax()]).all()


def test_all_candidates_play_the_same_batch_and_it_is_redrawn(monkeypatch):
    starts = watch_starts(monkeypatch)
    train("ga", SKYLINE, plan=MANY, budget=3001, boundaries=1, settings=SMALL | {"sticky": 0.2})
    assert all(start.shape[:2] == (8, 2) and (start == start[0]).all() for start in starts)
    assert len({tuple(start[0, :, 0]) for start in starts}) > 1


@pytest.mark.parametrize(
    ("env", "view"),
    [(SKYLINE, "plain"), (SKYLINE, "crop"), (CLICKS, "crop"), (CLICKS, "shared"), (CLICKS, "compact")],
)
def test_the_compiled_population_equals_each_network_alone(monkeypatch, env, view):
    agent, seen, act = GAAgent(GASettings(**SMALL, view=view, hidden=(7, 5))), [], GAAgent._act
    monkeypatch.setattr(GAAgent, "_act", lambda *args: seen.append(args[2:]) or act(*args))
    train(agent, env, plan=MANY, budget=100, boundaries=1)
    population, (members, packed), view = agent.population, seen[3], agent.freeze().view
    assert len(set(members)) > 1
    for member, row, scores in zip(members, packed, population.scores(members, packed), strict=True):
        alone = Pass(view, population.weights(population.genomes[member]), row[None]).scores
        assert scores == pytest.approx(alone[0], abs=1e-4)


@pytest.mark.parametrize("settings", [{"parents": 9}, {"elites": 8}])
def test_settings_that_do_not_fit_the_population_are_refused(settings):
    with pytest.raises(F3Error, match="population"):
        train("ga", SKYLINE, settings=SMALL | settings)


def test_it_keeps_the_contract_on_a_click_game():
    check_agent("ga", CLICKS, settings=SMALL)


def test_a_smaller_population_has_fewer_parents():
    sizes = ({}, {"population": 32}, {"population": 8}, {"population": 3}, {"population": 8, "parents": 6})
    assert [GASettings.for_game("tiles", "", given).parents for given in sizes] == [10, 10, 2, 1, 6]
