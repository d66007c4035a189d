"""Which changes to `ppo-raw` the published results support as remedies."""

from collections.abc import Iterator
from statistics import fmean

from benchmarks.publish.headlines import BASE
from benchmarks.publish.rows import methods
from f3_agents.results.advice import Remedy, collapsed
from f3_agents.results.comparison import Comparison
from f3_agents.results.groups import SeedGroup, profiles_of
from f3_agents.results.profiles import Profile
from f3_agents.storage.tests import TRAINED, UNSEEN

LEAST_GAIN = 0.05
_GRIDS = {"scarce": "the five grids with 200 worlds", "procedural": "the five grids"}


def _means(side: list[Profile]) -> dict[str, float]:
    tests = [test for test in side[0].tests if all(test in profile.tests for profile in side)]
    return {test: fmean(profile.means[test] for profile in side) for test in tests}


def gains(changed: list[Profile], base: list[Profile], among: int) -> Iterator[tuple[str, float]]:
    """The tests on which the first side clearly scores more, and also falls less far."""
    ours, theirs = _means(changed), _means(base)
    falls = {UNSEEN: ours[TRAINED] - ours[UNSEEN] < theirs[TRAINED] - theirs[UNSEEN]}
    falls |= {test: test not in collapsed(ours) for test in collapsed(theirs) if test in ours}
    for test in (test for test, less in falls.items() if less):
        found = Comparison.of(changed, base, [test], among=among * len(falls))
        trained_on = any(profile.tests[test].trained_on for profile in changed)
        if found.better == "a" and found.estimate.value >= LEAST_GAIN and not trained_on:
            yield test, round(found.estimate.value, 3)


def supported(groups: list[SeedGroup]) -> list[Remedy]:
    def side(label: str, plan: str, games: str) -> list[SeedGroup]:
        return methods(groups, games, plan).get(label, [])

    many, few = (profiles_of(side(BASE, plan, "skyline")) for plan in ("procedural", "single"))
    found = [
        Remedy(
            test=test,
            change={"plan": "procedural"},
            family=None,
            measured_on="Skyline Run, from one world",
            gain=gain,
        )
        for test, gain in gains(many, few, 1)
        if test == UNSEEN
    ]
    labels = [
        label
        for label in dict.fromkeys(g.label for g in groups if g.track == "raw" and not g.is_baseline)
        if label != BASE
    ]
    for plan, where in _GRIDS.items():
        base = profiles_of(side(BASE, plan, "grids"))
        for own in filter(None, (side(label, plan, "grids") for label in labels)):
            result = own[0].runs[0].result
            change = {"agent": result.agent} if result.agent != BASE else result.env_args
            found += [
                Remedy(test=test, change=change, family="grid", measured_on=where, gain=gain)
                for test, gain in gains(profiles_of(own), base, len(labels))
            ]
    return list({(remedy.test, str(remedy.change)): remedy for remedy in found}.values())
