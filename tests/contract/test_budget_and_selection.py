import gymnasium as gym
import numpy as np
import pytest

from f3_agents import BudgetExhausted, evaluate, train
from f3_agents.agents.interface import AgentError
from f3_agents.evaluation import player
from f3_agents.storage.episodes import Episode, Episodes, totals_of
from f3_agents.storage.records import Totals
from f3_envs import F3Error
from f3_envs.registry import load_game
from tests.toy_agents import ICE, SMALL, TableAgent, TablePolicy, scripted


def test_the_last_step_advances_only_what_is_left():
    def script(run, envs):
        restart = np.full(4, 4)
        assert envs.step(restart, np.array([False, True, False, True]))[4]["stepped"].tolist() == [0, 1, 0, 1]
        envs.step(restart)
        _, rewards, _, _, info = envs.step(restart)
        assert (info["stepped"].tolist(), rewards[3], run.steps_left) == ([1, 1, 1, 0], 0, 0)
        with pytest.raises(BudgetExhausted):
            envs.step(restart)

    assert train(scripted(script), ICE, plan=SMALL, budget=9).result["steps_used"] == 9


def test_candidates_come_before_learning_after_each_boundary_and_at_the_end():
    seen = []
    result = train(TableAgent, ICE, plan=SMALL, budget=1003, boundaries=4, callback=seen.append).result
    assert [boundary.steps for boundary in seen] == [0, 256, 512, 768, 1003]
    best = max(seen, key=lambda boundary: boundary.merit)
    assert (result["selected_at"], result["weights_sha256"]) == (best.steps, best.weights_sha256)
    assert result["final_sha256"] == seen[-1].weights_sha256


def test_completions_count_first_then_progress_then_rhae():
    scores = [(1, 0.9, 0.9), (2, 0.1, 0.9), (2, 0.2, 0.1), (2, 0.2, 0.2)]
    merits = [
        Totals.model_construct(completed=s[0], progress=s[1], rhae=s[2]).merit(load_game(ICE).selects_by)
        for s in scores
    ]
    assert merits == sorted(set(merits))


def test_a_tie_keeps_the_earlier_candidate():
    result = train(TableAgent, ICE, plan=SMALL, budget=200, settings={"rate": 0.0}).result
    assert result["selected_at"] == 0


def test_a_callback_stops_the_run_or_raises_through_it():
    result = train(TableAgent, ICE, plan=SMALL, budget=1600, callback=lambda b: b.index == 2).result
    assert result["steps_used"] == 320
    assert "stopped early by a callback" in result["conditions"]["departures"]
    with pytest.raises(ZeroDivisionError):
        train(TableAgent, ICE, plan=SMALL, budget=1600, callback=lambda b: b.index and 1 / 0)


def test_a_plan_without_validation_says_so():
    result = train(TableAgent, ICE, plan="single", budget=100).result
    assert result["validation"]["label"] == "training-set evaluation"


def test_episodes_do_not_depend_on_batching(monkeypatch):
    policy = train("random", ICE, plan=SMALL, budget=1).policy
    together = evaluate(policy, worlds="easy/train/0..5", sticky=0.25).episodes
    monkeypatch.setattr(player, "BATCH", 4)
    assert evaluate(policy, worlds="easy/train/3..5", sticky=0.25).episodes == together[9:]
    assert len({e.seed for e in together}) == 18


def test_an_episode_replays_in_the_plain_env_from_its_seed():
    def choose(obs):
        return int(obs[:432].sum() * 16) % 2 * 3 + 2

    (episode,) = evaluate(choose, "SkylineRun", worlds="district-01", sticky=0.25, episodes=1).episodes
    env = gym.make("F3/SkylineRun-v0", worlds="district-01", sticky=0.25)
    obs, total = env.reset(seed=episode.seed)[0], 0.0
    for _ in range(episode.steps):
        obs, reward, terminated, truncated, info = env.step(choose(obs))
        total += reward
    assert terminated or truncated
    assert (total, info["deaths"], episode.exposure) == (episode.total_reward, episode.deaths, "unknown")


def test_means_are_taken_within_a_world_first():
    def episode(world, completed):
        return Episode(world, "", "easy", "unseen", 0, completed, 0.0, 4, 0.0, None, 2)

    totals = totals_of(Episodes.of([episode("a", True)] * 3 + [episode("b", False)]))
    assert (totals.completed, totals.completion, totals.rhae) == (3, 0.5, 0.125)


def test_memory_lasts_for_an_episode_and_no_longer(monkeypatch):
    env = gym.make(ICE, worlds="classic-3")
    env.reset()

    class Counter:
        def __init__(self):
            self.played = np.zeros(2, int)

        def reset(self, slots, seeds):
            self.played[slots] = 0

        def act(self, obs):
            self.played += 1
            return np.array(env.unwrapped.solution())[self.played[: len(obs)] - 1]

    monkeypatch.setattr(player, "BATCH", 2)
    assert evaluate(Counter(), ICE, worlds="classic-3", episodes=5).rhae == 1.0


def test_the_test_split_counts_only_unseen_worlds():
    parent = train(TableAgent, ICE, plan=type(SMALL)("easy/test/0"), budget=50).policy
    child = train(TableAgent, ICE, plan=SMALL, budget=70, start_from=parent).policy
    report = evaluate(child, split="test").to_dict()
    assert (report["worlds"], report["by_exposure"]["train"]["worlds"], child.record["steps"]) == (3, 1, 120)


def frozen_as(policy):
    return type("Odd", (scripted(lambda run, envs: None),), {"freeze": lambda self: policy})


def acting(act):
    return frozen_as(type("OddPolicy", (TablePolicy,), {"act": lambda self, obs: act(len(obs))})(np.zeros(1)))


@pytest.mark.parametrize(
    ("agent", "message"),
    [
        (
            scripted(lambda run, envs: 1 / 0),
            r"Scripted raised ZeroDivisionError.*test_budget_and_selection.py, line",
        ),
        (frozen_as(TablePolicy(np.full((499, 5), np.nan))), "contains NaN"),
        (acting(lambda n: np.full(n, np.nan)), "contain NaN"),
        (acting(lambda n: np.full(n, 5)), "out of range"),
        (acting(lambda n: np.zeros(n + 1, int)), "integer actions"),
    ],
)
def test_a_faulty_agent_gets_a_clear_error(agent, message):
    with pytest.raises(F3Error, match=message):
        train(agent, ICE, plan=SMALL, budget=100)


def test_an_agents_own_error_is_kept_as_the_cause():
    with pytest.raises(AgentError) as caught:
        train(scripted(lambda run, envs: {}["key"]), ICE, plan=SMALL, budget=100)
    assert isinstance(caught.value.__cause__, KeyError)
