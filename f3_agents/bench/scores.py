"""The file that keeps the episodes that a run's selected policy was scored on."""

import collections
import gzip
import json
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import pydantic

from f3_agents.contract.evaluation.episodes import Episode
from f3_agents.contract.evaluation.shifts import ShiftSpec
from f3_agents.contract.storage.files import check_format, write_atomically
from f3_agents.contract.storage.records import Record
from f3_envs.errors import Damaged, F3Error

SCORES_FILE, SCORES_FORMAT = "scores.json.gz", 1
SHIFT_GROUP = "shift:"  # and the shift's name


class Scoring(Record):
    """How a suite scores its runs."""

    test: bool  # whether test and authored worlds are played
    episodes: int  # on each world, in each pass
    worlds: list[str]  # the group `extra`
    levels: dict[str, str]  # the text of those from files
    sampled_from: list[str] | str | None = (
        None  # tells a report that seeds with other training worlds belong together
    )
    shifts: dict[str, ShiftSpec] = pydantic.Field(default_factory=dict)  # the user's own, beside the game's

    def without_shifts(self) -> dict[str, Any]:
        """What cannot be added to later."""
        return {key: value for key, value in self.to_dict().items() if key != "shifts"}


class PlayedShift(ShiftSpec):
    left_out: int = 0  # worlds that the solver did not prove under its options
    trained_on: bool = False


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
    # By group and pass.
    episodes: Annotated[Mapping[tuple[str, str], Sequence[Episode]], pydantic.SkipValidation]
    replays: list[Replay]
    cpu_seconds: float
    shifts: dict[str, PlayedShift] | None = None  # version 0.1 played none
    twins_marked: bool = False  # version 0.1 called them unseen

    def rows(self) -> Iterator[dict[str, Any]]:
        for (group, name), played in self.episodes.items():
            for episode in played:
                row = {"group": group, "pass": name, **episode.to_dict()}
                yield {
                    key: round(value, 6) if isinstance(value, float) else value for key, value in row.items()
                }


def episodes_by_part(rows: Iterable[Mapping[str, Any]]) -> dict[tuple[str, str], list[Episode]]:
    episodes = collections.defaultdict(list)
    for row in rows:
        episodes[row["group"], row["pass"]].append(Episode.from_dict(row))
    return dict(episodes)


def save_scores(folder: Path, scores: Scores) -> None:
    data = scores.replace(episodes={}).to_dict() | {"episodes": list(scores.rows())}
    text = json.dumps(data, separators=(",", ":"), allow_nan=False)
    write_atomically(folder / SCORES_FILE, gzip.compress(text.encode(), mtime=0))


def load_scores(folder: Path) -> Scores | None:
    """None for a run that has not been scored."""
    path = folder / SCORES_FILE
    if not path.exists():
        return None
    try:
        data = dict(json.loads(gzip.decompress(path.read_bytes())))
        check_format(path, data.get("format"), SCORES_FORMAT)
        episodes = episodes_by_part(data["episodes"])
    except F3Error:
        raise
    except (OSError, EOFError, ValueError, TypeError, KeyError, zlib.error) as error:
        raise Damaged(
            f"{path} is damaged or cut off ({error}). Delete it, and `f3 score` or `f3 bench` scores the run again."
        ) from None
    return Scores.read(data | {"episodes": episodes}, path)
