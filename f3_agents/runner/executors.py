"""Where jobs run: on this machine's cores, or on a Dask cluster that shares no files with it."""

import importlib
import tempfile
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any, TypeAlias

from f3_agents.runner.jobs import Job
from f3_agents.runner.worker import run_in_process
from f3_agents.scoring.scores import SCORES_FILE
from f3_agents.storage.bundle import Bundle
from f3_agents.storage.files import write_atomically
from f3_agents.storage.folder import CHECKPOINT_FILE, CURVE_FILE, RESULT_FILE, RunFolder
from f3_agents.storage.machine import versions
from f3_agents.storage.policyfile import POLICY_FILE
from f3_agents.training.preparation import as_recorded
from f3_envs.errors import F3Error

Outcomes: TypeAlias = Generator[tuple[Job, str | None], None, None]  # jobs as they end, and why any failed
Files: TypeAlias = dict[str, bytes]

# In an order that leaves a folder resumable wherever copying stops.
_RUN_FILES = (CURVE_FILE, POLICY_FILE, RESULT_FILE, CHECKPOINT_FILE, SCORES_FILE)


def run_locally(
    jobs: Sequence[Job],
    out: Path,
    workers: int,
    progress: Callable[[Job, float], None],
    max_seconds: float | None,
) -> Outcomes:
    stop = threading.Event()

    def run(job: Job) -> tuple[Job, str | None]:
        try:
            return job, run_in_process(
                job, out / job.folder, lambda share: progress(job, share), stop, max_seconds
            )
        except OSError as error:
            return job, f"Its worker could not be started or reached: {error}."

    pool = ThreadPoolExecutor(workers)
    try:
        for future in as_completed([pool.submit(run, job) for job in jobs]):
            yield future.result()
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def _read_run(folder: Path) -> Files:
    return {name: (folder / name).read_bytes() for name in _RUN_FILES if (folder / name).exists()}


def _write(folder: Path, files: Files) -> None:
    for name, content in files.items():
        write_atomically(folder / name, content)


def _run_remotely(
    job: Job, sources: Bundle, earlier: Files, version: str | None, max_seconds: float | None
) -> tuple[str | None, Files]:
    if (here := versions().get("f3-suite")) != version:
        return f"The worker has f3-suite {here}, and the bench has {version}. Install the same on both.", {}
    with tempfile.TemporaryDirectory() as scratch:
        folder, home = Path(scratch, "run"), Path(scratch, "source")
        sources.write(home)
        job = job.replace(agent=sources.moved(job.agent, home), env=sources.moved(job.env, home))
        imports = [home / name for name in sources.imports]
        _write(folder, earlier)
        return run_in_process(
            job, folder, lambda share: None, threading.Event(), max_seconds, imports
        ), _read_run(folder)


def _connect(address: str) -> Any:
    try:
        distributed = importlib.import_module("distributed")
    except ImportError:
        raise F3Error("--scheduler needs Dask. In the project's folder: pip install '.[cluster]'") from None
    try:
        return distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise F3Error(f"No Dask scheduler answers at {address} ({error}). Check the address.") from None


def run_on_dask(jobs: Sequence[Job], out: Path, address: str, max_seconds: float | None) -> Outcomes:
    """Files travel with each task and its answer. Dask itself starts a lost worker's task again elsewhere."""
    version = versions().get("f3-suite")
    with _connect(address) as client:
        futures = {
            client.submit(
                _run_remotely,
                job,
                job.sources(),
                _read_run(out / job.folder),
                version,
                max_seconds,
                pure=False,
                priority=-rank,
            ): job
            for rank, job in enumerate(jobs)
        }
        for future in importlib.import_module("distributed").as_completed(list(futures), loop=client.loop):
            job = futures.pop(future)
            try:
                error, files = future.result()
                identity = as_recorded(job.prepare(), out / job.folder).identity
                with RunFolder(out / job.folder, identity).locked() as folder:
                    if files and not (folder.path / CHECKPOINT_FILE).exists():
                        folder.save_checkpoint(None)
                    _write(folder.path, files)
                    folder.finished()  # refuses a result that was made with other settings or source
                    folder.keep_sources(job.sources())
            except Exception as failure:
                error = str(failure) if isinstance(failure, F3Error) else f"Its worker was lost: {failure!r}"
            future.release()
            yield job, error
