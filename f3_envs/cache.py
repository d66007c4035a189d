"""Where compiled code and proved worlds are cached, keyed on the sources that made them."""

import contextlib
import functools
import hashlib
import os
import re
import shutil
import tempfile
import time
from pathlib import Path

from platformdirs import user_cache_path

from f3_envs.sources import PROJECT, files_digest, is_ours, source_files

_IMPORT = re.compile(rb"^from ((?:f3_envs|skyline|f3_agents)[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_STALE_SECONDS = 30 * 24 * 3600


@functools.cache
def _imports(source: Path) -> tuple[Path, ...]:
    found: list[Path] = []
    for module, names in _IMPORT.findall(source.read_bytes()):
        base = PROJECT.joinpath(*module.decode().split("."))
        found += [base.with_suffix(".py"), *(base / f"{n}.py" for n in re.findall(r"\w+", names.decode()))]
    return tuple(path for path in found if path.is_file())


@functools.cache
def _our_key(*sources: Path) -> str:
    seen, queue = set(sources), list(sources)
    while queue:
        fresh = set(_imports(queue.pop())) - seen
        seen |= fresh
        queue += fresh
    return files_digest(sorted(seen))


def source_key(*sources: Path) -> str:
    """A digest of these files and of all that they import, directly or not, from the project or the user."""
    ours = [file for file in sources if is_ours(file)]
    theirs = [file for file in sources if not is_ours(file)]
    if not theirs:
        return _our_key(*ours)[:16]
    key = _our_key(*ours, PROJECT / "f3_envs" / "toolkit.py") + files_digest(source_files(*theirs))
    return hashlib.sha256(key.encode()).hexdigest()[:16]


@functools.cache
def cache_folder(kind: str, name: str, key: str) -> Path | None:
    """A writable folder for this version of `name`, or None where there is none to be had."""
    try:
        home = Path(os.environ.get("F3_CACHE_DIR") or user_cache_path("f3-suite", appauthor=False))
        folder = home / kind / name / key
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        os.utime(folder)
    except (OSError, RuntimeError):
        return None
    with contextlib.suppress(OSError):
        for other in folder.parent.iterdir():
            if time.time() - other.stat().st_mtime > _STALE_SECONDS:
                shutil.rmtree(other, ignore_errors=True)
    return folder
