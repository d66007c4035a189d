"""Setting like beside like: the games, plans, tests and worlds that two methods have in common."""

import collections
import itertools
from collections.abc import Collection, Iterator, Sequence
from statistics import fmean
from typing import NamedTuple

from f3_agents.results.profiles import OTHER_TIERS, Profile, ProfileTest
from f3_agents.results.runs import UNSHIFTED, UNTRAINED
from f3_agents.results.stats.samples import Sample, on_shared_worlds
from f3_agents.results.stats.units import listed
from f3_agents.storage.conditions import BUDGET_DEPARTURE, NOT_METERED
from f3_agents.storage.records import plays_otherwise
from f3_agents.storage.tests import EXTRA, TRAINED, TUNING
from f3_envs.errors import F3Error, unknown
from f3_envs.registry import short_name


class Match(NamedTuple):
    """Two methods on one game."""

    a: Profile
    b: Profile
    tests: dict[str, tuple[Sample, Sample]]  # on the worlds that both have
    counted: list[str]  # the tests that a verdict may rest on

    @property
    def env(self) -> str:
        return self.a.env

    @property
    def scale(self) -> tuple[float, float] | None:
        """The scores that count as 0 and as 1 beside other games'."""
        known = [side.scale for side in (self.a, self.b) if side.scale]
        return (fmean(low for low, _ in known), fmean(high for _, high in known)) if known else None

    def family(self, name: str) -> str:
        return self.a.tests[name].family(name) if name in self.a.tests else name

    def weights(self, tests: Sequence[str]) -> dict[str, float]:
        """They are equal, except that all the points of a curve are one test."""
        points = collections.Counter(map(self.family, tests))
        return {name: 1 / len(points) / points[self.family(name)] for name in tests}


def _plans(ours: Sequence[Profile], theirs: Sequence[Profile]) -> list[tuple[Profile, Profile]]:
    """Of one game: the plans that both have, or else those with the same training, or else one of each."""
    budgets = {profile.given.steps for profile in ours} & {profile.given.steps for profile in theirs}

    def preference(p: Profile) -> tuple[object, ...]:
        return p.given.steps not in budgets, p.plan != "procedural", p.plan, p.plan_digests

    pairs = list(itertools.product(sorted(ours, key=preference), sorted(theirs, key=preference)))
    alike = [(a, b) for a, b in pairs if a.training == b.training]
    return [(a, b) for a, b in alike if a.plan_digests == b.plan_digests] or alike or pairs[:1]


def mismatch(a: Profile, b: Profile, ours: ProfileTest, theirs: ProfileTest) -> str:
    """How two sides played a test, if their scores on it cannot be compared."""
    # An edit to a game is harmless only where both sides recorded how it plays, and it plays alike.
    is_known = a.source == b.source or (a.behaviour and b.behaviour)
    if not is_known or plays_otherwise(a.behaviour, b.behaviour):
        return "the two sides played different versions of the game"
    if ours.options != theirs.options:
        return "the two sides played with different env options"
    return "" if on_shared_worlds(ours.sample, theirs.sample) else "the two sides played on different worlds"


def _tiers(*sides: Profile) -> set[str]:
    """Of those that both were tested on, all that either could train on, so that neither gains by training on fewer."""
    tested = set.intersection(*(side.tiers(side.main) for side in sides))
    return set.union(*(tested & {*side.plan_tiers, *side.trained_tiers} or tested for side in sides))


def matched(a: Profile, b: Profile, asked: Collection[str]) -> tuple[Match, list[str]]:
    """With a note on each test that does not count."""
    if a.metric != b.metric:
        a, b = (side.by_return.replace(label=side.label) if side.by_return else side for side in (a, b))
    ours, theirs = a.rows(_tiers(a, b)), b.rows(_tiers(a, b))
    found, reasons = Match(a, b, {}, []), collections.defaultdict[str, list[str]](list)
    for name in ours | theirs:
        wanted = {name, found.family(name)} & set(asked) if asked else name not in (TRAINED, EXTRA, UNSHIFTED)
        if name not in ours or name not in theirs:
            if wanted:
                reasons["only one side has them"].append(name)
            continue
        x, y = ours[name], theirs[name]
        shared = name != TRAINED and on_shared_worlds(x.sample, y.sample)
        found.tests[name] = shared or (x.sample, y.sample)
        faults = {
            "they changed no episode": x.inert and y.inert,
            "a side trained on them (--tests makes them count)": (x.trained_on or y.trained_on) and not asked,
        }
        if wanted:
            fault = mismatch(a, b, x, y) or next((text for text, applies in faults.items() if applies), "")
            (reasons[fault] if fault else found.counted).append(name)
    notes = [f"these tests do not count, since {why}: {', '.join(own)}." for why, own in reasons.items()]
    return found, notes + list(_unlike_training(found))


