"""Putting a report together and writing its files."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from f3_agents.agents.tracks import BASELINE_OF
from f3_agents.results.groups import SeedGroup, by_env
from f3_agents.results.methods import load_groups
from f3_agents.results.profiles import Profile
from f3_agents.results.report import aggregates, data, formats, rivals
from f3_agents.results.report.answer import answer
from f3_agents.results.report.article import article_table
from f3_agents.results.report.details import details, notices_about
from f3_agents.results.report.document import Section
from f3_agents.results.report.failures import failures
from f3_agents.results.report.learning import learning
from f3_agents.results.report.limits import limit_sections
from f3_agents.results.report.plots import styles_for
from f3_agents.results.report.scores import scores
from f3_agents.results.report.sweeps import sweeps
from f3_agents.results.report.transcripts import transcripts
from f3_agents.storage.files import json_bytes
from f3_agents.storage.outputs import write_outputs
from f3_envs.errors import unknown

REPORT_FORMAT = 2
PAGE = "report.html"
MANY_EPISODES = 100_000  # about 15 MB of CSV


class Report(NamedTuple):
    sections: list[Section]
    notices: list[str]
    profiles: list[Profile]  # of the agents that it answers for


def _narrowed(groups: list[SeedGroup], agents: Sequence[str], baseline: str | None) -> list[SeedGroup]:
    """The agents that are named, with those that they are measured against."""
    labels = list(dict.fromkeys(group.label for group in groups))
    for name in set(agents) - set(labels):
        raise unknown("agent", name, labels)
    others = (
        {baseline} if baseline else {BASELINE_OF[group.track] for group in groups if group.label in agents}
    )
    return [group for group in groups if not agents or group.label in {*agents, *others} or group.is_baseline]


def write_report(
    folders: Sequence[Path],
    out: Path,
    agents: Sequence[str] = (),
    baseline: str | None = None,
    episodes: bool = False,
) -> Report:
    """Merge the runs under `folders` into files in `out`. Many episodes are written only if asked for.

    The user's agents are those that are named, or else all but the zoo's under their own names.
    """
    groups, left_out = load_groups(folders)
    agents = [
        own for name in agents for own in [g.label for g in groups if g.runs[0].label == name] or [name]
    ]
    groups = _narrowed(groups, agents, baseline)
    scored = {group: profile for group in groups if (profile := Profile.of(group)).tests}
    profiles = list(scored.values())
    own = agents or [p.label for p in profiles if (baseline and not p.is_baseline) or p.label != p.built_in]
    comparisons = rivals.comparisons(profiles, list(dict.fromkeys(own)), baseline)
    learners = [pair for pair in scored.items() if not pair[1].is_baseline] or list(scored.items())
    answered = [pair for pair in scored.items() if pair[1].label in own] or learners
    drawn = [profile for _, profile in answered] + [
        match.b for found in comparisons for match in found.matches
    ]
    drawn = list({(p.env, p.plan, p.label): p for p in drawn}.values())
    styles = styles_for([profile.label for profile in drawn] + [group.label for group in groups])
    contests, (winners, swept) = aggregates.contests(groups), sweeps(groups)
    verdicts = [
        "\n".join([" ".join(found.findings), " ".join(found.warnings)]).strip() for found in comparisons
    ]
    conversations, texts = transcripts(groups)
    limits = dict(limit_sections(groups))
    left_out = [
        own for own in left_out if all(own.folder != run.folder for run in limits)
    ]  # unscored, but shown
    sections = [
        *(section for run, section in limits.items() if run.result.imported),
        answer(answered),
        *(section for run, section in limits.items() if not run.result.imported),
        scores(groups, scored, drawn, styles),
        Section(
            "comparisons",
            "Comparisons",
            aggregates.METHOD * bool(aggregates.tables(contests)),
            swept + aggregates.tables(contests),
            findings=winners + verdicts,
            folded=not (winners or verdicts),
        ),
        failures(answered),
        learning(groups, styles),
        article_table(groups),
        conversations,
        details(groups),
    ]
    sections = [each for each in sections if each.findings or each.tables or each.pictures]
    notices, curves = notices_about(groups, profiles, left_out), data.curves(groups)
    files: dict[str, bytes | Iterable[bytes]] = {**texts}
    count = sum(
        len(own)
        for group in groups
        for run in group.runs
        if run.scores
        for own in run.scores.episodes.values()
    )
    if episodes or count <= MANY_EPISODES:
        files["episodes.csv"] = formats.as_csv(data.EPISODE_COLUMNS, data.episodes(groups))
    else:
        notices.append(
            f"episodes.csv is not written, since it would have {count:,} rows. --episodes writes it."
        )
    files[PAGE] = formats.as_html(notices, sections).encode()
    files["report.md"] = formats.as_markdown(notices, sections).encode()
    files["curves.csv"] = formats.as_csv(list({key: None for row in curves for key in row}), curves)
    for picture in (picture for section in sections for picture in section.pictures):
        files[f"{formats.FIGURES}/{picture.file}"] = picture.content
        if picture.svg:
            files[f"{formats.FIGURES}/{Path(picture.file).stem}.svg"] = picture.svg
    games = by_env(groups)
    files["report.json"] = json_bytes(
        {
            "format": REPORT_FORMAT,
            "notices": notices,
            "sweeps": winners,
            "comparisons": [comparison.to_dict() for comparison in comparisons],
            "entries": [data.entry(group, scored.get(group), games[group.env]) for group in groups],
            "aggregates": [contest.to_dict() for contest in contests],
        }
    )
    write_outputs(out, files)
    return Report(sections, notices, [profile for _, profile in answered])
