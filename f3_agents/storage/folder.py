"""A run's folder: its lock, checkpoint, curve and result."""

import contextlib
import csv
import errno
import hashlib
import io
import logging
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Self

from f3_agents.agents.defaults import revealed
from f3_agents.agents.interface import Tree
from f3_agents.storage.files import DRAFTS, json_bytes, load_tree, read_json, save_tree, write_atomically
from f3_agents.storage.migrations.runs import current_checkpoint, current_result
from f3_agents.storage.policyfile import POLICY_FILE, TrainedPolicy, read_recipe
from f3_agents.storage.records import CurveRow, Identity, PlanWorlds, Result
from f3_envs.errors import F3Error
from f3_envs.registry import GAMES
from f3_envs.sources import file_named_in, is_users, module_file
from f3_envs.worlds.names import SPLITS

RESULT_FILE, CURVE_FILE, CHECKPOINT_FILE = "result.json", "curve.csv", "checkpoint.safetensors"
SCORES_FILE, JOURNAL_FILE = "scores.json.gz", "scores.unfinished.jsonl"
SOURCE_FOLDER, LOCK_FILE = "source", ".lock"
RESULT_FORMAT = CHECKPOINT_FORMAT = 2
_LOG = logging.getLogger(__name__)


def folder_name(text: str) -> str:
    """Names that differ get folders that differ, even on a file system that ignores case."""
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,59}", text):
        return text
    readable = re.sub(r"[^A-Za-z0-9]+", "-", text)[:40].strip("-") or "x"
    return f"{readable}-{hashlib.sha256(text.encode()).hexdigest()[:6]}"


def env_folder(env_id: str) -> str:
    return env_id.removeprefix("F3/") if env_id in GAMES else folder_name(env_id)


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


def _comparable(run: Identity, other: Identity) -> dict[str, Any]:
    """The number of processes that step an env changes no result."""
    return {key: getattr(run, key) for key in Identity.model_fields if key != "chosen_settings"} | {
        "worlds": worlds_by_content(run.worlds),
        "settings": revealed(run.settings, other.settings.values()),
        "env_args": {key: value for key, value in run.env_args.items() if key != "threads"},
    }


def read_result(folder: Path) -> Result:
    return Result.read(read_json(folder / RESULT_FILE, RESULT_FORMAT), folder / RESULT_FILE, current_result)


class Checkpoint(NamedTuple):
    identity: Identity
    behaviour: list[float] | None  # of a user's game
    state: Tree | None  # None before the first boundary, and once the run is finished


def read_checkpoint(folder: Path) -> Checkpoint:
    _, tree = load_tree(folder / CHECKPOINT_FILE, "checkpoint", CHECKPOINT_FORMAT)
    identity = Identity.read(tree["identity"], folder / CHECKPOINT_FILE)
    return Checkpoint(identity, tree.get("behaviour"), tree["state"] and current_checkpoint(tree["state"]))


def recorded_identity(folder: Path) -> Identity | None:
    """Of the run that a folder holds, finished or not."""
    if (folder / RESULT_FILE).exists():
        return read_result(folder)
    return read_checkpoint(folder).identity if (folder / CHECKPOINT_FILE).exists() else None


def _file_of(target: object) -> Path | None:
    if not isinstance(target, str):
        return None
    file = file_named_in(target) or module_file(target.removeprefix("gym:").rpartition(":")[0])
    return file.expanduser().resolve() if file and is_users(file.resolve()) else None


class RunFolder:
    def __init__(self, path: Path, identity: Identity, behaviour: list[float] | None = None) -> None:
        self.path, self._identity, self._behaviour = path, identity, behaviour

    @contextlib.contextmanager
    def locked(self, wait: bool = False) -> Iterator[Self]:
        """The operating system holds the lock, so a process that dies lets go of it."""
        import filelock  # which is slow to import, and only a command that writes needs

        # Never a soft lock, whose marker would outlive a kill.
        lock = filelock.FileLock(self.path / LOCK_FILE, timeout=-1 if wait else 0, fallback_to_soft=False)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
            for draft in self.path.glob(DRAFTS):  # which a kill has left
                draft.unlink(missing_ok=True)
        except filelock.Timeout:
            raise F3Error(
                f"Another process is working in {self.path}. Wait for it, or use another folder."
            ) from None
        except OSError as error:
            if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
                raise F3Error(f"Cannot use {self.path} as a run's folder: {error.strerror}.") from None
            _LOG.warning("%s cannot be locked, so do not start a second run in it.", self.path)
        try:
            yield self
        finally:
            lock.release()

    def _require_same(self, saved: Identity) -> None:
        if changed := differences(_comparable(saved, self._identity), _comparable(self._identity, saved)):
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
            write_atomically(self.path / RESULT_FILE, json_bytes(result.to_dict()))
        return result

    def load_checkpoint(self, *more_files: str) -> Tree | None:
        """The state to resume from. This refuses a folder that holds another run, or a user's files of our names."""
        if not (self.path / CHECKPOINT_FILE).exists():
            ours = (CURVE_FILE, POLICY_FILE, SCORES_FILE, JOURNAL_FILE, *more_files)
            if taken := [name for name in ours if (self.path / name).exists()]:
                raise F3Error(
                    f"{self.path} holds no run of F3 Suite, and already has {', '.join(taken)}, which a run would "
                    "replace. Use another folder."
                )
            return None
        identity, _, state = read_checkpoint(self.path)
        self._require_same(identity)
        return state

    def save_checkpoint(self, state: Tree | None) -> None:
        tree = {"identity": self._identity.to_dict(), "behaviour": self._behaviour, "state": state}
        save_tree(self.path / CHECKPOINT_FILE, "checkpoint", CHECKPOINT_FORMAT, tree)

    def keep_sources(self, named: Iterable[object]) -> None:
        """Copy the files that the user named as `FILE.py:NAME` or `module:NAME`, and nothing that these import.

        The copies are for a person to read, or to name with --agent or --env. Nothing imports them unasked.
        """
        files: dict[str, Path] = {}
        for file in dict.fromkeys(filter(None, map(_file_of, named))):
            files[f"{file.parent.name}/{file.name}" if file.name in files else file.name] = file
        home = self.path / SOURCE_FOLDER
        for name, file in files.items():
            if not (home / name).exists():
                write_atomically(home / name, file.read_bytes())

    def save_curve(self, rows: Sequence[CurveRow]) -> None:
        text, columns = io.StringIO(), list(dict.fromkeys(key for row in rows for key in row))
        writer = csv.DictWriter(text, columns, lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        try:
            write_atomically(self.path / CURVE_FILE, text.getvalue().encode())
        except F3Error as error:  # on Windows, a spreadsheet locks a file that it has open
            if not isinstance(error.__context__, PermissionError):
                raise
            _LOG.warning("%s is not up to date: close the program that has it open.", self.path / CURVE_FILE)

    def finish(self, policy: TrainedPolicy, result: Result) -> None:
        """The result marks the run as finished; only then can the checkpoint drop its bulk."""
        policy.save(self.path / POLICY_FILE)
        write_atomically(self.path / RESULT_FILE, json_bytes(result.to_dict()))
        self.save_checkpoint(None)
