"""What a reader must know about a report's runs: what is missing, what each was given, and what each cost."""

import collections
from collections.abc import Sequence
from statistics import fmean

from f3_agents.results.groups import SeedGroup, by_env
from f3_agents.results.profiles import Profile
from f3_agents.results.report.document import Section, Table
from f3_agents.results.runs import LeftOut
from f3_agents.results.summary import notices_of
from f3_envs.registry import short_name


def notices_about(
    groups: Sequence[SeedGroup], profiles: Sequence[Profile], left_out: Sequence[LeftOut]
) -> list[str]:
    found = [run.notice for run in left_out] + [note for profile in profiles for note in profile.notes]
    agents = collections.defaultdict[tuple[str, str], dict[str, None]](
        dict
    )  # one notice for all that it is true of
    for group in groups:
        for notice in (notice for run in group.runs for notice in notices_of(run)):
            agents[f"On {short_name(group.env)} with the plan {group.plan}", notice][group.label] = None
    found += [f"{where}, in runs of {', '.join(labels)}: {text}" for (where, text), labels in agents.items()]
    return list(dict.fromkeys(found))


def costs_of(group: SeedGroup) -> dict[str, float | None]:
    keys = ("steps_used", "evaluation_steps", "simulated_steps", "cpu_seconds")
    scored = [run.scores for run in group.runs if run.scores]
    steps = [sum(int(own["steps"].sum()) for own in scores.episodes.values()) for scores in scored]
    return {key: fmean(getattr(run.result, key) for run in group.runs) for key in keys} | {
        "scoring_steps": fmean(steps) if scored else None,
        "scoring_cpu_seconds": fmean(scores.cpu_seconds for scores in scored) if scored else None,
        "peak_memory_mb": max(
            (peak for run in group.runs if (peak := run.result.peak_memory_mb)), default=None
        ),
    }


def details(groups: Sequence[SeedGroup]) -> Section:
    header = [
        "Agent",
        "Plan",
        "Training\nsteps",
        "Selection\nsteps",
        "Simulated\nsteps",
        "Training\nCPU seconds",
    ]
    header += ["Scoring\nsteps", "Scoring\nCPU seconds", "Peak\nmemory, MB", "Conditions"]

    def row(group: SeedGroup) -> list[str]:
        costs = ("-" if value is None else f"{value:,.0f}" for value in costs_of(group).values())
        return [group.label, group.plan, *costs, str(group.conditions)]

    tables = [
        Table(short_name(env), header, [*map(row, own)], len(groups) > 12)
        for env, own in by_env(groups).items()
    ]
    runs = [run for group in groups for run in group.runs]
    machines = dict.fromkeys(run.result.hardware for run in runs)
    software = dict.fromkeys(
        f"{name} {version}" for run in runs for name, version in run.result.versions.items()
    )
    commits = dict.fromkeys(run.scores.commit for run in runs if run.scores and run.scores.commit)
    text = "Steps and times are means over seeds, and memory is the highest of any seed. "
    text += f"Hardware: {'; '.join(machines)}. Software: {', '.join(software)}."
    return Section(
        "details", "Conditions and costs", text + f" Commits: {', '.join(commits)}." * bool(commits), tables
    )
