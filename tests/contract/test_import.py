"""Models that were trained elsewhere, and the libraries' agents on any action space."""

import json
import warnings
import zipfile
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium import spaces
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize
from torch.distributions import Normal

from f3_agents import (
    TorchPolicy,
    audit,
    compare,
    evaluate,
    from_sb3,
    import_policy,
    load_policy,
    score,
    train,
)
from f3_agents.results.methods import load_groups
from f3_agents.results.report.build import write_report
from f3_envs import F3Error, GymGame, WorldPlan
from tests.outside import dial
from tests.outside.dial import DIAL, Dial, exact
from tests.outside.test_spaces import ACTIONS, echo

PLAN = WorldPlan("train/0..9", "validation/0..1", "test/0..9", name="plan")
FILE = f"{dial.__file__}:DIAL"
QUICK = {"plan": PLAN, "budget": 64, "boundaries": 1}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_zip_with_its_normalisation_plays_as_it_did_and_is_stored_without_pickles(f3, caplog):
    envs = VecNormalize(DummyVecEnv([Dial]))
    model = PPO("MlpPolicy", envs, n_steps=64, n_epochs=1, seed=3).learn(64)
    model.save("model"), envs.save("stats.pkl")
    command = ["import", "model.zip", "--agent", "stable_baselines3:PPO", "--env", FILE, "--out", "run"]
    assert "--normalize" in f3(*command).stderr
    assert f3(*command, "--normalize", "stats.pkl", "--deterministic").returncode == 0
    assert "runs any code" in caplog.text
    obs = np.linspace(-1, 1, 9, dtype="f")[:, None]
    assert np.allclose(
        load_policy("run").act(obs), model.predict(envs.normalize_obs(obs), deterministic=True)[0]
    )
    assert not [file for file in Path("run").rglob("*") if file.suffix == ".pkl" or zipfile.is_zipfile(file)]
    assert (
        "its training was not metered"
        in json.loads(Path("run/result.json").read_text())["conditions"]["departures"]
    )
    for wrong, message in [
        (["--agent", "stable_baselines3:SAC"], "which SAC lacks"),
        (["--env", "gym:Pendulum-v1"], "Name the env that it was trained on"),
    ]:
        assert message in f3(*command, "--normalize", "stats.pkl", *wrong, "--out", "other").stderr
    assert "not the .zip" in f3("import", "stats.pkl", *command[2:]).stderr


def test_without_its_training_worlds_nothing_is_claimed_of_them():
    import_policy(exact, DIAL, out="exact", plan=PLAN)
    (found,) = score("exact", agent=exact, env=DIAL)
    assert found["presumed_unseen"] and "trained" not in found["profile"] and found["profile"]["unseen"] == 0
    assert audit("exact", DIAL, agent=exact).verdict == "has learned"
    import_policy(
        SAC("MlpPolicy", Dial(), buffer_size=1, seed=0), DIAL, out="sac", plan=PLAN, trained_on="train/0..4"
    )
    (found,) = score("sac", env=DIAL)
    assert not found["presumed_unseen"] and found["worlds"]["trained"] == 5
    train("random", DIAL, out="random", **QUICK), score("random", env=DIAL)
    warnings = " ".join(compare("exact", "sac").warnings)
    assert "exact was trained elsewhere, so its steps were not counted, and" in warnings
    assert "SAC was trained elsewhere, so its steps were not counted." in warnings
    assert len(write_report([Path()], Path("report")).profiles) == 2


WEIGHTED = """
from pathlib import Path
import numpy as np

def turn(obs):
    return obs * float(Path("weights").read_text())

def unrepeatable(obs):
    return obs * np.random.default_rng().random()
"""


@pytest.mark.parametrize(
    ("name", "weights", "seeds", "trainings"),
    [
        ("turn", [0.1, 0.2, 0.3], [None] * 3, 3),
        ("turn", [0.1, 0.1, 0.3], [1, 2, 3], 2),
        ("unrepeatable", [0.1] * 3, [1, 2, 3], 1),
    ],
)
def test_imports_of_one_function_are_as_many_trainings_as_play_differently(name, weights, seeds, trainings):
    Path("mine.py").write_text(WEIGHTED)
    for number, (weight, seed) in enumerate(zip(weights, seeds, strict=True)):
        Path("weights").write_text(str(weight))
        import_policy(f"mine.py:{name}", DIAL, out=f"runs/{number}", plan=PLAN, seed=seed)
        score(f"runs/{number}", agent=f"mine.py:{name}", env=DIAL, tests=["unseen"])
    (group,) = load_groups([Path("runs")]).groups
    assert (len(group.runs), len({run.lineage for run in group.runs})) == (3, trainings)


def test_imports_of_a_function_that_were_all_scored_with_the_same_weights_are_one_training():
    Path("mine.py").write_text(WEIGHTED)
    for seed in (1, 2, 3):
        Path("weights").write_text(str(seed / 10))
        import_policy("mine.py:turn", DIAL, out=f"runs/{seed}", plan=PLAN, seed=seed)
    score("runs", agent="mine.py:turn", env=DIAL, tests=["unseen"])
    (group,) = load_groups([Path("runs")]).groups
    assert (len(group.runs), len({run.lineage for run in group.runs})) == (3, 1)


