"""A comparison's table and figure, as a paper needs them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import fmean

from f3_agents.results.comparison import Comparison
from f3_agents.results.profiles import lacking
from f3_agents.results.report import formats
from f3_agents.results.report.curves import curve_figure
from f3_agents.results.report.document import Table
from f3_agents.results.report.latex import as_latex
from f3_agents.results.report.plots import profile_figure, saved, styles_for
from f3_agents.results.stats.units import shown, signed
from f3_agents.storage.outputs import write_outputs
from f3_envs.game import METRIC_NAMES
from f3_envs.registry import short_name

_ONE_SEED = " With one seed, an interval leaves out the luck of training."


def _by_test(comparison: Comparison) -> Table:
    plans, rows = Counter(panel.env for panel in comparison.panels), []
    for row, counted in comparison.counted_rows:
        game = f"{short_name(row.env)}{f', {row.plan}' if plans[row.env] > 1 else ''} ({METRIC_NAMES[row.metric]})"
        a, b = (
            shown(row.metric, score) + " *" * (key in row.trained_on)
            for key, score in (("a", row.a), ("b", row.b))
        )
        test = row.test if counted else f"({row.test})"
        value, low, high = (signed(row.metric, end) for end in (row.difference, row.low, row.high))
        rows.append([game, test, a, b, value, f"{low} to {high}"])
    units = dict.fromkeys(
        "the env's own units" if row.metric == "return" else "points" for row in comparison.rows
    )
    title = f"Differences are in {', or '.join(units)}. A test in brackets does not count in the verdict."
    title += " * marks a shift that the agent trained on." * any(row.trained_on for row in comparison.rows)
    header = ["Game", "Test", comparison.a, comparison.b, "Difference", "95% interval"]
    return Table(title + _ONE_SEED * (comparison.seeds < 2), header, rows, keys=2)


def _difference(comparison: Comparison) -> str:
    value, low, high = (signed(comparison.unit, end) for end in comparison.estimate)
    return f"{value}\n{low} to {high}" if comparison.counted else "-"


def _by_method(comparisons: Sequence[Comparison]) -> Table:
    first, rows = comparisons[0], []
    games = {panel.env: [own for own in first.counted if own.env == panel.env] for panel in first.counted}
    for side, profile in enumerate(first.panels[0].profiles):
        row, scaled = [profile.label], []
        for panels in games.values():
            low, high = (first.scaled and panels[0].scale) or (0, 1)
            row.append(shown(panels[0].metric, score := fmean(panel.mean(side) for panel in panels)))
            scaled.append((score - low) / (high - low))
        row += [] if first.by_env else [shown(first.unit, fmean(scaled) if scaled else None)]
        parts = (comparisons[side].by_env or [comparisons[side]]) if side < len(comparisons) else []
        rows.append(row + ([*map(_difference, parts)] or [""] * (len(first.by_env) or 1)))
    tests = ", ".join(dict.fromkeys(name for panel in first.counted for name in panel.counted))
    metrics = " and ".join(
        f"{METRIC_NAMES[metric]} on {', '.join(short_name(env) for env in games if games[env][0].metric == metric)}"
        for metric in dict.fromkeys(panel.metric for panel in first.counted)
    )
    unit = "each env's own units" if first.by_env or first.unit == "return" else "points"
    title = (
        f"Mean scores on the tests that count ({tests or 'none'}), and the difference from {first.b} in {unit}. "
        f"Its 95% interval is corrected for {(first.by_env or [first])[0].among} comparisons."
        + f" Scores are {metrics}." * bool(games)
        + " The mean scales returns from random play to the env's threshold."
        * (first.scaled and not first.by_env)
    )
    last = [f"Difference\n{short_name(env)}" for env in games] if first.by_env else ["Mean", "Difference"]
    title += _ONE_SEED * any(comparison.seeds < 2 for comparison in comparisons)
    return Table(title, ["Method", *map(short_name, games), *last], rows)


def comparison_table(comparisons: Sequence[Comparison]) -> Table:
    return _by_test(comparisons[0]) if len(comparisons) == 1 else _by_method(comparisons)


def findings(comparisons: Sequence[Comparison]) -> list[str]:
    return [f"{comparison.verdict} {comparison.explanation}".strip() for comparison in comparisons]


def write_comparison(comparisons: Sequence[Comparison], out: Path) -> None:
    table, panels = comparison_table(comparisons), [panel.profiles for panel in comparisons[0].panels]
    lacks = lacking(profile for panel in panels for profile in panel)
    notes = findings(comparisons) + [text for text in comparisons[0].warnings if text != lacks]
    rows = [
        {"agent_a": comparison.a, "agent_b": comparison.b} | row | {"left_out": lacks}
        for comparison in comparisons
        for row in comparison.to_dict()["rows"]
    ]
    files: dict[str, bytes | Iterable[bytes]] = {
        "comparison.md": formats.markdown_with_notes(table, notes).encode(),
        "comparison.tex": as_latex(table, notes).encode(),
        "comparison.csv": formats.as_csv(list(rows[0]), rows),
    }
    styles = styles_for(profile.label for profile in panels[0])
    for name, figure in (
        ("comparison", profile_figure(panels, styles)),
        ("curves", curve_figure(panels, styles)),
    ):
        files |= {f"{name}.{kind}": saved(figure, kind) for kind in ("svg", "pdf") if figure}
    write_outputs(out, files)
