"""What a life teaches: the same genomes on the same validation worlds, before and after their lessons.

python benchmarks/lifetime.py IceSlide Sokoban --seed 1
"""

import argparse
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from f3_agents import evaluate, train
from f3_agents.training.preparation import BUDGET
from f3_agents.training.run import Run
from f3_agents.zoo.evolution.neat.agents import BaldwinAgent
from f3_agents.zoo.evolution.neat.networks import NeatPolicy
from f3_agents.zoo.evolution.neat.settings import LifetimeSettings
from f3_envs.arrays import Doubles
from f3_envs.registry import load_game

STAGES = (0.05, 0.5, 0.95)  # shares of the budget
WORLDS = 25  # a genome; the genomes take turns at the four quarters of validation/100..199
TIERS = ("easy", "medium")


class Generation(NamedTuple):
    born: list[NeatPolicy]
    taught: list[NeatPolicy]


class Witness(BaldwinAgent):
    """It trains as `neat-baldwin` does, and keeps the first generation of each stage."""

    def train(self, run: Run) -> None:
        self._run, self.kept = run, list[Generation]()
        super().train(run)

    def _policies(self) -> list[NeatPolicy]:
        s = self.settings
        return [NeatPolicy(self._view, self.networks.member(m), s.temperature) for m in range(s.population)]

    def _live(self) -> None:
        due = sum(self._run.steps_used >= stage * self._run.budget for stage in STAGES) > len(self.kept)
        born = self._policies() if due else []
        super()._live()
        if due:
            self.kept.append(Generation(born, self._policies()))


def mean_returns(policies: list[NeatPolicy], game: str, options: Mapping[str, Any]) -> Doubles:
    """Each policy's, in episodes as long as those of training."""
    means = []
    for member, policy in enumerate(policies):
        first = 100 + member * WORLDS % 100
        worlds = [f"{tier}/validation/{first}..{first + WORLDS - 1}" for tier in TIERS]
        played = evaluate(policy, game, worlds=worlds, episodes=1, seed=member, env_args=options).episodes
        means.append(np.mean([episode.total_reward for episode in played]))
    return np.array(means)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("games", nargs="+")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--budget", type=int, default=BUDGET)
    arguments = parser.parse_args()
    print("Mean return before and after the lessons, and the gain with its standard error over genomes.\n")
    print("| Game |", *(f"At {stage:.0%} of the budget |" for stage in STAGES))
    print("|---" * (1 + len(STAGES)) + "|")
    for name in arguments.games:
        game, cells = load_game(name), []
        agent = Witness(LifetimeSettings.for_game(game.view, game.name, {}))
        train(agent, name, seed=arguments.seed, budget=arguments.budget, boundaries=1)
        options: dict[str, Any] = {"time_limit": agent.settings.time_limit}
        if game.view == "grid":
            options["obs_mode"] = "cells"
        for generation in agent.kept:
            before, after = (mean_returns(side, name, options) for side in generation)
            gain, error = (after - before).mean(), (after - before).std(ddof=1) / len(before) ** 0.5
            cells.append(f"{before.mean():.2f} to {after.mean():.2f}: {gain:+.2f} ± {error:.2f} |")
        print(f"| {name} |", *cells, flush=True)


if __name__ == "__main__":
    main()
