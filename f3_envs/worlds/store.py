"""The disk cache of proved worlds. It only saves time: any trouble with it means generating again."""

import collections
import contextlib
import os
import sqlite3
import threading
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from f3_envs.game import Level

# Not WAL, which needs shared memory and so fails on a network file system. Each row has a checksum, so nothing syncs.
_SET_UP = """PRAGMA journal_mode=MEMORY; PRAGMA synchronous=OFF; PRAGMA page_size=4096; PRAGMA max_page_count={pages};
CREATE TABLE IF NOT EXISTS entries (name TEXT PRIMARY KEY, content, crc)"""
MAX_BYTES = 100_000_000  # a full file is begun again
_READ_AHEAD_AFTER, _READ_AHEAD = 64, 10_000  # worlds of one tier and split
_DIGEST = 32  # bytes at the head of a stored level; then four give the length of its solution


class _Connection(sqlite3.Connection):
    def __del__(self) -> None:
        self.close()  # or Python 3.13 warns, in whatever code is running by then


class WorldStore:
    """One SQLite file, which parallel runs may share."""

    def __init__(self, folder: Path | None) -> None:
        self._file = folder and folder / "worlds.sqlite"
        self._connections = threading.local()
        self._asked = collections.Counter[str]()
        self._ahead: dict[str, list[Any]] = {}

    def _execute(self, query: str, *values: object) -> list[Any]:
        if self._file is None:
            return []
        own, process = vars(self._connections), str(os.getpid())  # none may cross a fork
        try:
            if process not in own:
                db = _Connection(self._file, timeout=0.5, isolation_level=None, check_same_thread=False)
                db.executescript(_SET_UP.format(pages=MAX_BYTES // 4096))
                own[process] = db
            return list(own[process].execute(query, values))
        except sqlite3.Error as error:
            damaged = type(error) is sqlite3.DatabaseError  # a subclass is busy, unwritable or full
            if damaged or getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
                own.pop(process, None)
                with contextlib.suppress(OSError):
                    self._file.unlink()
        return []

    def read(self, name: str) -> bytes | None:
        rows = self._ahead.pop(name, None) or self._execute(
            "SELECT content, crc FROM entries WHERE name = ?", name
        )
        content, crc = rows[0] if rows else (None, None)
        if isinstance(content, bytes) and crc == zlib.crc32(name.encode() + content):
            return zlib.decompress(content)
        return None

    def write(self, name: str, raw: bytes) -> None:
        content = zlib.compress(raw, 1)
        self._execute(
            "REPLACE INTO entries VALUES (?, ?, ?)", name, content, zlib.crc32(name.encode() + content)
        )

    def _read_ahead(self, kind: str) -> None:
        """Whoever asks for many worlds of a kind will ask for more, and one query is much quicker than thousands."""
        self._asked[kind] += 1
        if self._asked[kind] == _READ_AHEAD_AFTER:
            query = "SELECT name, content, crc FROM entries WHERE name GLOB ? LIMIT ?"
            self._ahead |= {name: [row] for name, *row in self._execute(query, f"{kind}/*", _READ_AHEAD)}

    def get(self, name: str, tier: str) -> Level | None:
        self._read_ahead(name.rpartition("/")[0])
        if (raw := self.read(name)) is None:
            return None
        actions = np.frombuffer(raw, "<u4", int.from_bytes(raw[_DIGEST : _DIGEST + 4], "little"), _DIGEST + 4)
        data = np.frombuffer(raw, np.uint8, offset=_DIGEST + 4 + actions.nbytes).copy()
        return Level(data, raw[:_DIGEST].decode(), tier, tuple(actions.tolist()))

    def put(self, name: str, level: Level) -> None:
        if level.solution is not None:
            counted = np.array([len(level.solution), *level.solution], "<u4")
            self.write(name, level.digest.encode() + counted.tobytes() + level.data.tobytes())
