import numpy as np
import pytest

from f3_agents import check_agent, train
from f3_agents.zoo.common.network import NOT_OFFERED, Pass
from f3_agents.zoo.common.replay import OPEN, Replay
from f3_agents.zoo.evolution.erl import ERLAgent, ERLSettings
from f3_agents.zoo.gradient.descent import Descent
from f3_agents.zoo.gradient.dqn import DQNAgent, DQNSettings
from f3_agents.zoo.gradient.qlearning import epsilon_greedy
from f3_envs.runtime.streams import as_odds
from f3_envs.worlds.plans import WorldPlan
from tests.zoo_spies import CLICKS, ICE, SKYLINE, played, stored, watch_steps


def test_every_step_is_stored_once_with_what_followed_it(monkeypatch):
    steps = watch_steps(monkeypatch)
    agent = DQNAgent(DQNSettings(num_envs=8, time_limit=3, epsilon=1, train_every=24, batch_size=8))
    train(agent, ICE, plan="single", budget=963, boundaries=2)
    assert sum(step.terminated.sum() for step in steps) > 3
    assert sum(step.truncated.sum() for step in steps) > 3
    # Only each env's last step may be missing: it waits for the observation after it, unless it was an ending.
    last = {slot: step for step in steps for slot in step.slots}
    waiting = sum(not (step.terminated[slot] or step.truncated[slot]) for slot, step in last.items())
    kept = stored(agent.learner.replay)
    assert kept <= played(steps)
    assert kept.total() == 963 - waiting


@pytest.mark.parametrize(
    ("cls", "settings", "double"), [(DQNAgent, DQNSettings, False), (ERLAgent, ERLSettings, True)]
)
def test_the_update_bootstraps_all_but_terminations(monkeypatch, cls, settings, double):
    agent = cls(settings(time_limit=4, epsilon=1, train_every=100, n_steps=2, gamma=0.97, reward_scale=0.5))
    batches, differed, sample, step = [], [], Replay.sample, Descent.step

    def values(weights, packed):
        seen = Pass(agent._view, weights, packed)
        return seen.scores + seen.values[:, None]

    def check(descent, seen, by_score, by_value, rate):
        batch, rows = batches[-1], np.arange(len(by_value))
        online, target = (values(net, batch.reached) for net in (agent.learner.online, agent.learner.target))
        targets = (
            0.5 * batch.returns + batch.discounts * target[rows, (online if double else target).argmax(1)]
        )
        errors = values(agent.learner.online, batch.packed)[rows, batch.actions] - targets
        assert by_value * len(rows) == pytest.approx(errors.clip(-1, 1), abs=1e-5)
        differed.append((online.argmax(1) != target.argmax(1)).any())
        step(descent, seen, by_score, by_value, rate)

    monkeypatch.setattr(Replay, "sample", lambda *args: batches.append(sample(*args)) or batches[-1])
    monkeypatch.setattr(Descent, "step", check)
    train(agent, ICE, plan="single", budget=1500, boundaries=1)
    assert any(differed)
    assert np.unique([batch.discounts for batch in batches if batch]) == pytest.approx([0, 0.97**2, 0.97])


@pytest.mark.parametrize(("cls", "settings"), [(DQNAgent, DQNSettings), (ERLAgent, ERLSettings)])
def test_nothing_after_a_death_counts(tmp_path, cls, settings):
    (tmp_path / "level.txt").write_text("@^^^^^^^^^^^^ G\n###############\n")
    agent = cls(settings(time_limit=12, epsilon=1, train_every=10**6))
    train(agent, SKYLINE, plan=WorldPlan(f"file:{tmp_path / 'level.txt'}"), budget=5000, boundaries=1)
    replay = agent.learner.replay
    steps = replay.transitions(np.flatnonzero(replay.to_tree()["links"] != OPEN), 1, 1.0)
    died = steps.returns < -1
    assert died.sum() > 50
    assert ((steps.discounts == 0) == died).all()


def test_each_env_flips_its_own_coin_and_explores_only_what_is_offered():
    scores = np.tile(np.array([0, 1, NOT_OFFERED, -5], np.float32), (6000, 1))
    actions = epsilon_greedy(scores, as_odds(0.3), np.arange(6000), np.arange(6000))
    assert np.bincount(actions) / 6000 == pytest.approx([0.1, 0.8, 0, 0.1], abs=0.02)
    assert 2 not in actions


def test_it_keeps_the_contract_on_a_click_game_with_a_replay_that_wraps():
    check_agent("dqn", CLICKS, budget=2003, settings={"num_envs": 16, "replay_size": 300, "target_every": 2})
