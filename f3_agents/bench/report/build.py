"""Putting a report together and writing its files."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from f3_agents.bench.entries import Entry, Finished, load_entries, tiers_of
from f3_agents.bench.report import article, comparisons, figures, formats, leaderboard
from f3_agents.bench.report.document import Section, percent
from f3_agents.contract.evaluation.episodes import repeats, summarise
from f3_agents.contract.storage.files import write_atomically, write_json, write_table
from f3_agents.contract.storage.records import PASSES

REPORT_FORMAT = 1
PAGE = "report.html"
_RUN_COLUMNS = ("agent", "env", "plan", "run_seed")
EPISODE_COLUMNS = (
    *_RUN_COLUMNS,
    *("group", "pass", "world", "digest", "tier", "exposure", "seed", "completed", "progress", "steps"),
    *("return", "deaths", "reference_actions", "rhae", "simulated_steps"),
)


def _lead(entries: Sequence[Entry]) -> str:
    leaders = []
    for title, (best, *_) in leaderboard.rankings(entries).items():
        leaders.append(
            f"{title}, {best.label} with {best.plan} ({percent(leaderboard.unseen_completion(best))})"
        )
    count = sum(len(entry.runs) for entry in entries)
    answer = f" Most unseen worlds completed: {'; '.join(leaders)}." if leaders else ""
    return f"{count} finished run{'s' * (count > 1)}.{answer}"


def _sections(entries: Sequence[Entry], contests: Sequence[comparisons.Contest]) -> list[Section]:
    sections = [
        leaderboard.leaderboard(entries),
        Section(
            "gaps",
            "Training beside unseen worlds",
            "Clean completion, compared within a tier so that difficulty is not read as memorisation. Training "
            "scores come from a fixed sample of up to 100 worlds a tier that the policy really played.",
            leaderboard.gap_tables(entries),
            figures.gap_figures(entries),
        ),
        Section(
            "learning",
            "Learning",
            "The gain rule compares medians over seeds, on the selection episodes: the selected policy has more "
            "completions than the initial one, or as many and at least 5 points more progress. The best of "
            "several equal candidates often meets it, so a gain that luck could explain is marked as within noise.",
            comparisons.gain_tables(entries),
            figures.curve_figures(entries),
        ),
        article.article_table(entries),
        comparisons.aggregates(contests),
        leaderboard.rhae_section(entries),
        comparisons.costs(entries),
        Section(
            "replays",
            "Replays",
            "The first episode on a tier's first world, however it went. Long episodes are cut short. "
            "A report never imports a user's game, so those have none: use `f3 watch`.",
            pictures=figures.replays(entries),
        ),
    ]
    return [section for section in sections if section.tables or section.pictures]


def _entry_data(entry: Entry, rivals: Sequence[Entry]) -> dict[str, Any]:
    groups = {
        group: {
            kind: {
                tier: summarise(entry.episodes(group, kind, tier)).to_dict()
                for tier in tiers_of([entry], group)
            }
            for kind in PASSES
        }
        for group in ("unseen", "train", "validation", "authored")
    }
    return {
        "agent": entry.label,
        "env": entry.env,
        "plan": entry.plan,
        "seeds": [run.seed for run in entry.runs],
        "tested": entry.runs[0].tested,
        "conditions": entry.runs[0].result.conditions.to_dict(),
        "repeats": {run.seed: repeats(run.episodes("test")) for run in entry.runs},
        "beats_blind_play": leaderboard.beats_blind_play(entry, rivals),
        "meets_gain_rule": comparisons.gained(entry),
        "gain_is_clear": comparisons.gained_clearly(entry),
        **groups,
        "costs": comparisons.costs_of(entry),
    }


def _runs(entries: Sequence[Entry]) -> Iterator[tuple[dict[str, Any], Finished]]:
    for entry in entries:
        for run in entry.runs:
            yield dict(zip(_RUN_COLUMNS, (entry.label, entry.env, entry.plan, run.seed), strict=True)), run


def write_report(folders: Sequence[Path], out: Path) -> tuple[list[Section], list[str]]:
    """Merge the runs under `folders` into files in `out`, and give the report's sections and notices."""
    entries, notices = load_entries(folders)
    contests = comparisons.contests(entries)
    lead, sections = _lead(entries), _sections(entries, contests)
    episodes = (names | row for names, run in _runs(entries) if run.scores for row in run.scores.rows())
    curves = [names | row for names, run in _runs(entries) for row in run.result.curve]
    files = {
        PAGE: formats.as_html(lead, notices, sections),
        "report.md": formats.as_markdown(lead, notices, sections),
        "episodes.csv": formats.as_csv(EPISODE_COLUMNS, episodes),
        "curves.csv": formats.as_csv(list(dict.fromkeys(key for row in curves for key in row)), curves),
    }
    for name, text in files.items():
        if name.endswith(".csv"):
            write_table(out / name, text)
        else:
            write_atomically(out / name, text.encode())
    for picture in (picture for section in sections for picture in section.pictures):
        write_atomically(out / formats.FIGURES / picture.file, picture.content)
    rivals = leaderboard.by_env(entries)
    data = {
        "format": REPORT_FORMAT,
        "notices": notices,
        "entries": [_entry_data(entry, rivals[entry.env]) for entry in entries],
        "aggregates": [contest.to_dict() for contest in contests],
    }
    write_json(out / "report.json", data)
    return sections, notices
