"""A report's files for programs: its JSON, and its CSV tables of learning curves and episodes."""

from collections.abc import Iterator, Sequence
from typing import Any

from f3_agents.results.groups import SeedGroup, tiers_of
from f3_agents.results.profiles import Profile
from f3_agents.results.report import learning
from f3_agents.results.report.details import costs_of
from f3_agents.results.report.scores import beats_random_baseline
from f3_agents.results.runs import HELD_OUT, SavedRun
from f3_agents.results.summary import repeats_of
from f3_agents.results.verdicts import memorisation
from f3_agents.storage.records import PASSES
from f3_agents.storage.tests import EXTRA, STICKY, TRAINED, TUNING, UNSEEN, Test

_RUN_COLUMNS = ("agent", "env", "plan", "run_seed")
EPISODE_COLUMNS = (
    *_RUN_COLUMNS,
    *("group", "pass", "world", "digest", "tier", "exposure", "seed", "completed", "progress", "steps"),
    *("return", "deaths", "reference_actions", "rhae", "simulated_steps", "test"),
)
_PARTS = {"unseen": HELD_OUT, "train": "train", "validation": "validation", "authored": "authored"}
_GROUPS = {TRAINED: "train", UNSEEN: "test", TUNING: "extra", EXTRA: "extra"}


def entry(group: SeedGroup, profile: Profile | None, rivals: Sequence[SeedGroup]) -> dict[str, Any]:
    totals = {
        key: {kind: {tier: group.totals(part, kind, tier).to_dict() for tier in tiers} for kind in PASSES}
        for key, part in _PARTS.items()
        for tiers in [tiers_of([group], part)]
    }
    watched = learning.was_watched(group)
    return {
        "agent": group.label,
        "env": group.env,
        "plan": group.plan,
        "seeds": [run.seed for run in group.runs],
        "left_out": list(map(str, group.lacks)),
        "tested": group.tested,
        "conditions": group.conditions.to_dict(),
        "repeats": {run.seed: repeats_of(run.episodes(UNSEEN), "digest") for run in group.runs},
        "metric": group.game.headline,
        "answer": profile and memorisation(profile),
        "profile": profile.means if profile else {},
        "beats_blind_play": beats_random_baseline(group, rivals),
        "meets_gain_rule": learning.gained(group) if watched else None,
        "gain_is_clear": learning.gained_clearly(group) if watched else None,
        "curve_area": learning.curve_area(group) if watched else None,
        **totals,
        "costs": costs_of(group),
    }


def _runs(groups: Sequence[SeedGroup]) -> Iterator[tuple[dict[str, Any], SavedRun]]:
    for group in groups:
        for run in group.runs:
            yield dict(zip(_RUN_COLUMNS, (group.label, group.env, group.plan, run.seed), strict=True)), run


def curves(groups: Sequence[SeedGroup]) -> list[dict[str, Any]]:
    return [names | row for names, run in _runs(groups) for row in run.result.curve]


def _group_and_pass(test: Test, main: str) -> tuple[str, str]:
    if test.detail:
        return test.name.rpartition("/")[::2]
    return (
        (_GROUPS[main], STICKY)
        if test.name == STICKY
        else (_GROUPS.get(test.name, f"shift:{test.name}"), "clean")
    )


def episodes(groups: Sequence[SeedGroup]) -> Iterator[dict[str, Any]]:
    for names, run in _runs(groups):
        for name, test in run.scores.tests.items() if run.scores else ():
            group, kind = _group_and_pass(test, run.main)
            columns = names | {"test": name, "group": group, "pass": kind}
            yield from (columns | episode.to_dict() for episode in run.scores.table(name))  # type: ignore[union-attr]
