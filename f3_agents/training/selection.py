"""Choosing, among a run's frozen candidates, the one to keep."""

import logging
from typing import Any

import numpy as np

from f3_agents.agents.interface import AgentError, Arrays, Policy, Tree
from f3_agents.evaluation.loop import remembers
from f3_agents.evaluation.player import Player
from f3_agents.evaluation.validation import Validator, allowance_of
from f3_agents.storage.episodes import Episodes
from f3_agents.storage.files import arrays_digest
from f3_agents.storage.records import PASSES, SELECTION_EPISODES, Candidate, CurveRow, Identity, Validation
from f3_envs.arrays import Ints
from f3_envs.game import Game
from f3_envs.worlds.plans import WorldPlan

_SAVED = ("best", "best_weights", "best_played", "evaluation_steps", "simulated_steps")


class Selector:
    """It sees only frozen policies, and gives nothing back to training."""

    def __init__(self, game: Game, plan: WorldPlan, run: Identity) -> None:
        self._game, self.validator = game, Validator(game, plan, run.seed, allowance_of(run))
        self._selects = not run.imported
        self.boundaries: list[Candidate] = []
        self.best = 0
        self.best_weights: Arrays = {}
        self.best_played: Ints = np.zeros(0, np.int64)  # the training worlds that it had stepped in
        self.best_policy: Policy | None = None  # None too when the best came from a checkpoint
        self.evaluation_steps = self.simulated_steps = 0
        self.aids: set[str] = set()  # those that candidates took as they played

    @property
    def selected(self) -> Candidate:
        return self.boundaries[self.best]

    @property
    def is_light(self) -> bool:
        """Whether a candidate played fewer episodes than it would at the standard budget."""
        whole = len(self.validator.worlds) * SELECTION_EPISODES * len(PASSES)
        fewest = min(candidate.validation.played for candidate in self.boundaries)
        return self.validator.allowance is not None and fewest < whole

    def plays_like_the_best(self, player: Player) -> bool:
        try:
            return self.validator.plays_as_before(player, self.selected.validation)
        except AgentError as error:  # the weights are sound, so a faulty load() must not cost the run
            logging.getLogger(__name__).warning("%s", error)
            return False

    def consider(self, player: Player, weights: Arrays, **report: Any) -> Candidate:
        """`report` has the candidate's fields that tell of its training."""
        if not self.boundaries and self._selects:  # one that remembers is not to be chosen before it adapts
            self.validator.campaigns = self._game.family == "grid" and remembers(player.policy)
        passes = self.validator.play(player)
        both, scores = Episodes.joined(passes.values()), self.validator.totals(passes)
        self.evaluation_steps += int(both["steps"].sum())
        self.simulated_steps += int(both["simulated_steps"].sum())
        self.aids |= player.aids
        index, digest = len(self.boundaries), arrays_digest(weights)
        self.boundaries.append(Candidate(index=index, weights_sha256=digest, validation=scores, **report))
        if index == 0 or self._merit(scores) > self._merit(self.selected.validation):
            self.best, self.best_weights, self.best_policy = index, weights, player.policy
        return self.boundaries[-1]

    def _merit(self, scores: Validation) -> tuple[float, ...]:
        """Candidates may have played unlike numbers of episodes."""
        order = self._game.selects_by
        pairs = zip(order, scores.merit(order), strict=True)
        return tuple(value / scores.played if metric == "completed" else value for metric, value in pairs)

    @property
    def curve(self) -> list[CurveRow]:
        return [boundary.row(self._game.detail) for boundary in self.boundaries]

    def to_tree(self) -> Tree:
        reports = [boundary.to_dict() for boundary in self.boundaries]
        plain = {name: getattr(self, name) for name in _SAVED}
        return plain | {"boundaries": reports, "allowance": self.validator.allowance}

    def restore(self, tree: Tree) -> None:
        vars(self).update({name: tree[name] for name in _SAVED}, best_policy=None)
        self.boundaries = [Candidate.read(boundary, "The checkpoint") for boundary in tree["boundaries"]]
        self.validator.allowance = tree["allowance"]
        self.validator.follow(self.selected.validation)
