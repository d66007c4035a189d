"""Playing a run's selected policy for the report, and the file that keeps the episodes."""

import contextlib
import gzip
import json
import subprocess
import time
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from f3_agents.contract.evaluation.evaluate import Subject, make_subject, training_sample
from f3_agents.contract.storage.files import check_format, write_atomically
from f3_agents.contract.storage.policyfile import TrainedPolicy
from f3_agents.contract.training.selection import PASSES
from f3_envs.errors import F3Error
from f3_envs.worlds.sets import WorldSet

SCORES_FILE, SCORES_FORMAT = "scores.json.gz", 1


def _commit() -> str | None:
    """Of the project's own checkout, if it runs from one."""
    root = Path(__file__).parents[2]
    if (root / ".git").exists():
        with contextlib.suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "-C", str(root), "describe", "--always", "--abbrev=12", "--dirty"]
            return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    return None


def _replays(subject: Subject, worlds: WorldSet, seed: int, stream: str) -> list[dict[str, Any]]:
    """The first episode on each tier's first world: chosen by place, not by how it went."""
    firsts = [worlds[ranges[0][0]] for ranges in worlds.by_tier().values()]
    chosen = WorldSet(subject.game, [world.name for world in firsts], worlds.file_texts())
    episodes = subject.play(chosen, 1, seed, stream, record=True, sticky=0.0)
    keys = ("world", "tier", "seed", "completed", "actions")
    return [{key: getattr(episode, key) for key in keys} for episode in episodes]


def score(policy: TrainedPolicy, label: str, seed: int, scoring: Mapping[str, Any]) -> dict[str, Any]:
    start, subject = time.process_time(), make_subject(policy)
    game, plan = subject.game, subject.plan()
    groups = {
        "train": training_sample(game, plan),
        "validation": plan.worlds(game, "validation"),
        "extra": WorldSet(game, scoring["worlds"], scoring["levels"]),
    }
    if scoring["test"]:
        groups |= {"test": plan.worlds(game, "test"), "authored": WorldSet(game, game.authored_names)}
    rows = []
    for group, worlds in groups.items():
        # A large training sample serves only for a mean, which more worlds sharpen and more episodes hardly do.
        count = 1 if group == "train" and len(worlds) >= 100 else scoring["episodes"]
        for name, sticky in PASSES.items():
            played = subject.play(worlds, count, seed, f"{group}/{name}", sticky=sticky)
            rows += [{"group": group, "pass": name, **episode.to_dict()} for episode in played]
    shown = next(group for group in ("test", "extra", "validation", "train") if len(groups.get(group, ())))
    return {
        "format": SCORES_FORMAT,
        "label": label,
        "scoring": dict(scoring),
        "weights_sha256": policy.weights_sha256,
        "commit": _commit(),
        "episodes": [{k: round(v, 6) if isinstance(v, float) else v for k, v in row.items()} for row in rows],
        "replays": _replays(subject, groups[shown], seed, f"{shown}/clean"),
        "cpu_seconds": round(time.process_time() - start, 2),
    }


def save_scores(folder: Path, scores: Mapping[str, Any]) -> None:
    text = json.dumps(scores, separators=(",", ":"), allow_nan=False)
    write_atomically(folder / SCORES_FILE, gzip.compress(text.encode(), mtime=0))


def load_scores(folder: Path) -> dict[str, Any] | None:
    """None for a run that has not been scored."""
    path = folder / SCORES_FILE
    if not path.exists():
        return None
    try:
        scores = dict(json.loads(gzip.decompress(path.read_bytes())))
    except (OSError, EOFError, ValueError, TypeError, zlib.error) as error:
        raise F3Error(
            f"{path} is damaged or cut off ({error}). Delete it, and `f3 bench` scores the run again."
        ) from None
    check_format(path, scores.get("format"), SCORES_FORMAT)
    return scores
