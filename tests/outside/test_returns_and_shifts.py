"""Return as the headline, a user's own shifts, and levels that are reset options."""

import json
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from f3_agents import audit, compare, evaluate, import_policy, score, train
from f3_agents.results.report.build import write_report
from f3_envs import F3Error, GymGame, WorldPlan, check_game, register
from f3_envs.registry import load_game
from tests.outside import dial
from tests.outside.dial import DIAL, Dial, Turner, exact

PLAN = WorldPlan("train/0..9", "validation/0..1", "test/0..19", name="plan")
FILE = f"{dial.__file__}:DIAL"
gym.register("Dial-v1", Dial, reward_threshold=0)
gym.register("DearDial-v1", Dial, reward_threshold=0, kwargs={"pay": 1000.0})
gym.register("PulledDial-v1", Dial, kwargs={"pull": 1.0})


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scored(out, game=DIAL, error=0.0, seeds=(1,), **arguments):
    for seed in seeds:
        label = str(out).partition("/")[0]
        import_policy(
            Turner(error),
            game,
            out=f"{out}/{seed}",
            plan=PLAN,
            seed=seed,
            label=label,
            trained_on="train/0..9",
        )
    return score(out, agent=Turner, env=game, **arguments)[0]


@pytest.mark.parametrize(
    ("game", "headline"),
    [
        ("gym:CartPole-v1", "return"),
        ("gym:MountainCar-v0", "return"),
        ("gym:FrozenLake-v1", "completion"),
        ("gym:minigrid:MiniGrid-DoorKey-5x5-v0", "completion"),
        (GymGame(Dial, "Told", completed=lambda last: last.total_reward > -1), "completion"),
        (GymGame(lambda: gym.make("FrozenLake-v1"), "Overruled", headline="return"), "return"),
    ],
)
def test_the_headline_is_return_unless_there_is_plainly_a_goal(game, headline):
    game = load_game(game)
    assert game.headline == headline and f"The main metric is {headline}, because" in game.headline_reason


def test_one_envs_verdict_is_in_its_own_units():
    profile = scored("good", error=0.1)["profile"]
    assert list(profile) == ["trained", "unseen", "sticky", "noise", "delay"]
    assert profile["unseen"] == pytest.approx(-3) and profile["noise"] != pytest.approx(-3)
    scored("poor", error=0.5, seeds=(1, 2, 3))  # one model, however often it is imported
    found = compare("good", "poor", tests=["unseen"], out="paper")
    assert (found.better, found.better_policy) == (None, "a") and found.estimate == pytest.approx(
        (12, 12, 12), abs=1e-4
    )
    assert "difference +12.00" in found.verdict and "Dial, 1 seed each" in found.verdict
    assert "| unseen | \u22123.00 | \u221215.00 | +12.00 |" in Path("paper/comparison.md").read_text("utf-8")


@pytest.mark.parametrize(("completed", "winner"), [(None, "a"), (lambda last: last.terminated, "b")])
def test_an_agent_that_falls_at_once_loses_or_else_the_disagreement_is_told(completed, winner):
    pole = GymGame(
        lambda: gym.make("CartPole-v1", max_episode_steps=30),
        f"Pole{winner}",
        fingerprint=lambda env, obs: obs,
        completed=completed,
    )
    Path("poles.py").write_text("def up(obs): return int(obs[2] + obs[3] / 2 > 0)\ndef down(obs): return 0")
    for name in ("up", "down"):
        import_policy(f"poles.py:{name}", pole, out=name, plan=PLAN)
        score(name, agent=f"poles.py:{name}", env=pole)
    found = compare("up", "down")
    assert found.better_policy == winner
    assert ("return and completion disagree" in " ".join(found.warnings)) == (winner == "b")


