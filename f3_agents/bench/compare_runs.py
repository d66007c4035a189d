"""`compare`: two folders of runs, or published agents, side by side."""

import os
from pathlib import Path

from f3_agents.bench.comparison import Comparison
from f3_agents.bench.entries import load_entries
from f3_agents.bench.profiles import Profile, profiles_of, published_profiles
from f3_agents.bench.report import formats
from f3_agents.bench.report.answer import comparison_table
from f3_agents.bench.report.plots import profile_figure, saved, styles_for
from f3_agents.contract.storage.files import write_atomically, write_table
from f3_envs.errors import F3Error, unknown


def _side(source: str | os.PathLike[str]) -> list[Profile]:
    """A folder wins over a published agent's name. `FOLDER:LABEL` takes one agent of several."""
    name = os.fspath(source)
    folder, _, label = (name, "", "") if Path(name).exists() else name.rpartition(":")
    if not folder:
        if found := [profile for profile in published_profiles() if profile.label == name]:
            return found
        known = dict.fromkeys(profile.label for profile in published_profiles())
        raise F3Error(f"There is no folder {name}. {unknown('published agent', name, known)}")
    entries, _ = load_entries([Path(folder)])
    labels = list(dict.fromkeys(entry.label for entry in entries))
    if label and label not in labels:
        raise F3Error(f"{folder}: {unknown('agent', label, labels)}")
    if not label and len(labels) > 1:
        raise F3Error(
            f"{folder} holds unlike runs: {', '.join(labels)}. Name one, as in '{folder}:{labels[0]}'."
        )
    chosen = [entry for entry in entries if entry.label == (label or labels[0])]
    if unscored := [run.folder for entry in chosen for run in entry.runs if run.scores is None]:
        raise F3Error(f"{unscored[0]} is not scored. Run `f3 score {folder}` first.")
    return profiles_of(chosen)


def _write(comparison: Comparison, out: Path) -> None:
    table, rows = comparison_table(comparison), [row._asdict() for row in comparison.rows]
    notes = [comparison.verdict, *comparison.warnings]
    write_atomically(out / "comparison.md", formats.markdown_with_notes(table, notes).encode())
    write_atomically(out / "comparison.tex", formats.as_latex(table, " ".join(notes)).encode())
    named = ({"agent_a": comparison.a, "agent_b": comparison.b} | row for row in rows)
    write_table(out / "comparison.csv", formats.as_csv(["agent_a", "agent_b", *rows[0]], named))
    figure = profile_figure(
        [list(pair) for pair in comparison.pairs], styles_for([comparison.a, comparison.b])
    )
    for kind in ("svg", "pdf"):
        write_atomically(out / f"comparison.{kind}", saved(figure, kind))


def compare(
    a: str | os.PathLike[str], b: str | os.PathLike[str], *, out: str | os.PathLike[str] | None = None
) -> Comparison:
    """Whether `a` generalises better than `b`. Each is a folder of scored runs, or a published agent's name.

    `out` is a folder for the table, as Markdown, CSV and LaTeX, and the figure, as SVG and PDF.
    """
    sides = [_side(a), _side(b)]
    if sides[0][0].label == sides[1][0].label:  # such as one agent with two settings
        names = [os.fspath(a), os.fspath(b) + (" (again)" if os.fspath(a) == os.fspath(b) else "")]
        sides = [[p.replace(label=name) for p in side] for name, side in zip(names, sides, strict=True)]
    comparison = Comparison.of(*sides)
    if out is not None:
        _write(comparison, Path(out))
    return comparison
