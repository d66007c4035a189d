"""`f3 bench` with two workers beside one."""

import tempfile
from pathlib import Path

from benchmarks.speed.processes import run_f3
from benchmarks.speed.table import heading, ratio, row

RUNS, BUDGET = 4, 2_000_000
SUITE = f'agents = "ppo"\nenvs = "SkylineRun"\nseeds = {list(range(RUNS))}\nbudget = {BUDGET}\ntest = false\n'


def _rate(*options: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        suite = Path(folder, "suite.toml")
        suite.write_text(SUITE)
        return RUNS * BUDGET / run_f3("bench", suite, "--out", folder, *options).seconds


def workers(_: str) -> None:
    heading(f"`f3 bench`: {RUNS} PPO runs of {BUDGET:,} steps", "Workers", "Steps/s")
    _rate("--budget", "5000", "--shard", f"0/{RUNS}")  # compiles
    one, two = _rate("--workers", "1"), _rate("--workers", "2")
    row(1, one)
    row(2, ratio(two, one))