def test_across_envs_returns_are_scaled_or_else_judged_apart():
    for name, error in {"good": 0.1, "fair": 0.3, "poor": 0.5}.items():
        for env in ("Dial", "DearDial"):
            scored(f"{name}/{env}", f"gym:{env}-v1", error)
    found = compare("good", "poor", tests=["unseen"])
    assert (
        0.2 < found.estimate.value < 0.35 and "scaled from random play" in found.verdict
    )  # 0.4 of about 1.55
    assert len(compare("good", "fair", "poor", out="paper").comparisons) == 2
    for name, error in {"good": 0.1, "fair": 0.3, "poor": 0.5}.items():
        scored(f"{name}/pulled", "gym:PulledDial-v1", -error)
    found = compare("good", "poor", tests=["unseen"]).to_dict()
    assert found["better_policy"] is None and found["overall"]["difference"] is None
    assert [own["better_policy"] for own in found["by_env"].values()] == ["a", "a", "b"]
    compare("good", "fair", "poor", out="paper")
    assert "Each env has its own verdict" in Path("paper/comparison.md").read_text()


def test_a_list_of_values_gives_a_curve_that_counts_as_one_test(f3):
    scored("runs", FILE, seeds=[1])
    own = ["runs", "--env", FILE, "--agent", f"{dial.__file__}:Turner"]
    asked = ["--shift-arg", "lean.pull=[0,1,2]", "--shift-arg", "paint.decor=[[1,2]]"]
    (found,) = json.loads(f3("score", *own, *asked, "--json").stdout)
    assert found["metric"] == "return" and found["inert"][-2:] == ["lean (pull=0)", "paint"]
    assert found["curves"] == {
        "lean": {"option": "pull", "values": [0, 1, 2], "scores": pytest.approx([0, -30, -60])}
    }
    assert "paint changed no episode" in found["notice"] and "lean" not in found["notice"]
    assert f3("score", *own, "--check").returncode == 0
    write_report([Path("runs")], Path("report"))
    assert len(list(Path("report/figures").glob("shift-*.png"))) == 1
    (found,) = json.loads(f3("score", *own, "--shift-arg", "lean.pull=[1,3]", "--json").stdout)
    assert found["curves"]["lean"]["values"] == [0, 1, 2, 3] and f3("score", *own, "--check").returncode == 0

    shifts = {"lean": {"pull": [1, 2, 3]}, "paint": {"decor": 1}}
    scored("a", shift_args=shifts), scored("b", error=-1, shift_args=shifts)
    found = compare("a", "b", tests=["unseen", "lean", "paint"], out="paper")
    assert found.estimate.value == pytest.approx(0, abs=1e-4)  # 30 better unseen, and 30 worse at each point
    assert "changed no episode: paint" in " ".join(found.warnings) and Path("paper/curves.pdf").exists()


def test_a_shift_may_be_arguments_a_wrapper_or_another_env():
    shifts = {
        "pulled": {"pull": 0.5},
        "mirrored": lambda env: gym.wrappers.TransformAction(env, np.negative, None),
        "other": "gym:PulledDial-v1",
    }
    profile = scored("runs", GymGame(Dial, "Shifted", shifts=shifts), seeds=[1])["profile"]
    assert (profile["pulled"], profile["other"]) == pytest.approx((-15, -30)) and profile["mirrored"] < -15
    assert scored("id", "gym:Dial-v1", shifts=["gym:PulledDial-v1"])["profile"][
        "PulledDial-v1"
    ] == pytest.approx(-30)
    for arguments, message in [
        ({"shifts": ["gym:CartPole-v1"]}, r"observations from Box\(1,\) to Box\(4,\)"),
        ({"shift_args": {"x": {"pul": 1}}}, "no option 'pul'"),
        ({"shift_args": {"x": {"pull": [1, 2], "pay": [1, 2]}}}, "only one option"),
        ({"shift_args": {"noise": {"pull": 1}}}, "already has a test"),
    ]:
        with pytest.raises(F3Error, match=message):
            scored("id", "gym:Dial-v1", **arguments)


def test_a_saved_shift_imports_nothing():
    Path("trap.py").write_text("raise SystemExit('imported')")
    with pytest.raises(F3Error, match="knows no env"):
        evaluate(exact, DIAL, env_args={"sibling": "gym:trap.py:Dial-v1"})


