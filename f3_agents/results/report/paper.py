"""A comparison's files for a paper: its table as Markdown, CSV and LaTeX, and its figures."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from f3_agents.results.comparison import Comparison
from f3_agents.results.profiles import Profile
from f3_agents.results.report import formats
from f3_agents.results.report.document import minus_signs
from f3_agents.results.report.latex import as_latex
from f3_agents.results.report.plots import curve_figure, profile_figure, saved, styles_for
from f3_agents.results.report.tables import comparison_table
from f3_agents.storage.outputs import write_outputs


def write_comparison(comparisons: Sequence[Comparison], out: Path) -> None:
    table, narrow = (comparison_table(comparisons, narrow).with_minus_signs() for narrow in (False, True))
    lines = [
        line
        for found in comparisons
        for line in (found.findings if len(comparisons) == 1 else [found.verdict])
    ]
    notes = [*lines, *dict.fromkeys(text for found in comparisons for text in found.warnings)]
    notes = list(map(minus_signs, notes))
    games: dict[tuple[str, str], dict[str, Profile]] = {}
    for side in "ab":
        for match in (match for found in comparisons for match in found.matches):
            games.setdefault((match.env, match.b.plan_digest), {})[getattr(match, side).label] = getattr(
                match, side
            )
    panels = [list(own.values()) for own in games.values()]
    lacks = ", ".join(sorted({run for panel in panels for profile in panel for run in profile.lacks}))
    rows = [
        {"agent_a": found.a, "agent_b": found.b} | row._asdict() | {"left_out": lacks}
        for found in comparisons
        for row in found.rows
    ]
    label = re.sub(
        r"[^A-Za-z0-9]+", "-", " ".join([*(found.a for found in comparisons), comparisons[0].b])
    ).strip("-")
    files: dict[str, bytes | Iterable[bytes]] = {
        "comparison.md": formats.markdown_with_notes(table, notes).encode(),
        "comparison.tex": as_latex(narrow, notes, f"tab:{label.lower()[:60] or 'comparison'}").encode(),
        "comparison.csv": formats.as_csv(list(rows[0]), rows),
    }
    styles = styles_for(profile.label for panel in panels for profile in panel)
    for name, figure in (
        ("comparison", profile_figure(panels, styles)),
        ("curves", curve_figure(panels, styles)),
    ):
        files |= {f"{name}.{kind}": saved(figure, kind) for kind in ("svg", "pdf") if figure}
    write_outputs(out, files)
