"""Running jobs on this machine. Each has a process of its own, so that a crash takes no other job with it."""

import contextlib
import functools
import math
import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import TypeAlias

from f3_agents.runner.jobs import Job
from f3_envs.errors import F3Error
from f3_envs.processes import Worker, WorkerDied
from f3_envs.progress import Listener, heard_by
from f3_envs.sources import is_users

Outcomes: TypeAlias = Generator[tuple[Job, str | None], None, None]  # jobs as they end, and why any failed

_CHECK_SECONDS = 0.2  # between two looks at whether the bench has stopped


def _run(job: Job, folder: Path, imports: Sequence[Path]) -> None:
    if imports:  # they come after the libraries, and before any folder that may hold the originals
        own = [entry for entry in sys.path if is_users(Path(entry).resolve())]
        sys.path[:] = [*(entry for entry in sys.path if entry not in own), *map(str, imports), *own]
    job.run(folder)


def _last_line(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - 2000, 0))
        return file.read().decode(errors="replace").strip().rpartition("\n")[2]


def run_in_process(
    job: Job,
    folder: Path,
    progress: Listener,
    stop: threading.Event,
    max_seconds: float | None,
    imports: Sequence[Path] = (),
) -> str | None:
    """Train and score a job in `folder`, and give the reason if it fails. Setting `stop` ends it.

    The folders `imports` hold copies of the user's modules.
    """
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch, heard_by(progress):
        (log := Path(scratch, "log")).touch()
        deadline = time.monotonic() + (max_seconds or math.inf)
        try:
            with contextlib.closing(Worker(log)) as worker:
                worker.submit(_run, job, folder, imports)
                while not worker.wait(min(deadline - time.monotonic(), _CHECK_SECONDS)):
                    if stop.is_set():
                        return "It was stopped. The same command resumes it."
                    if time.monotonic() >= deadline:
                        return f"It was stopped after {max_seconds:g} seconds. The same command resumes it."
                worker.result()
        except WorkerDied as death:
            return f"Its worker died ({death.how}). {_last_line(log)}".strip()
        except F3Error as error:
            return str(error)
    return None


def run_locally(
    jobs: Sequence[Job],
    out: Path,
    workers: int,
    progress: Callable[[Job, float], None],
    max_seconds: float | None,
) -> Outcomes:
    stop = threading.Event()

    def run(job: Job) -> tuple[Job, str | None]:
        report = functools.partial(progress, job)
        try:
            return job, run_in_process(job, out / job.folder, report, stop, max_seconds)
        except OSError as error:
            return job, f"Its worker could not be started or reached: {error}."

    pool = ThreadPoolExecutor(workers)
    try:
        for future in as_completed([pool.submit(run, job) for job in jobs]):
            yield future.result()
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