def test_what_can_be_neither_saved_nor_named_is_refused():
    with pytest.raises(F3Error, match="neither saved nor named"):
        import_policy(lambda obs: obs, DIAL, out="run")


@pytest.mark.parametrize("actions", ACTIONS, ids=str)
def test_ppo_raw_learns_each_kind_of_action_and_random_plays_it(actions):
    learned, blind = (
        train(agent, echo(actions), **QUICK | {"budget": 4800}, settings=settings).result["validation"][
            "return"
        ]
        for agent, settings in (("ppo-raw", {"rollout_steps": 5}), ("random", {}))
    )
    assert learned > blind + 3


@pytest.mark.parametrize(
    ("agent", "actions"),
    [
        *(
            (name, ACTIONS[0])
            for name in ("stable_baselines3:SAC", "stable_baselines3:TD3", "sb3_contrib:TQC")
        ),
        *(("stable_baselines3:A2C", actions) for actions in (spaces.MultiDiscrete([2, 3]), ACTIONS[2])),
    ],
    ids=str,
)
def test_stable_baselines_plays_each_kind_of_action(agent, actions):
    settings = (
        {"n_envs": 2} if "A2C" in agent else {"learning_starts": 16, "batch_size": 8, "buffer_size": 99}
    )
    result = train(agent, game := echo(actions), settings=settings, out="run", **QUICK).result
    assert result["final_sha256"] != result["curve"][0]["weights_sha256"] and not evaluate("run", game).notice


@pytest.mark.parametrize(
    ("actions", "scores", "earned"),
    [
        (ACTIONS[0], lambda net, obs: obs * 0 + 0.5, 5),
        (ACTIONS[0], lambda net, obs: (Normal(obs * 0 + 1, 1), "a value"), 10),
        (ACTIONS[1], lambda net, obs: torch.tensor([0.0, 9, 0, 0, 9]).expand(len(obs), 5), 15),
        (ACTIONS[2], lambda net, obs: torch.tensor([9.0, -9, 9]).expand(len(obs), 3), 10),
    ],
)
def test_torch_policy_plays_each_kind_of_action(actions, scores, earned):
    policy = TorchPolicy(torch.nn.Identity(), scores=scores, temperature=0)
    assert evaluate(policy, echo(actions), worlds="train/0..1").mean_return == earned


def test_continuing_keeps_the_normalisation():
    settings = {"normalize": True, "n_steps": 16, "n_epochs": 1}
    train("stable_baselines3:PPO", DIAL, settings=settings, out="a", **QUICK | {"budget": 1024})
    train("stable_baselines3:PPO", DIAL, start_from="a", out="b", **QUICK | {"budget": 8})
    before, after = (load_policy(name).arrays()["normalise.var"] for name in "ab")
    assert np.allclose(before, after, rtol=0.05)


def test_a_gymnasium_wrapper_inside_a_vec_env_is_never_dropped_in_silence():
    def negated():
        return gym.wrappers.TransformObservation(Dial(), np.negative, None)

    model, game = PPO("MlpPolicy", negated()), GymGame(negated, "Negated")
    with warnings.catch_warnings(action="error"):
        assert evaluate(from_sb3(model), game, worlds="train/0", episodes=1).played == 1
    assert import_policy(model, game, plan="single", out="run")
    with pytest.raises(F3Error, match="through TransformObservation, which Dial lacks"):
        evaluate(from_sb3(model), DIAL)
    with pytest.raises(F3Error, match="through TransformObservation, which Dial lacks"):
        import_policy(model, DIAL, plan="single", out="other")
    (noisy := negated()).needs_saving = False
    assert evaluate(from_sb3(PPO("MlpPolicy", noisy)), DIAL, worlds="train/0", episodes=1).played == 1
    env = gym.wrappers.NormalizeObservation(Dial())
    model, obs = PPO("MlpPolicy", env, n_steps=64, n_epochs=1).learn(64), np.ones((1, 1), "f")
    env.update_running_mean = False
    assert np.allclose(
        from_sb3(model).act(obs),
        model.predict(env.observation(obs[0]), deterministic=True)[0],
    )


def test_rl_zoos_settings_and_small_images_are_taken():
    settings = {
        "n_steps": 8,
        "batch_size": 64,
        "learning_rate": "lin_0.001",
        "policy_kwargs": "dict(activation_fn=nn.ReLU)",
        "normalize": {"norm_obs": False, "norm_reward": True},
    }
    game = echo(spaces.Discrete(2), spaces.Box(0, 255, (7, 7, 3), np.uint8))
    policy = train("stable_baselines3:PPO", game, settings=settings, **QUICK).policy
    assert "normalise.mean" not in policy.arrays() and "ReLU" in str(policy.policy.network)


def test_a_run_too_short_for_an_update_says_so(caplog):
    train("stable_baselines3:PPO", DIAL, **QUICK)
    assert "n_steps" in caplog.text
