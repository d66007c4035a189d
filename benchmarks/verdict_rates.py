"""How often `f3 compare` errs on simulated methods. reliability.md has its table."""

import numpy as np
from scipy.stats import binom

from benchmarks.speed.table import heading, row
from f3_agents.results.questions import LEAST_SEEDS, clear_side
from f3_agents.results.stats.samples import Difference, Sample

TRIALS, WORLDS, EPISODES, SPREAD = 2000, 100, 3, 0.05
SEEDS = (2, 3, 6, 10, 20)
COLLAPSE = 1 / 7  # the chance that a seed learns nothing
_NAMES = np.arange(WORLDS).astype(str)
rng = np.random.default_rng(0)


def sample(scores: np.ndarray) -> Sample:
    return Sample(list(map(str, range(len(scores)))), _NAMES, _NAMES, scores, is_rate=True)


def differ(ours: np.ndarray, theirs: np.ndarray) -> bool:
    return clear_side(Difference.between(sample(ours), sample(theirs)).estimate()) is not None


def methods(seeds: int, *skills: float, spread: float = SPREAD) -> list[np.ndarray]:
    """They share each world's ease, and each seed is a little better or worse."""
    ease = rng.uniform(0.2, 0.8, WORLDS)
    chances = (np.clip(ease + skill + rng.normal(0, spread, (seeds, 1)), 0, 1) for skill in skills)
    return [rng.binomial(EPISODES, own) / EPISODES for own in chances]


def fixed(seeds: int, skill: float = 0.0) -> float:
    return np.mean([differ(*methods(seeds, skill, 0)) for _ in range(TRIALS)])


def peeking() -> list[str]:
    """The share of trials with a finding by each number of seeds."""
    firsts = []
    for ours, theirs in (methods(max(SEEDS), 0, 0) for _ in range(TRIALS)):
        looks = range(LEAST_SEEDS, max(SEEDS) + 1)
        firsts.append(next((count for count in looks if differ(ours[:count], theirs[:count])), np.inf))
    return [f"{np.mean(np.array(firsts) <= seeds):.1%}" if seeds >= LEAST_SEEDS else "-" for seeds in SEEDS]


def all_or_nothing(seeds: int) -> float:
    """Exact, at the chance of solving the task that gives the most false findings."""
    sides = [np.tile(1.0 * (np.arange(seeds) < solved)[:, None], WORLDS) for solved in range(seeds + 1)]
    found = np.array([[differ(ours, theirs) for theirs in sides] for ours in sides])
    odds = binom.pmf(range(seeds + 1), seeds, np.linspace(0.01, 0.5, 50)[:, None])
    return max(own @ found @ own for own in odds)


def covered(seeds: int) -> float:
    """The seeds that do not collapse are all alike, so their spread gives no warning."""
    scores = (methods(seeds, 0, spread=0)[0] * (rng.random((seeds, 1)) > COLLAPSE) for _ in range(TRIALS))
    estimates = (sample(own).estimate for own in scores)
    return np.mean([low <= 0.5 * (1 - COLLAPSE) <= high for _, low, high in estimates])


def main() -> None:
    heading(f"Rates in {TRIALS:,} trials, by the seeds of each method", "Case", *map(str, SEEDS))
    row("Equal methods, looking after each seed", *peeking())
    for name, rate in {
        "Equal methods": fixed,
        "Equal methods, all or nothing": all_or_nothing,
        "A difference of 10 points is found": lambda seeds: fixed(seeds, 0.1),
        "The interval covers the mean, with collapses": covered,
    }.items():
        row(name, *(f"{rate(seeds):.1%}" for seeds in SEEDS))


if __name__ == "__main__":
    main()
