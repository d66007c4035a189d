"""The picture of a shift that has a list of values: score against value."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from f3_agents.bench.comparing.profiles import Profile
from f3_agents.bench.report.plots import LOOK, Style, fit
from f3_envs.game import METRIC_NAMES
from f3_envs.registry import short_name

_PANELS_A_ROW = 2


def _draw(axes: Any, profiles: Sequence[Profile], name: str, styles: Mapping[str, Style]) -> None:
    for profile in profiles:
        points = [
            (test.curve, test) for test in profile.tests.values() if test.curve and test.curve[0] == name
        ]
        if not points:
            continue
        if is_numeric := all(type(curve[2]) in (int, float) for curve, _ in points):
            points.sort(key=lambda point: point[0][2])
        places = [curve[2] if is_numeric else str(curve[2]) for curve, _ in points]
        scores, low, high = np.array([test.estimate(profile.metric) for _, test in points]).T
        colour, marker, dashes = styles[profile.label]
        axes.plot(places, scores, color=colour, marker=marker, linestyle=dashes, label=profile.label)
        axes.fill_between(places, low, high, color=colour, alpha=0.15, linewidth=0)
        for place in (place for place, (_, test) in zip(places, points, strict=True) if test.inert):
            axes.axvline(place, color="#8a8f98", linestyle=":", linewidth=1, zorder=0)
        axes.set_xlabel(points[0][0][1])
    first = profiles[0]
    axes.set(title=f"{short_name(first.env)}, {first.plan}: {name}", ylabel=METRIC_NAMES[first.metric])
    fit(axes, "y", first.metric)
    axes.legend(frameon=False)


@matplotlib.rc_context(LOOK)
def curve_figure(panels: Sequence[Sequence[Profile]], styles: Mapping[str, Style]) -> Figure | None:
    """A panel for each curve in each list of profiles on one game, if there is any."""
    curves = [
        (panel, name)
        for panel in panels
        for name in dict.fromkeys(test.curve[0] for own in panel for test in own.tests.values() if test.curve)
    ]
    if not curves:
        return None
    columns, rows = min(len(curves), _PANELS_A_ROW), -(-len(curves) // _PANELS_A_ROW)
    figure = Figure((4.6 * columns, 3.2 * rows), layout="constrained")
    for number, (panel, name) in enumerate(curves, 1):
        _draw(figure.add_subplot(rows, columns, number), panel, name, styles)
    return figure
