"""Whole runs of the learners, beside rejax's PPO and Stable-Baselines3's."""

import functools
import tempfile
import time

import gymnasium as gym

from benchmarks.speed.processes import Cost, peer_rate, run_f3
from benchmarks.speed.table import heading, ratio, row
from f3_agents.contract.training.preparation import BUDGET
from f3_agents.zoo.gradient.ppo import PPOSettings
from f3_envs.registry import GAMES, short_name

SKYLINE = "F3/SkylineRun-v0"


@functools.cache
def default_ppo_rate() -> float:
    import torch
    from stable_baselines3 import PPO
    from stable_baselines3.common.logger import Logger

    torch.set_num_threads(1)
    model = PPO("MlpPolicy", gym.make(f"f3_envs:{SKYLINE}"), seed=0, device="cpu")
    model.set_logger(Logger(None, []))
    model.learn(2048)
    start = time.perf_counter()
    model.learn(4 * 2048)
    return 4 * 2048 / (time.perf_counter() - start)


def _train(agent: str, env_id: str, budget: int) -> Cost:
    with tempfile.TemporaryDirectory() as out:
        return run_f3("train", agent, "--env", env_id, "--budget", budget, "--out", out)


@functools.cache
def whole_run(agent: str, env_id: str, budget: int) -> Cost:
    _train(agent, env_id, 5_000)  # compiles
    return _train(agent, env_id, budget)


def ppo(python: str) -> None:
    heading("PPO on Skyline Run", "Run", "Steps/s")
    shape = PPOSettings().model_dump(include={"hidden", "num_envs", "rollout_steps", "batch_size", "epochs"})
    row("Peer: rejax's PPO on MinAtar Breakout", rejax := peer_rate(python, "rejax", **shape))
    row("`f3 train ppo`", ratio(BUDGET / whole_run("ppo", SKYLINE, BUDGET).seconds, rejax, 1.5))


def gradient_learners(_: str) -> None:
    agents, peer = ("ppo", "dqn", "erl"), default_ppo_rate()
    heading(f"Steps a second, beside SB3's default PPO on Skyline Run ({peer:,.0f})", "Game", *agents)
    for env_id in GAMES:
        row(
            short_name(env_id),
            *(ratio(BUDGET / whole_run(agent, env_id, BUDGET).seconds, peer, 30) for agent in agents),
        )


def controller(_: str) -> None:
    heading("F3 on Skyline Run, in seconds", "Budget", "`f3 train`", "`f3 score`")
    _train("f3", SKYLINE, 5_000)
    for budget in (BUDGET, 5_000):
        with tempfile.TemporaryDirectory() as out:
            trained = run_f3("train", "f3", "--env", SKYLINE, "--budget", budget, "--out", out)
            row(f"{budget:,}", trained.seconds, run_f3("score", out).seconds)
