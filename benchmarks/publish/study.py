"""The study's table and figure."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from benchmarks.publish.rows import share
from f3_agents.results.groups import SeedGroup
from f3_agents.results.report.document import Table
from f3_agents.results.report.plots import saved
from f3_agents.results.runs import HELD_OUT

METHODS = ("ppo", "erl", "ga")
VIEWS = {"": ("near, one-hot view", "#1f6fb2"), "-plain": ("plain view", "#c2571a")}
PARTS = {HELD_OUT: ("unseen worlds", "-"), "train": ("training worlds", ":")}


def _series(groups: list[SeedGroup], label: str) -> dict[int, SeedGroup]:
    """An agent's groups, by the number of training worlds."""
    found = {int(group.plan.removeprefix("medium-")): group for group in groups if group.label == label}
    return dict(sorted(found.items()))


def table(groups: list[SeedGroup]) -> Table:
    labels = [*(method + view for method in METHODS for view in VIEWS), "pattern"]
    rows = [
        [label, *(f"{share(g, 'train')} to {share(g, HELD_OUT)}" for g in series.values())]
        for label in labels
        if (series := _series(groups, label))
    ]
    counts = _series(groups, METHODS[0])
    return Table("", ["Agent", *(f"{count:,} world{'s' * (count > 1)}" for count in counts)], rows)


def figure(groups: list[SeedGroup]) -> bytes:
    picture = Figure((9, 3.4), layout="constrained")
    for axes, method in zip(picture.subplots(1, len(METHODS), sharey=True), METHODS, strict=True):
        for view, (_, colour) in VIEWS.items():
            series = _series(groups, method + view)
            for part, (_, style) in PARTS.items() if series else ():
                seeds = [[run.mean("completion") for run in g.scores(part)] for g in series.values()]
                axes.plot(list(series), [np.mean(values) for values in seeds], style, color=colour)
                for count, values in zip(series, seeds, strict=True) if part == HELD_OUT else ():
                    axes.plot([count] * len(values), values, "o", color=colour, markersize=4, alpha=0.6)
        axes.set(xscale="log", ylim=(-0.03, 1.03), title=method.upper(), xlabel="training worlds")
        axes.set_xticks([1, 10, 100, 1000], ["1", "10", "100", "1,000"])
        axes.minorticks_off()
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.spines[["top", "right"]].set_visible(False)
    picture.axes[0].set_ylabel("episodes completed")
    keys = [Line2D([], [], color=colour, label=name, linewidth=5) for name, colour in VIEWS.values()]
    keys += [Line2D([], [], color="#444444", linestyle=style, label=name) for name, style in PARTS.values()]
    keys += [
        Line2D([], [], color="#444444", linestyle="", marker="o", markersize=4, label="one seed, unseen")
    ]
    picture.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    return saved(picture, dpi=120)
