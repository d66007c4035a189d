"""Pictures of a test that is a curve: score against a shifted value, or against a campaign's level."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from f3_agents.results.profiles import Profile
from f3_agents.results.report.plots import LOOK, Style, fit
from f3_agents.results.stats.intervals import Estimate
from f3_envs.game import METRIC_NAMES
from f3_envs.registry import short_name

CAPTION = (
    "Score against a shifted value or a campaign's level, with 95% intervals. A dotted upright is a value that changed "
    "nothing. Hollow marks are the same policy with its memory wiped between levels."
)
_PANELS_A_ROW = 2


def _line(axes: Any, places: Sequence[Any], estimates: Sequence[Estimate], style: Style, label: str) -> None:
    scores, low, high = np.array(estimates).T
    axes.plot(places, scores, label=label, **style._asdict())
    axes.fill_between(places, low, high, color=style.color, alpha=0.15, linewidth=0)


def _draw_values(axes: Any, profile: Profile, name: str, style: Style) -> None:
    if not (points := [(t.curve, t) for t in profile.tests.values() if t.curve and t.curve[0] == name]):
        return
    if is_numeric := all(type(curve[2]) in (int, float) for curve, _ in points):
        points.sort(key=lambda point: point[0][2])
    places = [curve[2] if is_numeric else str(curve[2]) for curve, _ in points]
    _line(axes, places, [test.estimate(profile.metric) for _, test in points], style, profile.label)
    for place in (place for place, (_, test) in zip(places, points, strict=True) if test.inert):
        axes.axvline(place, color="#8a8f98", linestyle=":", linewidth=1, zorder=0)
    axes.set_xlabel(points[0][0][1])


def _draw_levels(axes: Any, profile: Profile, name: str, style: Style) -> None:
    test = profile.tests.get(name)
    if not (test and test.by_level and test.by_level_wiped):
        return
    levels = range(1, len(test.by_level) + 1)
    _line(axes, levels, test.by_level, style, profile.label)
    if test.by_level_wiped != test.by_level:
        scores, look = (
            [estimate.value for estimate in test.by_level_wiped],
            style._replace(linestyle=":")._asdict(),
        )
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
    columns, rows = min(len(curves), _PANELS_A_ROW), -(-len(curves) // _PANELS_A_ROW)
    figure, keys = Figure(layout="constrained"), dict[str, Any]()
    for number, (panel, name, draw) in enumerate(curves, 1):
        axes, first = figure.add_subplot(rows, columns, number), panel[0]
        for profile in panel:
            draw(axes, profile, name, styles[profile.label])
        axes.set(title=f"{short_name(first.env)}, {first.plan}: {name}", ylabel=METRIC_NAMES[first.metric])
        fit(axes, "y", first.metric)
        keys |= {label: line for line, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    across = max(1, min(len(keys), int(4.6 * columns / (0.6 + 0.07 * max(map(len, keys), default=0)))))
    figure.set_size_inches(4.6 * columns, 3.0 * rows + 0.22 * -(-len(keys) // across))
    figure.legend(list(keys.values()), list(keys), loc="outside lower center", ncols=across, frameon=False)
    return figure
