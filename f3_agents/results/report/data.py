"""A report's files for programs: its JSON, and its CSV tables of learning curves and episodes."""

from collections.abc import Iterator, Sequence
from typing import Any

from f3_agents.results.groups import SeedGroup, tiers_of
from f3_agents.results.report.details import costs_of
from f3_agents.results.report.formats import as_csv
from f3_agents.results.report.learning import Gain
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


def _key(run: SavedRun, seeds: list[int]) -> str:
    """Imports may share a seed, and so may runs that continue from different policies."""
    return str(run.seed) + f" ({run.lineage}, {run.result.weights_sha256[:8]})" * (seeds.count(run.seed) > 1)


def entry(group: SeedGroup, gain: Gain | None, groups: Sequence[SeedGroup]) -> dict[str, Any]:
    seeds = [run.seed for run in group.runs]
    totals = {
        key: {kind: {tier: group.totals(part, kind, tier).to_dict() for tier in tiers} for kind in PASSES}
        for key, part in _PARTS.items()
        for tiers in [tiers_of([group], part)]
    }
    return {
        "agent": group.label,
        "env": group.env,
        "plan": group.plan,
        "seeds": seeds,
        "left_out": [str(own) for own in group.left_out if not own.identity or own.identity.env == group.env],
        "tested": group.tested,
        "conditions": group.conditions.to_dict(),
        "repeats": {_key(run, seeds): repeats_of(run.episodes(UNSEEN), "digest") for run in group.runs},
        "metric": group.game.headline,
        "answer": memorisation(group.profile) if group.profile.tests else None,
        "profile": group.profile.means,
        "beats_blind_play": group.beats_random_baseline(groups),
        "meets_gain_rule": gain and gain.is_met,
        "gain_is_clear": gain and gain.is_clear,
        "curve_area": gain and gain.area,
        **totals,
        "costs": costs_of(group),
    }


def _runs(groups: Sequence[SeedGroup]) -> Iterator[tuple[dict[str, Any], SavedRun]]:
    for group in groups:
        for run in group.runs:
            yield dict(zip(_RUN_COLUMNS, (group.label, group.env, group.plan, run.seed), strict=True)), run


def curves(groups: Sequence[SeedGroup]) -> Iterator[bytes]:
    rows = [names | row for names, run in _runs(groups) for row in run.result.curve]
    return as_csv(list({key: None for row in rows for key in row}), rows)


def _group_and_pass(test: Test, main: str) -> tuple[str, str]:
    if test.detail:
        return test.name.rpartition("/")[::2]
    if test.name == STICKY:
        return _GROUPS[main], STICKY
    return _GROUPS.get(test.name, f"shift:{test.name}"), "clean"


def episodes(groups: Sequence[SeedGroup]) -> Iterator[bytes]:
    rows = (
        names | {"test": name, "group": group, "pass": kind} | episode.to_dict()
        for names, run in _runs(groups)
        if run.scores
        for name, test in run.tests.items()
        for group, kind in [_group_and_pass(test, run.main)]
        for episode in run.scores.table(name)
    )
    return as_csv(EPISODE_COLUMNS, rows)
