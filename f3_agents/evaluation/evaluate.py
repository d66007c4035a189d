"""Judging a policy on any worlds."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from f3_agents.agents.loading import AgentSource
from f3_agents.evaluation.player import PolicySource, make_player
from f3_agents.evaluation.samples import fixed_sample
from f3_agents.results.summary import repeats_in_words, repeats_of
from f3_agents.storage.episodes import Episode, Episodes, totals_of
from f3_agents.storage.exposure import EXPOSURES
from f3_agents.storage.records import Totals
from f3_agents.storage.tests import Test
from f3_envs.arguments import probability, whole_number
from f3_envs.errors import F3Error
from f3_envs.game import NOVEL_TIER, Metric
from f3_envs.registry import GameSource
from f3_envs.worlds.names import WorldNames, example_names
from f3_envs.worlds.plans import PlanSource

EVALUATION_FORMAT = 1


@dataclass(frozen=True)
class Evaluation:
    """Episodes and their totals. The test split's total covers the same worlds as `unseen` in a profile."""

    settings: dict[str, Any]
    _table: Episodes
    detail: Metric = "progress"  # the game's score beside completion
    doubt: str = ""  # that the game's worlds are told apart rightly
    tiers: Sequence[str] = ()  # those in the total, if not all
    one_level: bool = False  # whether no world counts as unseen, since the game's seeds play alike

    @functools.cached_property
    def episodes(self) -> list[Episode]:
        return list(self._table)

    def _totals(self, tier: str | None = None) -> Totals:
        counted = EXPOSURES if self.settings["split"] != "test" else () if self.one_level else ("unseen",)
        tiers = [tier] if tier else self.tiers or self._table.distinct("tier")
        return totals_of(self._table.where("exposure", counted).where("tier", tiers))

    @property
    def completion(self) -> float | None:
        return self._totals().completion

    @property
    def progress(self) -> float | None:
        return self._totals().progress

    @property
    def rhae(self) -> float | None:
        return self._totals().rhae

    @property
    def mean_return(self) -> float | None:
        return self._totals().mean_return

    @property
    def notice(self) -> str:
        """Why the totals leave some test worlds out, if they do."""
        return (
            f"{repeats_in_words(self._table)} {self.doubt}".strip()
            if self.settings["split"] == "test"
            else ""
        )

    def to_dict(self) -> dict[str, Any]:
        """What `f3 eval --json` prints."""
        groups = {mark: self._table.where("exposure", [mark]) for mark in EXPOSURES}
        length = self.settings["env_args"].get("campaign") or 0
        return {
            "format": EVALUATION_FORMAT,
            **self._totals().to_dict(),
            "settings": self.settings,
            "by_tier": {tier: self._totals(tier).to_dict() for tier in self._table.distinct("tier")},
            "by_exposure": {mark: totals_of(group).to_dict() for mark, group in groups.items() if group},
            "by_level": [
                totals_of(self._table.take(slice(k, None, length))).to_dict() for k in range(length)
            ],
            "repeats": repeats_of(self._table),
            "notice": self.notice,
            "episodes": [episode.to_dict() for episode in self.episodes],
        }

    def __repr__(self) -> str:
        totals = ", ".join(f"{key}={value}" for key, value in self._totals().to_dict().items())
        apart = f"; {self.notice} The rest are under to_dict()['by_exposure']" if self.notice else ""
        return f"Evaluation({totals}{apart})"


def evaluate(
    policy: PolicySource,
    env: GameSource | None = None,
    *,
    worlds: WorldNames | None = None,
    split: str | None = None,
    plan: PlanSource | None = None,
    sticky: float | None = None,
    episodes: int = 3,
    seed: int = 0,
    env_args: Mapping[str, Any] | None = None,
    agent: AgentSource | None = None,
) -> Evaluation:
    """Play a policy `episodes` times on each world: by default, its plan's validation worlds.

    `policy` is a policy file or run folder, a policy, or a function from one observation to an action.
    One that the contract did not train needs `env`, and every world is `unknown` to it. The file of one
    that was trained on a user's game needs `env` too.
    """
    player = make_player(policy, env, env_args, agent)
    game, chosen_plan = player.game, player.plan(plan)
    if worlds is not None:
        if split is not None:
            raise F3Error("Give either a split or worlds, not both.")
        chosen = chosen_plan.named_worlds(game, worlds)
    else:
        split = split or ("validation" if chosen_plan.validation else "train")
        chosen = chosen_plan.worlds(game, split)
        if split == "train":
            chosen = player.trained_sample() if plan is None else fixed_sample(chosen)
    if len(chosen) == 0:
        cause = f"The plan {chosen_plan.name!r} has no {split} worlds" if split else "No worlds were named"
        raise F3Error(f"{cause}. Name some with --worlds, such as {example_names(game, 'validation')}.")
    sticky = probability("sticky", player.env_args.get("sticky", 0.0) if sticky is None else sticky)
    episodes, seed = whole_number("episodes", episodes, 1), whole_number("seed", seed, 0)
    played = player.play(
        Test.on("evaluation", chosen, episodes=episodes, seed=seed, env_args={"sticky": sticky})
    )
    settings = {
        "env": player.env,
        "agent": player.trained.recipe.agent if player.trained else None,
        "weights_sha256": player.trained.weights_sha256 if player.trained else None,
        "conditions": player.conditions and player.conditions.to_dict(),
        "plan": chosen_plan.name if split else None,
        "split": split,
        "worlds": list(chosen.names),
        "sticky": sticky,
        "episodes_per_world": episodes,
        "seed": seed,
        "env_args": player.env_args,
        "metric": game.headline,
        "metric_reason": game.headline_reason,
        "return_name": game.return_name,
    }
    if split != "test":
        return Evaluation(settings, played, game.detail)
    tiers = [tier for tier in chosen.by_tier() if tier != NOVEL_TIER]
    trained = player.trained_sample(1).by_tier() if player.exposure.trained.names else ()
    doubt, one_level = game.doubt or ("", False)
    return Evaluation(
        settings, played, game.detail, doubt, [t for t in tiers if t in trained] or tiers, one_level
    )
