"""A run's scores: its tests, each with its episodes. They are a file in the run's folder, or part of an archive."""

import collections
import contextlib
import gzip
import json
import lzma
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from pydantic import Field, SkipValidation
from pydantic_core import from_json

from f3_agents.storage.base import Record
from f3_agents.storage.episodes import Episodes
from f3_agents.storage.files import append_line, check_format, write_atomically
from f3_agents.storage.folder import JOURNAL_FILE, SCORES_FILE, read_result
from f3_agents.storage.migrations.runs import current_result
from f3_agents.storage.migrations.scores import current_scores
from f3_agents.storage.records import GameFacts, Result
from f3_agents.storage.tests import TUNING, UNSEEN, Test
from f3_envs.arrays import Array
from f3_envs.errors import Damaged, F3Error

SCORES_FORMAT = ARCHIVE_FORMAT = 2
ARCHIVE_SUFFIX = ".runs.json.xz"
_CUT_OFF = (OSError, EOFError, zlib.error, lzma.LZMAError)


class Scoring(Record):
    """What a suite or a command asked for, beside the game's standard tests."""

    test: bool = True  # whether test and authored worlds are played
    episodes: int = 3  # on each world of `unseen`
    worlds: list[str] = Field(default_factory=list)  # of the test `extra` or `tuning`
    levels: dict[str, str] = Field(default_factory=dict)  # the text of those from files
    sampled_from: list[str] | str | None = None  # the pool from which each seed draws its training worlds
    shifts: dict[str, Test] = Field(default_factory=dict)  # the user's own
    sweep: str | None = None  # the sweep that this run is one setting of

    @property
    def main(self) -> str:
        """The test that stands for new worlds."""
        return UNSEEN if self.test else TUNING

    def fixed(self) -> dict[str, Any]:
        """What cannot be added to later."""
        return self.model_dump(exclude={"shifts", "sweep"})


class FailureRule(Record):
    """What counts as a failed episode."""

    kind: Literal["incomplete", "early", "late", "below"]
    value: float = 0  # a return, or the env's usual time limit
    reason: str = ""  # where the suite chose the rule

    def failed(self, episodes: Episodes, time_limit: int = 0) -> Array:
        ended_early = episodes["steps"] < (time_limit or self.value)
        return {
            "incomplete": ~episodes["completed"],
            "early": ended_early,
            "late": ~ended_early,
            "below": episodes["return"] < self.value,
        }[self.kind]

    def in_words(self, return_name: str) -> str:
        rule = {
            "incomplete": "it is not completed",
            "early": f"it ends before the time limit of {self.value:,.0f} steps",
            "late": f"it reaches the time limit of {self.value:,.0f} steps",
            "below": f"its {return_name} is below {self.value:,g}",
        }[self.kind]
        chosen = f" This rule was chosen because {self.reason}, and --fail-below sets another."
        return f"An episode fails if {rule}.{chosen * bool(self.reason)}"


class Scores(Record):
    """By default, those of a run that has played no test."""

    label: str  # the agent's name in reports
    scoring: Scoring = Scoring()
    weights_sha256: str  # of the policy that played
    code: str | None = None  # a digest of the agent's source and of the libraries' versions
    commit: str | None = None  # the project's, if it ran from a checkout
    play: str | None = None  # a digest of some episodes of an imported function, whose weights we do not hold
    cpu_seconds: float = 0.0
    env_args: dict[str, Any] = Field(default_factory=dict)  # those that make the task, as it was judged
    aids: list[str] = Field(default_factory=list)  # that the policy took as it played
    game: GameFacts | None = None  # of a Gymnasium env, as it was scored
    failure: FailureRule | None = None
    tests: dict[str, Test] = Field(default_factory=dict)
    episodes: SkipValidation[Mapping[str, Any]] = Field(default_factory=dict)  # `Episodes` by test

    def table(self, name: str) -> Episodes:
        """A test's episodes, with their seeds."""
        episodes: Episodes = self.episodes[name]
        return episodes.with_seeds(self.tests[name].seed, self.tests[name].stream)

    def with_few_actions(self) -> Self:
        return self.replace(episodes={name: own.with_few_actions() for name, own in self.episodes.items()})

    def to_dict(self) -> dict[str, Any]:
        columns = {name: self.table(name).to_columns() for name in self.tests}
        fields = self.model_dump(mode="json", exclude={"episodes"})
        return {"format": SCORES_FORMAT, **fields, "episodes": columns}

    @classmethod
    def from_dict(cls, saved: dict[str, Any], result: Result, source: Path) -> Self:
        check_format(source, saved.get("format"), SCORES_FORMAT)
        data = {key: value for key, value in current_scores(saved, result).items() if key != "format"}
        episodes = {name: Episodes.from_columns(data["episodes"][name]) for name in data["tests"]}
        return cls.read(data | {"episodes": episodes}, source)


def _packed(data: Mapping[str, Any]) -> bytes:
    return json.dumps(data, separators=(",", ":"), allow_nan=False).encode()


def _parsed(text: bytes) -> Any:
    """pydantic's parser is twice as fast, but refuses the lone surrogates of a file name that is not UTF-8."""
    return json.loads(text) if b"\\ud" in text else from_json(text)


@contextlib.contextmanager
def _reading(path: Path, remedy: str) -> Iterator[None]:
    try:
        yield
    except F3Error:
        raise
    except (*_CUT_OFF, ValueError, TypeError, LookupError, AttributeError) as error:
        raise Damaged(f"{path} is damaged or cut off ({error}). {remedy}") from None


def save_scores(folder: Path, scores: Scores) -> None:
    write_atomically(folder / SCORES_FILE, gzip.compress(_packed(scores.to_dict()), 6, mtime=0))


def load_scores(folder: Path, result: Result | None = None) -> Scores | None:
    """None for a run that has not been scored. Its `result` is read, unless it is given."""
    if not (path := folder / SCORES_FILE).exists():
        return None
    with _reading(path, "Delete it, and `f3 score` or `f3 bench` scores the run again."):
        saved = _parsed(gzip.decompress(path.read_bytes()))
        return Scores.from_dict(saved, result or read_result(folder), path)


class Batch(NamedTuple):
    episodes: Episodes
    inert: bool  # whether the test's options have changed no step so far
    aids: list[str]


class Journal:
    """The episodes of a scoring that is under way, a line for each batch, so that an error or a kill loses none.

    A key stands for a test, a policy and its code. Lines with any other key are passed over.
    """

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
        append_line(self._path, [key, number, columns, *batch[1:]])

    def clear(self) -> None:
        self.batches.clear()
        self._path.unlink(missing_ok=True)


def write_archive(path: Path, runs: Mapping[str, tuple[Result, Scores]]) -> None:
    """Many scored runs in one small file, without their policies. `runs` are by their folders, from the archive's."""
    listed = []
    for folder, (result, scores) in sorted(runs.items()):
        saved = scores.with_few_actions().to_dict()
        for columns in saved["episodes"].values():
            del columns["seed"]  # the seeds alone would be most of the file
        listed.append({"folder": folder, "result": result.to_dict(), "scores": saved})
    write_atomically(path, lzma.compress(_packed({"format": ARCHIVE_FORMAT, "runs": listed})))


def read_archive(path: Path) -> Iterator[tuple[str, Result, Scores]]:
    with _reading(path, "Get it again from where it came."):
        data = _parsed(lzma.decompress(path.read_bytes()))
        check_format(path, data.get("format"), ARCHIVE_FORMAT)
        for run in data["runs"]:
            result = Result.read(run["result"], path, current_result)
            yield run["folder"], result, Scores.from_dict(run["scores"], result, path)
