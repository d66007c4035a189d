"""Setting like beside like: the games, plans, tests and worlds that several methods have in common."""

import collections
import itertools
from collections.abc import Collection, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple, TypeAlias

from f3_agents.results.profiles import Profile
from f3_agents.results.stats.seeds import Seeds
from f3_agents.storage.records import plays_otherwise
from f3_agents.storage.tests import TRAINED, TUNING
from f3_envs.errors import F3Error, unknown
from f3_envs.game import Metric
from f3_envs.registry import short_name

Sides: TypeAlias = Sequence[Sequence[Profile]]  # each method's profiles


class Panel(NamedTuple):
    """A profile of each method, on one game."""

    profiles: tuple[Profile, ...]
    tests: dict[str, list[Seeds]]  # each method's scores, on the worlds that all have
    counted: list[str]  # the tests that a verdict rests on

    @property
    def env(self) -> str:
        return self.profiles[0].env

    @property
    def metric(self) -> Metric:
        return self.profiles[0].metric

    @property
    def scale(self) -> tuple[float, float] | None:
        """The scores that count as 0 and as 1 beside other games'."""
        known = [profile.scale for profile in self.profiles if profile.scale]
        return (fmean(low for low, _ in known), fmean(high for _, high in known)) if known else None

    def weights(self, tests: Sequence[str]) -> dict[str, float]:
        """Equal, but that all the points of a curve are one test."""
        whole = {name: (self.profiles[0].tests[name].curve or [name])[0] for name in tests}
        points = collections.Counter(whole.values())
        return {name: 1 / len(points) / points[whole[name]] for name in tests}

    def mean(self, side: int) -> float:
        """A method's, on the tests that count."""
        return sum(
            weight * mean_score(self.tests[name][side]) for name, weight in self.weights(self.counted).items()
        )


def mean_score(seeds: Seeds) -> float:
    return fmean(fmean(run.values()) for run in seeds.values())


def _listed(names: Collection[str]) -> str:
    return ", ".join(dict.fromkeys(names))


def _plans(sides: Sides) -> list[tuple[Profile, ...]]:
    """Of one game: the plans that all have. Failing that, one of each: at a budget that all have, and `procedural`."""
    budgets = set.intersection(*({profile.given.steps for profile in side} for side in sides))
    ranked = [
        sorted(
            side, key=lambda p: (p.given.steps not in budgets, p.plan != "procedural", p.plan, p.plan_digest)
        )
        for side in sides
    ]
    known = [{profile.plan_digest: profile for profile in side} for side in ranked]
    shared = [
        tuple(own[digest] for own in known) for digest in known[0] if all(digest in own for own in known)
    ]
    return shared or [tuple(side[0] for side in ranked)]


def _on_shared_worlds(sides: Sequence[Seeds]) -> list[Seeds] | None:
    shared = set.intersection(*({world for run in side.values() for world in run} for side in sides))
    found: list[Seeds] = [
        {
            seed: {world: score for world, score in run.items() if world in shared}
            for seed, run in side.items()
        }
        for side in sides
    ]
    return found if all(run for side in found for run in side.values()) else None


def _is_one_game(a: Profile, b: Profile) -> bool:
    """An edit is harmless only where both sides recorded how the game plays, and it plays alike."""
    return not plays_otherwise(a.behaviour, b.behaviour) and (
        a.source == b.source or bool(a.behaviour and b.behaviour)
    )


