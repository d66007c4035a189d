"""Why the shipped policies fail on validation worlds of the grid games that selection did not use.

python -m benchmarks.failures [POLICY ...]
"""

import sys

from benchmarks.speed.table import heading, row
from f3_agents.evaluation.player import make_player
from f3_agents.results.failures import CAUSES, Failures, has_solver
from f3_agents.storage.shipped import shipped_policies
from f3_agents.storage.tests import Test
from f3_envs.worlds.sets import WorldSet

WORLDS = [f"{tier}/validation/100..199" for tier in ("easy", "medium", "hard")]


def main(names: list[str]) -> None:
    heading("Why the shipped policies fail", "Policy", *CAUSES.values(), "Wasted actions")
    for name in names or sorted(shipped_policies()):
        player = make_player(name)
        if has_solver(player.game):
            worlds = WorldSet(player.game, WORLDS)
            test = Test.on("validation", worlds, env_args={"sticky": 0.0})
            unseen = player.play(test, record=True).where("exposure", ["unseen"])
            found = Failures.of(worlds, player.options(test), unseen)
            row(name, *found.causes.values(), f"{found.shares['wasted']:.0%}")


if __name__ == "__main__":
    main(sys.argv[1:])
