"""The validation episodes that select a checkpoint. Played again, they show whether a policy or a game has changed."""

import math
from collections.abc import Collection

from f3_agents.evaluation.player import Player
from f3_agents.evaluation.samples import fixed_sample, round_the_tiers
from f3_agents.storage.episodes import Episodes, totals_of
from f3_agents.storage.records import BUDGET, PASSES, SELECTION_EPISODES, Identity, Totals, Validation
from f3_agents.storage.tests import Test
from f3_envs.game import Game
from f3_envs.worlds.plans import WorldPlan
from f3_envs.worlds.sets import WorldSet

LEAST_STEPS = 20_000  # that selection may take, however small the budget


def allowance_of(run: Identity) -> int | None:
    """About the most steps that a checkpoint may play. From the standard budget on, it plays all episodes."""
    return max(run.budget, LEAST_STEPS) // (run.boundaries + 1) if run.budget < BUDGET else None


class Validator:
    def __init__(self, game: Game, plan: WorldPlan, seed: int, allowance: int | None = None) -> None:
        self.label = "validation" if plan.validation else "training-set evaluation"
        self.worlds = (
            plan.worlds(game, "validation") if plan.validation else fixed_sample(plan.worlds(game, "train"))
        )
        self.allowance, self._seed = allowance, seed

    def play(
        self, player: Player, passes: Collection[str] = PASSES, record: bool = False
    ) -> dict[str, Episodes]:
        """First what surely fits in the allowance, and then as many more worlds as those episodes' lengths allow."""

        def each(worlds: WorldSet, episodes: int, names: Collection[str] = passes) -> dict[str, Episodes]:
            test = Test.on("selection", worlds, episodes=episodes, seed=self._seed)
            return {
                name: player.play(
                    test.replace(stream=f"selection/{name}", env_args={"sticky": PASSES[name]}), record
                )
                for name in names
            }

        worlds, allowance = self.worlds, self.allowance
        if allowance is None:
            return each(worlds, SELECTION_EPISODES)
        limit = player.env_args.get("time_limit") or worlds.game.time_limit
        if (sure := max(allowance // (len(PASSES) * limit), 1)) >= len(worlds):
            return each(worlds, min(sure // len(worlds), SELECTION_EPISODES))
        first = each(round_the_tiers(worlds, 0, sure), 1, PASSES)  # the lengths in every pass count
        steps = sum(int(episodes["steps"].sum()) for episodes in first.values())
        more = each(round_the_tiers(worlds, sure, sure * allowance // steps), 1)
        return {name: Episodes.joined([first[name], more[name]]) for name in passes}

    def totals(self, played: dict[str, Episodes]) -> Validation:
        both = totals_of(Episodes.joined(played.values()))
        clean, sticky = (totals_of(played[name]) for name in PASSES)
        return Validation(label=self.label, clean=clean, sticky=sticky, **dict(both))

    def plays_as_before(self, player: Player, before: Validation) -> bool:
        return same_totals(before.clean, totals_of(self.play(player, ["clean"])["clean"]))


def same_totals(then: Totals, now: Totals) -> bool:
    found = now.to_dict()
    return all(
        value is None or math.isclose(value, found[key] or 0, rel_tol=1e-6, abs_tol=1e-9)
        for key, value in then.to_dict().items()
    )
