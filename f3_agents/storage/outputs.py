"""Writing reports, tables and pictures into a user's folder, without replacing a file of the user's.

A hidden file in the folder lists the digest of every file that we wrote there. A file with any other content is the
user's, even if it began as ours.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from f3_agents.storage.files import write_atomically
from f3_agents.storage.migrations.outputs import predates_the_list
from f3_envs.errors import F3Error

WRITTEN = ".f3-written"


def _listed(folder: Path) -> set[str]:
    file = folder / WRITTEN
    return set(file.read_text("ascii", "replace").split()) if file.is_file() else set()


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def require_ours(folder: Path, names: Iterable[str]) -> None:
    """Refuse to go on if writing these files would replace one of the user's."""
    try:
        listed = _listed(folder)
        theirs = [
            str(path)
            for name in names
            if (path := folder / name).is_file()
            if _digest(path) not in listed and not predates_the_list(folder, name)
        ]
    except OSError as error:
        raise F3Error(f"Cannot read {error.filename}: {error.strerror}.") from None
    if theirs:
        raise F3Error(
            f"This would replace {', '.join(theirs[:5])}, which F3 Suite did not write, or which you have edited "
            "since. Nothing was written. Choose another place for the output, or move what is there."
        )


def _listing(folder: Path, parts: Iterable[bytes], listed: set[str]) -> Iterator[bytes]:
    """The digest is listed before the file takes its place, so that a kill never leaves a file of ours unlisted."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
        yield part
    if digest.hexdigest() not in listed:
        with (folder / WRITTEN).open("a") as file:
            print(digest.hexdigest(), file=file)


def write_outputs(folder: Path, files: Mapping[str, bytes | Iterable[bytes]]) -> None:
    """`files` are by their paths from the folder. None is written if any would replace a file of the user's."""
    require_ours(folder, files)
    listed = _listed(folder)
    for name, content in files.items():
        parts = [content] if isinstance(content, bytes) else content
        write_atomically(folder / name, _listing(folder, parts, listed))


def write_output(path: Path, content: bytes) -> None:
    write_outputs(path.parent, {path.name: content})
