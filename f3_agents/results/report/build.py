"""Putting a report together and writing its files."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from f3_agents.agents.tracks import BASELINE_OF
from f3_agents.results.groups import SeedGroup, profiles_of
from f3_agents.results.methods import load_groups
from f3_agents.results.profiles import Profile
from f3_agents.results.report import data, formats
from f3_agents.results.report.answer import answer, failures
from f3_agents.results.report.article import article_table
from f3_agents.results.report.comparisons import against_baselines, comparisons
from f3_agents.results.report.details import details, notices_about, transcripts
from f3_agents.results.report.document import Section
from f3_agents.results.report.learning import gain_of, learning
from f3_agents.results.report.limits import limit_sections
from f3_agents.results.report.plots import styles_for
from f3_agents.results.report.scores import scores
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


def _labels(groups: list[SeedGroup], name: str) -> list[str]:
    """A name stands for all the methods that only their settings tell apart."""
    if not (found := [group.label for group in groups if name in (group.label, group.runs[0].label)]):
        raise unknown("agent", name, dict.fromkeys(group.label for group in groups))
    return found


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
    if own := [label for name in agents for label in _labels(groups, name)]:
        bases = {baseline or BASELINE_OF[group.track] for group in groups if group.label in own}
        groups = [group for group in groups if group.label in {*own, *bases} or group.is_baseline]
    scored, profiles = [group for group in groups if group.profile.tests], profiles_of(groups)
    own = own or [p.label for p in profiles if (baseline and not p.is_baseline) or p.label != p.built_in]
    rivals = against_baselines(profiles, own, baseline)
    answered = [g for g in scored if g.label in own] or [g for g in scored if not g.is_baseline] or scored
    drawn = profiles_of(answered) + [match.b for found in rivals for match in found.matches]
    drawn = list({(p.env, p.plan, p.label): p for p in drawn}.values())
    styles = styles_for([profile.label for profile in drawn] + [group.label for group in groups])
    (compared, numbers), (conversations, texts) = comparisons(groups, rivals), transcripts(groups)
    gains = {group: gain for group in groups if (gain := gain_of(group))}
    limits = dict(limit_sections(groups))
    sections = [
        *(section for run, section in limits.items() if run.result.imported),
        answer(answered),
        *(section for run, section in limits.items() if not run.result.imported),
        scores(scored, drawn, styles),
        compared,
        failures(answered),
        learning(gains, styles),
        article_table(scored),
        conversations,
        details(groups),
    ]
    sections = [each for each in sections if each.findings or each.tables or each.pictures]
    shown = {run.folder for run in limits}  # which need no scores
    notices = [run.notice for run in left_out if run.folder not in shown] + notices_about(groups)
    files: dict[str, bytes | Iterable[bytes]] = {**texts, "curves.csv": data.curves(groups)}
    count = sum(len(run.episodes(name)) for group in scored for run in group.runs for name in run.tests)
    if episodes or count <= MANY_EPISODES:
        files["episodes.csv"] = data.episodes(groups)
    else:
        notices.append(
            f"episodes.csv is not written, since it would have {count:,} rows. --episodes writes it."
        )
    entries = [data.entry(group, gains.get(group), groups) for group in groups]
    numbers = {"format": REPORT_FORMAT, "notices": notices, "entries": entries} | numbers
    files["report.json"] = json_bytes(numbers)
    files[PAGE] = formats.as_html(notices, sections).encode()
    files["report.md"] = formats.as_markdown(notices, sections).encode()
    write_outputs(out, files | formats.figures(sections))
    return Report(sections, notices, profiles_of(answered))
