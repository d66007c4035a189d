"""How often `f3 limits` and the gate are right, on an env whose failure rates are known. See docs/limits.md.

Run it from the project's root: python -m benchmarks.limits
"""

import tempfile
from pathlib import Path

import numpy as np
import scipy.stats

from tests.bench import crane

KINDS, SEARCHES = ("cliff", "slope", "floor", "pocket"), 200
GATES = 100


def grid_coverage(risks, episodes, rng):
    """Of a grid that plays so many episodes at every value, and keeps those shown under 10% with 95% confidence."""
    shares, middle = [], crane.GRID.index(crane.NOMINAL)
    for risk in risks:
        failures = rng.binomial(episodes, [risk(load) for load in crane.GRID])
        holds = scipy.stats.binom.cdf(failures, episodes, 0.1) <= 0.05
        down, up = (np.cumprod(side).sum() - 1 for side in (holds[middle::-1], holds[middle:]))
        ends = (crane.GRID[middle - down], crane.GRID[middle + up]) if holds[middle] else (None, None)
        shares.append(crane.judged(risk, *ends)[1])
    return np.mean(shares)


def searches(folder):
    run, rng, every = crane.imported(folder / "searched"), np.random.default_rng(1), []
    print("| Failures | Safe | True range covered | Episodes | Episodes of a grid | Covered by that grid |")
    for kind in KINDS:
        risks = [crane.drawn_risk(rng, kind) for _ in range(SEARCHES // len(KINDS))]
        found = [crane.searched(run, risk, len(every) + k) for k, risk in enumerate(risks)]
        safe, covered, episodes = np.mean(found, axis=0)
        # The cheapest grid that also covers 80%. Each of these sizes is the least that allows one more failure.
        grids = ((size, grid_coverage(risks, size, rng)) for size in (29, 46, 61, 76, 89, 103, 116, 129, 142))
        size, share = next(grid for grid in grids if grid[1] >= 0.8)
        every += [(*own, size * len(crane.GRID)) for own in found]
        print(
            f"| {kind} | {safe:.0%} | {covered:.0%} | {episodes:.0f} | {size * len(crane.GRID):,} | {share:.0%} |"
        )
    safe, covered, episodes, grid = np.mean(every, axis=0)
    print(f"| all | {safe:.1%} | {covered:.0%} | {episodes:.0f} | {grid:,.0f} | |", flush=True)


def gates(folder):
    rng = np.random.default_rng(1)
    for game in (crane.BY_RATE, crane.BY_RETURN):
        own = folder / game.name
        unchanged = crane.passes(own, game, 0.0, 0.0)
        failed = sum(not crane.passes(own, game, 0.1, rng.random()) for _ in range(GATES))
        print(
            f"{game.headline}: unchanged passes: {unchanged}. Worse by 10% fails in {failed} of {GATES}.",
            flush=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        searches(Path(scratch))
        gates(Path(scratch))
