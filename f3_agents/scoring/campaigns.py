"""The scores of a test that plays campaigns. A campaign is its unit, as a world is of other tests."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

from f3_agents.evaluation.episodes import Episode
from f3_agents.evaluation.worldscores import BY_LEVEL, WorldScores
from f3_envs.seeds import derive_seed


class ByLevel(NamedTuple):
    """Each has a row for each campaign."""

    later: WorldScores  # of all levels but the first, which nothing before it can help with
    kept: list[WorldScores]  # of each level
    wiped: list[WorldScores]  # the same, where the policy forgot each level before the next

    @classmethod
    def of(cls, kept: Sequence[Episode], wiped: Sequence[Episode], length: int) -> Self:
        """Each campaign's levels follow each other."""
        campaigns = (kept[first : first + length] for first in range(0, len(kept), length))
        digests = [f"{derive_seed(*(episode.digest for episode in levels)):016x}" for levels in campaigns]

        def rows(played: Sequence[Episode], levels: Sequence[int]) -> WorldScores:
            chosen = (
                replace(played[length * k + n], digest=digest)
                for k, digest in enumerate(digests)
                for n in levels
            )
            return WorldScores.of(chosen, BY_LEVEL)

        curves = ([rows(played, [level]) for level in range(length)] for played in (kept, wiped))
        return cls(rows(kept, range(1, length)), *curves)
