"""The user's source files that travel with a job to a machine that shares no files with this one."""

import os
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from f3_agents.bench.jobs import Job
from f3_agents.contract.agents.loading import agent_class
from f3_agents.contract.storage.files import write_atomically
from f3_envs.registry import load_game
from f3_envs.sources import files_along, is_users, module_file, source_files, users_folders


def _named_files(target: str) -> list[Path]:
    location = target.rpartition(":")[0].rpartition("gym:")[2]
    if location.endswith(".py"):
        return [Path(location)]
    return [file for folder in users_folders(location) for file in files_along(folder, location)]


@dataclass(frozen=True)
class Luggage:
    """All paths are taken from `root`, the deepest folder that holds them all."""

    root: str
    files: dict[str, bytes]
    imports: list[str]  # the folders from which they are imported

    @classmethod
    def of(cls, job: Job) -> Self:
        agent = module_file(agent_class(job.agent).__module__)
        homes = [*_named_files(job.agent), *_named_files(job.env), *([agent] if agent else [])]
        files = [file for home in homes if is_users(home) for file in source_files(home)] + load_game(
            job.env
        ).files
        if not files:
            return cls("", {}, [])
        folders = [Path(entry).resolve() for entry in sys.path]
        imports = [folder for folder in folders if any(file.is_relative_to(folder) for file in files)]
        root = os.path.commonpath([*imports, *(file.parent for file in files)])
        contents = {file.relative_to(root).as_posix(): file.read_bytes() for file in files}
        return cls(root, contents, [folder.relative_to(root).as_posix() for folder in imports])

    def unpack(self, job: Job, folder: Path) -> tuple[Job, list[Path]]:
        """The job as it runs from these files in `folder`, and the folders for its imports."""
        for name, content in self.files.items():
            write_atomically(folder / name, content)

        def moved(target: str) -> str:
            return target.replace(self.root, str(folder), 1) if self.root and ".py:" in target else target

        return job.replace(agent=moved(job.agent), env=moved(job.env)), [
            folder / name for name in self.imports
        ]
