"""The disk cache of proved worlds. It only saves time: any trouble with it means generating again."""

import contextlib
import os
import sqlite3
import threading
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from f3_envs.game import Level

_SCHEMA = "CREATE TABLE IF NOT EXISTS worlds (name TEXT PRIMARY KEY, digest, data, solution, crc)"


def _checksum(name: str, digest: str, data: bytes, solution: bytes) -> int:
    return zlib.crc32(name.encode() + digest.encode() + data + solution)


class WorldStore:
    """One SQLite file, which parallel runs may share."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._connections: dict[int, sqlite3.Connection] = {}  # by process: none may cross a fork
        self._lock = threading.Lock()

    def _execute(self, query: str, *values: object) -> Any:
        if self._folder is None:
            return None
        with self._lock, contextlib.suppress(sqlite3.Error):
            if os.getpid() not in self._connections:
                db = sqlite3.connect(
                    self._folder / "worlds.sqlite", timeout=0.5, isolation_level=None, check_same_thread=False
                )
                db.executescript(f"PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; {_SCHEMA}")
                self._connections[os.getpid()] = db
            return self._connections[os.getpid()].execute(query, values).fetchone()
        return None

    def get(self, name: str, tier: str) -> Level | None:
        row = self._execute("SELECT digest, data, solution, crc FROM worlds WHERE name = ?", name)
        if row is None or [type(cell) for cell in row] != [str, bytes, bytes, int]:
            return None
        digest, data, solution, crc = row
        if crc != _checksum(name, digest, data, solution):
            return None
        actions = tuple(np.frombuffer(solution, "<u2").tolist())
        return Level(np.frombuffer(zlib.decompress(data), np.uint8).copy(), digest, tier, actions)

    def put(self, name: str, level: Level) -> None:
        if level.solution is None:
            return
        data, solution = zlib.compress(level.data.tobytes(), 1), np.array(level.solution, "<u2").tobytes()
        crc = _checksum(name, level.digest, data, solution)
        self._execute("REPLACE INTO worlds VALUES (?, ?, ?, ?, ?)", name, level.digest, data, solution, crc)
