"""The grid F3 controller's scores on validation worlds, for three seeds. `benchmarks.arc` has the ARC games.

python -m benchmarks.f3 [--tables trained classic compiling] [--games Rulebook] [--tests sticky adapt]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np

import f3_agents
from benchmarks.speed.table import heading, row
from f3_agents.analysis.ablation import ablate
from f3_agents.zoo.f3.agent import F3Agent
from f3_agents.zoo.f3.settings import F3Settings
from f3_envs.registry import load_game
from f3_envs.worlds.plans import WorldPlan

GRIDS = ("IceSlide", "SwitchDoor", "Sokoban", "ColorToggle", "Teleporter")
TIERS = ("easy", "medium", "hard")
TESTS = ("unseen", "distractors", "sticky", "palette", "adapt")
LEVELS = 5
PLAN = WorldPlan([f"{tier}/train/0..999" for tier in TIERS], "easy/validation/0", name="f3")
FIRST_PLAY = """
import time
from f3_agents.analysis.campaign import play_campaign
from f3_agents.zoo.f3.controller import Controller
from f3_agents.zoo.f3.settings import F3Settings
from numba.core import event


class Stopwatch(event.Listener):
    seconds, depth = 0.0, 0

    def on_start(self, each):
        self.depth, self.began = self.depth + 1, self.began if self.depth else time.process_time()

    def on_end(self, each):
        self.depth -= 1
        if not self.depth and "zoo.f3" in each.data["dispatcher"].py_func.__module__:
            self.seconds += time.process_time() - self.began


with event.install_listener("numba:compile", Stopwatch()) as stopwatch:
    for game in {grids}:
        play_campaign(Controller(F3Settings()), game, twists=dict(flicker=True))
print(stopwatch.seconds)
"""


def trained(game: str, seed: int, folder: Path) -> Any:
    """The policy with which training ends, under the default settings. Selection has no say."""
    if not (file := folder / f"{game}-{seed}.npz").exists():
        f3_agents.train(agent := F3Agent(F3Settings()), game, plan=PLAN, seed=seed, boundaries=1)
        arrays: dict[str, Any] = dict(agent.freeze().arrays())
        np.savez(file, **arrays)
    return F3Agent(F3Settings()).load(dict(np.load(file)))


def score(policy: Any, game: str, test: str, seed: int, count: int) -> float | None:
    """The mean RHAE of the tiers, or for `adapt` that of levels 2 to 5. Each seed has worlds of its own."""
    shifts = load_game(game).shifts
    if test != "unseen" and test not in shifts:
        return None
    env_args = {**(shifts[test].env_args if test in shifts else {}), "obs_mode": "frame"}
    sticky, by_tier = env_args.pop("sticky", 0.0), []
    if test == "adapt":
        count = count // 4 * (1 if load_game(game).has_siblings else LEVELS)
    for tier in TIERS:
        worlds = f"{tier}/validation/{100 + seed * count}..{99 + (seed + 1) * count}"
        played = f3_agents.evaluate(
            policy, game, worlds=worlds, episodes=1, seed=seed, sticky=sticky, env_args=env_args
        ).to_dict()
        by_tier.append(fmean(each["rhae"] for each in played["by_level"][1:] or [played]))
    return 100 * fmean(by_tier)


def trained_table(
    games: Sequence[str], tests: Sequence[str], seeds: Sequence[int], count: int, folder: Path
) -> None:
    def cell(by_seed: Sequence[float]) -> str:
        return f"{median(by_seed):.1f} ({', '.join(map('{:.1f}'.format, by_seed))})"

    heading("RHAE after training, in percent", "Game", "Test", "Median (by seed)", "CPU seconds")
    on_grids: dict[str, list[list[float]]] = {test: [] for test in tests}
    for game in games:
        policies = {seed: trained(game, seed, folder) for seed in seeds}
        for test in tests if game in GRIDS else {"adapt"} & set(tests):
            start = time.process_time()
            scores = [score(policy, game, test, seed, count) for seed, policy in policies.items()]
            if by_seed := [each for each in scores if each is not None]:
                row(game, test, cell(by_seed), time.process_time() - start)
                on_grids[test] += [by_seed] * (game in GRIDS)
    for test, by_game in on_grids.items():
        if by_game:
            row("The grids", test, cell(np.mean(by_game, axis=0).tolist()), "")


def classic_table(games: Sequence[str], seeds: Sequence[int]) -> None:
    """Each seed plays every classic campaign five times."""
    heading(
        "The classic levels from a blank memory",
        "Twist",
        "Access",
        "Levels",
        "Weighted RHAE: median (by seed)",
    )
    studies = [ablate(games, ["campaigns"], campaigns=0, seed=seed)["tables"]["campaigns"] for seed in seeds]
    for rows in zip(*studies, strict=True):
        levels = ", ".join(f"{each['completed']}/{each['levels']}" for each in rows)
        scores = [100 * each["weighted"] for each in rows]
        by_seed = ", ".join(map("{:.1f}".format, scores))
        row(rows[0]["twist"], rows[0]["access"], levels, f"{median(scores):.1f} ({by_seed})")


def compiling_table() -> None:
    heading("Compiling F3's kernels from a cold cache", "CPU seconds")
    with tempfile.TemporaryDirectory() as cache:
        command, variables = [sys.executable, "-c", FIRST_PLAY.format(grids=GRIDS)], {"F3_CACHE_DIR": cache}
        row(float(subprocess.check_output(command, env=os.environ | variables)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    tables = ("trained", "classic", "compiling")
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables)
    parser.add_argument("--games", nargs="+", default=(*GRIDS, "Rulebook"))
    parser.add_argument("--tests", nargs="+", choices=TESTS, default=TESTS)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--count", type=int, default=20, help="Worlds for each seed and tier.")
    parser.add_argument("--memories", type=Path, help="Keep what is trained in this folder, for reuse.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (folder := options.memories or Path(scratch)).mkdir(parents=True, exist_ok=True)
        if "trained" in options.tables:
            trained_table(options.games, options.tests, options.seeds, options.count, folder)
    if "classic" in options.tables:
        classic_table([game for game in options.games if game in GRIDS], options.seeds)
    if "compiling" in options.tables:
        compiling_table()


if __name__ == "__main__":
    main()
