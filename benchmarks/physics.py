"""F3 on Skyline Run under physics that are drawn at random, with and without estimating them.

python -m benchmarks.physics [--policy RUN]
"""

import argparse
import random
import time
from collections.abc import Iterator
from statistics import fmean
from typing import Any

import f3_agents
from benchmarks.speed.table import heading, row
from f3_agents.evaluation.schedule import proved_worlds
from f3_agents.zoo.f3.platformer.agent import PlatformerAgent
from f3_agents.zoo.f3.settings import F3Settings
from f3_envs.registry import load_game
from f3_envs.worlds.sets import WorldSet
from skyline.game import FACTORS

GAME, TIERS = "SkylineRun", ("easy", "medium", "hard")


def draws(tier: str, seed: int, count: int) -> Iterator[tuple[str, dict[str, float]]]:
    """Validation worlds, each with physics from the ranges of `physics="random"`. Those not proved are left out."""
    game, chance, first = load_game(GAME), random.Random(f"{tier} {seed}"), 100 + seed * count
    for world in WorldSet(game, f"{tier}/validation/{first}..{first + count - 1}"):
        physics = {name: round(chance.uniform(*factor.drawn), 2) for name, factor in FACTORS.items()}
        if proved_worlds(WorldSet(game, world.name), {"physics": physics}):
            yield world.name, physics


def completion(policy: Any, cases: list[tuple[str, dict[str, float]]], seed: int) -> float:
    return fmean(
        f3_agents.evaluate(
            policy, GAME, worlds=world, episodes=1, seed=seed, env_args={"physics": physics}
        ).completion
        for world, physics in cases
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--policy", default="SkylineRun-f3", help="Its memory is played under each setting.")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--worlds", type=int, default=20, help="For each seed and tier.")
    options = parser.parse_args()
    arrays = f3_agents.load_policy(options.policy).policy.arrays()
    cases = {
        seed: [case for tier in TIERS for case in draws(tier, seed, options.worlds)] for seed in options.seeds
    }
    title = f"Episodes completed, of {sum(map(len, cases.values()))}, in percent"
    heading(title, "`calibration`", "Physics", "Mean", "By seed", "CPU seconds")
    for calibration, is_drawn in ((False, True), (True, True), (False, False), (True, False)):
        policy, start = PlatformerAgent(F3Settings(calibration=calibration)).load(arrays), time.process_time()
        shares = [
            100
            * completion(policy, [(world, physics if is_drawn else {}) for world, physics in chosen], seed)
            for seed, chosen in cases.items()
        ]
        by_seed = ", ".join(f"{share:.0f}" for share in shares)
        row(
            calibration,
            "drawn" if is_drawn else "plain",
            f"{fmean(shares):.1f}",
            by_seed,
            time.process_time() - start,
        )


if __name__ == "__main__":
    main()
