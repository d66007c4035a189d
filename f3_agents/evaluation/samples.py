"""Fixed samples of worlds, and the worlds that a plan makes known."""

from collections.abc import Iterable, Mapping

from f3_envs.game import Game
from f3_envs.seeds import derive_seed
from f3_envs.worlds.names import FILE_PREFIX, Span, parse_span
from f3_envs.worlds.plans import WorldPlan
from f3_envs.worlds.sets import WorldSet
from f3_envs.worlds.twins import MAX_COMPARED

SAMPLE_PER_TIER = 100  # worlds that stand for a larger set


def fixed_sample(worlds: WorldSet, per_tier: int = SAMPLE_PER_TIER) -> WorldSet:
    """All of a small tier, and of a large one a sample that is always the same."""
    names = []
    for tier, ranges in worlds.by_tier().items():
        total = sum(map(len, ranges))
        strata = min(total, per_tier)
        for stratum in range(strata):
            low, high = stratum * total // strata, (stratum + 1) * total // strata
            position = low + derive_seed(tier, stratum) % (high - low)
            for indices in ranges:
                if 0 <= position < len(indices):
                    names.append(worlds[indices[position]].name)
                position -= len(indices)
    return WorldSet(worlds.game, names, worlds.file_texts())


def recorded_worlds(game: Game, names: Iterable[str], levels: Mapping[str, str]) -> WorldSet:
    """Those of a policy's recorded worlds that can be had. An ancestor's level files are not in its plan."""
    return WorldSet(
        game, [name for name in names if name in levels or not name.startswith(FILE_PREFIX)], levels
    )


def known_worlds(game: Game, plan: WorldPlan, met: Iterable[str] = ()) -> WorldSet:
    """Those whose twins are no test: all that any agent could meet under the plan, and any others that were `met`.

    Of a plan too large to build, only those that were met.
    """
    offered = WorldSet(game, plan.train + plan.validation, plan.levels)
    if len(offered) > MAX_COMPARED:
        offered = WorldSet(game, ())
    spans = [part for part in offered.parts if isinstance(part, Span)]
    others = (
        name
        for name in met
        if not ((own := parse_span(name)) and any(s.shared_with(own) == own for s in spans))
    )
    return recorded_worlds(game, [*offered.names, *others], plan.levels)
