"""Choosing what counts as a failed episode, where the user has not said."""

import math
import numbers

import numpy as np

from f3_agents.agents.policies import UniformPolicy
from f3_agents.evaluation.player import Player
from f3_agents.storage.episodes import Episodes
from f3_agents.storage.scores import FailureRule
from f3_agents.storage.tests import Test
from f3_envs import progress
from f3_envs.errors import F3Error
from f3_envs.game import Game
from f3_envs.outside.gym_engine import TIME_LIMIT
from f3_envs.outside.gym_game import GymGame

RANDOM_EPISODES = 30  # that give the return of random play
FOLLOWS_LENGTH = 0.9  # the correlation of returns with episodes' lengths, above which the length is the task


def random_test(game: Game) -> Test:
    count = min(RANDOM_EPISODES, game.world_count("train") or RANDOM_EPISODES)
    worlds = [f"train/0..{count - 1}"]
    return Test(name="random", stream="random", worlds=worlds, episodes=RANDOM_EPISODES // count)


def random_episodes(player: Player) -> Episodes:
    with progress.heard_by(progress.NOBODY):
        return Player(UniformPolicy(masked=True), player.game, player.env_args).play(random_test(player.game))


def says_what_fails(game: Game) -> bool:
    return game.headline != "return" or (isinstance(game, GymGame) and game.defines_completion)


def asked_rule(fail_below: float | None) -> FailureRule | None:
    if fail_below is None:
        return None
    if not (isinstance(fail_below, numbers.Real) and math.isfinite(fail_below)):
        raise F3Error(f"--fail-below takes a number, not {fail_below!r}.")
    return FailureRule(kind="below", value=fail_below)


def chosen_rule(player: Player, usual: Episodes) -> FailureRule | None:
    """From a policy's `usual` episodes, beside random play. None if nothing tells a failure from those."""
    game, limit = player.game, player.time_limit({})
    if says_what_fails(game):
        return FailureRule(kind="incomplete")
    if not usual:
        return None
    both = Episodes.joined([usual, random := random_episodes(player)])
    if limit != TIME_LIMIT and np.ptp(both["steps"]) and np.ptp(both["return"]):
        follows = np.corrcoef(both["steps"], both["return"])[0, 1]
        if abs(follows) > FOLLOWS_LENGTH:
            why = f"{'longer' if follows > 0 else 'shorter'} episodes earn more"
            return FailureRule(kind="early" if follows > 0 else "late", value=limit, reason=why)
    floor, goal, name = random["return"].mean(), game.reward_threshold, "the env's reward threshold"
    if goal is None:
        goal, name = usual["return"].mean(), "this policy's mean"
    if goal <= floor + random["return"].std():
        return None
    why = f"that is halfway from random play to {name}"
    return FailureRule(kind="below", value=float(f"{(floor + goal) / 2:.3g}"), reason=why)
