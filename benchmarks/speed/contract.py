"""What the contract itself costs: on outside envs, in small runs, and in scoring."""

import json
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from benchmarks.speed.processes import run_f3, run_python
from benchmarks.speed.table import heading, ratio, row
from f3_agents import Run, train
from f3_agents.agents.policies import UniformPolicy
from f3_envs import GymGame, WorldPlan

ENVS, REPEATS = 16, 7
LANDER, LANDER_STEPS = "LunarLander-v3", 6 * 16_384  # whole rollouts of SB3's PPO on 8 envs
OWN_LEARN = f"""
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
torch.set_num_threads(1)
PPO("MlpPolicy", make_vec_env({LANDER!r}, 8), seed=0, device="cpu").learn({LANDER_STEPS})
"""


def _rate(envs: Any, steps: int) -> float:
    actions, start = np.random.default_rng(0).integers(2, size=(steps, ENVS)), time.perf_counter()
    for row_of_actions in actions:
        envs.step(row_of_actions)
    return actions.size / (time.perf_counter() - start)


def _medians(env: Any, steps: int, *threads: int, peer: Any = None) -> list[float]:
    """The rate of a metered env for each of `threads`, and then of the `peer`, timed by turns."""
    rates: list[list[float]] = []

    class Stepper:
        def train(self, run: Run) -> None:
            every = [run.make_envs(ENVS, threads=count) for count in threads] + [peer] * bool(peer)
            for envs in every:
                envs.reset(seed=0)
                _rate(envs, 2)
            rates.extend([_rate(envs, steps) for envs in every] for _ in range(REPEATS))

        def freeze(self) -> UniformPolicy:
            return UniformPolicy(masked=False)

    train(Stepper, env, plan=WorldPlan("train/0..9999999", "validation/0"), boundaries=1)
    return list(np.median(rates, 0))


class Slow(gym.Wrapper[Any, Any, Any, Any]):
    """A CartPole whose every step computes for a millisecond more."""

    def step(self, action: Any) -> Any:
        until = time.thread_time() + 1e-3
        while time.thread_time() < until:
            pass
        return self.env.step(action)


def overhead(_: str) -> None:
    heading("Outside envs", "Work", "Under the contract", "Peer")
    ours, peer = _medians("gym:CartPole-v1", 500, 1, peer=gym.make_vec("CartPole-v1", ENVS, "sync"))
    row(f"Steps/s of {ENVS} CartPoles on new seeds, beside `SyncVectorEnv`", ratio(ours, peer), peer)
    with tempfile.TemporaryDirectory() as out:
        before = run_python(OWN_LEARN).seconds
        command = ("train", "stable_baselines3:PPO", "--env", f"gym:{LANDER}", "--budget", LANDER_STEPS)
        ours, peer = run_f3(*command, "--out", out).seconds, (before + run_python(OWN_LEARN).seconds) / 2
    row(f"Seconds of SB3's PPO on {LANDER}, beside its own `learn`", ratio(ours, peer), peer)


def small_runs(_: str) -> None:
    heading("Small runs", "Run", "Validation steps a training step", "`f3 train`, s", "`f3 score`, s")
    for agent, env, budget in (("ppo", "gym:CartPole-v1", 60_000), ("ppo-raw", "IceSlide", 20_000)):
        for _ in range(2):  # the first compiles
            with tempfile.TemporaryDirectory() as out:
                trained = run_f3("train", agent, "--env", env, "--budget", budget, "--out", out).seconds
                scored = run_f3("score", out, "--env", env).seconds
                share = json.loads(Path(out, "result.json").read_text())["evaluation_steps"] / budget
        row(f"`{agent}` on {env}, {budget:,} steps", f"{share:.2f}", trained, scored)


def cores(_: str) -> None:
    heading("On two cores", "Work", "Two", "One")
    two, one = _medians(GymGame(lambda: Slow(gym.make("CartPole-v1")), "Slow"), 50, 2, 1)
    row("Steps/s of an env that takes a millisecond a step, with `threads`", ratio(two, one), one)
    with tempfile.TemporaryDirectory() as out:
        run_f3("train", "ppo-raw", "--env", "Sokoban", "--budget", 5000, "--out", Path(out, "0"))
        run_f3("score", out)
        for copy in "123":
            shutil.copytree(Path(out, "0"), Path(out, copy))
        two, one = (4 * 3600 / run_f3("score", out, "--check", "--workers", n).seconds for n in (2, 1))
    row("Runs an hour of `f3 score --check`, with `--workers`", ratio(two, one), one)
