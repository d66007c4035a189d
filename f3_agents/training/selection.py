"""Choosing, among a run's frozen candidates, the one to keep."""

import itertools
import logging
from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np

from f3_agents.agents.interface import AgentError, Arrays, Policy, Tree
from f3_agents.evaluation.episodes import Episode, play
from f3_agents.evaluation.samples import fixed_sample
from f3_agents.evaluation.worldscores import summarise
from f3_agents.storage.exposure import Exposure
from f3_agents.storage.files import arrays_digest
from f3_agents.storage.policyfile import exported_arrays
from f3_agents.storage.records import (
    PASSES,
    Candidate,
    CurveRow,
    Identity,
    TrainingTotals,
    Validation,
)
from f3_agents.training.preparation import BUDGET
from f3_envs.arrays import Ints
from f3_envs.game import Game
from f3_envs.worlds.plans import WorldPlan
from f3_envs.worlds.sets import WorldSet

EPISODES = 3  # a world, in each pass
LEAST_STEPS = 20_000  # that selection may take, however small the budget


def selection_worlds(game: Game, plan: WorldPlan) -> WorldSet:
    return plan.worlds(game, "validation") if plan.validation else fixed_sample(plan.worlds(game, "train"))


def allowance_of(run: Identity) -> int | None:
    """About the most steps that a candidate may play. From the standard budget on, it plays all episodes."""
    return max(run.budget, LEAST_STEPS) // (run.boundaries + 1) if run.budget < BUDGET else None


def _round_the_tiers(worlds: WorldSet, first: int, stop: int) -> WorldSet:
    tiers = (itertools.chain(*ranges) for ranges in worlds.by_tier().values())
    order = (index for row in itertools.zip_longest(*tiers) for index in row if index is not None)
    names = [worlds[index].name for index in itertools.islice(order, first, stop)]
    return WorldSet(worlds.game, names, worlds.file_texts())


def play_passes(
    play_some: Callable[[WorldSet, int, str, float], list[Episode]],
    worlds: WorldSet,
    allowance: int | None,
    options: Mapping[str, Any],
    wanted: Collection[str],
) -> dict[str, list[Episode]]:
    """First what surely fits in the allowance, and then as many more worlds as those episodes' lengths allow."""

    def each(some: WorldSet, episodes: int, names: Collection[str] = wanted) -> dict[str, list[Episode]]:
        return {name: play_some(some, episodes, f"selection/{name}", PASSES[name]) for name in names}

    if allowance is None:
        return each(worlds, EPISODES)
    limit = options.get("time_limit") or worlds.game.time_limit
    if (sure := max(allowance // (len(PASSES) * limit), 1)) >= len(worlds):
        return each(worlds, min(sure // len(worlds), EPISODES))
    first = each(_round_the_tiers(worlds, 0, sure), 1, PASSES)  # the lengths in every pass count
    steps = sum(episode.steps for episodes in first.values() for episode in episodes)
    more = each(_round_the_tiers(worlds, sure, sure * allowance // steps), 1)
    return {name: first[name] + more[name] for name in wanted}


class Selector:
    """It sees only frozen policies, and gives nothing back to training."""

    def __init__(self, game: Game, plan: WorldPlan, run: Identity) -> None:
        self._game, self._seed, self._worlds = game, run.seed, selection_worlds(game, plan)
        self._allowance = allowance_of(run)
        self.label = "validation" if plan.validation else "training-set evaluation"
        self.boundaries: list[Candidate] = []
        self.best = 0
        self.best_weights: Arrays = {}
        self.best_played: Ints = np.zeros(0, np.int64)  # the training worlds that it had stepped in
        self.best_policy: Policy | None = None  # None too when the best came from a checkpoint
        self.evaluation_steps = self.simulated_steps = 0
        self.aids: set[str] = set()  # those that candidates took as they played

    @property
    def is_light(self) -> bool:
        """Whether a candidate played fewer episodes than it would at the standard budget."""
        whole = len(self._worlds) * EPISODES * len(PASSES)
        return any(candidate.validation.played < whole for candidate in self.boundaries)

    def _passes(
        self, policy: Policy, options: Mapping[str, Any], wanted: Collection[str], **manner: Any
    ) -> dict[str, list[Episode]]:
        def play_some(worlds: WorldSet, episodes: int, stream: str, sticky: float) -> list[Episode]:
            return play(
                policy,
                worlds,
                episodes=episodes,
                seed=self._seed,
                stream=stream,
                options={**options, "sticky": sticky},
                aids=self.aids,
                **manner,
            )

        return play_passes(play_some, self._worlds, self._allowance, options, wanted)

    def plays_like_the_best(self, policy: Policy, options: Mapping[str, Any], informed: bool) -> bool:
        try:
            again = self._passes(policy, options, ["clean"], exposure=Exposure(), informed=informed)["clean"]
        except AgentError as error:  # the weights are sound, so a faulty load() must not cost the run
            logging.getLogger(__name__).warning("%s", error)
            return False
        return (
            self.boundaries[self.best].validation.clean.to_dict().items()
            <= summarise(again).to_dict().items()
        )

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
        passes = self._passes(policy, options, PASSES, exposure=exposure, informed=informed)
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
        if boundary.index == 0 or self._merit(scores) > self._merit(self.boundaries[self.best].validation):
            self.best, self.best_weights, self.best_policy = boundary.index, weights, policy
            self.best_played = played
        return boundary

    def _merit(self, scores: Validation) -> tuple[float, ...]:
        """Candidates may have played unlike numbers of episodes."""
        order = self._game.selects_by
        pairs = zip(order, scores.merit(order), strict=True)
        return tuple(value / scores.played if metric == "completed" else value for metric, value in pairs)

    @property
    def curve(self) -> list[CurveRow]:
        return [boundary.row(self._game.detail) for boundary in self.boundaries]

    def to_tree(self) -> Tree:
        return {
            "boundaries": [boundary.to_dict() for boundary in self.boundaries],
            "allowance": self._allowance,
            "best": self.best,
            "best_weights": self.best_weights,
            "best_played": self.best_played,
            "evaluation_steps": self.evaluation_steps,
            "simulated_steps": self.simulated_steps,
        }

    def restore(self, tree: Tree) -> None:
        self.boundaries = [Candidate.read(boundary, "The checkpoint") for boundary in tree["boundaries"]]
        self.best, self.best_weights, self.best_policy = tree["best"], tree["best_weights"], None
        self._allowance = tree.get("allowance")  # version 0.2 had none
        self.best_played = tree.get("best_played", self.best_played)
        self.evaluation_steps, self.simulated_steps = tree["evaluation_steps"], tree["simulated_steps"]
