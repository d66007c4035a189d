"""Choosing, among a run's frozen candidates, the one to keep."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from f3_agents.contract.agents.interface import Arrays, Policy, Tree
from f3_agents.contract.evaluation.episodes import play, summarise
from f3_agents.contract.evaluation.evaluate import training_sample
from f3_agents.contract.storage.exposure import Exposure
from f3_agents.contract.storage.files import arrays_digest
from f3_agents.contract.storage.policyfile import exported_arrays
from f3_envs.game import Game
from f3_envs.worlds.plans import WorldPlan

EPISODES = 3  # a world, in each pass
PASSES = {"clean": 0.0, "sticky": 0.25}


@dataclass(frozen=True)
class Boundary:
    """One candidate's report, which is also what `train` gives its callback."""

    index: int  # 0 is the candidate from before learning
    steps: int
    weights_sha256: str
    training: dict[str, Any]  # the training episodes that ended since the last candidate
    validation: dict[str, Any]  # totals over both passes, and `clean` and `sticky` apart

    @property
    def merit(self) -> tuple[float, ...]:
        """More completions win, then more progress, then on grids a higher RHAE."""
        return self.validation["completed"], self.validation["progress"], self.validation["rhae"] or 0.0


class Selector:
    """It sees only frozen policies, and gives nothing back to training."""

    def __init__(self, game: Game, plan: WorldPlan, seed: int) -> None:
        self._seed = seed
        self._worlds = plan.worlds(game, "validation") if plan.validation else training_sample(game, plan)
        self.label = "validation" if plan.validation else "training-set evaluation"
        self.boundaries: list[Boundary] = []
        self.best = 0
        self.best_weights: Arrays = {}
        self.best_policy: Policy | None = None  # None too when the best came from a checkpoint
        self.evaluation_steps = self.simulated_steps = 0

    def consider(
        self,
        policy: Policy,
        steps: int,
        training: dict[str, Any],
        options: Mapping[str, Any],
        exposure: Exposure,
        informed: bool,
    ) -> Boundary:
        weights = exported_arrays(policy)
        passes = {
            name: play(
                policy,
                self._worlds,
                episodes=EPISODES,
                seed=self._seed,
                stream=f"selection/{name}",
                options={**options, "sticky": sticky},
                exposure=exposure,
                informed=informed,
            )
            for name, sticky in PASSES.items()
        }
        for world in self._worlds:
            exposure.validated.add(world)
        both = [episode for played in passes.values() for episode in played]
        self.evaluation_steps += sum(episode.steps for episode in both)
        self.simulated_steps += sum(episode.simulated_steps for episode in both)
        scores = {"label": self.label, **summarise(both), **{k: summarise(v) for k, v in passes.items()}}
        boundary = Boundary(len(self.boundaries), steps, arrays_digest(weights), training, scores)
        self.boundaries.append(boundary)
        if boundary.index == 0 or boundary.merit > self.boundaries[self.best].merit:
            self.best, self.best_weights, self.best_policy = boundary.index, weights, policy
        return boundary

    def to_tree(self) -> Tree:
        return {
            "boundaries": [vars(boundary) for boundary in self.boundaries],
            "best": self.best,
            "best_weights": self.best_weights,
            "evaluation_steps": self.evaluation_steps,
            "simulated_steps": self.simulated_steps,
        }

    def restore(self, tree: Tree) -> None:
        self.boundaries = [Boundary(**boundary) for boundary in tree["boundaries"]]
        self.best, self.best_weights, self.best_policy = tree["best"], tree["best_weights"], None
        self.evaluation_steps, self.simulated_steps = tree["evaluation_steps"], tree["simulated_steps"]
