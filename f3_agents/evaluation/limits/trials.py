"""Playing a policy at settings of an env's parameters, and keeping count."""

import collections
import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from f3_agents.evaluation.behaviour import go_alike
from f3_agents.evaluation.limits.search import Search
from f3_agents.evaluation.player import Player, Playing
from f3_agents.storage.episodes import Episode, Episodes
from f3_agents.storage.exposure import Exposure
from f3_agents.storage.limits import Point
from f3_agents.storage.scores import FailureRule
from f3_agents.storage.tests import Test
from f3_envs import progress
from f3_envs.worlds.generation import SEEDS_A_SPLIT
from f3_envs.worlds.names import Span
from f3_envs.worlds.sets import WorldSet

Values: TypeAlias = dict[str, float]  # of parameters, by names such as `attr.length`

_STREAM = "evaluation"  # as in `f3 eval`, which can then play an episode again


class Parameter(NamedTuple):
    name: str
    low: float
    nominal: float
    high: float
    whole: bool  # whether it takes only whole numbers

    def drawn(self, rng: np.random.Generator) -> float:
        if self.whole or self.low == self.high:
            return self.low + int(rng.integers(int(self.high - self.low) + 1))
        digits = 2 - math.floor(math.log10(self.high - self.low))
        return min(max(round(rng.uniform(self.low, self.high), digits), self.low), self.high)


class Failed(NamedTuple):
    """An episode, with what it takes to play it again."""

    values: Values
    test: Test
    episode: Episode


def nested(values: Mapping[str, Any], base: Mapping[str, Any]) -> dict[str, Any]:
    """As env options, over those of `base`."""
    found = dict(base)
    for name, value in values.items():
        first, _, rest = name.partition(".")
        found[first] = nested({rest: value}, found.get(first) or {}) if rest else value
    return found


@dataclass
class Trials:
    """Plays the policy at settings of the parameters, each time on worlds and seeds that are drawn anew."""

    player: Player
    split: str
    rng: np.random.Generator
    nominal: Values = field(default_factory=dict)
    rule: FailureRule = field(default_factory=lambda: FailureRule(kind="incomplete"))
    played: list[Point] = field(default_factory=list)
    failed: list[Failed] = field(default_factory=list)

    def __post_init__(self) -> None:
        game, trained = self.player.game, self.player.trained_sample(1).by_tier()
        self._tiers = [tier for tier in trained if tier in game.tiers] or [game.usual_tier]
        # A search does not ask which worlds were met, and looking for near-duplicates would be most of its time.
        self.player = replace(self.player, exposure=Exposure())

    def episodes(self, values: Values, count: int, record: bool = False) -> tuple[Test, Episodes]:
        game, tiers = self.player.game, self._tiers
        drawn = self.rng.integers(game.world_count(self.split) or SEEDS_A_SPLIT, size=count).tolist()
        times = collections.Counter(str(Span(str(self.rng.choice(tiers)), self.split, k, k)) for k in drawn)
        seed, options = int(self.rng.integers(2**31)), nested(self.nominal | values, self.player.env_args)
        test = Test(name=_STREAM, stream=_STREAM, seed=seed, worlds=list(times), env_args=options)
        playing = Playing(self.player, test, record)
        places = [(k, repeat) for k, repeats in enumerate(times.values()) for repeat in range(repeats)]
        with progress.heard_by(progress.NOBODY):
            return test, Episodes.of(playing.play(places))

    def point(self, values: Values, count: int) -> Point:
        test, played = self.episodes(values, count)
        failed = self.rule.failed(played, self.player.time_limit(test.env_args))
        self.failed += [Failed(values, test, episode) for episode in played.take(failed)]
        mean = float(played["return"].mean())
        self.played.append(Point(values=values, episodes=count, failures=int(failed.sum()), mean_return=mean))
        return self.played[-1]

    def search(self, parameter: Parameter, max_failures: float) -> Search:
        def failures(value: float, count: int) -> int:
            return self.point({} if value == parameter.nominal else {parameter.name: value}, count).failures

        return Search(failures, max_failures, parameter.whole)

    def total(self, values: Values) -> Point:
        """Of all that has been played at a setting."""
        own = [point for point in self.played if point.values == values]
        count = sum(point.episodes for point in own)
        mean = sum(point.mean_return * point.episodes for point in own) / count
        return Point(values=values, episodes=count, failures=sum(p.failures for p in own), mean_return=mean)

    def change_nothing(self, usual: Episodes, *settings: Values) -> bool:
        """Whether the actions of episodes that were played without any setting go the same way at each of these."""
        worlds, own = WorldSet(self.player.game, ()), self.player.env_args
        return all(go_alike(worlds, usual, own, nested(values, own)) for values in settings)
