"""Finished runs on grid games, played on validation worlds that selection did not use.

python -m benchmarks.validation RUNS... [--tests unseen palette adapt wiped]
"""

import argparse
from collections import defaultdict
from pathlib import Path
from statistics import fmean, median

import numpy as np

from benchmarks.speed.table import heading, row
from f3_agents.evaluation.player import Player, make_player
from f3_agents.results.runs import find_runs
from f3_agents.storage.tests import Test
from f3_envs.registry import short_name
from f3_envs.worlds.sets import WorldSet

TIERS = ("easy", "medium", "hard")
SHIFTS = {"unseen": None, "palette": "palette", "adapt": "adapt", "wiped": "adapt"}


def rhae(player: Player, test: str, tier: str, seed: int) -> float:
    """Of 100 worlds, or of all but the first level of 20 campaigns."""
    game, shift = player.game, SHIFTS[test]
    options = dict(game.shifts[shift].env_args) if shift else {}
    length = options.get("campaign")
    worlds = WorldSet(game, f"{tier}/validation/100..{119 if length and game.has_siblings else 199}")
    played = player.play(Test.on("validation", worlds, seed=seed, wiped=test == "wiped", env_args=options))
    counted = played.take(np.arange(len(played)) % length > 0) if length else played
    return 100 * (counted.mean("rhae", "world") or 0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", type=Path)
    parser.add_argument("--tests", nargs="+", choices=SHIFTS, default=list(SHIFTS))
    options = parser.parse_args()
    methods: dict[tuple[str, str], dict[int, list[list[float]]]] = defaultdict(lambda: defaultdict(list))
    columns = [(test, tier) for test in options.tests for tier in TIERS]
    names = [" ".join(column) for column in columns]
    heading("RHAE, in percent", "Method", "Plan", "Game", "Seed", *names)
    for run in find_runs(options.runs)[0]:
        player = make_player(run.folder)
        scores = [rhae(player, test, tier, run.seed) for test, tier in columns]
        methods[run.label, run.result.plan][run.seed].append(scores)
        row(run.label, run.result.plan, short_name(run.result.env), run.seed, *scores)
    heading("The median over seeds of the mean over games", "Method", "Plan", *names)
    for method, seeds in methods.items():
        means = [list(map(fmean, zip(*games, strict=True))) for games in seeds.values()]
        row(*method, *(f"{median(column):.1f}" for column in zip(*means, strict=True)))


if __name__ == "__main__":
    main()
