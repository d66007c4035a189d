"""`make speed`: each measurement beside a peer, on one core. Run it on an idle machine."""

import argparse
import os
from pathlib import Path

from benchmarks.speed import commands, contract, envs, learners, memory, population, results, scoring, workers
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
    "mujoco": scoring.mujoco,
    "scoring": scoring.growth,
    "commands": commands.commands,
}
BESIDE = {  # another checkout of the project
    "cold": envs.cold_starts,
    "hard": envs.hard_worlds,
    "check": scoring.checking,
    "campaigns": scoring.campaigns,
    "results": results.beside,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    names = [*SECTIONS, *BESIDE]
    parser.add_argument("--peers", required=True, help="a Python that has the peers")
    parser.add_argument("--other", type=Path, help=f"another checkout, for {', '.join(BESIDE)}")
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(names)}; by default all")
    given = parser.parse_args()
    chosen = given.sections or (names if given.other else SECTIONS)
    if wrong := set(chosen) - set(names):
        parser.error(f"no section {min(wrong)!r}; choose from {', '.join(names)}")
    # In a folder without the project, the installed project would be timed in the other's place.
    if BESIDE.keys() & chosen and not (given.other and (given.other / "f3_agents").is_dir()):
        parser.error(f"{', '.join(BESIDE)} need --other, with the folder of another checkout")
    print(f"# Speed on {hardware()}")
    for name in (name for name in names if name in chosen):
        if name not in ("workers", "cores") and hasattr(os, "sched_setaffinity"):
            os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # for the peers too
        if name in BESIDE:
            BESIDE[name](given.other.resolve())
        else:
            SECTIONS[name](given.peers)


if __name__ == "__main__":
    main()
