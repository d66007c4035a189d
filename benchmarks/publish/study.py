"""The study's table and figure."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from benchmarks.publish.tables import share
from f3_agents.bench.entries import Entry
from f3_agents.bench.report.document import Table
from f3_agents.bench.report.plots import saved
from f3_agents.contract.evaluation.episodes import summarise

METHODS = ("ppo", "erl", "ga")
VIEWS = {"": ("near, one-hot view", "#1f6fb2"), "-plain": ("plain view", "#c2571a")}
GROUPS = {"unseen": ("unseen worlds", "-"), "train": ("training worlds", ":")}


def _series(entries: list[Entry], label: str) -> dict[int, Entry]:
    """An agent's entries, by the number of training worlds."""
    found = {int(entry.plan.removeprefix("medium-")): entry for entry in entries if entry.label == label}
    return dict(sorted(found.items()))


def table(entries: list[Entry]) -> Table:
    labels = [*(method + view for method in METHODS for view in VIEWS), "pattern"]
    rows = [
        [label, *(f"{share(e, 'train')} to {share(e, 'unseen')}" for e in series.values())]
        for label in labels
        if (series := _series(entries, label))
    ]
    counts = _series(entries, METHODS[0])
    return Table("", ["Agent", *(f"{count:,} world{'s' * (count > 1)}" for count in counts)], rows)


def figure(entries: list[Entry]) -> bytes:
    picture = Figure((9, 3.4), layout="constrained")
    for axes, method in zip(picture.subplots(1, len(METHODS), sharey=True), METHODS, strict=True):
        for view, (_, colour) in VIEWS.items():
            series = _series(entries, method + view)
            for group, (_, style) in GROUPS.items() if series else ():
                seeds = [[summarise(r.episodes(group)).completion for r in e.runs] for e in series.values()]
                axes.plot(list(series), [np.mean(values) for values in seeds], style, color=colour)
                for count, values in zip(series, seeds, strict=True) if group == "unseen" else ():
                    axes.plot([count] * len(values), values, "o", color=colour, markersize=4, alpha=0.6)
        axes.set(xscale="log", ylim=(-0.03, 1.03), title=method.upper(), xlabel="training worlds")
        axes.set_xticks([1, 10, 100, 1000], ["1", "10", "100", "1,000"])
        axes.minorticks_off()
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.spines[["top", "right"]].set_visible(False)
    picture.axes[0].set_ylabel("episodes completed")
    keys = [Line2D([], [], color=colour, label=name, linewidth=5) for name, colour in VIEWS.values()]
    keys += [Line2D([], [], color="#444444", linestyle=style, label=name) for name, style in GROUPS.values()]
    keys += [
        Line2D([], [], color="#444444", linestyle="", marker="o", markersize=4, label="one seed, unseen")
    ]
    picture.legend(handles=keys, loc="outside lower center", ncols=len(keys), frameon=False)
    return saved(picture, dpi=120)
