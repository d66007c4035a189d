"""`f3 bench` with two workers beside one."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.speed.table import heading, ratio, row

RUNS, BUDGET = 4, 400_000
SUITE = f'agents = "ppo"\nenvs = "SkylineRun"\nseeds = {list(range(RUNS))}\nbudget = {BUDGET}\ntest = false\n'


def _rate(*options: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        suite = Path(folder, "suite.toml")
        suite.write_text(SUITE)
        command = [sys.executable, "-m", "f3_agents.cli", "bench", str(suite), "--out", folder, *options]
        start = time.perf_counter()
        subprocess.run(command, capture_output=True, check=True)
        return RUNS * BUDGET / (time.perf_counter() - start)


def workers(_: str) -> None:
    heading(f"`f3 bench`: {RUNS} PPO runs of {BUDGET:,} steps", "Workers", "Steps/s")
    _rate("--budget", "5000", "--shard", f"0/{RUNS}")  # compiles
    one, two = _rate("--workers", "1"), _rate("--workers", "2")
    row(1, one)
    row(2, ratio(two, one, 1.7))
