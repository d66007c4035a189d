"""Putting a report together and writing its files."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from f3_agents.agents.tracks import BASELINE_OF
from f3_agents.results.groups import HELD_OUT, SeedGroup, by_env, tiers_of
from f3_agents.results.methods import load_groups
from f3_agents.results.notices import repeats_of
from f3_agents.results.profiles import Profile, profiles_of
from f3_agents.results.report import aggregates, article, costs, figures, formats, leaderboard, learning
from f3_agents.results.report.answer import Answer, profile_tables
from f3_agents.results.report.document import Section
from f3_agents.results.report.notices import notices_about
from f3_agents.results.report.plots import Style, styles_for
from f3_agents.results.report.sweeps import sweeps
from f3_agents.results.runs import SavedRun, read_runs
from f3_agents.storage.files import json_bytes
from f3_agents.storage.outputs import write_outputs
from f3_agents.storage.records import PASSES
from f3_agents.storage.tests import EXTRA, STICKY, TRAINED, TUNING, UNSEEN, Test
from f3_envs.errors import unknown

REPORT_FORMAT = 1
PAGE = "report.html"
MANY_EPISODES = 100_000  # about 15 MB of CSV
_RUN_COLUMNS = ("agent", "env", "plan", "run_seed")
EPISODE_COLUMNS = (
    *_RUN_COLUMNS,
    *("group", "pass", "world", "digest", "tier", "exposure", "seed", "completed", "progress", "steps"),
    *("return", "deaths", "reference_actions", "rhae", "simulated_steps", "test"),
)


def _sections(
    groups: Sequence[SeedGroup], contests: Sequence[aggregates.Contest], styles: Mapping[str, Style]
) -> list[Section]:
    return [
        aggregates.aggregates(contests),
        leaderboard.leaderboard(groups),
        Section(
            "gaps",
            "Training beside unseen worlds",
            "Clean completion or return, compared within a tier so that difficulty is not read as memorisation. "
            "Training scores come from a fixed sample of up to 100 worlds a tier that the policy really played.",
            leaderboard.gap_tables(groups),
            figures.gap_figures(groups),
        ),
        learning.learning(groups, styles),
        article.article_table(groups),
        leaderboard.rhae_section(groups),
        costs.costs(groups),
        Section(
            "replays",
            "Replays",
            "The first episode on a tier's first world, however it went. Long episodes are cut short. "
            "A report never imports a user's game, so those have none: use `f3 watch`.",
            pictures=figures.replays(groups),
        ),
    ]


def _group_data(group: SeedGroup, profile: Profile | None, rivals: Sequence[SeedGroup]) -> dict[str, Any]:
    totals = {
        key: {
            kind: {tier: group.totals(part, kind, tier).to_dict() for tier in tiers_of([group], part)}
            for kind in PASSES
        }
        for key, part in {
            "unseen": HELD_OUT,
            "train": "train",
            "validation": "validation",
            "authored": "authored",
        }.items()
    }
    watched = learning.was_watched(group)
    return {
        "agent": group.label,
        "env": group.env,
        "plan": group.plan,
        "seeds": [run.seed for run in group.runs],
        "left_out": list(map(str, group.lacks)),
        "tested": group.tested,
        "conditions": group.conditions.to_dict(),
        "repeats": {run.seed: repeats_of(run.episodes(UNSEEN), "digest") for run in group.runs},
        "metric": group.game.headline,
        "profile": profile.means if profile else {},
        "beats_blind_play": leaderboard.beats_blind_play(group, rivals),
        "meets_gain_rule": learning.gained(group) if watched else None,
        "gain_is_clear": learning.gained_clearly(group) if watched else None,
        "curve_area": learning.curve_area(group) if watched else None,
        **totals,
        "costs": costs.costs_of(group),
    }


def _runs(groups: Sequence[SeedGroup]) -> Iterator[tuple[dict[str, Any], SavedRun]]:
    for group in groups:
        for run in group.runs:
            yield dict(zip(_RUN_COLUMNS, (group.label, group.env, group.plan, run.seed), strict=True)), run


def _group_and_pass(test: Test, main: str) -> tuple[str, str]:
    groups = {TRAINED: "train", UNSEEN: "test", TUNING: "extra", EXTRA: "extra"}
    if test.detail:
        return test.name.rpartition("/")[::2]
    if test.name == STICKY:
        return groups[main], STICKY
    return groups.get(test.name, f"shift:{test.name}"), "clean"


def _episodes(groups: Sequence[SeedGroup]) -> Iterator[dict[str, Any]]:
    """Read again, a file at a time."""
    names = {(run.file, run.folder): own for own, run in _runs(groups)}
    for file in dict.fromkeys(file for file, _ in names):
        for run in read_runs(file):
            if (scores := run.scores) and (own := names.get((file, run.folder))):
                for name, test in scores.tests.items():
                    group, kind = _group_and_pass(test, run.main)
                    columns = own | {"test": name, "group": group, "pass": kind}
                    yield from (columns | episode.to_dict() for episode in scores.table(name))


class Report(NamedTuple):
    verdicts: list[str]
    sections: list[Section]
    notices: list[str]


def _narrowed(groups: list[SeedGroup], agents: Sequence[str], baseline: str | None) -> list[SeedGroup]:
    """The agents that are named, with those that they are measured against."""
    labels = list(dict.fromkeys(group.label for group in groups))
    for name in set(agents) - set(labels):
        raise unknown("agent", name, labels)
    rivals = (
        {baseline} if baseline else {BASELINE_OF[group.track] for group in groups if group.label in agents}
    )
    return [group for group in groups if not agents or group.label in {*agents, *rivals} or group.is_baseline]


def write_report(
    folders: Sequence[Path],
    out: Path,
    agents: Sequence[str] = (),
    baseline: str | None = None,
    episodes: bool = False,
) -> Report:
    """Merge the runs under `folders` into files in `out`. Many episodes are written only if asked for."""
    groups, left_out = load_groups(folders)
    agents = [
        own for name in agents for own in [g.label for g in groups if g.runs[0].label == name] or [name]
    ]
    groups = _narrowed(groups, agents, baseline)
    profiles, contests = profiles_of(groups), aggregates.contests(groups)
    answer, notices = Answer.of(profiles, agents, baseline), notices_about(groups, profiles, left_out)
    winners, swept = sweeps(groups)
    lead = winners + answer.verdicts
    styles = styles_for([profile.label for profile in answer.shown] + [group.label for group in groups])
    every = profile_tables(profiles) if len(answer.shown) < len(profiles) else []
    sections = [
        swept,
        answer.section(styles),
        Section("profiles", "Every agent's profile", "As above.", every),
    ]
    sections = [
        each for each in (*sections, *_sections(groups, contests, styles)) if each.tables or each.pictures
    ]
    count = sum(len(own) for _, run in _runs(groups) if run.scores for own in run.scores.episodes.values())
    files: dict[str, bytes | Iterable[bytes]] = {}
    if episodes or count <= MANY_EPISODES:
        files["episodes.csv"] = formats.as_csv(EPISODE_COLUMNS, _episodes(groups))
    else:
        notices.append(
            f"episodes.csv is not written, since it would have {count:,} rows. --episodes writes it."
        )
    curves = [names | row for names, run in _runs(groups) for row in run.result.curve]
    files[PAGE] = formats.as_html(lead, notices, sections).encode()
    files["report.md"] = formats.as_markdown(lead, notices, sections).encode()
    files["curves.csv"] = formats.as_csv(list({key: None for row in curves for key in row}), curves)
    for picture in (picture for section in sections for picture in section.pictures):
        files[f"{formats.FIGURES}/{picture.file}"] = picture.content
        if picture.svg:
            files[f"{formats.FIGURES}/{Path(picture.file).stem}.svg"] = picture.svg
    rivals, found = by_env(groups), {(p.label, p.env, p.plan): p for p in profiles}
    data = {
        "format": REPORT_FORMAT,
        "notices": notices,
        "sweeps": winners,
        "comparisons": [comparison.to_dict() for comparison in answer.comparisons],
        "entries": [_group_data(g, found.get((g.label, g.env, g.plan)), rivals[g.env]) for g in groups],
        "aggregates": [contest.to_dict() for contest in contests],
    }
    write_outputs(out, files | {"report.json": json_bytes(data)})
    return Report(lead, sections, notices)
