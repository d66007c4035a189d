"""The tables of headline scores: the leaderboard, profiles, remedies and campaigns."""

from collections.abc import Collection
from statistics import fmean

from benchmarks.publish.rows import RULEBOOK, aid_mark, blind_mark, envs_of, methods, track
from f3_agents.results.comparison import Comparison
from f3_agents.results.groups import SeedGroup, profiles_of
from f3_agents.results.profiles import Profile
from f3_agents.results.report.document import Table, percent
from f3_agents.results.stats.samples import change
from f3_agents.results.stats.units import signed
from f3_agents.storage.tests import TRAINED, UNSEEN
from f3_envs.game import ADAPT
from f3_envs.registry import short_name

BASE = "ppo-raw"


def leaderboard(groups: list[SeedGroup], labels: Collection[str] | None = None) -> Table:
    def cell(group: SeedGroup) -> str:
        if group.env == RULEBOOK:
            return percent(group.profile.tests[ADAPT].sample.mean)
        return percent(group.held_out.mean) + aid_mark([group]) + blind_mark(group, groups)

    envs = envs_of(found := methods(g for g in groups if labels is None or g.label in labels))
    rows = []
    for label, own in found.items():
        cells = {group.env: cell(group) for group in own}
        rows.append([track(own[0]), label, *(cells.get(env, "-") for env in envs)])
    return Table("", ["Track", "Agent", *map(short_name, envs)], rows)


def profiles(groups: list[SeedGroup], games: str, plan: str = "procedural") -> Table:
    """Each method's score on unseen worlds and each test's change from it, averaged over some games."""
    found = methods(groups, games, plan)
    sides = {label: profiles_of(own) for label, own in found.items()}
    tests = list(
        dict.fromkeys([UNSEEN, TRAINED, *(test for side in sides.values() for test in side[0].tests)])
    )

    def moved(profile: Profile, name: str) -> float:
        test = profile.tests[name]
        if name == TRAINED:
            return profile.changes[name].value
        return change(test.sample, profile.tests[UNSEEN].sample, test.paired).value

    def cell(side: list[Profile], test: str) -> str:
        if test == UNSEEN:
            return percent(fmean(profile.tests[test].sample.mean for profile in side))
        if not all(test in profile.changes for profile in side):
            return "-"
        found = signed("completion", round(fmean(moved(profile, test) for profile in side), 3))
        return found + " *" * side[0].tests[test].trained_on

    rows = [
        [track(own[0]), label + aid_mark(own), *(cell(sides[label], test) for test in tests)]
        for label, own in found.items()
    ]
    return Table("", ["Track", "Agent", *tests], rows)


def gains(groups: list[SeedGroup]) -> Table:
    """Of the quick suite: what each remedy gains on unseen worlds."""
    found = methods(groups, "grids", "scarce")
    base = found.pop(BASE)
    rows = []
    for label, own in found.items():
        comparison = Comparison.of(profiles_of(own), profiles_of(base), among=len(found))
        value, low, high = (signed("rhae", end) for end in comparison.estimate)
        each = (signed("rhae", row.difference) for row in comparison.rows if row.test == UNSEEN)
        rows.append([label, *each, f"{value} ({low} to {high})"])
    return Table("", ["Remedy", *(short_name(group.env) for group in base), "All five"], rows)


def campaigns(groups: list[SeedGroup]) -> Table:
    rows = []
    for games, name in (("grids", "The five grids"), ("rulebook", "Rulebook")):
        for label, own in methods(groups, games).items():
            tests = [profile.tests[ADAPT] for profile in profiles_of(own) if ADAPT in profile.tests]
            kept, wiped = (
                [fmean(sample.mean for sample in level) for level in zip(*curves, strict=True)]
                for curves in (
                    [test.by_level or () for test in tests],
                    [test.by_level_wiped or () for test in tests],
                )
            )
            if kept != wiped:
                rows.append([name, label, *map(percent, (*kept, fmean(kept[1:]), fmean(wiped[1:])))])
    return Table("", ["Games", "Agent", "Level 1", *"2345", ADAPT, "Wiped"], rows)
