"""`f3 bench` and `f3 report`."""

import contextlib
import sys
import threading
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from f3_agents.cli import options
from f3_agents.cli.interrupts import exit_quickly, resumable
from f3_agents.cli.options import key_values, names_in
from f3_agents.cli.output import print_sentences, print_table, progress_bar, showing
from f3_agents.results.stats.units import counted, shown
from f3_envs.arguments import whole_number
from f3_envs.errors import Damaged, F3Error
from f3_envs.registry import GAMES, short_name
from f3_envs.sources import located

if TYPE_CHECKING:
    from f3_agents.results.profiles import Profile


def bench(
    suites: Annotated[
        list[Path], typer.Argument(help="Suite files, or any of demo, quick, skyline, grid and study.")
    ],
    out: Annotated[Path, typer.Option(help="The folder for all runs.")] = Path("runs/bench"),
    agent: Annotated[str | None, typer.Option(help="One agent to run, in place of the suite's.")] = None,
    settings: options.SetOption = None,
    env_args: options.EnvArgOption = None,
    label: options.LabelOption = None,
    budget: Annotated[
        int | None, typer.Option(help="Training steps for each run, instead of the suite's.")
    ] = None,
    envs: Annotated[str | None, typer.Option(metavar="A,B", help="Envs, instead of the suite's.")] = None,
    seeds: Annotated[str | None, typer.Option(metavar="1..5", help="Seeds, instead of the suite's.")] = None,
    workers: options.WorkersOption = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Run only the I-th of N equal parts of the runs.")
    ] = None,
    max_seconds: Annotated[
        float | None,
        typer.Option(min=0.001, help="Stop a run that takes longer than this, and list it as failed."),
    ] = None,
    reuse: options.ReuseOption = False,
) -> None:
    """Train and score every run of some suites. Finished runs are skipped. Exits with 1 if any failed."""
    if workers is not None and scheduler is not None:
        raise F3Error("Give either --workers or --scheduler, not both.")
    if agent is None and (settings or env_args or label):
        raise F3Error("--set, --env-arg and --label describe the agent of --agent. Pass --agent too.")
    method = agent and {
        "agent": located(agent, Path.cwd()),
        "settings": key_values("--set", settings),
        "env_args": key_values("--env-arg", env_args),
        "label": label,
    }
    with resumable():
        from f3_agents.runner import cluster, executors, matrix
        from f3_agents.runner.jobs import Job
        from f3_agents.storage.machine import core_count

        workers = whole_number("--workers", core_count() if workers is None else workers, 1, 1024)
        sources = [] if envs is None else [located(name.strip(), Path.cwd()) for name in envs.split(",")]
        numbers = [] if seeds is None else matrix.seeds_in(seeds)
        listed = matrix.list_jobs(suites, budget, shard, method or None, sources, numbers)
        jobs = [job.replace(reuse=reuse) for job in listed]
        todo, again, failures = [], [], []
        for job in jobs:
            try:
                if not matrix.is_finished(job, out):
                    todo.append(job)
                elif job.env_id not in GAMES and not reuse:
                    again.append(job)
            except Damaged as damage:
                failures.append(f"Failed: {job}. {damage} To train it again, delete {out / job.folder}.")
        before = len(jobs) - len(todo) - len(failures)
        print(f"{counted(len(jobs), 'run')}: {before} finished before, {len(todo)} to do.", file=sys.stderr)
        if again:
            print(
                f"{len(again)} finished runs are scored again, since your env may read files that have changed. "
                "--reuse keeps their scores.",
                file=sys.stderr,
            )
        todo += again
        shares, lock = dict[Path, float](), threading.Lock()
        with progress_bar("Training and scoring") as show:

            def advance(job: Job, share: float) -> None:
                with lock:
                    shares[job.folder] = share
                    show(sum(shares.values()) / len(todo))

            if scheduler is None:
                outcomes = executors.run_locally(todo, out, workers, advance, max_seconds)
            else:
                outcomes = cluster.run_on_dask(todo, out, scheduler, max_seconds)
            with contextlib.closing(outcomes):
                for number, (job, error) in enumerate(outcomes, 1):
                    advance(job, 1)
                    outcome = "FAILED" if error else "finished"
                    print(f"[{number}/{len(todo)}] {outcome}: {job}", file=sys.stderr)
                    failures += [f"Failed: {job}. {error}"] if error else []
    print(*failures, f"{len(jobs) - len(failures)} of {len(jobs)} runs are finished, in {out}", sep="\n")
    if failures:
        raise typer.Exit(1)


def _print_profiles(profiles: Sequence["Profile"]) -> None:
    for env in dict.fromkeys(profile.env for profile in profiles):
        own = [profile for profile in profiles if profile.env == env]
        tests = list(dict.fromkeys(name for profile in own for name in profile.means))
        rows = ([p.label, p.plan, p.seeds, *(shown(p.metric, p.means.get(t)) for t in tests)] for p in own)
        title = f"{own[0].heading} on {short_name(env)}, by test"
        print_table(title, ["Agent", "Plan", "Seeds", *tests], rows)


def report(
    folders: Annotated[list[Path], typer.Argument(help="Folders of runs.")],
    out: Annotated[
        Path | None, typer.Option(help="The report's folder. By default, report/ in the first folder.")
    ] = None,
    agents: Annotated[
        str, typer.Option(metavar="A,B", help="Report only these agents and their baselines.")
    ] = "",
    baseline: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Compare with this agent. By default, each track's baseline."),
    ] = None,
    episodes: Annotated[
        bool, typer.Option("--episodes", help="Write episodes.csv, however large it is.")
    ] = False,
) -> None:
    """Merge runs into one HTML page, with Markdown, JSON, figures and CSV beside it."""
    from f3_agents.results.report.answer import MOST_ANSWERS
    from f3_agents.results.report.build import PAGE, write_report

    exit_quickly()
    out = out or (folders[0].parent if folders[0].is_file() else folders[0]) / "report"
    with showing("Reading the runs"):
        found = write_report(folders, out, names_in(agents), baseline, episodes)
    for notice in found.notices:
        print(f"Note: {notice}", file=sys.stderr)

    def findings(*keys: str) -> Iterator[str]:
        sections = (section for section in found.sections if section.key.startswith(keys))
        return (text.partition("\n")[0] for section in sections for text in section.findings)

    print_sentences(findings("answer", "limits"))
    _print_profiles(found.profiles[:MOST_ANSWERS])
    print_sentences(findings("comparisons"))
    print(f"The full report is {out / PAGE}")
