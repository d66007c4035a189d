"""A report's section on the limits that `f3 limits` found for a run."""

from collections.abc import Iterator, Sequence
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from f3_agents.results import ranges
from f3_agents.results.groups import SeedGroup
from f3_agents.results.report.document import LIMITS, Picture, Section, Table
from f3_agents.results.report.plots import LOOK, grid, picture
from f3_agents.results.runs import SavedRun
from f3_agents.results.stats.units import command_line
from f3_agents.storage.limits import Limit, Limits, load_limits
from f3_envs.outside.parameters import FACTORS
from f3_envs.registry import short_name

_SAFE, _INK = "#009e73", "#222222"


def _draw_range(axes: Any, found: Limits, limit: Limit) -> None:
    places = [limit.nominal, *(point.values[limit.name] for point in limit.points)]
    points = [found.nominal, *limit.points]
    axes.axvspan(limit.low, limit.high, color=_SAFE, alpha=0.2, linewidth=0)
    axes.axvline(limit.nominal, color=_INK, linewidth=0.8, linestyle=":")
    axes.axhline(found.max_failures, color="#d55e00", linewidth=0.8, linestyle="--")
    sizes = [4 + 30 * (point.episodes * found.max_failures / 10) ** 0.5 for point in points]
    axes.scatter(places, [point.rate for point in points], sizes, color=_INK, linewidths=0, clip_on=False)
    axes.set(xlabel=limit.name, ylim=(-0.04, 1.04))
    axes.yaxis.set_major_formatter(PercentFormatter(1))


@matplotlib.rc_context(LOOK)
def _range_figure(found: Limits) -> Figure:
    figure = grid(len(found.limits), 3, 6.5 / min(len(found.limits), 3), 2.6, sharey=True)
    for axes, limit in zip(figure.axes, found.limits, strict=True):
        _draw_range(axes, found, limit)
    figure.supylabel("Episodes that failed", fontsize=9)
    return figure


@matplotlib.rc_context(LOOK)
def _map_figure(found: Limits) -> Figure:
    (x, y), figure = found.limits[:2], Figure((6.5, 3.6), layout="constrained")
    axes = figure.add_subplot(xlabel=x.name, ylabel=y.name, xlim=x.searched, ylim=y.searched)
    left, right, bottom, top = (end or 0 for end in (x.low, x.high, y.low, y.high))
    axes.fill_between([left, right], bottom, top, facecolor=f"{_SAFE}33", edgecolor=_SAFE)
    across, up, rates = zip(*((p.values[x.name], p.values[y.name], p.rate) for p in found.map), strict=True)
    dots = axes.scatter(across, up, 60, rates, cmap="OrRd", vmin=0, vmax=1, edgecolors=_INK, clip_on=False)
    axes.plot(x.nominal, y.nominal, "+", color=_INK, markersize=10)
    figure.colorbar(dots, label="Episodes that failed", format=PercentFormatter(1))
    return figure


def _section(key: str, who: str, found: Limits, gifs: dict[str, bytes]) -> Section:
    pictures = []
    if found.limits[0].low is not None:
        caption = (
            "The policy holds in the green range. The dotted line is the nominal value, and the dashed line is the "
            "share of failures that is allowed. A larger dot stands for more episodes."
        )
        pictures.append(picture(_range_figure(found), f"{key}-ranges", caption))
    if found.map:
        caption = (
            f"Two parameters together{', with the others at their nominal values' * (len(found.limits) > 2)}. Each "
            f"dot is {found.map[0].episodes} episodes. The green box joins the two ranges, and the cross is nominal."
        )
        pictures.append(picture(_map_figure(found), f"{key}-map", caption))
    episodes = [(own, ranges.episode_in_words(own, found.return_name)) for own in found.replays]
    pictures += [
        Picture(f"{key}-{own.gif}", f"{words} This is its end.", gifs[own.gif])
        for own, words in episodes
        if own.gif in gifs
    ]
    rows = [[words, command_line(*own.command)] for own, words in episodes]
    text = ranges.method(found)
    if any(limit.name in FACTORS and limit.nominal == 1 for limit in found.limits):
        text += (
            " In a MuJoCo env, mass, friction and motor (strength) are factors, and 1 is the env as it comes."
        )
    tables = [Table("Commands that replay the worst episodes", ["Episode", "Command"], rows)] if rows else []
    return Section(key, f"Limits of {who}", text, tables, pictures, ranges.findings(found), folded=False)


def limit_sections(groups: Sequence[SeedGroup]) -> Iterator[tuple[SavedRun, Section]]:
    """One for each run that has limits."""
    runs = [(group, run) for group in groups for run in group.runs]
    for number, (group, run) in enumerate(runs, 1):
        if saved := load_limits(run.folder, run.result.weights_sha256):
            who = f"{group.label} on {short_name(group.env)}" + f", seed {run.seed}" * (len(group.runs) > 1)
            yield run, _section(f"{LIMITS}-{number}", who, *saved)
