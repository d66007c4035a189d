"""What counts as a failed episode, and shifts that set an env's attributes or scale a MuJoCo model."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from f3_agents import evaluate, import_policy, score
from f3_agents.results.report.build import write_report
from f3_envs import F3Error, GymGame, WorldPlan
from f3_envs.registry import load_game
from tests.outside.dial import DIAL, Dial, Turner

PLAN = WorldPlan("train/0..9", "validation/0..1", "test/0..11", name="plan")


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def balance(obs):
    return int(obs[2] + obs[3] / 2 > 0)


def swing(obs):
    return 2 * int(obs[1] > 0)


def scored(policy, game, **arguments):
    import_policy(policy, game, out="run", plan=PLAN)
    agent = Turner if isinstance(policy, Turner) else policy
    tests = ["unseen", *arguments.get("shift_args", ())]
    (found,) = score("run", agent=agent, env=game, tests=tests, episodes=1, **arguments)
    return found["failure"], {row["test"]: row for row in found["rows"]}


def made(name, **options):
    return load_game(name).engine(**options).maker().unwrapped


def test_where_longer_episodes_earn_more_an_early_end_is_a_failure_under_each_tests_own_limit():
    game = GymGame(
        lambda max_episode_steps=100: gym.make("CartPole-v1", max_episode_steps=max_episode_steps), "Pole"
    )
    shifts = {"short": {"max_episode_steps": 30}, "stuck": {"attr": {"force_mag": 0.0}}}
    rule, rows = scored(balance, game, shift_args=shifts)
    assert "ends before the time limit of 100" in rule
    assert [rows[name]["failure_rate"] for name in ("unseen", "short")] == [0, 0]
    assert rows["stuck"]["failure_rate"] > 0.9 and rows["stuck"]["low_quantile"] < rows["stuck"]["score"]


def test_where_shorter_episodes_earn_more_running_out_of_time_is_a_failure():
    rule, rows = scored(swing, "gym:MountainCar-v0", shift_args={"weak": {"attr": {"force": 0.0001}}})
    assert "reaches the time limit" in rule
    assert (rows["unseen"]["failure_rate"], rows["weak"]["failure_rate"]) == (0, 1)


def test_otherwise_a_failure_is_a_low_return_and_the_users_rule_stays_with_the_run():
    shifts = {"pulled": {"pull": 0.1}}
    rule, rows = scored(Turner(), DIAL, shift_args=shifts)
    assert "halfway from random play" in rule and rows["pulled"]["failure_rate"] == 0
    assert scored(Turner(), DIAL, shift_args=shifts, fail_below=-2)[1]["pulled"]["failure_rate"] == 1
    assert scored(Turner(), DIAL)[0] == "An episode fails if its return is below -2."


def test_completed_defines_failure_even_where_return_is_the_main_metric():
    game = GymGame(Dial, "Told", completed=lambda last: last.total_reward > -1, headline="return")
    rule, rows = scored(Turner(0.1), game)
    assert "not completed" in rule and rows["unseen"]["failure_rate"] == 1


def test_the_report_shows_failure_rates_and_says_what_the_standard_shifts_do():
    import_policy(Turner(), DIAL, out="run", plan=PLAN)
    score("run", agent=Turner, env=DIAL, shift_args={"pulled": {"pull": 0.1}}, fail_below=-2)
    section = next(own for own in write_report([Path("run")], Path("out")).sections if own.key == "scores")
    assert ["pulled", "-3.00", "-3.00", "100%"] in section.tables[1].rows
    assert all(f"Under {name}," in section.text for name in ("sticky", "noise", "delay"))
    assert "Under palette" not in section.text


def test_a_policy_that_is_no_better_than_random_play_gets_no_rule():
    rule, rows = scored(Turner(2.0), DIAL)
    assert not rule and rows["unseen"]["failure_rate"] is None


@pytest.mark.parametrize(
    ("table", "fault"),
    [
        ({"pul": 1}, "Did you mean 'pull'"),
        ({"pull": "a"}, "cannot be 'a'"),
        ({"step": 1}, "cannot be 1"),
        (3, "attr.NAME"),
    ],
)
def test_bad_attributes_are_refused(table, fault):
    with pytest.raises(F3Error, match=fault):
        evaluate(Turner(), DIAL, env_args={"attr": table})


def test_an_envs_own_argument_wins_over_a_factor():
    game = GymGame(lambda mass=0.0: Dial(pull=mass), "Weighty")
    assert made(game, mass=3.0).pull == 3


def test_factors_scale_a_mujoco_model_and_what_follows_from_it():
    pytest.importorskip("mujoco")
    usual = made("gym:Hopper-v5").model
    gravity = {"model": {"opt": {"gravity": {"2": -5}}}}
    own = made("gym:Hopper-v5", mass=2, friction=0.5, attr=gravity).model
    assert np.allclose(own.body_subtreemass, 2 * usual.body_subtreemass)
    assert np.allclose(own.geom_friction, usual.geom_friction / 2) and own.opt.gravity.tolist() == [0, 0, -5]
    assert made("gym:Hopper-v5").mujoco_renderer.camera_id == usual.camera("track").id
    forces = []
    for env in (made("gym:Hopper-v5"), made("gym:Hopper-v5", motor=0.25)):
        env.reset(seed=0)
        env.step(np.ones(3))
        forces.append(env.data.qfrc_actuator.sum())
    assert forces[1] == pytest.approx(forces[0] / 4) and forces[0] > 0
