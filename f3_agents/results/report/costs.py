"""What each run cost, and where it ran."""

from collections.abc import Sequence
from statistics import fmean

from f3_agents.results.groups import SeedGroup, by_env
from f3_agents.results.report.document import Section, Table
from f3_envs.registry import short_name


def costs_of(group: SeedGroup) -> dict[str, float | None]:
    keys = ("steps_used", "evaluation_steps", "simulated_steps", "cpu_seconds")
    scored = [run.scores for run in group.runs if run.scores]
    memory = [peak for run in group.runs if (peak := run.result.peak_memory_mb)]
    return {key: fmean(getattr(run.result, key) for run in group.runs) for key in keys} | {
        "scoring_steps": fmean(sum(int(own["steps"].sum()) for own in s.episodes.values()) for s in scored)
        if scored
        else None,
        "scoring_cpu_seconds": fmean(scores.cpu_seconds for scores in scored) if scored else None,
        "peak_memory_mb": max(memory, default=None),
    }


def costs(groups: Sequence[SeedGroup]) -> Section:
    header = ["Agent", "Plan", "Training\nsteps", "Selection\nsteps", "Simulated\nsteps", "Run\nCPU seconds"]
    header += ["Scoring\nsteps", "Scoring\nCPU seconds", "Peak\nmemory, MB"]
    tables = [
        Table(
            short_name(env),
            header,
            [
                [g.label, g.plan, *("-" if v is None else f"{v:,.0f}" for v in costs_of(g).values())]
                for g in listed
            ],
            folded=len(groups) > 12,
        )
        for env, listed in by_env(groups).items()
    ]
    runs = [run for group in groups for run in group.runs]
    machines = dict.fromkeys(run.result.hardware for run in runs)
    software = dict.fromkeys(
        f"{name} {version}" for run in runs for name, version in run.result.versions.items()
    )
    commits = dict.fromkeys(run.scores.commit for run in runs if run.scores and run.scores.commit)
    text = "Means over seeds, and the highest memory. "
    text += f"Hardware: {'; '.join(machines)}. Software: {', '.join(software)}."
    return Section("costs", "Costs", text + (f" Commits: {', '.join(commits)}." if commits else ""), tables)
