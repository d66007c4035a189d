"""Playing a run's selected policy for the report, and the file that keeps the episodes."""

import collections
import contextlib
import gzip
import json
import subprocess
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import pydantic

from f3_agents.contract.evaluation.episodes import Episode
from f3_agents.contract.evaluation.subject import Subject, make_subject
from f3_agents.contract.storage.files import check_format, write_atomically
from f3_agents.contract.storage.policyfile import TrainedPolicy
from f3_agents.contract.storage.records import PASSES, Record
from f3_envs.errors import Damaged, F3Error
from f3_envs.sources import PROJECT
from f3_envs.worlds.sets import WorldSet

SCORES_FILE, SCORES_FORMAT = "scores.json.gz", 1


class Scoring(Record):
    """How a suite scores its runs."""

    test: bool  # whether test and authored worlds are played
    episodes: int  # on each world, in each pass
    worlds: list[str]  # the group `extra`
    levels: dict[str, str]  # the text of those from files
    sampled_from: list[str] | str | None = (
        None  # tells a report that seeds with other training worlds belong together
    )


class Replay(Record):
    """One recorded episode."""

    world: str
    tier: str
    seed: int
    completed: bool
    actions: list[int]


class Scores(Record):
    format: int
    label: str  # the agent's name in reports
    scoring: Scoring
    weights_sha256: str  # of the policy that played
    commit: str | None  # the project's, if it ran from a checkout
    episodes: Annotated[dict[tuple[str, str], list[Episode]], pydantic.SkipValidation]  # by group and pass
    replays: list[Replay]
    cpu_seconds: float
    twins_marked: bool = False  # version 0.1 called them unseen

    def rows(self) -> Iterator[dict[str, Any]]:
        for (group, name), played in self.episodes.items():
            for episode in played:
                row = {"group": group, "pass": name, **episode.to_dict()}
                yield {
                    key: round(value, 6) if isinstance(value, float) else value for key, value in row.items()
                }


def _commit() -> str | None:
    if (PROJECT / ".git").exists():
        with contextlib.suppress(OSError, subprocess.CalledProcessError):
            command = ["git", "-C", str(PROJECT), "describe", "--always", "--abbrev=12", "--dirty"]
            return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    return None


def _replays(subject: Subject, worlds: WorldSet, seed: int, stream: str) -> list[Replay]:
    """The first episode on each tier's first world: chosen by place, not by how it went."""
    firsts = [worlds[ranges[0][0]] for ranges in worlds.by_tier().values()]
    chosen = WorldSet(subject.game, [world.name for world in firsts], worlds.file_texts())
    episodes = subject.play(chosen, 1, seed, stream, record=True, sticky=0.0)
    return [Replay(**{key: getattr(episode, key) for key in Replay.model_fields}) for episode in episodes]


def score(policy: TrainedPolicy, label: str, seed: int, scoring: Scoring) -> Scores:
    start, subject = time.process_time(), make_subject(policy)
    game, plan = subject.game, subject.plan()
    groups = {
        "train": subject.trained_sample(),
        "validation": plan.worlds(game, "validation"),
        "extra": WorldSet(game, scoring.worlds, scoring.levels),
    }
    if scoring.test:
        groups |= {"test": plan.worlds(game, "test"), "authored": WorldSet(game, game.authored_names)}
    episodes = {}
    for group, worlds in groups.items():
        # A large training sample serves only for a mean, which more worlds sharpen and more episodes hardly do.
        count = 1 if group == "train" and len(worlds) >= 100 else scoring.episodes
        for name, sticky in PASSES.items():
            if played := subject.play(worlds, count, seed, f"{group}/{name}", sticky=sticky):
                episodes[group, name] = played
    shown = next(group for group in ("test", "extra", "validation", "train") if len(groups.get(group, ())))
    return Scores(
        format=SCORES_FORMAT,
        label=label,
        scoring=scoring,
        weights_sha256=policy.weights_sha256,
        commit=_commit(),
        episodes=episodes,
        replays=_replays(subject, groups[shown], seed, f"{shown}/clean"),
        cpu_seconds=round(time.process_time() - start, 2),
        twins_marked=True,
    )


def save_scores(folder: Path, scores: Scores) -> None:
    data = scores.replace(episodes={}).to_dict() | {"episodes": list(scores.rows())}
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    write_atomically(folder / SCORES_FILE, gzip.compress(text.encode(), mtime=0))


def load_scores(folder: Path) -> Scores | None:
    """None for a run that has not been scored."""
    path = folder / SCORES_FILE
    if not path.exists():
        return None
    episodes = collections.defaultdict(list)
    try:
        data = dict(json.loads(gzip.decompress(path.read_bytes())))
        check_format(path, data.get("format"), SCORES_FORMAT)
        for row in data["episodes"]:
            episodes[row["group"], row["pass"]].append(Episode.from_dict(row))
    except F3Error:
        raise
    except (OSError, EOFError, ValueError, TypeError, KeyError, zlib.error) as error:
        raise Damaged(
            f"{path} is damaged or cut off ({error}). Delete it, and `f3 bench` scores the run again."
        ) from None
    return Scores.read(data | {"episodes": dict(episodes)}, path)
