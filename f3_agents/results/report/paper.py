"""A comparison's files for a paper: its table as Markdown, CSV and LaTeX, and its figures."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from f3_agents.results.comparison import Comparison, findings_of
from f3_agents.results.groups import grouped
from f3_agents.results.report import formats
from f3_agents.results.report.document import minus_signs
from f3_agents.results.report.latex import as_latex
from f3_agents.results.report.plots import curve_figure, profile_figure, saved, styles_for
from f3_agents.results.report.tables import comparison_table
from f3_agents.storage.outputs import write_outputs


def write_comparison(comparisons: Sequence[Comparison], out: Path) -> None:
    table, narrow = (comparison_table(comparisons, narrow).with_minus_signs() for narrow in (False, True))
    notes = [*findings_of(comparisons), *dict.fromkeys(text for own in comparisons for text in own.warnings)]
    notes, matches = list(map(minus_signs, notes)), [match for own in comparisons for match in own.matches]
    panels = [
        list({p.label: p for p in [*(match.a for match in own), own[0].b]}.values())
        for own in grouped(matches, lambda match: (match.env, match.b.plan_digests)).values()
    ]
    lacks = ", ".join(sorted({run for panel in panels for profile in panel for run in profile.lacks}))
    rows = [
        {"agent_a": found.a, "agent_b": found.b} | row._asdict() | {"left_out": lacks}
        for found in comparisons
        for row in found.rows
    ]
    names = " ".join([*(found.a for found in comparisons), comparisons[0].b])
    label = "-".join(re.findall(r"[A-Za-z0-9]+", names)).lower()[:60] or "comparison"
    files: dict[str, bytes | Iterable[bytes]] = {
        "comparison.md": formats.markdown_with_notes(table, notes).encode(),
        "comparison.tex": as_latex(narrow, notes, f"tab:{label}").encode(),
        "comparison.csv": formats.as_csv(list(rows[0]), rows),
    }
    styles = styles_for(profile.label for panel in panels for profile in panel)
    for name, draw in (("comparison", profile_figure), ("curves", curve_figure)):
        if figure := draw(panels, styles):
            files |= {f"{name}.{kind}": saved(figure, kind) for kind in ("svg", "pdf")}
    write_outputs(out, files)
