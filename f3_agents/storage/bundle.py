"""A user's source files, for a run's folder or for a machine that shares no files with this one."""

import os
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from f3_agents.storage.files import write_atomically
from f3_envs.game import Game
from f3_envs.sources import file_named_in, files_along, is_users, module_file, source_files, users_folders


def _named_files(target: str) -> list[Path]:
    if file := file_named_in(target):
        return [file]
    module = target.removeprefix("gym:").rpartition(":")[0]
    return [file for folder in users_folders(module) for file in files_along(folder, module)]


@dataclass(frozen=True)
class Bundle:
    """All paths are taken from `root`, the deepest folder that holds them all."""

    root: str
    files: dict[str, bytes]
    imports: list[str]  # the folders from which they are imported

    @classmethod
    def of(cls, agent: type, game: Game, targets: Iterable[str] = ()) -> Self:
        """`targets` are names such as `FILE.py:NAME`, whose file may only import what it names."""
        named = [file for target in targets for file in _named_files(target)]
        homes = [home for home in (*named, module_file(agent.__module__)) if home and is_users(home)]
        files = [file for home in homes for file in source_files(home)] + game.files
        if not files:
            return cls("", {}, [])
        folders = {Path(entry).resolve() for entry in sys.path}
        imports = {next((f for f in file.parents if f in folders), file.parent) for file in files}
        root = os.path.commonpath(imports)
        contents = {file.relative_to(root).as_posix(): file.read_bytes() for file in files}
        return cls(root, contents, sorted(folder.relative_to(root).as_posix() for folder in imports))

    def write(self, folder: Path) -> None:
        for name, content in self.files.items():
            write_atomically(folder / name, content)

    def moved(self, target: str, folder: Path) -> str:
        """A name such as `FILE.py:NAME`, for the copy of that file in `folder`."""
        file = file_named_in(target)
        if file is None or not self.root or not file.is_relative_to(self.root):
            return target
        return target.replace(str(file), str(folder / file.relative_to(self.root)), 1)
