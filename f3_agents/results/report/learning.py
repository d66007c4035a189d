"""What training gained: the gain rule, and the learning curves."""

from collections.abc import Mapping, Sequence
from statistics import fmean, median, stdev

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from f3_agents.results.groups import SeedGroup, by_env
from f3_agents.results.report.document import Picture, Section, Table, percent, score_cell
from f3_agents.results.report.plots import LOOK, Style, fit, picture
from f3_agents.results.runs import SavedRun
from f3_agents.results.stats.aggregates import Stage, gain_is_clear, meets_gain_rule, return_gain_is_clear
from f3_agents.storage.folder import env_folder
from f3_agents.storage.records import SELECTION_EPISODES
from f3_envs.arrays import Array
from f3_envs.game import METRIC_NAMES
from f3_envs.registry import short_name


def _stages(group: SeedGroup) -> list[list[Stage]]:
    stages = zip(*((run.result.initial_validation, run.result.validation) for run in group.runs), strict=True)
    return [[Stage(totals.completed, totals.progress or 0.0) for totals in stage] for stage in stages]


def _returns(group: SeedGroup) -> list[list[float]]:
    stages = zip(*((run.result.initial_validation, run.result.validation) for run in group.runs), strict=True)
    return [[totals.mean_return or 0.0 for totals in stage] for stage in stages]


def was_watched(group: SeedGroup) -> bool:
    """An imported policy has no curve."""
    return all(run.result.curve for run in group.runs)


def gained(group: SeedGroup) -> bool:
    if group.game.headline == "return":
        initial, selected = map(median, _returns(group))
        return selected > initial
    return meets_gain_rule(*_stages(group))


def gained_clearly(group: SeedGroup) -> bool:
    (initial, selected), result = _stages(group), group.runs[0].result
    if not gained(group):
        return False
    if group.game.headline != "return":
        return gain_is_clear(
            initial, selected, result.validation.played, result.boundaries, SELECTION_EPISODES
        )
    returns = [
        (run.counted("validation") or run.counted("train")).by_world("return")[1].tolist()
        for run in group.runs
    ]
    if min(map(len, returns)) < 2:
        return False
    errors = [stdev(own) / len(own) ** 0.5 for own in returns]
    return return_gain_is_clear(np.diff(_returns(group), axis=0)[0].tolist(), errors, result.boundaries)


def _gain_tables(groups: Sequence[SeedGroup]) -> list[Table]:
    def row(group: SeedGroup) -> list[str]:
        initial, selected = ([median(seed[k] for seed in stage) for k in (0, 1)] for stage in _stages(group))
        judged = group.runs[0].result.validation
        count = sum(run.result.selected_untrained for run in group.runs)
        return [
            group.label,
            f"{group.plan}\n{judged.label}",
            f"{initial[0]:g} to {selected[0]:g} of {judged.played}",
            " to ".join(score_cell("return", median(stage)) for stage in _returns(group))
            if group.game.detail == "return"
            else f"{percent(initial[1])} to {percent(selected[1])}",
            f"{median(run.result.selected_at for run in group.runs):,.0f}"
            + (f"\nuntrained in {count} of {len(group.runs)}" if count else ""),
            score_cell(group.game.headline, curve_area(group)),
            "met" if gained_clearly(group) else "met\nbut within noise" if gained(group) else "not met",
        ]

    def header(group: SeedGroup) -> list[str]:
        second = "Return" if group.game.detail == "return" else "Progress"
        return ["Agent", "Plan", "Completions", second, "Selected at step", "Curve's area", "Gain rule"]

    learners = by_env([group for group in groups if not group.is_baseline])
    return [
        Table(
            f"{short_name(env)}: initial to selected policy",
            header(listed[0]),
            [*map(row, listed)],
            folded=True,
        )
        for env, listed in learners.items()
    ]


def _curve(run: SavedRun) -> Array:
    """Steps, and each candidate's headline score in the clean pass."""
    return np.array(
        [(row["steps"], row[f"clean_{run.game.headline}"] or 0) for row in run.result.curve], float
    ).T


def curve_area(group: SeedGroup) -> float:
    """The mean height of its curves over the budget. One that ends early stays at its last score."""

    def area(run: SavedRun) -> float:
        steps, scores = _curve(run)
        steps, scores = np.append(steps, max(steps[-1], run.result.budget)), np.append(scores, scores[-1])
        return float(np.diff(steps) @ (scores[1:] + scores[:-1]) / 2 / (steps[-1] - steps[0]))

    return fmean(map(area, group.runs))


@matplotlib.rc_context(LOOK)
def _curves(shown: Sequence[SeedGroup], styles: Mapping[str, Style]) -> Figure:
    metric = shown[0].game.headline
    labels = [
        g.label if g.is_baseline else f"{g.label}, area {score_cell(metric, curve_area(g))}" for g in shown
    ]
    figure = Figure((4.4 + 0.065 * max(map(len, labels)), max(3.3, 0.2 * len(labels))), layout="constrained")
    axes, lines, first = figure.subplots(), [], shown[0]
    last = max(run.result.steps_used for group in shown for run in group.runs)
    for group in shown:
        curves = list(map(_curve, group.runs))
        steps = np.unique(np.concatenate([curve[0] for curve in curves]))
        if group.is_baseline:  # a level to beat, drawn across the whole plot
            steps = np.array([0, last])
            curves = [
                np.array([[0], [r.result.validation.clean.of(r.game.headline) or 0]]) for r in group.runs
            ]
        values = np.array([np.interp(steps, *curve) for curve in curves])
        colour, marker, dashes = styles[group.label]
        style = ":" if group.is_baseline else dashes
        lines += axes.plot(
            steps, values.mean(0), color=colour, linestyle=style, marker=marker, markersize=4, markevery=[-1]
        )
        axes.fill_between(steps, values.min(0), values.max(0), color=colour, alpha=0.12, linewidth=0)
    axes.set(title=f"{short_name(first.env)}, plan {first.plan}", xlabel="training steps")
    axes.set_ylabel(f"{METRIC_NAMES[first.game.headline]} ({first.runs[0].result.validation.label})")
    axes.locator_params("x", nbins=5)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    fit(axes, "y", metric)
    figure.legend(lines, labels, loc="outside right center", frameon=False)
    return figure


def _curve_pictures(groups: Sequence[SeedGroup], styles: Mapping[str, Style]) -> list[Picture]:
    return [
        picture(
            _curves([group for group in listed if group.plan == plan], styles),
            f"curve-{env_folder(env)}-{number}",
            f"{short_name(env)}, {plan}: each checkpoint's validation score. The band spans the seeds, a mark "
            "shows where training ended, and the area is a curve's mean height over the budget.",
        )
        for env, listed in by_env(groups).items()
        for number, plan in enumerate(dict.fromkeys(group.plan for group in listed), 1)
    ]


def learning(groups: Sequence[SeedGroup], styles: Mapping[str, Style]) -> Section:
    groups = list(filter(was_watched, groups))
    return Section(
        "learning",
        "Learning",
        "The gain rule asks whether training helped. It is met if the selected checkpoint completes more validation "
        "episodes than the untrained one, or as many with at least 5 points more progress, on the median over seeds. "
        "Where the main metric is return, any higher return meets it. The best of several equal checkpoints often "
        "meets the rule by luck, and such a gain is marked as within noise.",
        _gain_tables(groups),
        _curve_pictures(groups, styles),
    )
