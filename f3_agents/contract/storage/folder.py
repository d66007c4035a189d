"""A run's folder: its lock, checkpoint, curve and result."""

import contextlib
import csv
import io
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import filelock

from f3_agents.contract.agents.interface import Tree
from f3_agents.contract.storage.files import load_tree, read_json, save_tree, write_atomically, write_json
from f3_agents.contract.storage.policyfile import POLICY_FILE, TrainedPolicy
from f3_agents.contract.training.selection import PASSES, Boundary
from f3_envs.errors import F3Error
from f3_envs.worlds.names import SPLITS

RESULT_FILE, CURVE_FILE, CHECKPOINT_FILE = "result.json", "curve.csv", "checkpoint.safetensors"
RESULT_FORMAT = CHECKPOINT_FORMAT = 1


def differences(saved: Mapping[str, Any], wanted: Mapping[str, Any], prefix: str = "") -> list[str]:
    """Where two descriptions of a run differ, in words."""
    found = []
    for key in dict.fromkeys([*wanted, *saved]):
        old, new = saved.get(key), wanted.get(key)
        if isinstance(old, Mapping) and isinstance(new, Mapping):
            found += differences(old, new, f"{prefix}{key}.")
        elif old != new and key == "agent_source_sha256":
            found.append("the agent's source has changed")
        elif old != new:
            found.append(f"{prefix}{key} was {old!r:.80} and is now {new!r:.80}")
    return found


def worlds_by_content(worlds: Mapping[str, Any]) -> dict[str, list[str]]:
    """A saved plan's splits, with each level from a file named by its text, so that moving the file is no change."""
    names = {name: f"level {zlib.crc32(text.encode()):08x}" for name, text in worlds["levels"].items()}
    return {split: [names.get(name, name) for name in worlds[split]] for split in SPLITS}


def curve_row(boundary: Boundary) -> dict[str, Any]:
    scores = {
        f"{name}_{key}": boundary.validation[name][key]
        for name in PASSES
        for key in ("completion", "progress", "rhae")
    }
    training = {f"train_{key}": value for key, value in boundary.training.items()}
    head = {"boundary": boundary.index, "steps": boundary.steps}
    return head | training | scores | {"weights_sha256": boundary.weights_sha256}


class RunFolder:
    """`identity` is all that decides a run's outcome. A folder only ever holds one."""

    def __init__(self, path: Path, identity: dict[str, Any]) -> None:
        self.path, self._identity = path, identity

    @contextlib.contextmanager
    def locked(self) -> Iterator[Self]:
        """The operating system holds the lock, so a process that dies lets go of it."""
        lock = filelock.FileLock(self.path / ".lock", timeout=0)
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout:
            raise F3Error(
                f"Another process is training in {self.path}. Wait for it, or use another folder."
            ) from None
        except OSError as error:
            raise F3Error(f"Cannot use {self.path} as a run's folder: {error.strerror}.") from None
        try:
            yield self
        finally:
            lock.release()

    def _require_same(self, saved: Mapping[str, Any]) -> None:
        old, new = ({key: run.get(key) for key in self._identity} for run in (saved, self._identity))
        for run in (old, new):
            run["worlds"] = run["worlds"] and worlds_by_content(run["worlds"])
        if changed := differences(old, new):
            raise F3Error(
                f"{self.path} holds another run: {'; '.join(changed)}. "
                "Use another folder, or delete this one to start again."
            )

    def finished(self) -> dict[str, Any] | None:
        if not (self.path / RESULT_FILE).exists():
            return None
        result = read_json(self.path / RESULT_FILE, RESULT_FORMAT)
        self._require_same(result)
        return result

    def load_checkpoint(self) -> Tree | None:
        if not (self.path / CHECKPOINT_FILE).exists():
            if (self.path / POLICY_FILE).exists():
                raise F3Error(f"{self.path} already holds a {POLICY_FILE}. Use another folder.")
            return None
        _, tree = load_tree(self.path / CHECKPOINT_FILE, "checkpoint", CHECKPOINT_FORMAT)
        self._require_same(tree["identity"])
        state: Tree | None = tree["state"]
        return state

    def save_checkpoint(self, state: Tree | None) -> None:
        tree = {"identity": self._identity, "state": state}
        save_tree(self.path / CHECKPOINT_FILE, "checkpoint", CHECKPOINT_FORMAT, tree)

    def save_curve(self, boundaries: Sequence[Boundary]) -> None:
        rows, text = [curve_row(boundary) for boundary in boundaries], io.StringIO()
        writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        write_atomically(self.path / CURVE_FILE, text.getvalue().encode())

    def finish(self, policy: TrainedPolicy, result: dict[str, Any]) -> None:
        """The result marks the run as finished; only then can the checkpoint drop its bulk."""
        policy.save(self.path / POLICY_FILE)
        write_json(self.path / RESULT_FILE, result)
        self.save_checkpoint(None)
