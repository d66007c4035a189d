"""What all figures share, and the picture of a profile."""

import io
import itertools
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from f3_agents.results.profiles import Profile, lacking
from f3_agents.results.report.document import Picture
from f3_envs.game import METRIC_NAMES, Metric
from f3_envs.registry import short_name

LOOK: Any = {
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "font.size": 9,
    "svg.hashsalt": "f3",  # so that the same figure is the same file
    "pdf.fonttype": 42,  # which publishers ask for
}
_COLOURS = (
    *(
        "#0072b2",
        "#d55e00",
        "#009e73",
        "#cc79a7",
        "#e69f00",
        "#222222",
    ),  # Okabe and Ito's, for colour-blind readers
    *("#56b4e9", "#7b3fbf", "#8c564b", "#9aa400", "#c9184a", "#8a8f98"),
)
_MARKERS, _DASHES = "osD^vPX", ("-", "--", "-.", (0, (5, 1, 1, 1, 1, 1)))
_NO_DATES: dict[str, dict[str, None]] = {
    "png": {"Software": None},
    "svg": {"Date": None},
    "pdf": {"CreationDate": None},
}
_PANELS_A_ROW = 3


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


def fit(axes: Any, side: str, metric: Metric) -> None:
    """Make the "x" or "y" axis one of scores. For shares it takes in the data, and at least five points."""
    if metric != "return":
        low, high = getattr(axes.dataLim, f"interval{side}")
        top = min(max(high, low + 0.05), 1)
        bottom = 0 if low < top / 2 else min(low, top - 0.05)
        axes.set(**{f"{side}lim": (bottom - 0.04 * (top - bottom), top + 0.04 * (top - bottom))})
        getattr(axes, f"{side}axis").set_major_formatter(PercentFormatter(1))


def _draw_profiles(axes: Any, profiles: Sequence[Profile], styles: Mapping[str, Style], title: str) -> None:
    tests = list(dict.fromkeys(name for profile in profiles for name in profile.tests))
    for row in range(0, len(tests), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f1f3f6", linewidth=0)
    for number, profile in enumerate(profiles):
        offset, (colour, marker, _) = 0.8 * ((number + 0.5) / len(profiles) - 0.5), styles[profile.label]
        for name, test in profile.tests.items():
            (value, low, high), y = test.estimate(profile.metric), tests.index(name) + offset
            fill = "white" if test.trained_on else colour
            axes.plot([low, high], [y, y], color=colour, linewidth=1.2)
            axes.plot(value, y, marker, color=colour, markerfacecolor=fill, markersize=5, clip_on=False)
    axes.set_yticks(range(len(tests)), tests)
    fit(axes, "x", profiles[0].metric)
    axes.set(
        ylim=(len(tests) - 0.5, -0.5),
        title=title,
        xlabel=METRIC_NAMES[profiles[0].metric],
    )
    axes.tick_params(left=False)
    axes.locator_params("x", nbins=5)


@matplotlib.rc_context(LOOK)
def profile_figure(panels: Sequence[Sequence[Profile]], styles: Mapping[str, Style]) -> Figure:
    """A panel for each list of profiles on one game. A hollow mark is a shift that was trained on."""
    labels = list(dict.fromkeys(profile.label for panel in panels for profile in panel))
    columns, rows = min(len(panels), _PANELS_A_ROW), -(-len(panels) // _PANELS_A_ROW)
    tests = max(len({name for profile in panel for name in profile.tests}) for panel in panels)
    height = 0.9 + tests * max(0.3, 0.1 * max(map(len, panels)))
    keys = [Line2D([], [], color=styles[label].color, marker=styles[label].marker) for label in labels]
    if any(test.trained_on for panel in panels for profile in panel for test in profile.tests.values()):
        keys.append(Line2D([], [], color="#555555", marker="o", markerfacecolor="white", linestyle=""))
        labels.append("trained on it")
    width = 1.2 + 3.4 * columns
    across = max(1, min(len(labels), int(width / (0.6 + 0.07 * max(map(len, labels))))))
    lacks = textwrap.wrap(lacking(profile for panel in panels for profile in panel), int(15 * width))
    lines = -(-len(labels) // across) + len(lacks)
    figure = Figure((width, rows * height + 0.22 * lines), layout="constrained")
    if lacks:
        figure.suptitle("\n".join(lacks), fontsize=8)
    for number, panel in enumerate(panels, 1):
        title = f"{short_name(panel[0].env)}, {panel[0].plan}"
        _draw_profiles(figure.add_subplot(rows, columns, number), panel, styles, title)
    figure.legend(keys, labels, loc="outside lower center", ncols=across, frameon=False)
    return figure
