import contextlib
import pickle
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest

from f3_agents import evaluate, train
from f3_agents.agents.interface import HoldOutError
from f3_agents.training import selection, trainer
from f3_envs import WorldPlan, randomness
from tests.toy_agents import ICE, SMALL, TableAgent, scripted

AGENTS = {"table": (TableAgent, {}), "ppo": ("ppo", {"num_envs": 16, "rollout_steps": 16, "batch_size": 128})}


def run(agent, **worlds):
    source, settings = AGENTS[agent]
    return train(
        source, ICE, plan=replace(SMALL, **worlds), budget=3000, boundaries=4, settings=settings
    ).result


def validation_leaves_training_alone(agent):
    results = [run(agent, validation=worlds) for worlds in ("easy/validation/0..3", "medium/validation/0..5")]
    first, second = ([row["weights_sha256"] for row in result["curve"]] for result in results)
    assert len(set(first)) == 5, "the weights must change, or this proves nothing"
    return first == second


def selection_ignores_the_test(agent):
    first, second = (run(agent, test=worlds) for worlds in ("easy/test/0..5", "hard/test/0..1"))
    return (first["weights_sha256"], first["selected_at"]) == (
        second["weights_sha256"],
        second["selected_at"],
    )


@pytest.mark.parametrize("agent", AGENTS)
def test_other_validation_worlds_leave_every_candidate_identical(agent):
    assert validation_leaves_training_alone(agent)


@pytest.mark.parametrize("agent", AGENTS)
def test_other_test_worlds_leave_the_selected_policy_identical(agent):
    assert selection_ignores_the_test(agent)


def test_a_contract_that_shares_its_random_stream_is_caught(monkeypatch):
    @contextlib.contextmanager
    def only_seeds_the_run(seed):
        if seed == 0:
            np.random.seed(0)
        yield

    monkeypatch.setattr(randomness, "isolated", only_seeds_the_run)
    assert not validation_leaves_training_alone("table")


@pytest.mark.parametrize("agent", AGENTS)
def test_a_contract_that_trains_on_validation_worlds_is_caught(monkeypatch, agent):
    honest = WorldPlan.worlds

    def leaky(plan, game, split):
        return honest(WorldPlan(plan.train + plan.validation) if split == "train" else plan, game, split)

    original = trainer.Trainer.__init__

    def leaky_init(self, *arguments):
        with monkeypatch.context() as patch:
            patch.setattr(WorldPlan, "worlds", leaky)
            original(self, *arguments)

    monkeypatch.setattr(trainer.Trainer, "__init__", leaky_init)
    assert not validation_leaves_training_alone(agent)


def test_a_contract_that_selects_on_test_worlds_is_caught(monkeypatch):
    def leaky(game, plan, *more):
        return selection.Selector(game, WorldPlan(plan.train, plan.test), *more)

    monkeypatch.setattr(trainer, "Selector", leaky)
    assert not selection_ignores_the_test("ppo")


@pytest.mark.parametrize(
    "script",
    [
        lambda run, envs: run.make_envs(1, split="test"),
        lambda run, envs: run.make_envs(1, worlds="easy/validation/0"),
        lambda run, envs: envs.reset(options={"world": "easy/test/0"}),
        lambda run, envs: envs.reset_slots([0], ["easy/validation/0"], [0]),
        lambda run, envs: (envs.set_world_sampler(lambda slot: "classic-1"), envs.reset()),
    ],
)
def test_asking_for_a_held_out_world_is_refused(script):
    with pytest.raises(HoldOutError, match="held out"):
        train(scripted(script), ICE, plan=SMALL, budget=100)


def test_the_metered_env_gives_no_solution_away():
    def script(run, envs):
        assert not any(hasattr(envs, name) for name in ("solution", "set_state", "get_state"))
        assert envs.worlds[0] == ("easy/train/0", "easy")
        infos = [envs.step(np.full(4, 4))[4] for _ in range(200)]
        assert "reference_actions" not in infos[-1]["final_info"]

    assert train(scripted(script), ICE, plan=SMALL, budget=800).result["steps_used"] == 800


def test_exposure_is_what_was_really_played():
    def script(run, envs):
        envs.reset_slots([0], ["easy/train/1"], [0])
        run.declare(trained_on=[])

    policy = train(scripted(script), ICE, plan=replace(SMALL, train="easy/train/0..9999"), budget=10).policy
    scores = evaluate(policy, worlds=["easy/train/1..2", "easy/validation/0", "classic-1"], episodes=1)
    assert [e.exposure for e in scores.episodes] == ["train", "unseen", "validation", "unseen"]


def test_a_training_campaign_skips_the_siblings_that_the_plan_holds_out():
    plan = WorldPlan("easy/train/0", "easy/train/0+1", "easy/train/0+3")
    env = pickle.loads(
        pickle.dumps(gym.make("F3/Rulebook-v0", plan=plan, campaign=3, time_limit=1).unwrapped)
    )
    played = [env.reset()[1]["world"], env.step(0)[4]["world"], env.step(0)[4]["world"]]
    assert played == ["easy/train/0", "easy/train/0+2", "easy/train/0+4"]

    def script(run, envs):
        while True:
            envs.step(np.zeros(4, int))

    options = {"campaign": 3, "time_limit": 2}
    policy = train(scripted(script), "Rulebook", plan=plan, env_args=options, budget=40, boundaries=1).policy
    assert policy.exposure.trained.names == set(played)
