"""The user's agents beside the baseline of their track."""

import math
from collections.abc import Sequence

from f3_agents.agents.tracks import BASELINE_OF
from f3_agents.results.comparison import Comparison
from f3_agents.results.profiles import Profile, published_labels, published_profiles
from f3_envs.errors import unknown
from f3_envs.game import ADAPT

LAST_RESORT = "random"  # where a track's baseline has no scores
_MARK = " (published)"


def _published(name: str, taken: set[str], budget: float) -> list[Profile]:
    label = name.removesuffix(_MARK)
    found = (p for p in published_profiles(label) if p.is_baseline or p.given.steps <= budget)
    return [profile.replace(label=label + _MARK * (label in taken)) for profile in found]


def _meets(ours: Profile, theirs: Profile) -> bool:
    """Tuning worlds never meet test worlds. A text player has only the campaigns of its plan."""
    has_campaigns = ADAPT in theirs.tests and ours.plan_digest == theirs.plan_digest
    return ours.env == theirs.env and (ours.main == theirs.main if ours.main else has_campaigns)


def comparisons(profiles: Sequence[Profile], agents: Sequence[str], baseline: str | None) -> list[Comparison]:
    """For each of these agents that has a baseline on one of its games, in the folders or in the published results."""
    here, pairs = {profile.label for profile in profiles}, []
    if baseline is not None and baseline.removesuffix(_MARK) not in (known := here | set(published_labels())):
        raise unknown("baseline", baseline, sorted(known))
    for label in (label for label in agents if label != baseline):
        ours = [p for p in profiles if p.label == label and (p.main or ADAPT in p.tests) and not p.sweep]
        names = [baseline] if baseline else [*(BASELINE_OF[p.given.track] for p in ours[:1]), LAST_RESORT]
        # Unless it is asked for, a published baseline that had more steps is no rival.
        budget = max([p.given.steps or math.inf for p in ours if not baseline], default=math.inf)
        choices = (
            [p for p in pool if any(_meets(own, p) for own in ours)]
            for name in names
            for pool in ([p for p in profiles if p.label == name != label], _published(name, here, budget))
        )
        pairs += [(ours, theirs) for theirs in [next(filter(None, choices), None)] if theirs]
    return [Comparison.of(*pair, among=len(pairs)) for pair in pairs]
