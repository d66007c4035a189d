"""Running jobs on a Dask cluster that shares no files with this machine."""

import hashlib
import sys
import tempfile
import threading
from collections.abc import Collection, Sequence
from pathlib import Path, PurePath
from typing import NamedTuple, TypeAlias

from f3_agents.agents.loading import agent_class
from f3_agents.runner import executors
from f3_agents.runner.executors import Outcomes
from f3_agents.runner.jobs import Job
from f3_agents.storage.files import write_atomically
from f3_agents.storage.folder import CHECKPOINT_FILE, CURVE_FILE, RESULT_FILE, SCORES_FILE
from f3_agents.storage.machine import extra, versions
from f3_agents.storage.policyfile import POLICY_FILE
from f3_agents.training.preparation import as_recorded
from f3_envs.cache import cache_folder
from f3_envs.errors import F3Error
from f3_envs.progress import NOBODY
from f3_envs.registry import load_game
from f3_envs.sources import file_named_in, files_along, is_users, module_file, source_files, users_folders

Files: TypeAlias = dict[str, bytes]  # by relative path

# In an order that leaves a folder resumable wherever copying stops.
_RUN_FILES = (CURVE_FILE, POLICY_FILE, RESULT_FILE, CHECKPOINT_FILE, SCORES_FILE)


def _named_files(target: str) -> list[Path]:
    """The user's files that a name such as `FILE.py:NAME` or `gym:MODULE:ID` runs."""
    if file := file_named_in(target):
        return [file]
    module = target.removeprefix("gym:").rpartition(":")[0]
    return [file for folder in users_folders(module) for file in files_along(folder, module)]


def _place(path: PurePath, folders: Collection[PurePath]) -> str:
    """The relative path of a copy. The `folders` of each drive keep their layout, below a number for that drive."""
    drives = sorted({folder.anchor.lower() for folder in folders})
    beside = [folder for folder in folders if folder.anchor.lower() == path.anchor.lower()]
    root = next(up for up in (path, *path.parents) if all(folder.is_relative_to(up) for folder in beside))
    return PurePath(str(drives.index(path.anchor.lower())), *path.relative_to(root).parts).as_posix()


class Bundle(NamedTuple):
    """The user's files that a job needs, and all of the user's own that they import."""

    files: Files
    imports: list[str]  # the folders from which they are imported
    named: dict[str, str]  # where the copy is of each file that the job names by its path

    @classmethod
    def of(cls, job: Job) -> "Bundle":
        homes = [*_named_files(job.agent), *_named_files(job.env)]
        homes += filter(None, [module_file(agent_class(job.agent).__module__)])
        files = [file for home in homes if is_users(home) for file in source_files(home)]
        files += load_game(job.env).files
        on_path = {Path(entry).resolve() for entry in sys.path}
        folders = {next((up for up in file.parents if up in on_path), file.parent) for file in files}
        named = {target: file_named_in(target) for target in (job.agent, job.env)}
        return cls(
            {_place(file, folders): file.read_bytes() for file in files},
            sorted(_place(folder, folders) for folder in folders),
            {target: _place(file, folders) for target, file in named.items() if file and file in files},
        )

    def moved(self, target: str, home: Path) -> str:
        """A name such as `FILE.py:NAME`, for the copy of that file in `home`."""
        if target not in self.named:
            return target
        prefix = "gym:" if target.startswith("gym:") else ""
        return f"{prefix}{home / self.named[target]}:{target.rpartition(':')[2]}"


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
        # Compiled code is cached by its file's path, so the same files always go to the same place.
        key = hashlib.sha256(repr(sorted(sources.files.items())).encode()).hexdigest()[:16]
        folder, home = Path(scratch, "run"), cache_folder("sources", "sent", key) or Path(scratch, "source")
        _write(home, sources.files)
        job = job.replace(agent=sources.moved(job.agent, home), env=sources.moved(job.env, home))
        imports = [home / name for name in sources.imports]
        _write(folder, earlier)
        error = executors.run_in_process(job, folder, NOBODY, threading.Event(), max_seconds, imports)
        return error, _read_run(folder)


def _receive(job: Job, path: Path, files: Files) -> None:
    prepared = as_recorded(job.prepare(), path)
    with prepared.folder(path).locked() as folder:
        if files and not (path / CHECKPOINT_FILE).exists():
            folder.save_checkpoint(None)
        _write(path, files)
        folder.finished()  # refuses a result that was made with other settings or source
        folder.keep_sources(prepared.named)


def run_on_dask(jobs: Sequence[Job], out: Path, address: str, max_seconds: float | None) -> Outcomes:
    """Files travel with each task and its answer. Dask itself starts a lost worker's task again elsewhere."""
    distributed = extra("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as cause:
        raise F3Error(f"No Dask scheduler answers at {address} ({cause}). Check the address.") from None
    with client:
        version, futures = versions().get("f3-suite"), {}
        for rank, job in enumerate(jobs):
            task = _run_remotely, job, Bundle.of(job), _read_run(out / job.folder), version, max_seconds
            futures[client.submit(*task, pure=False, priority=-rank)] = job
        for future in distributed.as_completed(list(futures), loop=client.loop):
            job = futures.pop(future)
            try:
                error, files = future.result()
                _receive(job, out / job.folder, files)
            except Exception as failure:
                error = str(failure) if isinstance(failure, F3Error) else f"Its worker was lost: {failure!r}"
            future.release()
            yield job, error
