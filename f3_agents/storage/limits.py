"""What `f3 limits` found. It is kept in the run's folder, with the pictures of the worst episodes."""

from pathlib import Path

from pydantic import Field

from f3_agents.storage.base import Record
from f3_agents.storage.files import read_json
from f3_agents.storage.scores import FailureRule

LIMITS_FORMAT = 1
LIMITS_FOLDER, LIMITS_FILE = "limits", "limits.json"
GIFS = ("worst-1.gif", "worst-2.gif", "worst-3.gif")


class Point(Record):
    """The episodes that were played at one setting. A parameter that `values` lacks was at its nominal value."""

    values: dict[str, int | float]
    episodes: int
    failures: int
    mean_return: float

    @property
    def rate(self) -> float:
        return self.failures / self.episodes


class Limit(Record):
    name: str
    nominal: int | float
    low: int | float | None  # None unless the policy was shown to hold at the nominal value
    high: int | float | None
    searched: tuple[int | float, int | float]
    points: list[Point]  # of the search and of its confirmation


class Replay(Record):
    values: dict[str, int | float]
    steps: int
    total_reward: float
    command: list[str]  # the arguments of `f3`
    gif: str | None = None


class Limits(Record):
    format: int
    agent: str
    env: str
    weights_sha256: str
    return_name: str = "return"  # as in `GameFacts`
    failure: FailureRule
    max_failures: float
    nominal: Point
    limits: list[Limit] = Field(min_length=1)
    together: list[Point]  # random settings within all the limits
    worst: Point | None  # the worst of those, played again on fresh seeds
    map: list[Point]  # random settings of the first two parameters, over all that was searched
    replays: list[Replay]
    not_drawn: str  # why the replays have no pictures
    episodes: int


def load_limits(run: Path, weights_sha256: str) -> tuple[Limits, dict[str, bytes]] | None:
    """With their GIFs by name. None unless the limits of this policy have been searched."""
    if not (path := run / LIMITS_FOLDER / LIMITS_FILE).exists():
        return None
    limits = Limits.read(read_json(path, LIMITS_FORMAT), path)
    gifs = {name: file.read_bytes() for name in GIFS if (file := path.with_name(name)).is_file()}
    return (limits, gifs) if limits.weights_sha256 == weights_sha256 else None
