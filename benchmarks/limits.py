"""How often `f3 limits` and the gate are right where the truth is known: `python -m benchmarks.limits`."""

import tempfile
from pathlib import Path

import numpy as np
import scipy.stats

from benchmarks.speed.table import heading, row
from tests.bench import crane

KINDS, SEARCHES = ("cliff", "slope", "floor", "pocket"), 200
GATES = 100
GRID_SIZES = (29, 46, 61, 76, 89, 103, 116, 129, 142)  # each is the least that allows one more failure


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
    heading(
        "Searches", "Failures", "Safe", "Covered", "Episodes", "Episodes of the cheapest grid that covers 80%"
    )
    for kind in KINDS:
        risks = [crane.drawn_risk(rng, kind) for _ in range(SEARCHES // len(KINDS))]
        size = next(size for size in GRID_SIZES if grid_coverage(risks, size, rng) >= 0.8)
        found = [
            (*crane.searched(run, risk, len(every) + k), size * len(crane.GRID))
            for k, risk in enumerate(risks)
        ]
        every += found
        for name, own in [(kind, found), *[("all", every)] * (kind == KINDS[-1])]:
            safe, covered, episodes, grid = np.mean(own, axis=0)
            row(name, f"{safe:.1%}", f"{covered:.0%}", episodes, grid)


def gates(folder):
    rng = np.random.default_rng(1)
    heading("The gate of 5%", "Metric", "The old policy fails in", "Unchanged passes", "Worse by 10% fails")
    for game, share in ((crane.BY_RATE, 0.0), (crane.BY_RATE, 0.2), (crane.BY_RETURN, 0.0)):
        own = folder / f"{game.name}-{share}"
        unchanged = crane.passes(own, game, share, 0.0, share)
        failed = sum(not crane.passes(own, game, share + 0.1, rng.random()) for _ in range(GATES))
        row(game.headline, f"{share:.0%}", unchanged, f"{failed} of {GATES}")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        searches(Path(scratch))
        gates(Path(scratch))


if __name__ == "__main__":
    main()
