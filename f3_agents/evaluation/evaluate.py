"""Judging a policy on any worlds."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field, SkipValidation

from f3_agents.agents.loading import AgentSource
from f3_agents.evaluation.player import PolicySource, make_player
from f3_agents.evaluation.samples import fixed_sample
from f3_agents.results.summary import repeats_in_words, repeats_of
from f3_agents.storage.episodes import Episode, totals_of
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


class Evaluation(Totals):
    """Episodes and their totals. The test split's total covers the same worlds as `unseen` in a profile."""

    format: int = EVALUATION_FORMAT
    settings: dict[str, Any]
    by_tier: dict[str, Totals]
    by_exposure: dict[str, Totals]
    by_level: list[Totals]
    repeats: dict[str, int]
    notice: str  # why the totals leave some test worlds out, if they do
    episodes: SkipValidation[list[Episode]] = Field(exclude=True)
    detail: Metric = Field(exclude=True)  # the game's score beside completion
    tiers: list[str] = Field(exclude=True)  # those in the total

    def to_dict(self) -> dict[str, Any]:
        """What `f3 eval --json` prints."""
        return self.model_dump(by_alias=True) | {"episodes": [episode.to_dict() for episode in self.episodes]}

    def __repr__(self) -> str:
        totals = self.model_dump(by_alias=True, include=set(Totals.model_fields))
        apart = f"; {self.notice} The rest are under to_dict()['by_exposure']" if self.notice else ""
        return f"Evaluation({', '.join(f'{key}={value}' for key, value in totals.items())}{apart})"

    __str__ = __repr__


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
    test = Test.on("evaluation", chosen, episodes=episodes, seed=seed, env_args={"sticky": sticky})
    played = player.play(test)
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
    counted, tiers, notice = played, played.distinct("tier"), ""
    if split == "test":
        usual = [tier for tier in tiers if tier != NOVEL_TIER]
        trained = player.trained_sample(1).by_tier() if player.exposure.trained.names else ()
        doubt, one_level = game.doubt or ("", False)
        counted = played.where("exposure", () if one_level else ("unseen",))
        tiers = [tier for tier in usual if tier in trained] or usual or tiers
        notice = f"{repeats_in_words(played)} {doubt}".strip()
    groups = {mark: played.where("exposure", [mark]) for mark in EXPOSURES}
    length = player.env_args.get("campaign") or 0
    return Evaluation(
        **dict(totals_of(counted.where("tier", tiers))),
        settings=settings,
        by_tier={tier: totals_of(counted.where("tier", [tier])) for tier in played.distinct("tier")},
        by_exposure={mark: totals_of(group) for mark, group in groups.items() if group},
        by_level=[totals_of(played.take(slice(k, None, length))) for k in range(length)],
        repeats=repeats_of(played),
        notice=notice,
        episodes=list(played),
        detail=game.detail,
        tiers=tiers,
    )
