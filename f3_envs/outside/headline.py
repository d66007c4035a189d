"""Choosing an outside env's headline score, from what random play earns in it."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple

from f3_envs.game import Metric

MAX_STEPS = 5_000  # of random play, in all
MAX_EPISODES = 500

_OVERRULE = {"completion": 'headline="return"', "return": 'headline="completion"'}


class Outcome(NamedTuple):
    """Of one episode of random play."""

    steps: int
    paid_on_the_way: bool  # other than by a last step that terminated
    last_reward: float
    reports_success: bool


class Headline(NamedTuple):
    metric: Metric
    why: str
    paid_for_wins: bool = False  # then return ranks policies as completion does, and more finely

    @property
    def reason(self) -> str:
        return (
            f"The headline is {self.metric}, because {self.why}; "
            f"GymGame(..., {_OVERRULE[self.metric]}) overrules that."
        )


def from_play(outcomes: Iterable[Outcome], is_minigrid: bool) -> Headline:
    """It stops playing once it knows. Random play seldom wins in MiniGrid, whose rewards are known."""
    wins, steps = set(), 0
    for outcome in itertools.islice(outcomes, MAX_EPISODES):
        if outcome.reports_success:
            return Headline("completion", "the env reports is_success")
        if outcome.paid_on_the_way or (outcome.last_reward < 0 and not is_minigrid):
            return Headline(
                "return", "the env has rewards other than for a winning end, and reports no is_success"
            )
        if outcome.last_reward > 0:
            wins.add((outcome.steps, -outcome.last_reward))
        if (steps := steps + outcome.steps) >= MAX_STEPS or is_minigrid:
            break
    if not wins and not is_minigrid:
        return Headline("return", f"{steps:,} random actions earned nothing, so the env shows no goal")
    # A win may pay less for taking longer. Any other difference is a score.
    if any(a[0] == b[0] or a[1] > b[1] for a, b in itertools.pairwise(sorted(wins))):
        return Headline("return", "the env's last reward is a score, and not only a win")
    return Headline("completion", "the env's only reward is for a winning end", paid_for_wins=True)
