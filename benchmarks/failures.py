"""Why the shipped policies fail on unseen validation worlds of the grid games. Prints a Markdown table.

python -m benchmarks.failures [POLICY ...]
"""

import sys

from benchmarks.speed.table import heading, row
from f3_agents import audit, load_policy
from f3_agents.results.failures import CAUSES, has_solver
from f3_agents.storage.shipped import shipped_policies
from f3_envs.registry import load_game


def main(names: list[str]) -> None:
    heading("Why the shipped policies fail", "Policy", *CAUSES.values(), "Wasted actions", "Fatal actions")
    for name in names or shipped_policies():
        if has_solver(load_game(load_policy(name).recipe.env)):
            found = audit(name).failures["unseen"]
            row(name, *found.causes.values(), *(f"{found.shares[kind]:.1%}" for kind in ("wasted", "fatal")))


if __name__ == "__main__":
    main(sys.argv[1:])
