"""`make speed`: each measurement beside a peer, on one core. Run it on an idle machine."""

import argparse
import os

from benchmarks.speed import envs, learners
from f3_agents.contract.machine import hardware

SECTIONS = {"envs": envs.stepping, "worlds": envs.worlds, "ppo": learners.ppo}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", required=True, help="a Python that has envpool and minigrid")
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(SECTIONS)}; by default all")
    arguments = parser.parse_args()
    if wrong := set(arguments.sections) - SECTIONS.keys():
        parser.error(f"no section {min(wrong)!r}; choose from {', '.join(SECTIONS)}")
    if hasattr(os, "sched_setaffinity"):  # inherited by the peers
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print(f"# Speed on one core of {hardware()}")
    for name in arguments.sections or SECTIONS:
        SECTIONS[name](arguments.peers)


if __name__ == "__main__":
    main()
