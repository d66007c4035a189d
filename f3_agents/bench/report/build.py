"""Putting a report together and writing its files."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from f3_agents.bench.entries import Entry, Finished, load_entries, tiers_of
from f3_agents.bench.profiles import Profile, profiles_of
from f3_agents.bench.report import article, comparisons, figures, formats, leaderboard
from f3_agents.bench.report.answer import Answer, profile_tables
from f3_agents.bench.report.document import Section
from f3_agents.bench.report.plots import Style, styles_for
from f3_agents.contract.agents.tracks import BASELINE_OF
from f3_agents.contract.evaluation.episodes import repeats
from f3_agents.contract.storage.files import write_atomically, write_json, write_table
from f3_agents.contract.storage.records import PASSES
from f3_envs.errors import unknown

REPORT_FORMAT = 1
PAGE = "report.html"
_RUN_COLUMNS = ("agent", "env", "plan", "run_seed")
EPISODE_COLUMNS = (
    *_RUN_COLUMNS,
    *("group", "pass", "world", "digest", "tier", "exposure", "seed", "completed", "progress", "steps"),
    *("return", "deaths", "reference_actions", "rhae", "simulated_steps"),
)


def _sections(
    entries: Sequence[Entry], contests: Sequence[comparisons.Contest], styles: Mapping[str, Style]
) -> list[Section]:
    return [
        comparisons.aggregates(contests),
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
            figures.curve_figures(entries, styles),
        ),
        article.article_table(entries),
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


def _entry_data(entry: Entry, rivals: Sequence[Entry]) -> dict[str, Any]:
    groups = {
        group: {
            kind: {tier: entry.totals(group, kind, tier).to_dict() for tier in tiers_of([entry], group)}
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
        "conditions": entry.conditions.to_dict(),
        "repeats": {run.seed: repeats(run.episodes("test")) for run in entry.runs},
        "profile": Profile.of(entry).means,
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


class Report(NamedTuple):
    verdicts: list[str]
    sections: list[Section]
    notices: list[str]


def _narrowed(entries: list[Entry], agents: Sequence[str], baseline: str | None) -> list[Entry]:
    """The agents that are named, with those that they are measured against."""
    labels = list(dict.fromkeys(entry.label for entry in entries))
    for name in set(agents) - set(labels):
        raise unknown("agent", name, labels)
    rivals = (
        {baseline} if baseline else {BASELINE_OF[entry.track] for entry in entries if entry.label in agents}
    )
    return [
        entry for entry in entries if not agents or entry.label in {*agents, *rivals} or entry.is_baseline
    ]


def write_report(
    folders: Sequence[Path], out: Path, agents: Sequence[str] = (), baseline: str | None = None
) -> Report:
    """Merge the runs under `folders` into files in `out`."""
    entries, notices = load_entries(folders)
    entries = _narrowed(entries, agents, baseline)
    profiles, contests = profiles_of(entries), comparisons.contests(entries)
    answer = Answer.of(profiles, agents, baseline)
    lead, styles = (
        answer.verdicts,
        styles_for([p.label for p in answer.shown] + [entry.label for entry in entries]),
    )
    sections = [answer.section(styles), *_sections(entries, contests, styles)]
    if len(answer.shown) < len(profiles):
        sections.insert(
            1, Section("profiles", "Every agent's profile", "As above.", profile_tables(profiles))
        )
    sections = [section for section in sections if section.tables or section.pictures]
    episodes = (names | row for names, run in _runs(entries) if run.scores for row in run.scores.rows())
    curves = [names | row for names, run in _runs(entries) for row in run.result.curve]
    write_atomically(out / PAGE, formats.as_html(lead, notices, sections).encode())
    write_atomically(out / "report.md", formats.as_markdown(lead, notices, sections).encode())
    write_table(out / "episodes.csv", formats.as_csv(EPISODE_COLUMNS, episodes))
    write_table(
        out / "curves.csv", formats.as_csv(list({key: None for row in curves for key in row}), curves)
    )
    for picture in (picture for section in sections for picture in section.pictures):
        write_atomically(out / formats.FIGURES / picture.file, picture.content)
        if picture.svg:
            write_atomically((out / formats.FIGURES / picture.file).with_suffix(".svg"), picture.svg)
    rivals = leaderboard.by_env(entries)
    data = {
        "format": REPORT_FORMAT,
        "notices": notices,
        "comparisons": [comparison.to_dict() for comparison in answer.comparisons],
        "entries": [_entry_data(entry, rivals[entry.env]) for entry in entries],
        "aggregates": [contest.to_dict() for contest in contests],
    }
    write_json(out / "report.json", data)
    return Report(lead, sections, notices)
