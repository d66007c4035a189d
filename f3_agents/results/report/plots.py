"""The figures of profiles: the gap from training to unseen worlds, the score on each test, and curves."""

import io
import itertools
import math
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from f3_agents.results.groups import grouped
from f3_agents.results.profiles import Profile, ProfileTest, on_same_tiers
from f3_agents.results.report.document import Picture
from f3_agents.results.stats.samples import Sample
from f3_agents.results.stats.units import counted
from f3_agents.storage.tests import TRAINED
from f3_envs.game import Metric
from f3_envs.registry import short_name

LOOK: Any = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titley": 1.0,  # or matplotlib measures every tick to place a title
    "text.hinting": "no_hinting",  # which is slow, and is of no use at this resolution
    "font.size": 9,
    "svg.fonttype": "none",  # text stays text, which is quicker than drawing each letter
    "svg.hashsalt": "f3",  # so that the same figure is the same file
    "pdf.fonttype": 42,  # which publishers ask for
}
# The first six are Okabe and Ito's, for colour-blind readers.
_COLOURS: tuple[str, ...] = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#222222")
_COLOURS += ("#56b4e9", "#7b3fbf", "#8c564b", "#9aa400", "#c9184a", "#8a8f98")
_MARKERS, _DASHES = "osD^vPX", ("-", "--", "-.", (0, (5, 1, 1, 1, 1, 1)))
_SAVING: Any = {  # with no date or version
    "png": {"metadata": {"Software": None}, "pil_kwargs": {"compress_level": 3}},
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None}},
}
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
    if engine := figure.get_layout_engine():  # once, or else each format is drawn a second time for it
        FigureCanvasAgg(figure).figure.set_dpi(dpi)  # so that the text is measured once, for the PNG too
        engine.execute(figure)
        figure.set_layout_engine(None)
    figure.savefig(content := io.BytesIO(), format=kind, dpi=dpi, **_SAVING[kind])
    return content.getvalue()


def picture(figure: Figure, name: str, caption: str) -> Picture:
    found = Picture(f"{name}.png", caption, saved(figure), saved(figure, "svg"))
    FigureCanvasAgg(figure)  # in place of the one with the pixels, since a figure is garbage for long
    return found


def fit(axes: Any, side: str, metric: Metric, whole: bool = False) -> None:
    """Make the "x" or "y" axis one of scores. For shares it takes in the data, or with `whole` all from 0 to 1."""
    if metric != "return":
        low, high = (0, 1) if whole else getattr(axes.dataLim, f"interval{side}")
        top = min(max(high, low + 0.05), 1)
        bottom = 0 if low < top / 2 else min(low, top - 0.05)
        axes.set(**{f"{side}lim": (bottom - 0.04 * (top - bottom), top + 0.04 * (top - bottom))})
        getattr(axes, f"{side}axis").set_major_formatter(PercentFormatter(1))


def grid(count: int, columns: int, width: float, height: float, **options: Any) -> Figure:
    """With so many panels of this size, in inches."""
    rows, columns = math.ceil(count / columns), min(count, columns)
    figure = Figure((columns * width, rows * height), layout="constrained")
    for spare in figure.subplots(rows, columns, squeeze=False, **options).flat[count:]:
        spare.remove()
    return figure


def _legend(figure: Figure, keys: Mapping[str, Any], title: str = "") -> None:
    """The figure grows by the lines that its legend and its title need."""
    width, height = figure.get_size_inches()
    across = max(1, min(len(keys), int(width / (0.6 + 0.07 * max(map(len, keys), default=0)))))
    if lines := textwrap.wrap(title, int(15 * width)):
        figure.suptitle("\n".join(lines), fontsize=8)
    figure.set_size_inches(width, height + 0.22 * (math.ceil(len(keys) / across) + len(lines)))
    figure.legend(list(keys.values()), list(keys), loc="outside lower center", ncols=across, frameon=False)


