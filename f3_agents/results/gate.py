"""The gate for CI: whether a new policy is shown to be within a margin of the old one, on each test."""

import math
from collections.abc import Collection, Iterator
from typing import Any, Literal, NamedTuple

from f3_agents.results.compare import groups_named
from f3_agents.results.groups import SeedGroup
from f3_agents.results.matching import is_one_game
from f3_agents.results.profiles import OTHER_TIERS, Profile, ProfileTest
from f3_agents.results.stats.intervals import Estimate
from f3_agents.results.stats.samples import Difference, Sample
from f3_agents.storage.episodes import Episodes
from f3_agents.storage.tests import TRAINED
from f3_envs.errors import F3Error, unknown
from f3_envs.game import Metric

Outcome = Literal["identical", "within", "worse", "undecided", "missing"]


class Check(NamedTuple):
    """Of one test. `margin` is in the test's own units."""

    env: str
    test: str
    metric: Metric
    outcome: Outcome
    old: float
    margin: float
    new: float | None = None
    change: Estimate | None = None
    worlds: int = 0  # about as many as would decide an undecided test, if its difference stays
    reason: str = ""  # why it counts as missing

    @property
    def passed(self) -> bool:
        return self.outcome in ("identical", "within")

    def to_dict(self) -> dict[str, Any]:
        found = self._asdict() | dict(
            zip(("difference", "low", "high"), self.change or [None] * 3, strict=True)
        )
        return {key: value for key, value in found.items() if key != "change"} | {"passed": self.passed}


def _are_identical(ours: Episodes, theirs: Episodes) -> bool:
    """In their outcomes, and in their actions where both tables kept those."""
    columns = ("digest", "completed", "progress", "steps", "return")
    return all(ours[name].tolist() == theirs[name].tolist() for name in columns) and all(
        a == b or None in (a, b) for a, b in zip(ours["actions"], theirs["actions"], strict=True)
    )


def _play_alike(new: SeedGroup, old: SeedGroup, name: str) -> bool:
    return len(new.runs) == len(old.runs) and all(
        _are_identical(ours.rows[name].episodes, theirs.rows[name].episodes)
        for ours, theirs in zip(new.runs, old.runs, strict=True)
    )


def _change(new: Sample, old: Sample) -> Estimate:
    """A kind of world that these never showed may cost all of a return, as it may cost all of a rate."""
    found = Difference.between(new, old)
    unseen = (1 - 0.05 ** (1 / len(old.worlds))) * abs(old.mean)
    return (found if old.is_rate else found._replace(least=unseen)).estimate()


def _judged(check: Check, new: Sample, old: Sample, identical: bool) -> Check:
    change = Estimate(0.0, 0.0, 0.0) if identical else _change(new, old)
    check, room = check._replace(old=old.mean, new=new.mean, change=change), abs(change.value + check.margin)
    if change.low >= -check.margin:
        return check._replace(outcome="identical" if identical else "within")
    if change.high < -check.margin:
        return check._replace(outcome="worse")
    times = min(2 * ((change.value - change.low) / room) ** 2, 100) if room else 100
    return check._replace(outcome="undecided", worlds=100 * math.ceil(len(old.worlds) * times / 100))


def _lack(new: Profile | None, old: Profile, ours: ProfileTest | None, theirs: ProfileTest) -> str:
    if new is None or ours is None:
        return "the new side has no such test"
    if not is_one_game(new, old):
        return "the two sides played different versions of the game"
    if ours.options != theirs.options:
        return "the two sides played it with different env options"
    return "" if ours.sample.on_worlds_of(theirs.sample) else "the two sides played it on different worlds"


def _checks(news: list[SeedGroup], old_group: SeedGroup, margin: float) -> Iterator[tuple[str, Check]]:
    """With each test's family. `trained` is no test that two policies share."""
    rivals = [group for group in news if group.env == old_group.env]
    group = max(rivals, key=lambda group: group.plan_digest == old_group.plan_digest, default=None)
    old = Profile.of(old_group)
    new = Profile.of(group, old.metric) if group else None
    rows = new.rows(old.trained_tiers) if new else {}
    for name, theirs in old.rows().items():
        if name == TRAINED:
            continue
        size = 1 if theirs.sample.is_rate else abs(theirs.sample.mean)
        check = Check(old.env, name, old.metric, "missing", theirs.sample.mean, margin * size)
        check = check._replace(reason=_lack(new, old, rows.get(name), theirs))
        if group and not check.reason:
            ours = rows[name].sample
            shared = (
                ours.on_worlds_of(theirs.sample) or ours,
                theirs.sample.on_worlds_of(ours) or theirs.sample,
            )
            played = old.main if name == OTHER_TIERS and old.main else name
            check = _judged(check, *shared, _play_alike(group, old_group, played))
        yield theirs.curve[0] if theirs.curve else name, check


def gate(
    new: str, old: str, margin: float, tests: Collection[str] = (), ignore_failed: bool = False
) -> list[Check]:
    """`margin` is a share: of 100 points for a rate, and of the old score's size for a return."""
    news, olds = groups_named(new), groups_named(old)
    for group in olds:
        if not group.runs[0].scores:
            raise F3Error(f"{group.runs[0].folder} is not scored. Run `f3 score {old}` first.")
    for run in () if ignore_failed else (run for group in (*news, *olds) for run in group.left_out):
        raise F3Error(
            f"{run.notice} The other runs may be the lucky ones. --ignore-failed judges only those."
        )
    found = [pair for group in olds for pair in _checks(news, group, margin)]
    known = dict.fromkeys(name for family, check in found for name in (family, check.test))
    for name in sorted(set(tests) - known.keys()):
        raise unknown("test", name, known)
    if not found:
        raise F3Error(f"{old} has no test on held-out worlds, so there is nothing to hold {new} to.")
    return [check for family, check in found if not tests or {family, check.test} & set(tests)]
