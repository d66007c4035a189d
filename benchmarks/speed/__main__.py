"""`make speed`: each measurement beside a peer, on one core. Run it on an idle machine."""

import argparse
import os

from benchmarks.speed import commands, contract, envs, learners, memory, population, results, workers
from f3_agents.storage.machine import hardware

SECTIONS = {
    "workers": workers.workers,
    "cores": contract.cores,
    "contract": contract.overhead,
    "small": contract.small_runs,
    "envs": envs.stepping,
    "starting": envs.starting,
    "worlds": envs.worlds,
    "ppo": learners.ppo,
    "remedies": learners.remedies,
    "population": population.population,
    "learners": learners.gradient_learners,
    "f3": learners.controller,
    "memory": memory.memory,
    "report": results.growth,
    "commands": commands.commands,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", required=True, help="a Python that has the peers")
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; by default all")
    arguments = parser.parse_args()
    if wrong := set(arguments.sections) - SECTIONS.keys():
        parser.error(f"no section {min(wrong)!r}; choose from {', '.join(SECTIONS)}")
    print(f"# Speed on {hardware()}")
    for name, measure in SECTIONS.items():
        if name not in ("workers", "cores") and hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # for the peers too
        if name in (arguments.sections or SECTIONS):
            measure(arguments.peers)


if __name__ == "__main__":
    main()
