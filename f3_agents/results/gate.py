"""The gate for CI: whether a new policy is shown to be within a margin of the old one, on each test."""

import math
import operator
from collections.abc import Collection, Iterator
from typing import Any, Literal, NamedTuple

from f3_agents.results.compare import groups_named
from f3_agents.results.groups import SeedGroup
from f3_agents.results.matching import mismatch
from f3_agents.results.profiles import OTHER_TIERS
from f3_agents.results.stats.intervals import Estimate
from f3_agents.results.stats.samples import Difference, Sample, on_shared_worlds, unmet_share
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
        found, (value, low, high) = self._asdict(), self.change or (None, None, None)
        del found["change"]
        return found | {"difference": value, "low": low, "high": high, "passed": self.passed}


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
    """A kind of world that n test worlds never showed may be 3/n of all worlds, and may cost the whole score."""
    found = Difference.between(new, old)
    unseen = unmet_share(len(old.worlds)) * abs(old.mean)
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


def _checks(news: list[SeedGroup], old_group: SeedGroup, margin: float) -> Iterator[tuple[str, Check]]:
    """With each test's family. `trained` is no test that two policies share."""
    rivals = [group for group in news if group.env == old_group.env]
    old, plan = old_group.profile, old_group.runs[0].plan_digests
    group = max(rivals, key=lambda own: list(map(operator.eq, own.runs[0].plan_digests, plan)), default=None)
    new = group.profile_by(old.metric) if group else None
    rows = new.rows(old.trained_tiers) if new else {}
    for name, theirs in old.rows().items():
        if name == TRAINED:
            continue
        size = 1 if theirs.sample.is_rate else abs(theirs.sample.mean)
        reason = (
            mismatch(new, old, rows[name], theirs)
            if new and name in rows
            else "the new side has no such test"
        )
        check = Check(old.env, name, old.metric, "missing", theirs.sample.mean, margin * size, reason=reason)
        if group and not reason and (shared := on_shared_worlds(rows[name].sample, theirs.sample)):
            played = old.main if name == OTHER_TIERS and old.main else name
            check = _judged(check, *shared, _play_alike(group, old_group, played))
        yield theirs.family(name), check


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
            f"{run.notice} The other runs may be the lucky ones. To judge only those, pass --ignore-failed."
        )
    found = [pair for group in olds for pair in _checks(news, group, margin)]
    known = dict.fromkeys(name for family, check in found for name in (family, check.test))
    for name in sorted(set(tests) - known.keys()):
        raise unknown("test", name, known)
    if not found:
        raise F3Error(f"{old} has no test on held-out worlds, so {new} cannot be checked against it.")
    return [check for family, check in found if not tests or {family, check.test} & set(tests)]
