"""Choosing, among a run's frozen candidates, the one to keep."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np

from f3_agents.contract.agents.interface import AgentError, Arrays, Policy, Tree
from f3_agents.contract.evaluation.episodes import Episode, play
from f3_agents.contract.evaluation.samples import fixed_sample
from f3_agents.contract.evaluation.worldscores import summarise
from f3_agents.contract.storage.exposure import Exposure
from f3_agents.contract.storage.files import arrays_digest
from f3_agents.contract.storage.policyfile import exported_arrays
from f3_agents.contract.storage.records import PASSES, Candidate, CurveRow, TrainingTotals, Validation
from f3_envs.arrays import Ints
from f3_envs.game import Game
from f3_envs.worlds.plans import WorldPlan
from f3_envs.worlds.sets import WorldSet

EPISODES = 3  # a world, in each pass


def selection_worlds(game: Game, plan: WorldPlan) -> WorldSet:
    return plan.worlds(game, "validation") if plan.validation else fixed_sample(plan.worlds(game, "train"))


class Selector:
    """It sees only frozen policies, and gives nothing back to training."""

    def __init__(self, game: Game, plan: WorldPlan, seed: int) -> None:
        self._game, self._seed, self._worlds = game, seed, selection_worlds(game, plan)
        self.label = "validation" if plan.validation else "training-set evaluation"
        self.boundaries: list[Candidate] = []
        self.best = 0
        self.best_weights: Arrays = {}
        self.best_played: Ints = np.zeros(0, np.int64)  # the training worlds that it had stepped in
        self.best_policy: Policy | None = None  # None too when the best came from a checkpoint
        self.evaluation_steps = self.simulated_steps = 0
        self.aids: set[str] = set()  # those that candidates took as they played

    def _play(
        self, policy: Policy, name: str, options: Mapping[str, Any], exposure: Exposure, informed: bool
    ) -> list[Episode]:
        return play(
            policy,
            self._worlds,
            episodes=EPISODES,
            seed=self._seed,
            stream=f"selection/{name}",
            options={**options, "sticky": PASSES[name]},
            exposure=exposure,
            aids=self.aids,
            informed=informed,
        )

    def plays_like_the_best(self, policy: Policy, options: Mapping[str, Any], informed: bool) -> bool:
        try:
            now = summarise(self._play(policy, "clean", options, Exposure(), informed)).to_dict()
        except AgentError as error:  # the weights are sound, so a faulty load() must not cost the run
            logging.getLogger(__name__).warning("%s", error)
            return False
        return self.boundaries[self.best].validation.clean.to_dict().items() <= now.items()

    def consider(
        self,
        policy: Policy,
        steps: int,
        training: TrainingTotals,
        logs: dict[str, float | None],
        played: Ints,
        options: Mapping[str, Any],
        exposure: Exposure,
        informed: bool,
    ) -> Candidate:
        weights = exported_arrays(policy)
        passes = {name: self._play(policy, name, options, exposure, informed) for name in PASSES}
        for world in self._worlds:
            exposure.validated.add(world)
        both = [episode for episodes in passes.values() for episode in episodes]
        self.evaluation_steps += sum(episode.steps for episode in both)
        self.simulated_steps += sum(episode.simulated_steps for episode in both)
        clean, sticky = map(summarise, passes.values())
        scores = Validation(label=self.label, clean=clean, sticky=sticky, **dict(summarise(both)))
        boundary = Candidate(
            index=len(self.boundaries),
            steps=steps,
            weights_sha256=arrays_digest(weights),
            training=training,
            validation=scores,
            logs=logs,
        )
        self.boundaries.append(boundary)
        best, order = self.boundaries[self.best].validation, self._game.selects_by
        if boundary.index == 0 or scores.merit(order) > best.merit(order):
            self.best, self.best_weights, self.best_policy = boundary.index, weights, policy
            self.best_played = played
        return boundary

    @property
    def curve(self) -> list[CurveRow]:
        return [boundary.row(self._game.detail) for boundary in self.boundaries]

    def to_tree(self) -> Tree:
        return {
            "boundaries": [boundary.to_dict() for boundary in self.boundaries],
            "best": self.best,
            "best_weights": self.best_weights,
            "best_played": self.best_played,
            "evaluation_steps": self.evaluation_steps,
            "simulated_steps": self.simulated_steps,
        }

    def restore(self, tree: Tree) -> None:
        self.boundaries = [Candidate.read(boundary, "The checkpoint") for boundary in tree["boundaries"]]
        self.best, self.best_weights, self.best_policy = tree["best"], tree["best_weights"], None
        self.best_played = tree.get("best_played", self.best_played)
        self.evaluation_steps, self.simulated_steps = tree["evaluation_steps"], tree["simulated_steps"]
