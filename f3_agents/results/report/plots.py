"""The figures of profiles: the gap from training to unseen worlds, the score on each test, and curves."""

import io
import itertools
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from f3_agents.results.profiles import Profile, ProfileTest, counted
from f3_agents.results.report.document import Picture
from f3_agents.results.stats.intervals import Estimate
from f3_agents.results.stats.units import column_name
from f3_agents.storage.tests import TRAINED
from f3_envs.game import Metric
from f3_envs.registry import short_name

LOOK: Any = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "svg.hashsalt": "f3",  # so that the same figure is the same file
    "pdf.fonttype": 42,  # which publishers ask for
}
# The first six are Okabe and Ito's, for colour-blind readers.
_COLOURS: tuple[str, ...] = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#222222")
_COLOURS += ("#56b4e9", "#7b3fbf", "#8c564b", "#9aa400", "#c9184a", "#8a8f98")
_MARKERS, _DASHES = "osD^vPX", ("-", "--", "-.", (0, (5, 1, 1, 1, 1, 1)))
_NO_DATES: dict[str, dict[str, None]] = {
    "png": {"Software": None},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}
_PANELS_A_ROW, _CURVES_A_ROW = 3, 2
CURVES = (
    "The score at each value of a shift or level of a campaign, with 95% intervals. A dotted upright line is a value "
    "that changed nothing. Hollow marks are the same policy with its memory wiped between levels."
)


class Style(NamedTuple):
    color: str
    marker: str
    linestyle: Any


def styles_for(labels: Iterable[str]) -> dict[str, Style]:
    """Past twelve agents the colours come round again, with other markers and dashes."""
    dashes = (dash for dash in itertools.cycle(_DASHES) for _ in _COLOURS)
    every = map(Style, itertools.cycle(_COLOURS), itertools.cycle(_MARKERS), dashes)
    return dict(zip(dict.fromkeys(labels), every, strict=False))


@matplotlib.rc_context(LOOK)
def saved(figure: Figure, kind: str = "png", dpi: int = 150) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, format=kind, dpi=dpi, metadata=_NO_DATES[kind])
    return content.getvalue()


def picture(figure: Figure, name: str, caption: str) -> Picture:
    return Picture(f"{name}.png", caption, saved(figure), saved(figure, "svg"))


def fit(axes: Any, side: str, metric: Metric, whole: bool = False) -> None:
    """Make the "x" or "y" axis one of scores. For shares it takes in the data, or with `whole` all from 0 to 1."""
    if metric != "return":
        low, high = (0, 1) if whole else getattr(axes.dataLim, f"interval{side}")
        top = min(max(high, low + 0.05), 1)
        bottom = 0 if low < top / 2 else min(low, top - 0.05)
        axes.set(**{f"{side}lim": (bottom - 0.04 * (top - bottom), top + 0.04 * (top - bottom))})
        getattr(axes, f"{side}axis").set_major_formatter(PercentFormatter(1))


def _rows(profiles: Sequence[Profile]) -> list[tuple[Profile, dict[str, ProfileTest]]]:
    """Of agents that are drawn together, and so on the same tiers."""
    tiers = set.union(*(profile.trained_tiers for profile in profiles))
    return [(profile, profile.rows(tiers)) for profile in profiles]


