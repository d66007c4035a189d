"""Why the shipped policies fail on validation worlds of the grid games that selection did not use.

python -m benchmarks.failures [POLICY ...]
"""

import sys

from benchmarks.speed.table import heading, row
from f3_agents.evaluation.player import make_player
from f3_agents.evaluation.samples import subset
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
            pool = WorldSet(player.game, WORLDS)
            twins = player.twins(pool)
            worlds = subset(pool, (world for world in pool if world.name not in twins))
            test = Test.on("validation", worlds, env_args={"sticky": 0.0})
            found = Failures.of(worlds, player.options(test), player.play(test, record=True))
            row(name, *found.causes.values(), f"{found.shares['wasted']:.0%}")


if __name__ == "__main__":
    main(sys.argv[1:])
