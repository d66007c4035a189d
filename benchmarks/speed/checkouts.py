"""Whole runs of an agent, beside the same runs in another checkout of the project. Run it on an idle machine.

python -m benchmarks.speed.checkouts ../other-checkout
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from benchmarks.speed.table import heading, row
from f3_agents.storage.machine import hardware
from f3_agents.training.preparation import BUDGET
from f3_envs.registry import short_name

HERE = Path(__file__).parents[2]
GRIDS = [f"F3/{name}-v0" for name in ("IceSlide", "SwitchDoor", "Sokoban", "ColorToggle", "Teleporter")]
# Each checkout generates its worlds and compiles its code before it is timed.
_WORLDS = (
    "import sys, gymnasium, f3_envs; [world.level for world in gymnasium.make(sys.argv[1]).unwrapped.worlds]"
)
_F3 = "from f3_agents.cli import main; main()"


class Timing(NamedTuple):
    cpu_seconds: float  # of the whole command, with start-up and selection
    score: float  # the main metric of the selected checkpoint, on validation worlds


class Finished(NamedTuple):
    cpu_seconds: float  # with start-up and any workers
    printed: list[str]  # word by word


def run_in(
    checkout: Path, code: str, *arguments: object, python: str = sys.executable, **variables: str
) -> Finished:
    """Some Python in a new process. `-P` keeps the working directory from hiding the checkout."""
    command, before = [python, "-P", "-c", code, *map(str, arguments)], os.times()
    variables = os.environ | {"PYTHONPATH": str(checkout.resolve())} | variables
    done = subprocess.run(command, env=variables, input="", capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"A run in {checkout} with the arguments {arguments} failed:\n{done.stderr}")
    after = os.times()
    seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return Finished(seconds, done.stdout.split())


def timed_run(checkout: Path, agent: str, env_id: str, budget: int, seed: int) -> Timing:
    with tempfile.TemporaryDirectory() as out:
        flags = "--env", env_id, "--budget", budget, "--seed", seed, "--out", out
        seconds = run_in(checkout, _F3, "train", agent, *flags).cpu_seconds
        result = json.loads(Path(out, "result.json").read_text())
    return Timing(seconds, result["validation"][result["game"]["headline"]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("other", type=Path, help="the folder of the other checkout")
    parser.add_argument("--agent", default="ppo-raw")
    parser.add_argument("--envs", nargs="+", default=GRIDS, help="whole ids; by default, the five grid games")
    parser.add_argument("--seeds", nargs="+", type=int, default=[1])
    parser.add_argument("--budget", type=int, default=BUDGET)
    given = parser.parse_args()
    checkouts = HERE.resolve(), given.other.resolve()
    if not (given.other / "f3_agents").is_dir():  # the installed project would be timed in its place
        parser.error(f"{given.other} is no checkout of the project, since it has no folder f3_agents")
    title = f"`{given.agent}` at {given.budget:,} steps, on {hardware()}"
    heading(
        title, "Game", "Seed", "CPU seconds", "The other's", "Speed-up", "Validation score", "The other's"
    )
    for env_id in given.envs:
        for checkout in checkouts:
            run_in(checkout, _WORLDS, env_id)
            timed_run(checkout, given.agent, env_id, min(given.budget, 5_000), 0)
        for seed in given.seeds:
            ours, theirs = (timed_run(own, given.agent, env_id, given.budget, seed) for own in checkouts)
            times = ours.cpu_seconds, theirs.cpu_seconds, f"{theirs.cpu_seconds / ours.cpu_seconds:.2f}x"
            row(short_name(env_id), seed, *times, f"{ours.score:.3f}", f"{theirs.score:.3f}")


if __name__ == "__main__":
    main()