def _draw_profiles(axes: Any, profiles: Sequence[Profile], styles: Mapping[str, Style], title: str) -> None:
    tests = list(dict.fromkeys(name for _, rows in _rows(profiles) for name in rows))
    for row in range(0, len(tests), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f1f3f6", linewidth=0)
    for number, (profile, rows) in enumerate(_rows(profiles)):
        offset, (colour, marker, _) = 0.8 * ((number + 0.5) / len(profiles) - 0.5), styles[profile.label]
        for name, test in rows.items():
            (value, low, high), y = test.sample.estimate, tests.index(name) + offset
            fill = "white" if test.trained_on else colour
            axes.plot([low, high], [y, y], color=colour, linewidth=1.2)
            axes.plot(value, y, marker, color=colour, markerfacecolor=fill, markersize=5, clip_on=False)
    axes.set_yticks(range(len(tests)), tests)
    fit(axes, "x", profiles[0].metric)
    axes.set(ylim=(len(tests) - 0.5, -0.5), title=title, xlabel=column_name(profiles[0].metric))
    axes.tick_params(left=False)
    axes.locator_params("x", nbins=5)


@matplotlib.rc_context(LOOK)
def profile_figure(panels: Sequence[Sequence[Profile]], styles: Mapping[str, Style]) -> Figure:
    """A panel for each list of profiles on one game. A hollow mark is a shift that was trained on."""
    labels = list(dict.fromkeys(profile.label for panel in panels for profile in panel))
    columns, rows = min(len(panels), _PANELS_A_ROW), -(-len(panels) // _PANELS_A_ROW)
    tests = max(len({name for _, own in _rows(panel) for name in own}) for panel in panels)
    height = 0.9 + tests * max(0.3, 0.1 * max(map(len, panels)))
    keys = [Line2D([], [], color=styles[label].color, marker=styles[label].marker) for label in labels]
    if any(test.trained_on for panel in panels for profile in panel for test in profile.tests.values()):
        keys.append(Line2D([], [], color="#555555", marker="o", markerfacecolor="white", linestyle=""))
        labels.append("trained on it")
    width = 1.2 + 3.4 * columns
    across = max(1, min(len(labels), int(width / (0.6 + 0.07 * max(map(len, labels))))))
    lacking = ", ".join(sorted({run for panel in panels for profile in panel for run in profile.lacks}))
    lacks = textwrap.wrap(lacking and f"These runs are left out: {lacking}.", int(15 * width))
    lines = -(-len(labels) // across) + len(lacks)
    figure = Figure((width, rows * height + 0.22 * lines), layout="constrained")
    if lacks:
        figure.suptitle("\n".join(lacks), fontsize=8)
    for number, panel in enumerate(panels, 1):
        title = f"{short_name(panel[0].env)}, plan {panel[0].plan}"
        _draw_profiles(figure.add_subplot(rows, columns, number), panel, styles, title)
    figure.legend(keys, labels, loc="outside lower center", ncols=across, frameon=False)
    return figure


def _line(axes: Any, places: Sequence[Any], estimates: Sequence[Estimate], style: Style, label: str) -> None:
    scores, low, high = np.array(estimates).T
    axes.plot(places, scores, label=label, **style._asdict())
    axes.fill_between(places, low, high, color=style.color, alpha=0.15, linewidth=0)


def _draw_values(
    axes: Any, profile: Profile, rows: Mapping[str, ProfileTest], name: str, style: Style
) -> None:
    if not (points := [(t.curve, t) for t in rows.values() if t.curve and t.curve[0] == name]):
        return
    if is_numeric := all(type(curve[2]) in (int, float) for curve, _ in points):
        points.sort(key=lambda point: point[0][2])
    places = [curve[2] if is_numeric else str(curve[2]) for curve, _ in points]
    _line(axes, places, [test.sample.estimate for _, test in points], style, profile.label)
    for place in (place for place, (_, test) in zip(places, points, strict=True) if test.inert):
        axes.axvline(place, color="#8a8f98", linestyle=":", linewidth=1, zorder=0)
    axes.set_xlabel(points[0][0][1])


def _draw_levels(
    axes: Any, profile: Profile, rows: Mapping[str, ProfileTest], name: str, style: Style
) -> None:
    test = rows.get(name)
    if not (test and test.by_level):
        return
    levels = range(1, len(test.by_level) + 1)
    _line(axes, levels, [level.estimate for level in test.by_level], style, profile.label)
    scores = [level.mean for level in test.by_level_wiped]
    if scores and scores != [level.mean for level in test.by_level]:
        look = style._replace(linestyle=":")._asdict()
        axes.plot(levels, scores, markerfacecolor="white", label=f"{profile.label}, wiped", **look)
    axes.set_xlabel("level of the campaign")
    axes.locator_params("x", integer=True)


@matplotlib.rc_context(LOOK)
def curve_figure(panels: Sequence[Sequence[Profile]], styles: Mapping[str, Style]) -> Figure | None:
    """A panel for each curve in each list of profiles on one game, if there is any."""
    curves = [
        (panel, *curve)
        for panel in panels
        for curve in dict.fromkeys(
            (test.curve[0], _draw_values) if test.curve else (name, _draw_levels)
            for profile in panel
            for name, test in profile.tests.items()
            if test.curve or test.by_level
        )
    ]
    if not curves:
        return None
    columns, rows = min(len(curves), _CURVES_A_ROW), -(-len(curves) // _CURVES_A_ROW)
    figure, keys = Figure(layout="constrained"), dict[str, Any]()
    for number, (panel, name, draw) in enumerate(curves, 1):
        axes, first = figure.add_subplot(rows, columns, number), panel[0]
        for profile, own in _rows(panel):
            draw(axes, profile, own, name, styles[profile.label])
        axes.set(title=f"{short_name(first.env)}: {name}", ylabel=column_name(first.metric))
        fit(axes, "y", first.metric)
        keys |= {label: line for line, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    across = max(1, min(len(keys), int(4.6 * columns / (0.6 + 0.07 * max(map(len, keys), default=0)))))
    figure.set_size_inches(4.6 * columns, 3.0 * rows + 0.22 * -(-len(keys) // across))
    figure.legend(list(keys.values()), list(keys), loc="outside lower center", ncols=across, frameon=False)
    return figure


@matplotlib.rc_context(LOOK)
def gap_figure(profiles: Sequence[Profile]) -> Figure | None:
    """Each agent's score on training and on unseen worlds, with a panel for each game."""
    games: dict[str, list[Profile]] = {}
    for profile in (profile for profile in profiles if TRAINED in profile.changes):
        games.setdefault(profile.env, []).append(profile)
    if not games:
        return None
    heights = [1.5 + len(own) for own in games.values()]
    figure = Figure((6, 0.5 + 0.42 * sum(heights)), layout="constrained")
    for axes, own in zip(
        figure.subplots(len(games), squeeze=False, height_ratios=heights).flat, games.values(), strict=True
    ):
        metric, places, trained = (
            own[0].metric,
            np.arange(len(own)),
            [profile.means[TRAINED] for profile in own],
        )
        unseen, low, high = np.array(
            [profile.rows()[profile.main or ""].sample.estimate for profile in own]
        ).T
        axes.hlines(places, unseen, trained, color="#d5d9e0", linewidth=7, zorder=1)
        axes.hlines(places, low, high, color=_COLOURS[0], linewidth=1)
        axes.scatter(
            trained,
            places,
            80,
            facecolors="white",
            edgecolors=_COLOURS[1],
            linewidths=2,
            label="Training worlds",
        )
        axes.scatter(unseen, places, 32, color=_COLOURS[0], zorder=3, label="Unseen worlds")
        levels = [f"\n{counted(p.levels_trained, 'level')}" if p.levels_trained else "" for p in own]
        axes.set_yticks(
            places, [textwrap.shorten(p.label, 40) + more for p, more in zip(own, levels, strict=True)]
        )
        axes.set(ylim=(len(own) - 0.4, -0.6), title=short_name(own[0].env), xlabel=column_name(metric))
        fit(axes, "x", metric, whole=True)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    return figure
