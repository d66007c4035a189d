"""Deciding which of some suites' runs are still to do."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from f3_agents.runner.jobs import Job
from f3_agents.runner.suite import MAX_RUNS, read_suite, suite_file
from f3_agents.storage.folder import RunFolder, differences
from f3_agents.storage.scores import load_scores
from f3_agents.training.preparation import as_recorded
from f3_envs.arguments import whole_number
from f3_envs.errors import F3Error


def list_jobs(
    suites: Sequence[Path],
    budget: int | None = None,
    shard: str | None = None,
    agent: Mapping[str, Any] | None = None,
    envs: Sequence[str] = (),
    seeds: Sequence[int] = (),
) -> list[Job]:
    """Shards 0 to N-1 cover every run, and so do 1 to N, since job arrays are counted both ways."""
    match = re.fullmatch(r"(\d{1,9})/([1-9]\d{0,8})", "0/1" if shard is None else shard.strip())
    if not match or (index := int(match[1])) > (count := int(match[2])):
        raise F3Error(f"--shard takes I/N with I from 0 to N, such as 3/8, not {shard!r}.")
    if budget is not None:
        whole_number("budget", budget, 1)
    jobs: dict[Path, Job] = {}
    for suite in map(suite_file, suites):
        for job in read_suite(suite, budget, agent, envs, seeds):
            if changed := differences(jobs.setdefault(job.folder, job).to_dict(), job.to_dict()):
                raise F3Error(f"{suite}: {job} is listed twice: {changed[0]}. Change one label or plan name.")
    return list(jobs.values())[index % count :: count]


def seeds_in(text: str) -> list[int]:
    """From a list such as `1,4..6`."""
    seeds: list[int] = []
    for part in text.split(","):
        match = re.fullmatch(r"(\d{1,10})(?:\.\.(\d{1,10}))?", part.strip())
        span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
        if not 0 < len(span) <= MAX_RUNS - len(seeds):
            raise F3Error(f"--seeds takes up to {MAX_RUNS:,} seeds, such as 1,2,3 or 1..5, not {text!r}.")
        seeds += span
    return seeds


def is_finished(job: Job, out: Path) -> bool:
    """Refuses a folder that holds a run with other settings, and a job that cannot be run at all.

    Raises `Damaged` for a folder with a file that is not whole.
    """
    try:
        prepared = job.prepare()
    except F3Error as error:
        raise F3Error(f"{job}: {error}") from error.__cause__
    folder = RunFolder(out / job.folder, as_recorded(prepared, out / job.folder).identity)
    result = folder.finished()
    if result is None:
        folder.load_checkpoint()
        return False
    scores = load_scores(folder.path)
    if scores is None or scores.weights_sha256 != result.weights_sha256:
        return False
    changed = differences(scores.scoring.fixed(), job.scoring.fixed())
    if changed and scores.scoring.test:  # scoring again would replace test figures
        raise F3Error(
            f"{folder.path} was tested another way: {'; '.join(changed)}. Use another --out folder."
        )
    done = {name: shift.content for name, shift in scores.scoring.shifts.items() if name in scores.tests}
    lacks_a_shift = any(done.get(name) != shift.content for name, shift in job.scoring.shifts.items())
    return not changed and not lacks_a_shift and scores.scoring.sweep == job.scoring.sweep
