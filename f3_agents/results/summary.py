"""What `f3 score` says of one run, and why a figure is missing or is not what a reader would take it for."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from f3_agents.results.advice import advice, collapsed
from f3_agents.results.groups import SeedGroup
from f3_agents.results.profiles import OTHER_TIERS, Profile
from f3_agents.results.runs import SavedRun
from f3_agents.results.stats.units import counted
from f3_agents.results.verdicts import memorisation
from f3_agents.storage.episodes import Episodes, wins_earn_less
from f3_agents.storage.scores import FailureRule
from f3_agents.storage.tests import TRAINED, TUNING, UNSEEN
from f3_envs.game import ADAPT, Metric

LOW_QUANTILE, LEAST_FOR_QUANTILE = 0.1, 10  # of returns, and the episodes that it needs
STORED = "These are the stored scores. To play them again, name the run's code with --agent and --env."
_REPEATS = {
    "train": "repeat a level that the policy trained on",
    "validation": "repeat a level that selected its checkpoint",
    "twin": "are near-duplicates of training or validation worlds",
}


def repeats_of(episodes: Episodes, key: str = "world") -> dict[str, int]:
    """How many of these worlds are not unseen, for each reason."""
    return {mark: len(episodes.where("exposure", [mark]).distinct(key)) for mark in _REPEATS}


def repeats_in_words(episodes: Episodes) -> str:
    """Why some of these test worlds are not `unseen`. Empty if all are."""
    if "unknown" in episodes["exposure"]:
        return "The record of what this policy trained on is not complete, so no test world counts as unseen."
    repeats, count = repeats_of(episodes), len(episodes.distinct("world"))
    parts = [f"{n} of {count} test worlds {_REPEATS[mark]}." for mark, n in repeats.items() if n]
    left = count - sum(repeats.values())
    outcome = f"Only the other {left} count as unseen." if left else "So no test world is unseen."
    return " ".join([*parts, outcome]) if parts else ""


def notices_of(run: SavedRun) -> list[str]:
    untrained = "The policy did not improve during training, so its untrained checkpoint was selected."
    found = [untrained] * run.result.selected_untrained
    if run.scores is None:
        return found
    tests, held_out = [row.test for row in run.rows.values()], run.episodes(run.main)
    if run.has_few_levels:
        seeds, levels = (len(held_out.distinct(key)) for key in ("world", "digest"))
        distinct = counted(levels, "distinct level")
        found.append(f"The {seeds} test seeds give only {distinct}, so none counts as unseen.")
    elif not run.presumes_unseen:
        found.append(repeats_in_words(run.episodes(UNSEEN)))
    found.append(run.game.doubt)
    if run.game.detail == "return" != run.game.headline and wins_earn_less(held_out):
        found.append(
            "Return and completion disagree: the episodes that count as completed earn less than the others. "
            'To score by return, use GymGame(..., headline="return").'
        )
    moving = {test.family for test in tests if not test.inert}
    found += [
        f"The shift {name} changed no episode, so the env may be ignoring it."
        for name in dict.fromkeys(test.family for test in tests if test.family not in moving)
    ]
    if run.main == TUNING:
        found.append("No test world was played (`test = false`). `tuning` has the suite's own `worlds`.")
    found += [
        f"The shift {name} has no score, since none of its worlds is both unseen and proved solvable under it."
        for name in run.scores.scoring.shifts
        if name in run.tests and name not in run.rows
    ]
    limit = run.result.env_args.get("time_limit") or run.game.time_limit
    too_long = (held_out["reference_actions"] > limit) & (held_out["steps"] == limit)
    if count := len(set(held_out["digest"][too_long])):
        found.append(
            f"{count} worlds take more actions to win than the time_limit of {limit}, so they score 0."
        )
    return list(filter(None, found))


def failure_rule(runs: Sequence[SavedRun], metric: Metric) -> FailureRule | None:
    """The rule that these runs share, unless its rate would only repeat the main metric."""
    rule, *others = (run.scores.failure if run.scores else None for run in runs)
    repeats = rule and (rule.kind, metric) == ("incomplete", "completion")
    return None if repeats or any(other != rule for other in others) else rule


def worst_cases(runs: Sequence[SavedRun], profile: Profile, name: str) -> dict[str, float | None]:
    """A test's `failure_rate` and the `low_quantile` of its returns, each where it adds to the mean."""
    tiers, rule = profile.rows()[name].sample.tiers.tolist(), failure_rule(runs, profile.metric)
    rows = [run.rows[(profile.main or name) if name == OTHER_TIERS else name] for run in runs]
    rows = [row._replace(episodes=row.episodes.where("tier", tiers)) for row in rows]
    returns = np.concatenate([row.episodes["return"] for row in rows])
    failed = [rule.failed(row.episodes, row.test.time_limit) for row in rows] if rule else []
    has_quantile = profile.metric == "return" and len(returns) >= LEAST_FOR_QUANTILE
    return {
        "failure_rate": float(np.concatenate(failed).mean()) if failed else None,
        "low_quantile": float(np.quantile(returns, LOW_QUANTILE, method="lower")) if has_quantile else None,
    }


def summary_of(run: SavedRun, stored: bool = False) -> dict[str, Any]:
    """`stored` says that the scores could not be played again, for want of the user's code."""
    profile = SeedGroup(run.label, run.result.plan, [run], run.game).profile
    tests, means, curves = profile.rows(), profile.means, dict[str, dict[str, Any]]()
    for name, (curve, option, value) in ((name, test.curve) for name, test in tests.items() if test.curve):
        curves.setdefault(curve, {"option": option, "values": [], "scores": []})["values"].append(value)
        curves[curve]["scores"].append(means[name])
    rows = [
        {"test": name, "score": means[name], "paired": test.paired}
        | dict(zip(("change", "low", "high"), profile.changes.get(name, [None] * 3), strict=True))
        | worst_cases([run], profile, name)
        for name, test in tests.items()
    ]
    fallen, adapt = collapsed(means) if profile.metric != "return" else [], tests.get(ADAPT)
    in_use = {"agent": run.result.agent, "plan": run.result.plan} | run.conditions.trained_under
    rule = failure_rule([run], profile.metric)
    return {
        "run": str(run.folder),
        "agent": run.label,
        "env": run.result.env,
        "plan": run.result.plan,
        "seed": run.seed,
        "track": run.conditions.track,
        "conditions": run.conditions.to_dict(),
        "metric": profile.metric,
        "return_name": profile.return_name,
        "metric_reason": profile.reason,
        "answer": memorisation(profile),
        "profile": means,
        "rows": rows,
        "failure": rule.in_words(profile.return_name) if rule else "",
        "reference": profile.main,
        "tiers": {name: sorted(set(tests[name].sample.tiers.tolist())) for name in tests if name != TRAINED},
        "curves": curves,
        "by_level": adapt and [level.mean for level in adapt.by_level],
        "by_level_wiped": adapt and [level.mean for level in adapt.by_level_wiped],
        "presumed_unseen": run.presumes_unseen and UNSEEN in tests,
        "inert": [name for name, test in tests.items() if test.inert],
        "worlds": {name: len(set(test.sample.levels)) for name, test in tests.items()},
        "trained_on": [name for name, test in tests.items() if test.trained_on],
        "left_out": {name: test.left_out for name, test in run.tests.items() if test.left_out},
        "notice": " ".join(notices_of(run) + [STORED] * stored),
        "remedies": {test: text for test in fallen if (text := advice(test, run.game.family, in_use))},
    }
