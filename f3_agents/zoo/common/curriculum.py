"""How a learner meets its training worlds: sticky actions, start states and a curriculum over tiers."""

import bisect
import itertools
from typing import Annotated, Any

from pydantic import Field

from f3_agents.agents.tracks import PATHS
from f3_agents.training.metered import MeteredEnv, WorldLabels
from f3_agents.training.run import Run
from f3_agents.zoo.common.views import View, ViewSettings, make_view
from f3_envs.game import TIERS
from f3_envs.seeds import derive_seed

Share = Annotated[float, Field(ge=0, le=1)]
Count = Annotated[int, Field(ge=1, le=10**9)]
Weight = Annotated[float, Field(ge=0)]
TierWeights = tuple[Weight, Weight, Weight]


class TrainingSettings(ViewSettings):
    sticky: Share = 0.0
    """The chance, in training only, that the last action repeats."""
    checkpoint_starts: Share = 0.0
    """On Skyline Run, the share of training episodes that start at a checkpoint flag."""
    time_limit: Count | None = None
    """Actions in a training episode. By default, the game's own limit. With few training worlds, a short limit can
    keep the end of a world from ever being played."""
    curriculum: tuple[TierWeights, TierWeights] | None = None
    """How often easy, medium and hard worlds are played at the budget's start, and at its end. In between
    the weights change evenly. By default, every training world is as likely as any other."""


class Curriculum:
    """Picks training worlds. It keeps no state, so it resumes exactly."""

    def __init__(self, run: Run, worlds: WorldLabels, weights: tuple[TierWeights, ...] | None) -> None:
        self._run, self._count, tiers = run, len(worlds), worlds.by_tier()
        self._ranges = list(tiers.values())
        # A level from a file may have no tier, and counts as medium.
        ranks = [TIERS.index(tier) if tier in TIERS else 1 for tier in tiers]
        self._weights = [(weights[0][k], weights[1][k]) for k in ranks] if weights and len(ranks) > 1 else []
        in_words = f"tier weights {list(weights[0])} to {list(weights[1])}" if weights else ""
        run.declare(curriculum=in_words if self._weights else "none")

    def __call__(self, key: int) -> int:
        """A world's index. Different keys at the same step give independent picks."""
        bits = derive_seed(self._run.seed, "world", self._run.steps_used, key)
        share = self._run.steps_used / self._run.budget
        totals = list(itertools.accumulate(a + (b - a) * share for a, b in self._weights))
        if not totals or totals[-1] <= 0:
            return bits % self._count
        ranges = self._ranges[bisect.bisect_right(totals, (bits >> 43) / 2**20 * totals[-1])]
        position = bits % sum(map(len, ranges))
        for indices in ranges:
            if position < len(indices):
                break
            position -= len(indices)
        return indices[position]


def set_up(settings: TrainingSettings, run: Run, num_envs: int) -> tuple[MeteredEnv, View, Curriculum]:
    """A learner's envs, its view of them, and the curriculum that picks their worlds."""
    options: dict[str, Any] = {"sticky": settings.sticky, "time_limit": settings.time_limit}
    if "checkpoint_starts" in run.training_options:
        options["checkpoint_starts"] = settings.checkpoint_starts
    chosen = {key: value for key, value in options.items() if value}
    envs = run.make_envs(num_envs, obs_mode="cells", **chosen)
    curriculum = Curriculum(run, envs.worlds, settings.curriculum)
    if settings.curriculum:
        envs.set_world_sampler(curriculum)
    view = make_view(settings, run, envs)
    run.declare(aids=[PATHS] * (getattr(settings, "paths", False) and view.shared))
    return envs, view, curriculum
