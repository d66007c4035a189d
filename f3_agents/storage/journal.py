"""The episodes of a scoring that is under way, a line for each batch, so that an error or a kill loses none."""

import collections
import contextlib
import json
from pathlib import Path
from typing import NamedTuple

from f3_agents.storage.episodes import Episodes
from f3_agents.storage.folder import JOURNAL_FILE
from f3_envs.errors import F3Error


class Batch(NamedTuple):
    episodes: Episodes
    inert: bool  # whether the test's options have changed no step so far
    aids: list[str]


class Journal:
    """A key stands for a test, a policy and its code. Lines with any other key are passed over."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / JOURNAL_FILE
        self.batches: dict[str, dict[int, Batch]] = collections.defaultdict(dict)
        for line in self._path.read_bytes().splitlines() if self._path.exists() else ():
            with contextlib.suppress(ValueError, TypeError, KeyError):  # a kill may have cut it off
                key, number, columns, inert, aids = json.loads(line)
                self.batches[key][number] = Batch(Episodes.from_columns(columns), inert, aids)

    def add(self, key: str, number: int, batch: Batch) -> None:
        columns = batch.episodes.to_columns()
        self.batches[key][number] = batch._replace(episodes=Episodes.from_columns(columns))
        try:
            with self._path.open("a", encoding="utf-8") as file:
                file.write("\n" + json.dumps([key, number, columns, *batch[1:]], separators=(",", ":")))
        except OSError as error:
            raise F3Error(
                f"Cannot write {self._path}: {error.strerror}. What was saved before is whole."
            ) from None

    def clear(self) -> None:
        self.batches.clear()
        self._path.unlink(missing_ok=True)