def _unlike_training(match: Match) -> Iterator[str]:
    """Beside the budget, the track and the aids, which the verdict itself names."""
    a, b = match.a, match.b
    if a.training != b.training and a.given.metered and b.given.metered:
        theirs = f"the plan {b.plan}" if b.plan != a.plan else "another plan of that name"
        yield f"{a.label} trained with the plan {a.plan}, and {b.label} with {theirs}."
    if OTHER_TIERS in match.tests:
        yield f"`{a.main}` covers only the tiers that they trained on, and the row `{OTHER_TIERS}` has the rest."
    for side, other in ((a, b), (b, a)):
        varied = side.given.trained_under.items() - other.given.trained_under.items()
        told = (BUDGET_DEPARTURE, NOT_METERED, UNTRAINED, *["env arguments"] * bool(varied))  # by other notes
        own = [t for t in side.given.departures if t not in other.given.departures and not t.startswith(told)]
        if UNTRAINED in side.given.departures:
            yield f"a run of {side.label} did not improve during training, so its untrained checkpoint was scored."
        if not side.given.metered:
            presumed = ", and its test worlds are only presumed to be unseen" * side.presumes_unseen
            yield f"{side.label} was trained elsewhere, so its steps were not counted{presumed}."
        if varied and not other.is_baseline:
            yield f"only {side.label} trained with {', '.join(f'{key}={value}' for key, value in sorted(varied))}."
        if own and not (side.is_baseline or other.is_baseline):
            yield f"the training of {side.label} was not the standard one: {'; '.join(own)}."


def match(
    ours: Sequence[Profile], theirs: Sequence[Profile], tests: Collection[str] = ()
) -> tuple[list[Match], list[str]]:
    """The matches, and notes. By default every test counts that no side trained on."""
    rows = [item for profile in (*ours, *theirs) for item in profile.rows().items() if item[0] != TRAINED]
    known = dict.fromkeys(own for name, test in rows for own in (test.family(name), name))
    for name in sorted(set(tests) - known.keys()):
        raise unknown("test", name, known)
    matches, games = [], collections.defaultdict[str, list[str]](list)
    for env in dict.fromkeys(profile.env for profile in ours):
        sides = [[profile for profile in side if profile.env == env] for side in (ours, theirs)]
        pairs = _plans(*sides)
        for found, remarks in (matched(*pair, tests) for pair in pairs):
            if found.tests.keys() - {TRAINED}:
                matches.append(found)
                for text in remarks:
                    games[text].append(short_name(env) + f" ({found.a.plan})" * (len(pairs) > 1))
    if not matches:
        has = (f"{side[0].label} has {listed(short_name(p.env) for p in side)}" for side in (ours, theirs))
        raise F3Error(f"They have no game and test in common: {'; '.join(has)}.")
    notes = [note for found in matches for side in (found.a, found.b) for note in side.notes]
    notes += [f"On {listed(names)}, {text}" for text, names in games.items()]
    if any(TUNING in found.tests for found in matches):
        notes.append(
            "These scores are on tuning worlds. Score the chosen settings on test worlds before you publish."
        )
    used = {(side.label, side.env, side.plan) for found in matches for side in (found.a, found.b)}
    for side in (ours, theirs):
        if rest := [p for p in side if (p.label, p.env, p.plan) not in used and not p.published]:
            cells = listed(f"{short_name(p.env)} with the plan {p.plan}" for p in rest)
            notes.append(
                f"These runs of {rest[0].label} are left out, since the other side lacks them: {cells}."
            )
    return matches, list(dict.fromkeys(notes))
