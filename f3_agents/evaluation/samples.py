"""Fixed samples of worlds."""

import itertools
import math
from collections.abc import Iterable

from f3_agents.storage.tests import Test
from f3_envs.seeds import derive_seed
from f3_envs.worlds.sets import World, WorldSet

SAMPLE_PER_TIER = 100  # worlds that stand for a larger set


def subset(worlds: WorldSet, chosen: Iterable[World]) -> WorldSet:
    names = [world.name for world in chosen]
    return WorldSet(worlds.game, names, worlds.file_texts())


def fixed_sample(worlds: WorldSet, per_tier: int = SAMPLE_PER_TIER) -> WorldSet:
    """All of a small tier, and of a large one a sample that is always the same."""
    chosen = []
    for tier, ranges in worlds.by_tier().items():
        total = sum(map(len, ranges))
        strata = min(total, per_tier)
        for stratum in range(strata):
            low, high = stratum * total // strata, (stratum + 1) * total // strata
            position = low + derive_seed(tier, stratum) % (high - low)
            for indices in ranges:
                if 0 <= position < len(indices):
                    chosen.append(worlds[indices[position]])
                position -= len(indices)
    return subset(worlds, chosen)


def round_the_tiers(worlds: WorldSet, first: int, stop: int) -> WorldSet:
    """A slice of the order that takes each tier's first world, then each tier's second, and so on."""
    tiers = (itertools.chain(*ranges) for ranges in worlds.by_tier().values())
    order = (index for row in itertools.zip_longest(*tiers) for index in row if index is not None)
    return subset(worlds, (worlds[index] for index in itertools.islice(order, first, stop)))


def fixed_test(worlds: WorldSet, count: int) -> Test:
    """About `count` episodes, whose seeds are the same in every run."""
    some = round_the_tiers(fixed_sample(worlds, count), 0, count)
    return Test.on("import", some, episodes=math.ceil(count / len(some)))
