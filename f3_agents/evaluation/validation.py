"""The validation episodes that select a checkpoint. Played again, they show whether a policy or a game has changed."""

import math
from collections.abc import Collection, Iterator

from f3_agents.evaluation.player import Player
from f3_agents.evaluation.samples import fixed_sample, round_the_tiers, subset
from f3_agents.storage.episodes import Episodes, totals_of
from f3_agents.storage.records import BUDGET, PASSES, SELECTION_EPISODES, Identity, Totals, Validation
from f3_agents.storage.tests import Test
from f3_envs.game import Game
from f3_envs.runtime.campaigns import in_campaigns
from f3_envs.worlds.plans import WorldPlan
from f3_envs.worlds.sets import WorldSet

LEAST_STEPS = 20_000  # that selection may take, however small the budget
LONG_EPISODE = 10_000  # steps. A Gymnasium env that declares no time limit reports this one
LEVELS = SELECTION_EPISODES  # of a campaign, so that a world with its siblings costs as much as its repeats
IN_CAMPAIGNS = " in campaigns"  # ends the label of such a validation


def allowance_of(run: Identity) -> int | None:
    """About the most steps that a checkpoint may play. From the standard budget on, it plays all episodes."""
    is_small = run.budget < BUDGET and not run.imported
    return max(run.budget, LEAST_STEPS) // (run.boundaries + 1) if is_small else None


class Validator:
    def __init__(self, game: Game, plan: WorldPlan, seed: int, allowance: int | None = None) -> None:
        self._label = "validation" if plan.validation else "training-set evaluation"
        self.worlds = (
            plan.worlds(game, "validation") if plan.validation else fixed_sample(plan.worlds(game, "train"))
        )
        self.allowance, self._seed = allowance, seed
        self.campaigns = False  # whether the worlds are played as the levels of campaigns
        self.met = list(self.worlds)  # and the siblings that those have added

    def follow(self, earlier: Validation) -> None:
        """Play from now on as that validation did."""
        self.campaigns = earlier.label.endswith(IN_CAMPAIGNS)

    def _tests(self, worlds: WorldSet, episodes: int) -> Iterator[Test]:
        """Worlds that fill no whole campaign make a shorter one."""
        if not self.campaigns:
            yield Test.on("selection", worlds, episodes=episodes, seed=self._seed)
            return
        campaigns = in_campaigns(worlds.game, list(worlds), LEVELS)
        for length in sorted(set(map(len, campaigns))):
            levels = [world for campaign in campaigns if len(campaign) == length for world in campaign]
            own = subset(worlds, (world for world in levels if worlds.find(world.name) is not None))
            self.met = list({world.name: world for world in self.met + levels}.values())
            repeats = max(episodes * len(own) // len(levels), 1)
            yield Test.on("selection", own, episodes=repeats, seed=self._seed, env_args={"campaign": length})

    def play(self, player: Player, passes: Collection[str] = PASSES) -> dict[str, Episodes]:
        """First what must fit in the allowance, and then as many more worlds as those episodes' lengths allow."""

        def each(worlds: WorldSet, episodes: int, names: Collection[str] = passes) -> dict[str, Episodes]:
            tests = list(self._tests(worlds, episodes))
            return {name: Episodes.joined(_pass(player, test, name) for test in tests) for name in names}

        worlds, allowance, game = self.worlds, self.allowance, self.worlds.game
        limit = player.env_args.get("time_limit") or game.time_limit
        if allowance is None:
            # An episode that never ends is refused far sooner alone than in a batch.
            if limit >= LONG_EPISODE:
                each(round_the_tiers(worlds, 0, 1), 1, ["clean"])
            return each(worlds, SELECTION_EPISODES)
        levels = LEVELS if self.campaigns else 1
        cost, least = (levels * limit, 1) if game.has_siblings else (limit, levels)  # of a world; of worlds
        if (sure := max(allowance // (len(PASSES) * cost), least)) >= len(worlds):
            return each(worlds, min(sure // len(worlds), SELECTION_EPISODES))
        first = each(round_the_tiers(worlds, 0, sure), 1, PASSES)  # the lengths in every pass count
        steps = sum(int(episodes["steps"].sum()) for episodes in first.values())
        more = each(round_the_tiers(worlds, sure, sure * allowance // steps), 1)
        return {name: Episodes.joined([first[name], more[name]]) for name in passes}

    def totals(self, played: dict[str, Episodes]) -> Validation:
        both = totals_of(Episodes.joined(played.values()))
        clean, sticky = (totals_of(played[name]) for name in PASSES)
        label = self._label + IN_CAMPAIGNS * self.campaigns
        return Validation(label=label, clean=clean, sticky=sticky, **dict(both))

    def plays_as_before(self, player: Player, before: Validation) -> bool:
        self.follow(before)
        return same_totals(before.clean, totals_of(self.play(player, ["clean"])["clean"]))


def _pass(player: Player, test: Test, name: str) -> Episodes:
    options = test.env_args | {"sticky": PASSES[name]}
    return player.play(test.replace(stream=f"selection/{name}", env_args=options))


def same_totals(then: Totals, now: Totals) -> bool:
    found = now.to_dict()
    return all(
        value is None or math.isclose(value, found[key] or 0, rel_tol=1e-6, abs_tol=1e-9)
        for key, value in then.to_dict().items()
    )
