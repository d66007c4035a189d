"""Agents as their users have them: Stable-Baselines3's algorithms, torch modules and Gymnasium's wrappers."""

import json
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.wrappers import vector

from examples.torch_agent import ScriptAgent
from f3_agents import Policy, TorchPolicy, evaluate, load_policy, train
from f3_agents.evaluation.player import make_player
from f3_agents.storage.tests import Test
from f3_envs import F3Error, WorldPlan
from tests.toy_agents import ICE, SMALL, scripted

PLAN = WorldPlan("easy/train/0..9", "easy/validation/0..2")
QUICK = {"plan": PLAN, "budget": 301, "boundaries": 2, "env_args": {"time_limit": 12}}
TINY = {"policy_kwargs": {"net_arch": [8]}, "n_envs": 4}
ALGORITHMS = {
    "stable_baselines3:PPO": (
        ICE,
        {"policy": "CnnPolicy", "n_steps": 16, "batch_size": 64, "n_epochs": 1, "n_envs": 4},
    ),
    "stable_baselines3:A2C": ("SkylineRun", TINY | {"normalize": True, "frame_stack": 2}),
    "stable_baselines3:DQN": ("SkylineRun", TINY | {"learning_starts": 50, "buffer_size": 500}),
    "sb3_contrib:QRDQN": (ICE, TINY | {"learning_starts": 50, "buffer_size": 500, "obs_mode": "cells"}),
    "sb3_contrib:RecurrentPPO": (
        "SkylineRun",
        {
            "policy_kwargs": {"lstm_hidden_size": 8},
            "n_envs": 4,
            "n_steps": 16,
            "batch_size": 64,
            "n_epochs": 1,
        },
    ),
    "sb3_contrib:MaskablePPO": ("ColorToggle", TINY | {"obs_mode": "cells", "n_steps": 16, "batch_size": 64}),
}
REPLAY_SELECTION = """
import json, sys
from f3_agents.evaluation.player import make_player
from f3_agents.evaluation.validation import Validator
players = map(make_player, sys.argv[1:])
judged = [(Validator(player.game, player.plan(), 0), player) for player in players]
print(json.dumps([validator.totals(validator.play(player)).clean.to_dict() for validator, player in judged]))
"""


def test_stock_algorithms_train_save_and_give_their_recorded_scores_in_a_new_process(tmp_path):
    folders = [tmp_path / name.partition(":")[2] for name in ALGORITHMS]
    results = [
        train(name, env, settings=settings, out=folder, **QUICK).result
        for folder, (name, (env, settings)) in zip(folders, ALGORITHMS.items(), strict=True)
    ]
    for result in results:
        assert result["steps_used"] == 301 and result["final_sha256"] != result["curve"][0]["weights_sha256"]
        assert "the saved policy plays unlike the selected one" not in result["conditions"]["departures"]
    assert {"log_approx_kl", "log_clip_fraction", "log_explained_variance"} <= results[0]["curve"][-1].keys()
    assert [r["conditions"]["track"] for r in results] == ["raw"] * 5 + ["features"]
    assert results[-1]["conditions"]["view"] == "cells, with action masks"
    again = subprocess.run(
        [sys.executable, "-c", REPLAY_SELECTION, *folders], capture_output=True, check=True
    )
    assert json.loads(again.stdout) == [result["validation"]["clean"] for result in results]

    def actions(folder):
        test = Test(name="actions", worlds=list(PLAN.validation), episodes=2)
        return [episode.actions for episode in make_player(folder).play(test, record=True)]

    sampled, greedy, masked = actions(folders[0]), actions(folders[2]), actions(folders[-1])
    assert (sampled[0] != sampled[1], greedy[0] == greedy[1]) == (True, True)
    env = gym.make("F3/ColorToggle-v0", worlds="easy/validation/0").unwrapped
    env.reset()
    assert 5 < env.action_masks().sum() < 30 and env.action_masks()[list(masked[0])].all()


def test_an_algorithms_settings_are_checked_before_it_runs():
    with pytest.raises(F3Error, match=r"Unknown setting 'n_step'\. Did you mean 'n_steps'"):
        train("stable_baselines3:PPO", ICE, settings={"n_step": 3})


def test_in_next_step_autoreset_the_idle_step_costs_nothing():
    def script(run, _):
        envs = run.make_envs(2, autoreset_mode="next_step", obs_mode="cells", time_limit=2)
        envs.reset(seed=0)
        steps = [envs.step(np.full(2, 4)) for _ in range(6)]
        assert [step[3][0] for step in steps] == [False, True, False] * 2
        assert [step[4]["stepped"][0] for step in steps] == [True, True, False] * 2

    assert train(scripted(script), ICE, plan=SMALL, budget=99).result["steps_used"] == 8


class Spy(Policy):
    def __init__(self, seen):
        self.seen = seen

    def act(self, obs):
        self.seen.append(obs)
        return np.full(len(obs), 4)


