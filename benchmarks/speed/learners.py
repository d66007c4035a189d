"""Training speed beside Stable-Baselines3's PPO with its own defaults, and memory."""

import functools
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import gymnasium as gym

from benchmarks.speed.table import heading, ratio, row
from f3_agents import train
from f3_agents.contract.agents.registry import AGENTS
from f3_envs.registry import GAMES, short_name

SKYLINE = "F3/SkylineRun-v0"
LEARNERS = [name for name, entry in AGENTS.items() if not entry.baseline and name != "f3"]
SAMPLE = 200_000  # steps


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


def f3_train(agent: str, env_id: str, budget: int) -> tuple[float, dict[str, Any]]:
    """The whole command's wall time, and its result."""
    with tempfile.TemporaryDirectory() as out:
        command = [
            "-m",
            "f3_agents.cli",
            "train",
            agent,
            "--env",
            env_id,
            "--budget",
            str(budget),
            "--out",
            out,
        ]
        start = time.perf_counter()
        subprocess.run([sys.executable, *command], capture_output=True, check=True)
        return time.perf_counter() - start, json.loads((Path(out) / "result.json").read_text())


def ppo(_: str) -> None:
    heading("PPO on Skyline Run (the two use different settings)", "Run", "Steps/s", "Beside its peer")
    row("Peer: SB3 PPO with its defaults, on our single env", default_ppo_rate(), "")
    f3_train("ppo", SKYLINE, 5_000)  # compiles
    rate = 2_000_000 / f3_train("ppo", SKYLINE, 2_000_000)[0]
    row(
        "`f3 train ppo`, 2M steps, start-up and selection included", rate, ratio(rate, default_ppo_rate(), 20)
    )


def _sample_rate(agent: str, env_id: str) -> float:
    """A tenth of a run with one of its ten boundaries, and so about twice its share of selection."""
    train(agent, env_id, plan="single", budget=3_000, boundaries=1)  # compiles
    start = time.perf_counter()
    train(agent, env_id, budget=SAMPLE, boundaries=1)
    return SAMPLE / (time.perf_counter() - start)


def every_learner(_: str) -> None:
    peer = default_ppo_rate()
    title = f"Learners beside SB3's default PPO on Skyline Run ({peer:,.0f} steps/s; target 12x), selection included"
    heading(title, "Agent", *map(short_name, GAMES))
    for agent in LEARNERS:
        row(agent, *(f"{_sample_rate(agent, env_id) / peer:.0f}x" for env_id in GAMES))


def memory(_: str) -> None:
    heading("Peak memory of `f3 train` on Skyline Run, in MB", "Agent", "200k steps", "2M steps")
    for agent in LEARNERS:
        row(agent, *(f3_train(agent, SKYLINE, budget)[1]["peak_memory_mb"] for budget in (SAMPLE, 2_000_000)))
