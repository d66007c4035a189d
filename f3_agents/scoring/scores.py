"""The episodes that a run's selected policy was scored on."""

import collections
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any

import pydantic

from f3_agents.evaluation.episodes import Episode
from f3_agents.evaluation.shifts import ShiftSpec
from f3_agents.storage.base import Record
from f3_agents.storage.records import GameFacts

SCORES_FILE, SCORES_FORMAT = "scores.json.gz", 1
SHIFT_GROUP = "shift:"  # and the shift's name
WIPED = "wiped"  # the pass in which a policy plays the same campaigns again, and forgets each level


def stream_of(group: str, kind: str) -> str:
    """What a part's episodes are seeded by."""
    return f"{group}/{'clean' if kind == WIPED else kind}"


class Scoring(Record):
    """How a suite scores its runs."""

    test: bool  # whether test and authored worlds are played
    episodes: int  # on each world, in each pass
    worlds: list[str]  # the group `extra`
    levels: dict[str, str]  # the text of those from files
    sampled_from: list[str] | str | None = None  # the pool from which each seed draws its training worlds
    shifts: dict[str, ShiftSpec] = pydantic.Field(default_factory=dict)  # the user's own, beside the game's
    sweep: str | None = None  # the sweep that this run is one setting of

    @property
    def held_out(self) -> str:
        """The group that stands for new worlds."""
        return "test" if self.test else "extra"

    def fixed(self) -> dict[str, Any]:
        """What cannot be added to later."""
        return {key: value for key, value in self.to_dict().items() if key not in ("shifts", "sweep")}


class PlayedShift(ShiftSpec):
    left_out: int = 0  # worlds that the solver did not prove under its options
    trained_on: bool = False
    inert: bool = False  # it changed no step of the policy's episodes


class Replay(Record):
    """One recorded episode."""

    world: str
    tier: str
    seed: int
    completed: bool
    actions: list[Any]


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
    shifts: dict[str, PlayedShift]
    due: list[str]  # the standard shifts of the release that scored it
    env_args: dict[str, Any]  # those that make the task, as it was judged
    aids: list[str]  # that the policy took as it played
    train_sample: list[str] | None = None  # where it is not the usual one
    game: GameFacts | None = None  # of an outside env, as it was scored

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
