"""A test: a name, some worlds and env options. It is one type, from the command line to the report."""

import sys
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field

from f3_agents.storage.base import Record
from f3_envs.worlds.sets import WorldSet

# With the shifts, these are the rows of a profile. A suite's own `worlds` are `extra`, or `tuning` if it has no test.
TRAINED, UNSEEN, TUNING, EXTRA, STICKY = "trained", "unseen", "tuning", "extra", "sticky"
# These are details for a report. Such a test is named after its `group` and `pass` in episodes.csv.
VALIDATION, AUTHORED = "validation/clean", ("authored/clean", "authored/sticky")
_Name = Annotated[str, AfterValidator(sys.intern)]  # so that many runs hold one copy of it


def wiped_name(name: str) -> str:
    """Of the test that plays the same campaigns as this one, with the policy's memory wiped between levels."""
    return f"shift:{name}/wiped"


class Test(Record):
    __test__ = False  # or pytest collects it

    name: str
    worlds: list[_Name] = Field(default_factory=list)
    levels: dict[str, str] = Field(default_factory=dict)  # the text of the worlds from files
    env_args: dict[str, Any] = Field(default_factory=dict)  # over the policy's own
    episodes: int = 1  # on each world
    seed: int = 0
    stream: str = ""  # tests with the same seed and stream give a world the same chance events
    batch: int = 0  # episodes that are played and saved together, or 0 for all
    wiped: bool = False  # whether the policy forgets each level of a campaign
    paired: bool = False  # whether it changes only options, and plays the worlds of `unseen`
    curve: tuple[str, str, Any] | None = None  # the curve that it is a point of: name, option and value
    detail: bool = False  # whether it is no row of the profile

    # What scoring found.
    left_out: int = 0  # worlds that the solver did not prove under its options
    time_limit: int = 0  # of a Gymnasium env under its options, or 0 if that was not recorded
    inert: bool = False  # its options changed no step of the policy's episodes
    deterministic: bool = False  # repeated episodes went the same, so each world was played once

    @classmethod
    def on(cls, name: str, worlds: WorldSet, **fields: Any) -> Self:
        return cls(name=name, stream=name, **fields).moved_to(worlds)

    def moved_to(self, worlds: WorldSet) -> Self:
        return self.replace(worlds=list(worlds.names), levels=worlds.file_texts())

    @property
    def content(self) -> tuple[dict[str, Any], list[str]]:
        """A level from a file is known by its text, wherever the file is."""
        return self.env_args, [self.levels.get(name, name) for name in self.worlds]

    @property
    def definition(self) -> tuple[Any, ...]:
        """All that decides which episodes it plays."""
        return *self.content, self.episodes, self.seed, self.stream, self.wiped

    @property
    def family(self) -> str:
        """The name that the user gave it, which all the points of a curve share."""
        return self.curve[0] if self.curve else self.name

    @property
    def campaign(self) -> int:
        """Its number of levels, or 0 if it plays single episodes."""
        return int(self.env_args.get("campaign") or 0)
