"""What `f3 score` says of one run."""

from typing import Any

from f3_agents.results.advice import advice, collapsed
from f3_agents.results.notices import notices_of
from f3_agents.results.runs import UNTRAINED, SavedRun
from f3_envs.game import ADAPT

STORED = "These are the stored scores. To play them again, name the run's code with --agent and --env."


def summary_of(run: SavedRun, stored: bool = False) -> dict[str, Any]:
    """`stored` says that the scores could not be played again, for want of the user's code."""
    rows, metric, adapt = run.rows, run.game.headline, run.rows.get(ADAPT)
    profile = {name: row.episodes.mean(metric) for name, row in rows.items()}
    curves: dict[str, dict[str, Any]] = {}
    for name, (curve, option, value) in (
        (name, row.test.curve) for name, row in rows.items() if row.test.curve
    ):
        curves.setdefault(curve, {"option": option, "values": [], "scores": []})["values"].append(value)
        curves[curve]["scores"].append(profile[name])
    fallen = collapsed(profile) if metric != "return" else []
    in_use = {"agent": run.result.agent, "plan": run.result.plan} | run.conditions.trained_under
    notices = notices_of(run) + [f"This run {UNTRAINED}."] * run.result.selected_untrained + [STORED] * stored
    return {
        "run": str(run.folder),
        "agent": run.label,
        "env": run.result.env,
        "plan": run.result.plan,
        "seed": run.seed,
        "track": run.conditions.track,
        "conditions": run.conditions.to_dict(),
        "metric": metric,
        "metric_reason": run.game.headline_reason,
        "profile": profile,
        "curves": curves,
        "by_level": adapt and [own.mean(metric) for own in adapt.by_level],
        "by_level_wiped": adapt and [own.mean(metric) for own in adapt.by_level_wiped],
        "presumed_unseen": run.presumes_unseen,
        "inert": [name for name, row in rows.items() if row.test.inert],
        "worlds": {name: len(row.episodes.distinct("digest")) for name, row in rows.items()},
        "trained_on": [name for name, row in rows.items() if row.trained_on],
        "left_out": {
            n: test.left_out for n, test in (run.scores.tests if run.scores else {}).items() if test.left_out
        },
        "notice": " ".join(notices),
        "remedies": {test: text for test in fallen if (text := advice(test, run.game.family, in_use))},
    }