def wrapped_agent(wrap, seen):
    class Wrapped:
        def train(self, run):
            envs = wrap(run.make_envs(2, autoreset_mode="next_step"))
            envs.reset(seed=0), envs.step(np.array([1, 3]))
            seen.append(envs.reset()[0][0])
            run.safe_point()

        def freeze(self):
            return Spy([])

        def load(self, arrays, observation_space):
            assert (arrays, observation_space.shape) == ({}, seen[0].shape)
            return Spy(seen)

    return Wrapped


@pytest.mark.parametrize(
    "wrap",
    [
        lambda envs: vector.FlattenObservation(vector.GrayscaleObservation(envs, keep_dim=True)),
        lambda envs: vector.RescaleObservation(vector.DtypeObservation(envs, np.float32), -1.0, 1.0),
        lambda envs: vector.RecordEpisodeStatistics(vector.ReshapeObservation(envs, (64, 192))),
    ],
)
def test_observation_wrappers_apply_when_the_policy_is_loaded_and_judged(wrap, tmp_path):
    seen = []
    agent = wrapped_agent(wrap, seen)
    train(agent, ICE, plan="single", budget=9, out=tmp_path, env_args={"time_limit": 3})
    evaluate(load_policy(tmp_path, agent), worlds="classic-1", episodes=1)
    assert seen[-1][0].dtype == seen[0].dtype and np.array_equal(seen[-1][0], seen[0])


def test_normalising_statistics_are_those_of_the_selected_candidate(tmp_path):
    trained = train(
        ScriptAgent,
        "SkylineRun",
        plan=PLAN,
        budget=9000,
        boundaries=2,
        env_args={"time_limit": 30},
        out=tmp_path,
    )
    assert trained.result["conditions"]["departures"] == [
        "budget 9,000",
        "2 boundaries",
        "env arguments {'time_limit': 30}",
    ]
    policy = load_policy(tmp_path, ScriptAgent)
    assert (
        trained.result["selected_at"] > 0
        and policy.weights["wrapper.0.count"] >= trained.result["selected_at"]
    )
    obs = gym.make("F3/SkylineRun-v0").reset(seed=0)[0][None]
    expected = (obs - policy.weights["wrapper.0.mean"]) / np.sqrt(policy.weights["wrapper.0.var"] + 1e-8)
    assert np.allclose(policy.policy.alter(None, obs), expected)


def test_a_wrapper_that_cannot_be_saved_is_refused_at_the_first_step():
    agent = wrapped_agent(lambda envs: vector.TransformObservation(envs, lambda obs: obs // 2), [])
    with pytest.raises(F3Error, match="through a TransformObservation"):
        train(agent, ICE, plan="single", budget=9)


def test_a_torch_policy_is_frozen_samples_by_slot_and_loads():
    module, obs, slots = torch.nn.Linear(1, 2), np.zeros((2000, 1), np.uint8), np.arange(2000)
    module.bias.data = torch.tensor([0.25, 0.75]).log()
    policy = TorchPolicy(module)
    module.bias.data.zero_()
    loaded = TorchPolicy(
        module, policy.arrays(), scores=lambda net, obs: (torch.distributions.Categorical(logits=net(obs)), 0)
    )
    policy.reset(slots, slots), loaded.reset(slots, slots)
    actions = policy.act(obs)
    assert actions.mean() == pytest.approx(0.75, abs=0.03)
    assert np.array_equal(loaded.act_on(slots[1000:], obs[1000:]), actions[1000:])
    assert TorchPolicy(module, policy.arrays(), temperature=0).act(obs).all()


def test_logged_values_stand_beside_the_curve(tmp_path):
    def script(run, envs):
        for value in (1, torch.tensor(2.0, requires_grad=True), np.float32(6)):
            run.log("loss", value)
        run.log("wild", float("inf"))
        with pytest.raises(F3Error, match="takes one number"):
            run.log("loss", np.zeros(3))
        envs.step(np.zeros(4, int))
        run.log("loss", 5)

    first, last = train(scripted(script), ICE, plan=SMALL, budget=9, out=tmp_path).result["curve"]
    assert (first["log_loss"], first["log_wild"], last["log_loss"]) == (3, None, 5)
    assert (tmp_path / "curve.csv").read_text().partition("\n")[0].endswith(",log_loss,log_wild")


def test_torchrl_collects_a_rollout_from_the_metered_env():
    wrapper = pytest.importorskip("torchrl.envs").GymWrapper

    def script(run, _):
        envs = run.make_envs(3, autoreset_mode="disabled", obs_mode="cells", time_limit=4)
        env, before = wrapper(envs, categorical_action_encoding=True), run.steps_used
        rollout = env.rollout(10, break_when_any_done=False)
        assert (rollout.shape, run.steps_used - before) == ((3, 10), 30)
        assert rollout["next", "done"].sum() >= 6

    train(scripted(script), ICE, plan=SMALL, budget=999)
