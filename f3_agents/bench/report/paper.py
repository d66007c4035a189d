"""A comparison's table and figure, as a paper needs them."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from f3_agents.bench.comparing.comparison import Comparison, mean_score, points
from f3_agents.bench.comparing.profiles import lacking
from f3_agents.bench.report import formats
from f3_agents.bench.report.document import Table
from f3_agents.bench.report.latex import as_latex
from f3_agents.bench.report.plots import profile_figure, saved, styles_for
from f3_agents.contract.storage.files import write_atomically, write_table
from f3_envs.game import METRIC_NAMES
from f3_envs.registry import short_name

_ONE_SEED = " With one seed, an interval leaves out the luck of training."


def _by_test(comparison: Comparison) -> Table:
    plans, rows = Counter(panel.env for panel in comparison.panels), []
    for row, counted in comparison.counted_rows:
        game = f"{short_name(row.env)}{f', {row.plan}' if plans[row.env] > 1 else ''} ({METRIC_NAMES[row.metric]})"
        a, b = (f"{score:.1%}{' *' * (key in row.trained_on)}" for key, score in (("a", row.a), ("b", row.b)))
        test = row.test if counted else f"({row.test})"
        rows.append([game, test, a, b, points(row.difference), f"{points(row.low)} to {points(row.high)}"])
    title = "Differences are in points. A test in brackets does not count in the verdict."
    title += " * marks a shift that the agent trained on." * any(row.trained_on for row in comparison.rows)
    header = ["Game", "Test", comparison.a, comparison.b, "Difference", "95% interval"]
    return Table(title + _ONE_SEED * (comparison.seeds < 2), header, rows, keys=2)


def _by_method(comparisons: Sequence[Comparison]) -> Table:
    first, rows = comparisons[0], []
    games = {panel.env: METRIC_NAMES[panel.profiles[0].metric] for panel in first.counted}
    for side, profile in enumerate(first.panels[0].profiles):
        scores = [
            fmean(
                fmean(mean_score(p.tests[name][side]) for name in p.counted)
                for p in first.counted
                if p.env == env
            )
            for env in games
        ]
        rows.append(
            [profile.label, *(f"{score:.1%}" for score in scores), f"{fmean(scores):.1%}" if scores else "-"]
        )
    for row, comparison in zip(rows, comparisons, strict=False):
        value, low, high = map(points, comparison.estimate)
        row.append(f"{value}\n{low} to {high}" if games else "-")
    rows[-1].append("")
    tests = ", ".join(dict.fromkeys(name for panel in first.counted for name in panel.counted))
    metrics = " and ".join(
        f"{metric} on {', '.join(short_name(env) for env in games if games[env] == metric)}"
        for metric in dict.fromkeys(games.values())
    )
    title = (
        f"Mean scores on the tests that count ({tests or 'none'}), and the difference from {first.b} in points. "
        f"Its 95% interval is corrected for {first.among} comparisons.{f' Scores are {metrics}.' * bool(games)}"
    )
    header = [
        "Method",
        *map(short_name, games),
        "Mean",
        "Difference",
    ]
    return Table(title + _ONE_SEED * any(comparison.seeds < 2 for comparison in comparisons), header, rows)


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
    write_atomically(out / "comparison.md", formats.markdown_with_notes(table, notes).encode())
    write_atomically(out / "comparison.tex", as_latex(table, notes).encode())
    write_table(out / "comparison.csv", formats.as_csv(list(rows[0]), rows))
    figure = profile_figure(panels, styles_for(profile.label for profile in panels[0]))
    for kind in ("svg", "pdf"):
        write_atomically(out / f"comparison.{kind}", saved(figure, kind))