def _draw_profiles(axes: Any, profiles: Sequence[Profile], styles: Mapping[str, Style]) -> None:
    first, agents = profiles[0], on_same_tiers(profiles)
    tests = list(dict.fromkeys(name for _, rows in agents for name in rows))
    for row in range(0, len(tests), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f1f3f6", linewidth=0)
    for number, (profile, rows) in enumerate(agents):
        offset, (colour, marker, _) = 0.8 * ((number + 0.5) / len(profiles) - 0.5), styles[profile.label]
        scores, low, high = np.array([test.sample.estimate for test in rows.values()]).T
        places = [tests.index(name) + offset for name in rows]
        fills = ["white" if test.trained_on else colour for test in rows.values()]
        axes.hlines(places, low, high, color=colour, linewidth=1.2)
        axes.scatter(scores, places, 25, fills, marker=marker, edgecolors=colour, zorder=3, clip_on=False)
    axes.set_yticks(range(len(tests)), tests)
    fit(axes, "x", first.metric)
    title = f"{short_name(first.env)}, plan {first.plan}"
    axes.set(ylim=(len(tests) - 0.5, -0.5), title=title, xlabel=first.heading)
    axes.tick_params(left=False)
    axes.locator_params("x", nbins=5)


@matplotlib.rc_context(LOOK)
def profile_figure(panels: Sequence[Sequence[Profile]], styles: Mapping[str, Style]) -> Figure:
    """A panel for each list of profiles on one game. A hollow mark is a shift that was trained on."""
    every = [profile for panel in panels for profile in panel]
    tests = max(len({name for _, rows in on_same_tiers(panel) for name in rows}) for panel in panels)
    width, row = 3.4 + 1.2 / min(len(panels), 3), max(0.3, 0.1 * max(map(len, panels)))
    figure = grid(len(panels), 3, width, 0.9 + tests * row)
    for axes, panel in zip(figure.axes, panels, strict=True):
        _draw_profiles(axes, panel, styles)
    keys = {p.label: Line2D([], [], **styles[p.label]._replace(linestyle="-")._asdict()) for p in every}
    if any(test.trained_on for profile in every for test in profile.tests.values()):
        keys["trained on this shift"] = Line2D(
            [], [], color="#555555", marker="o", fillstyle="none", linestyle=""
        )
    lacks = ", ".join(sorted({run for profile in every for run in profile.lacks}))
    _legend(figure, keys, lacks and f"These runs are left out: {lacks}.")
    return figure


def _line(axes: Any, places: Sequence[Any], samples: Sequence[Sample], style: Style, label: str) -> None:
    scores, low, high = np.array([sample.estimate for sample in samples]).T
    axes.plot(places, scores, label=label, **style._asdict())
    axes.fill_between(places, low, high, color=style.color, alpha=0.15, linewidth=0)


def _draw_values(axes: Any, tests: list[ProfileTest], style: Style, label: str) -> None:
    points = [(test.curve, test) for test in tests if test.curve]
    if is_numeric := all(type(curve[2]) in (int, float) for curve, _ in points):
        points.sort(key=lambda point: point[0][2])
    places = [curve[2] if is_numeric else str(curve[2]) for curve, _ in points]
    _line(axes, places, [test.sample for _, test in points], style, label)
    for place in (place for place, (_, test) in zip(places, points, strict=True) if test.inert):
        axes.axvline(place, color="#8a8f98", linestyle=":", linewidth=1, zorder=0)
    axes.set_xlabel(points[0][0][1])


def _draw_levels(axes: Any, test: ProfileTest, style: Style, label: str) -> None:
    levels, wiped = range(1, len(test.by_level) + 1), [level.mean for level in test.by_level_wiped]
    _line(axes, levels, test.by_level, style, label)
    if wiped and wiped != [level.mean for level in test.by_level]:
        look = style._replace(linestyle=":")._asdict()
        axes.plot(levels, wiped, markerfacecolor="white", label=f"{label}, wiped", **look)
    axes.set_xlabel("level of the campaign")
    axes.locator_params("x", integer=True)


@matplotlib.rc_context(LOOK)
def curve_figure(panels: Sequence[Sequence[Profile]], styles: Mapping[str, Style]) -> Figure | None:
    """A panel for each curve in each list of profiles on one game, if there is any."""
    curves: dict[tuple[int, str], dict[str, list[ProfileTest]]] = {}  # by panel and name, and then by agent
    for number, panel in enumerate(panels):
        for profile, rows in on_same_tiers(panel):
            for name, test in ((name, test) for name, test in rows.items() if test.curve or test.by_level):
                curves.setdefault((number, test.family(name)), {}).setdefault(profile.label, []).append(test)
    if not curves:
        return None
    figure, keys = grid(len(curves), 2, 4.6, 3.0), dict[str, Any]()
    for axes, ((number, name), agents) in zip(figure.axes, curves.items(), strict=True):
        for label, tests in agents.items():
            if tests[0].curve:
                _draw_values(axes, tests, styles[label], label)
            else:
                _draw_levels(axes, tests[0], styles[label], label)
        first = panels[number][0]
        axes.set(title=f"{short_name(first.env)}: {name}", ylabel=first.heading)
        fit(axes, "y", first.metric)
        keys |= {label: line for line, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    _legend(figure, keys)
    return figure


@matplotlib.rc_context(LOOK)
def gap_figure(profiles: Sequence[Profile]) -> Figure | None:
    """Each agent's score on training and on unseen worlds, with a panel for each game."""
    games = list(grouped((p for p in profiles if TRAINED in p.changes), lambda p: p.env).values())
    if not games:
        return None
    heights = [1.5 + len(own) for own in games]
    figure = grid(len(games), 1, 6, (0.5 + 0.42 * sum(heights)) / len(games), height_ratios=heights)
    for axes, own in zip(figure.axes, games, strict=True):
        places, trained = np.arange(len(own)), [profile.means[TRAINED] for profile in own]
        unseen, low, high = np.array([p.rows()[p.main or ""].sample.estimate for p in own]).T
        axes.hlines(places, unseen, trained, color="#d5d9e0", linewidth=7, zorder=1)
        axes.hlines(places, low, high, color=_COLOURS[0], linewidth=1)
        axes.scatter(trained, places, 80, "white", edgecolors=_COLOURS[1], lw=2, label="Training worlds")
        axes.scatter(unseen, places, 32, _COLOURS[0], zorder=3, label="Unseen worlds")
        levels = (f"\n{counted(p.levels_trained, 'level')}" if p.levels_trained else "" for p in own)
        axes.set_yticks(places, [textwrap.shorten(p.label, 40) + next(levels) for p in own])
        axes.set(ylim=(len(own) - 0.4, -0.6), title=short_name(own[0].env), xlabel=own[0].heading)
        fit(axes, "x", own[0].metric, whole=True)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False)
    return figure
