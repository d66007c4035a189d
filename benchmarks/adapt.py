"""F3 on campaigns of validation worlds, each in colours of its own, after training on each game.

python -m benchmarks.adapt [--games Rulebook] [--set induction=false] [--blank] [--twists]
"""

import argparse
import json
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

import f3_agents
from benchmarks.speed.table import heading, row
from f3_agents.agents.interface import Arrays
from f3_agents.zoo.f3.agent import F3Agent
from f3_agents.zoo.f3.settings import F3Settings
from f3_envs.registry import load_game
from f3_envs.runtime.slots import Slots
from f3_envs.worlds.plans import WorldPlan
from f3_envs.worlds.sets import WorldSet

GAMES = ("IceSlide", "SwitchDoor", "Sokoban", "ColorToggle", "Teleporter", "Rulebook")
TIERS = ("easy", "medium", "hard")
LEVELS = 5
TWISTS = {"none": None, "sticky": None, "slip": 0.2, "delay": 2, "repeat": 2, "layout": "random"}
TWISTS |= {"swap": True, "flicker": True, "counter": True}
PLAN = WorldPlan([f"{tier}/train/0..999" for tier in TIERS], "easy/validation/0", name="adapt")


def trained(game: str, seed: int, folder: Path) -> Arrays:
    """The memory with which training ends, under the default settings. Selection has no say."""
    if not (file := folder / f"{game}-{seed}.npz").exists():
        f3_agents.train(agent := F3Agent(F3Settings()), game, plan=PLAN, seed=seed, boundaries=1)
        arrays: dict[str, Any] = dict(agent.freeze().arrays())
        np.savez(file, **arrays)
    return dict(np.load(file))


def blank(game: str) -> Arrays:
    actions = Slots(WorldSet(load_game(game), "classic-1"), 1).action_count
    return {**F3Agent(F3Settings()).freeze().arrays(), "actions": np.array([actions])}


def play(policy: Any, game: str, tier: str, seed: int, count: int, sticky: float = 0, **env_args: Any) -> Any:
    """Each seed has worlds of its own, from 100 on."""
    worlds = f"{tier}/validation/{100 + seed * count}..{99 + (seed + 1) * count}"
    env_args["obs_mode"] = "frame"
    return f3_agents.evaluate(
        policy, game, worlds=worlds, episodes=1, seed=seed, sticky=sticky, env_args=env_args
    )


def campaigns(game: str, policies: dict[int, Any], tiers: Sequence[str], count: int) -> None:
    twists, worlds = ({}, count) if load_game(game).has_siblings else ({"palette": "random"}, LEVELS * count)
    for tier in tiers:
        start = time.process_time()
        plays = (
            play(policy, game, tier, seed, worlds, campaign=LEVELS, twists=twists)
            for seed, policy in policies.items()
        )
        scores = 100 * np.array([[level["rhae"] for level in each.to_dict()["by_level"]] for each in plays])
        levels, seeds = (", ".join(map("{:.0f}".format, s)) for s in (scores.mean(0), scores[:, 1:].mean(1)))
        seconds = (time.process_time() - start) / count / len(policies)
        row(game, tier, levels, f"{scores[:, 1:].mean():.1f}", seeds, f"{seconds:.1f}")


def twisted(game: str, policies: dict[int, Any], tiers: Sequence[str], count: int) -> None:
    def score(tier: str, name: str) -> str:
        if name in load_game(game).refused_twists:
            return ""
        twists, sticky = {name: TWISTS[name]} if TWISTS[name] else {}, 0.25 * (name == "sticky")
        plays = (
            play(policy, game, tier, seed, count, sticky, twists=twists) for seed, policy in policies.items()
        )
        return f"{100 * fmean(each.rhae for each in plays):.0f}"

    for tier in tiers:
        row(game, tier, *(score(tier, name) for name in TWISTS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", nargs="+", choices=GAMES, default=GAMES)
    parser.add_argument("--tiers", nargs="+", choices=TIERS, default=TIERS)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1, 2, 3])
    parser.add_argument("--count", type=int, default=10, help="Campaigns for each seed and tier.")
    parser.add_argument("--set", nargs="+", default=[], metavar="NAME=JSON", help="F3's settings in play.")
    parser.add_argument("--blank", action="store_true", help="Do not train.")
    parser.add_argument("--twists", action="store_true", help="Play single levels under each twist instead.")
    parser.add_argument("--memories", type=Path, help="Keep the trained memories in this folder, for reuse.")
    options = parser.parse_args()
    settings = {name: json.loads(value) for name, value in (each.split("=", 1) for each in options.set)}
    agent = F3Agent(F3Settings(**settings))
    columns = ("By level", "Levels 2 to 5", "By seed", "CPU seconds a campaign")
    heading("RHAE, in percent", "Game", "Tier", *(TWISTS if options.twists else columns))
    with tempfile.TemporaryDirectory() as scratch:
        (folder := options.memories or Path(scratch)).mkdir(parents=True, exist_ok=True)
        for game in options.games:
            policies = {
                seed: agent.load(blank(game) if options.blank else trained(game, seed, folder))
                for seed in options.seeds
            }
            (twisted if options.twists else campaigns)(game, policies, options.tiers, options.count)


if __name__ == "__main__":
    main()
