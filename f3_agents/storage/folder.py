"""A run's folder: its lock, checkpoint, curve and result."""

import contextlib
import csv
import errno
import io
import logging
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import filelock

from f3_agents.agents.interface import Tree
from f3_agents.storage.bundle import Bundle
from f3_agents.storage.files import load_tree, read_json, save_tree, write_json, write_table
from f3_agents.storage.policyfile import POLICY_FILE, TrainedPolicy, read_recipe
from f3_agents.storage.records import CurveRow, Identity, PlanWorlds, Result
from f3_envs.errors import F3Error
from f3_envs.worlds.names import SPLITS

RESULT_FILE, CURVE_FILE, CHECKPOINT_FILE = "result.json", "curve.csv", "checkpoint.safetensors"
SOURCE_FOLDER, LOCK_FILE = "source", ".lock"
RESULT_FORMAT = CHECKPOINT_FORMAT = 1


def differences(saved: Mapping[str, Any], wanted: Mapping[str, Any], prefix: str = "") -> list[str]:
    """Where two descriptions of a run differ, in words."""
    found = []
    for key in dict.fromkeys([*wanted, *saved]):
        old, new = saved.get(key), wanted.get(key)
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            found += differences(old, new, f"{prefix}{key}.")
        elif old != new and key.endswith("_source_sha256"):
            found.append(f"the {key.partition('_')[0]}'s source has changed")
        elif old != new:
            found.append(f"{prefix}{key} was {old!r:.80} and is now {new!r:.80}")
    return found


def worlds_by_content(worlds: PlanWorlds) -> dict[str, list[str]]:
    """A saved plan's splits, with each level from a file named by its text, so that moving the file is no change."""
    names = {name: f"level {zlib.crc32(text.encode()):08x}" for name, text in worlds.levels.items()}
    return {split: [names.get(name, name) for name in getattr(worlds, split)] for split in SPLITS}


def _comparable(run: Identity) -> dict[str, Any]:
    keys = [key for key in Identity.model_fields if key != "chosen_settings"]
    return {key: getattr(run, key) for key in keys} | {"worlds": worlds_by_content(run.worlds)}


def read_result(folder: Path) -> Result:
    return Result.read(read_json(folder / RESULT_FILE, RESULT_FORMAT), folder / RESULT_FILE)


def _read_checkpoint(folder: Path) -> tuple[Identity, Tree | None]:
    _, tree = load_tree(folder / CHECKPOINT_FILE, "checkpoint", CHECKPOINT_FORMAT)
    return Identity.read(tree["identity"], folder / CHECKPOINT_FILE), tree["state"]


def recorded_identity(folder: Path) -> Identity | None:
    """Of the run that a folder holds, finished or not."""
    if (folder / RESULT_FILE).exists():
        return read_result(folder)
    return _read_checkpoint(folder)[0] if (folder / CHECKPOINT_FILE).exists() else None


class RunFolder:
    def __init__(self, path: Path, identity: Identity) -> None:
        self.path, self._identity = path, identity

    @contextlib.contextmanager
    def locked(self, wait: bool = False) -> Iterator[Self]:
        """The operating system holds the lock, so a process that dies lets go of it."""
        # Never a soft lock, whose marker would outlive a kill.
        lock = filelock.FileLock(self.path / LOCK_FILE, timeout=-1 if wait else 0, fallback_to_soft=False)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise F3Error(
                f"Another process is training in {self.path}. Wait for it, or use another folder."
            ) from None
        except OSError as error:
            if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
                raise F3Error(f"Cannot use {self.path} as a run's folder: {error.strerror}.") from None
            logging.getLogger(__name__).warning("%s cannot be locked. Start no second run in it.", self.path)
        try:
            yield self
        finally:
            lock.release()

    def _require_same(self, saved: Identity) -> None:
        if changed := differences(_comparable(saved), _comparable(self._identity)):
            raise F3Error(
                f"{self.path} holds another run: {'; '.join(changed)}. "
                "Use another folder, or delete this one to start again."
            )

    def finished(self) -> Result | None:
        if not (self.path / RESULT_FILE).exists():
            return None
        result = read_result(self.path)
        self._require_same(result)
        if (self.path / POLICY_FILE).exists():
            read_recipe(self.path)  # checks that it is whole
        return result

    def labelled(self, result: Result, label: str | None) -> Result:
        """A finished run under another name."""
        if label not in (None, result.label):
            result = result.replace(label=label)
            write_json(self.path / RESULT_FILE, result.to_dict())
        return result

    def keep_sources(self, bundle: Bundle) -> None:
        """For a person to read, or to name with --agent or --env. Nothing imports them unasked."""
        if not (self.path / SOURCE_FOLDER).exists():
            bundle.write(self.path / SOURCE_FOLDER)

    def load_checkpoint(self) -> Tree | None:
        if not (self.path / CHECKPOINT_FILE).exists():
            if (self.path / POLICY_FILE).exists():
                raise F3Error(f"{self.path} already holds a {POLICY_FILE}. Use another folder.")
            return None
        identity, state = _read_checkpoint(self.path)
        self._require_same(identity)
        return state

    def save_checkpoint(self, state: Tree | None) -> None:
        tree = {"identity": self._identity.to_dict(), "state": state}
        save_tree(self.path / CHECKPOINT_FILE, "checkpoint", CHECKPOINT_FORMAT, tree)

    def save_curve(self, rows: Sequence[CurveRow]) -> None:
        text = io.StringIO()
        writer = csv.DictWriter(
            text, list(dict.fromkeys(key for row in rows for key in row)), lineterminator="\n"
        )
        writer.writeheader()
        writer.writerows(rows)
        write_table(self.path / CURVE_FILE, [text.getvalue()])

    def finish(self, policy: TrainedPolicy, result: Result) -> None:
        """The result marks the run as finished; only then can the checkpoint drop its bulk."""
        policy.save(self.path / POLICY_FILE)
        write_json(self.path / RESULT_FILE, result.to_dict())
        self.save_checkpoint(None)