def _panel(profiles: tuple[Profile, ...], asked: Collection[str]) -> tuple[Panel, list[str]]:
    """With a warning for each thing that is left out or unlike."""
    if len({profile.metric for profile in profiles}) > 1:
        found, warnings = _panel(tuple(profile.by("return") for profile in profiles), asked)
        return found, ["the sides have different headlines, so they are compared by return.", *warnings]
    panel, reasons = Panel(profiles, {}, []), collections.defaultdict[str, list[str]](list)
    one_game = all(itertools.starmap(_is_one_game, itertools.combinations(profiles, 2)))
    for name in dict.fromkeys(name for profile in profiles for name in profile.tests):
        tests = [profile.tests[name] for profile in profiles if name in profile.tests]
        wanted = (
            not {name, *(tests[0].curve or ())[:1]}.isdisjoint(asked)
            if asked
            else all(test.counts for test in tests)
        )
        if len(tests) < len(profiles):
            reasons["are left out, since not every side has them"] += [name] * wanted
            continue
        whole: list[Seeds] = [test.seeds for test in tests]
        shared = None if name == TRAINED else _on_shared_worlds(whole)
        panel.tests[name] = shared or whole
        trained_on = any(test.trained_on for test in tests)
        if not wanted:
            continue
        if not one_game:
            reasons["do not count, since the game's source or behaviour differs"].append(name)
        elif len({test.content.options for test in tests}) > 1:
            reasons["do not count, since they were not scored on the same env options"].append(name)
        elif not shared:
            reasons["do not count, since they were not scored on the same worlds"].append(name)
        elif all(test.inert for test in tests):
            reasons["do not count, since they changed no trajectory"].append(name)
        elif asked or not trained_on:
            panel.counted.append(name)
            reasons["count as asked, though a side trained on them"] += [name] * trained_on
            if len({test.content.worlds for test in tests}) > 1:
                reasons["were not scored on the same worlds, so only the shared ones count"].append(name)
    warnings = [f"these tests {why}: {', '.join(names)}." for why, names in reasons.items() if names]
    return panel, warnings + list(_unlike_training(profiles, one_game))


def _unlike_training(profiles: Sequence[Profile], one_game: bool) -> Iterator[str]:
    *others, last = profiles
    if one_game and len({profile.source for profile in profiles}) > 1:
        yield "the game's source differs, though it played alike in a short trial."
    for profile in others:
        if not (profile.is_baseline or last.is_baseline):
            yield from profile.given.differences(last.given, (profile.label, last.label))
        if profile.plan_digest != last.plan_digest:
            theirs = last.plan if last.plan != profile.plan else "another of that name"
            yield f"{profile.label} trained with the plan {profile.plan}, and {last.label} with {theirs}."


def _unused(sides: Sides, panels: Sequence[Panel]) -> Iterator[str]:
    for number, side in enumerate(sides):
        used = {(panel.env, panel.profiles[number].plan_digest) for panel in panels}
        if rest := [p for p in side if (p.env, p.plan_digest) not in used and not p.published]:
            cells = _listed([f"{short_name(p.env)} with {p.plan}" for p in rest])
            yield f"These runs of {rest[0].label} are left out, since not every side has them: {cells}."


def match(sides: Sides, tests: Collection[str] = ()) -> tuple[list[Panel], list[str]]:
    """The panels, and warnings. By default every test counts that no side trained on."""
    every = [
        item for side in sides for profile in side for item in profile.tests.items() if item[0] != TRAINED
    ]
    known = dict.fromkeys(own for name, test in every for own in (*(test.curve or ())[:1], name))
    for name in sorted(set(tests) - known.keys()):
        raise unknown("test", name, known)
    panels, games = [], collections.defaultdict[str, list[str]](list)
    for env in dict.fromkeys(profile.env for profile in sides[0]):
        own = [[profile for profile in side if profile.env == env] for side in sides]
        for panel, found in (_panel(profiles, tests) for profiles in (_plans(own) if all(own) else ())):
            if panel.tests.keys() - {TRAINED}:
                panels.append(panel)
                for text in found:
                    games[text].append(short_name(env))
    if not panels:
        has = "; ".join(f"{side[0].label} has {_listed([short_name(p.env) for p in side])}" for side in sides)
        raise F3Error(f"They have no game with unseen worlds in common: {has}.")
    warnings = [note for panel in panels for profile in panel.profiles for note in profile.notes]
    warnings += [f"On {_listed(names)}, {text}" for text, names in games.items()]
    if any(TUNING in profile.tests for panel in panels for profile in panel.profiles):
        warnings.append(
            "A side was scored on tuning worlds, and on no test world. Publish no figure from those."
        )
    return panels, list(dict.fromkeys([*warnings, *_unused(sides, panels)]))
