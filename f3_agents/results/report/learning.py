"""What training gained: the gain rule, and the learning curves."""

from collections.abc import Mapping
from statistics import fmean, median, stdev
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from f3_agents.agents.interface import SHARE_DONE
from f3_agents.results.groups import SeedGroup, by_env, grouped
from f3_agents.results.report.document import Section, Table, percent, score_cell
from f3_agents.results.report.plots import LOOK, Style, fit, picture
from f3_agents.results.runs import SavedRun
from f3_agents.results.stats.aggregates import Stage, gain_is_clear, meets_gain_rule, return_gain_is_clear
from f3_agents.storage.folder import env_folder
from f3_agents.storage.records import LOG_COLUMN, SELECTION_EPISODES
from f3_envs.arrays import Array
from f3_envs.registry import short_name

TEXT = (
    "The gain rule asks whether training helped. It is met if the selected checkpoint completes more validation "
    "episodes than the untrained one, or as many with at least 5 points more progress, on the median over seeds. "
    "Where the main metric is return, any higher return meets it. Even without learning, a later checkpoint may "
    "score higher by luck, so a gain that luck could explain is marked as within noise."
)
CAPTION = (
    "each checkpoint's validation score. The band spans the seeds, a mark shows where training ended, and the area "
    "is a curve's mean height over the budget."
)


def _curve(run: SavedRun) -> Array:
    """Steps, and each checkpoint's main metric in the clean pass."""
    rows, done = run.result.curve, LOG_COLUMN + SHARE_DONE
    steps = [row["steps"] for row in rows]
    if len(set(steps)) < len(rows) and done in rows[-1]:  # it learned without taking steps
        steps = [float(row.get(done) or 0) * run.result.budget for row in rows]
    return np.array([steps, [row[f"clean_{run.game.headline}"] or 0 for row in rows]], float)


def _area(run: SavedRun) -> float:
    """The mean height of its curve over the budget. One that ends early stays at its last score."""
    steps, scores = _curve(run)
    steps, scores = np.append(steps, max(steps[-1], run.result.budget)), np.append(scores, scores[-1])
    return float(np.trapezoid(scores, steps) / (steps[-1] - steps[0]))


def _return_gain_is_clear(group: SeedGroup, gains: list[float]) -> bool:
    tables = (run.counted("validation") or run.counted("train") for run in group.runs)
    returns = [table.by_world("return")[1].tolist() for table in tables]
    if min(map(len, returns)) < 2:
        return False
    errors = [stdev(own) / len(own) ** 0.5 for own in returns]
    return return_gain_is_clear(gains, errors, group.runs[0].result.boundaries)


class Gain(NamedTuple):
    """From the untrained checkpoint to the selected one."""

    stages: list[list[Stage]]  # both are by checkpoint and seed
    returns: list[list[float]]
    is_met: bool
    is_clear: bool
    area: float


def gain_of(group: SeedGroup) -> Gain | None:
    """An imported policy has no curve, and so no gain."""
    results = [run.result for run in group.runs]
    if not all(result.curve for result in results):
        return None
    totals = [own.initial_validation for own in results], [own.validation for own in results]
    stages = before, after = [[Stage(t.completed, t.progress or 0.0) for t in own] for own in totals]
    returns = [[t.mean_return or 0.0 for t in own] for own in totals]
    if group.game.headline == "return":
        is_met = median(returns[1]) > median(returns[0])
        is_clear = is_met and _return_gain_is_clear(group, np.subtract(returns[1], returns[0]).tolist())
    else:
        is_met, played = meets_gain_rule(before, after), results[0].validation.played
        is_clear = is_met and gain_is_clear(before, after, played, results[0].boundaries, SELECTION_EPISODES)
    return Gain(stages, returns, is_met, is_clear, fmean(map(_area, group.runs)))


def _gain_row(group: SeedGroup, gain: Gain) -> list[str]:
    judged, untrained = group.runs[0].result.validation, sum(r.result.selected_untrained for r in group.runs)
    completions, progress = np.median(gain.stages, axis=1).T
    returns = (score_cell("return", median(own)) for own in gain.returns)
    return [
        group.label,
        f"{group.plan}\n{judged.label}",
        f"from {completions[0]:g} to {completions[1]:g}, of {judged.played}",
        " to ".join(returns if group.game.detail == "return" else map(percent, progress)),
        f"{median(run.result.selected_at for run in group.runs):,.0f}"
        + f"\nuntrained in {untrained} of {len(group.runs)}" * bool(untrained),
        score_cell(group.game.headline, gain.area),
        "met" if gain.is_clear else "met\nbut within noise" if gain.is_met else "not met",
    ]


@matplotlib.rc_context(LOOK)
def _curves(gains: Mapping[SeedGroup, Gain], styles: Mapping[str, Style]) -> Figure:
    shown = list(gains)
    metric = shown[0].game.headline
    labels = [g.label + f", area {score_cell(metric, gains[g].area)}" * (not g.is_baseline) for g in shown]
    figure = Figure((4.4 + 0.065 * max(map(len, labels)), max(3.3, 0.2 * len(labels))), layout="constrained")
    axes, lines, first = figure.subplots(), [], shown[0]
    last = max(_curve(run)[0, -1] for group in shown for run in group.runs)
    for group in shown:
        curves = list(map(_curve, group.runs))
        steps = np.unique(np.concatenate([curve[0] for curve in curves]))
        if group.is_baseline:  # a level to beat, drawn across the whole plot
            steps = np.array([0, last])
            curves = [np.array([[0], [run.result.validation.clean.of(metric) or 0]]) for run in group.runs]
        values = np.array([np.interp(steps, *curve) for curve in curves])
        style = styles[group.label]._replace(linestyle=":") if group.is_baseline else styles[group.label]
        lines += axes.plot(steps, values.mean(0), markersize=4, markevery=[-1], **style._asdict())
        axes.fill_between(steps, values.min(0), values.max(0), color=style.color, alpha=0.12, linewidth=0)
    axes.set(title=f"{short_name(first.env)}, plan {first.plan}", xlabel="training steps")
    axes.set_ylabel(f"{first.profile.metric_name} ({first.runs[0].result.validation.label})")
    axes.locator_params("x", nbins=5)
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    fit(axes, "y", metric)
    figure.legend(lines, labels, loc="outside right center", frameon=False)
    return figure


def learning(gains: Mapping[SeedGroup, Gain], styles: Mapping[str, Style]) -> Section:
    tables, pictures = [], []
    for env, groups in by_env(gains).items():
        game = groups[0].game
        second = game.return_name.capitalize() if game.detail == "return" else "Progress"
        header = ["Agent", "Plan", "Completions", second, "Selected at step", "Curve's area", "Gain rule"]
        if rows := [_gain_row(group, gains[group]) for group in groups if not group.is_baseline]:
            tables.append(Table(f"{short_name(env)}: initial to selected policy", header, rows, folded=True))
        for number, (plan, own) in enumerate(grouped(groups, lambda group: group.plan).items(), 1):
            name, caption = f"curve-{env_folder(env)}-{number}", f"{short_name(env)}, {plan}: {CAPTION}"
            pictures.append(picture(_curves({group: gains[group] for group in own}, styles), name, caption))
    return Section("learning", "Learning", TEXT, tables, pictures)