def test_an_env_with_one_level_is_still_scored_under_a_shift():
    train("random", "gym:FrozenLake-v1", plan=PLAN, budget=1, boundaries=1, out="run")
    (found,) = score("run", env="gym:FrozenLake-v1", shift_args={"dry": {"is_slippery": False}})
    assert (
        "unseen" not in found["profile"]
        and found["worlds"]["dry"] == 20
        and found["reference"] == "unshifted"
        and "says nothing of generalisation" in found["answer"]
    )


def test_env_arguments_reach_the_constructor_and_stay_with_the_policy():
    trained = train("random", DIAL, plan=PLAN, budget=1, boundaries=1, env_args={"pay": 0.0}, out="run")
    assert evaluate(trained.policy).mean_return == evaluate("run", DIAL).mean_return == 0
    assert (
        score("run", env=DIAL)[0]["profile"]["unseen"]
        == 0
        > evaluate("run", DIAL, env_args={"pay": 1}).mean_return
    )


def test_delay_and_noise():
    env = gym.make(register(DIAL), worlds="train/0", action_delay=1)
    aim = env.reset()[0]
    assert [env.step(aim + k)[1] for k in (0, 1, 2)] == pytest.approx([0, 0, -10])
    env = gym.make(register(DIAL), worlds="train/0", observation_noise=0.1)
    seen = [env.reset(seed=seed)[0].item() for seed in (*range(50), 0)]
    assert (
        seen[0] == seen[-1]
        and 0.01 < np.std(seen) < 0.1
        and np.mean(seen) == pytest.approx(aim.item(), abs=0.03)
    )


def test_a_suite_takes_a_curve_and_a_sweep_by_return(f3):
    Path("suite.toml").write_text(f"""
        agents = ["ppo-raw"]
        envs = ["{Path(FILE).as_posix()}"]
        plans = [{{ name = "few", train = "train/0..9", validation = "validation/0..3" }}]
        seeds = 1
        budget = 256
        boundaries = 1
        shifts.lean = {{ env_args = {{ pay = 1 }}, curve = {{ pull = [1, 2] }} }}
        sweep.ppo-raw = {{ num_envs = [8, 16] }}
    """)
    assert f3("bench", "suite.toml", "--out", "runs").returncode == 0
    shown = f3("report", "runs").stdout
    assert "in return, which may be luck" in shown and "lean (pull=2)" in shown


LEVELS = {
    "train": [{"aim": k / 10} for k in range(6)],
    "validation": [{"aim": -0.1}, {"aim": -0.2}],
    "test": [{"aim": -0.5}, {"aim": 0.3}, {"aim": -0.9}],
}


def test_levels_may_be_reset_options():
    check_game(game := GymGame(Dial, "Listed", levels=LEVELS))
    trained = train("ppo-raw", game, budget=600, boundaries=1, out="run")
    assert trained.result["worlds"]["train"] == ["train/0..5"]
    assert [e.exposure for e in evaluate(trained.policy, split="test", episodes=1).episodes] == [
        "unseen",
        "train",
        "unseen",
    ]
    assert score("run", env=game)[0]["worlds"]["unseen"] == 2
    assert evaluate(lambda obs: [0], game, worlds="test/2").mean_return == pytest.approx(-27)
    found = audit(trained.policy, unseen_worlds=["validation/0..1", "test/0..2"], episodes=20)
    assert found.settings["unseen_worlds"] == ["test/0", "test/2"]
    with pytest.raises(F3Error, match="only 3 test levels"):
        evaluate(exact, game, worlds="test/0..9")
    with pytest.warns(UserWarning, match="may ignore them"):
        check_game(GymGame(Dial, "Deaf", levels={"train": [{"level": 1}, {"level": 2}]}))


def test_by_return_the_audit_tells_a_memoriser_from_a_general_policy():
    known = {gym.make(register(DIAL), worlds=f"train/{k}").reset()[0].item() for k in range(30)}
    policies = exact, lambda obs: obs if obs.item() in known else [2], lambda obs: np.random.uniform(-3, 3, 1)
    verdicts = [audit(policy, DIAL, train_worlds="train/0..29").verdict for policy in policies]
    assert verdicts == ["generalises", "replays a sequence", "has not learned"]
