"""What a run saves about itself. docs/formats.md describes the same keys."""

from collections.abc import Iterable
from typing import Any, Self, TypeAlias

import numpy as np
import pydantic
from gymnasium.spaces import Box
from pydantic import Field

from f3_agents.contract.agents.registry import Track
from f3_agents.contract.agents.tracks import track_of
from f3_envs.errors import Damaged
from f3_envs.game import Game, Metric

PASSES = {"clean": 0.0, "sticky": 0.25}  # the chance that the last action repeats

LOG_COLUMN = "log_"  # and the name that was logged

CurveRow: TypeAlias = dict[str, int | float | str | None]


class Record(pydantic.BaseModel):
    """It writes the keys that it was given, so a file from an earlier release reads and writes back whole."""

    model_config = pydantic.ConfigDict(frozen=True, extra="allow", populate_by_name=True)

    @classmethod
    def read(cls, data: object, source: object) -> Self:
        try:
            return cls.model_validate(data)
        except pydantic.ValidationError as error:
            first = error.errors()[0]
            key = ".".join(map(str, first["loc"]))
            fault = f"it lacks {key!r}" if first["type"] == "missing" else f"{key}: {first['msg']}"
            raise Damaged(f"{source} is damaged, or F3 Suite did not write it: {fault}.") from None

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump(mode="json", by_alias=True, exclude_unset=True)

    def replace(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Totals(Record):
    """Counts, and means that are taken within each world first. A mean of nothing is None."""

    worlds: int
    played: int  # episodes
    completed: int  # episodes
    completion: float | None
    progress: float | None
    rhae: float | None  # where references are known
    mean_return: float | None = Field(
        default=None, validation_alias="return", serialization_alias="return"
    )  # version 0.1 kept none

    def of(self, metric: Metric) -> float | None:
        value: float | None = getattr(self, "mean_return" if metric == "return" else metric)
        return value

    def merit(self, metrics: Iterable[Metric]) -> tuple[float, ...]:
        """What selection compares, given a game's `selects_by`."""
        return tuple(self.of(metric) or 0.0 for metric in metrics)


class Validation(Totals):
    """A candidate's totals over both passes."""

    label: str  # "validation", or "training-set evaluation"
    clean: Totals
    sticky: Totals


class TrainingTotals(Record):
    """Means over the training episodes that ended since the last candidate."""

    episodes: int
    mean_return: float | None = Field(validation_alias="return", serialization_alias="return")
    completion: float | None
    progress: float | None


class Candidate(Record):
    """A policy that was frozen at a boundary."""

    index: int  # 0 is the one from before learning
    steps: int
    weights_sha256: str
    training: TrainingTotals
    validation: Validation
    logs: dict[
        str, float | None
    ] = {}  # the mean of each value that the agent logged since the last candidate

    def row(self, detail: Metric) -> CurveRow:
        """Its row of the learning curve, in a game with this score beside completion."""
        metrics = dict.fromkeys(("completion", "progress", "rhae", detail))
        scores = {f"{name}_{m}": getattr(self.validation, name).of(m) for name in PASSES for m in metrics}
        training = {f"train_{key}": value for key, value in self.training.to_dict().items()}
        return {
            "boundary": self.index,
            "steps": self.steps,
            **training,
            **scores,
            "weights_sha256": self.weights_sha256,
            **{f"{LOG_COLUMN}{name}": value for name, value in self.logs.items()},
        }


class Conditions(Record):
    """What an agent was given, for every table that shows its scores."""

    access: str  # "observations" or "informed"
    view: str
    curriculum: str
    starts: str  # "spawn", or the options that moved the start
    training_sticky: float
    departures: list[str]  # from the standard budget, selection or env
    track: Track | None = None  # version 0.1 kept none: see `with_track`
    trained_under: dict[str, Any] = {}  # the twists and physics of its training envs

    def with_track(self, built_in: str | None) -> Self:
        """Those of version 0.1, which played only our games, get theirs from what they say."""
        return self if self.track else self.replace(track=track_of(built_in, self.access, self.view))

    def __str__(self) -> str:
        parts = [f"track {self.track}"] if self.track else []
        parts += [f"{self.access} access", f"view {self.view}"]
        if self.curriculum != "none":
            parts.append(f"curriculum {self.curriculum}")
        if self.starts != "spawn":
            parts.append(f"starts {self.starts}")
        if self.training_sticky:
            parts.append(f"trained with sticky {self.training_sticky}")
        if self.trained_under:
            parts.append(
                f"trained with {', '.join(f'{key}={value}' for key, value in self.trained_under.items())}"
            )
        return "; ".join(parts + self.departures)


class PlanWorlds(Record):
    """A plan's world names."""

    train: list[str]
    validation: list[str]
    test: list[str]
    levels: dict[str, str]  # the text of those from files


class NamedPlan(PlanWorlds):
    name: str


class GameFacts(Record):
    """What a report needs to know of a game, so that it never imports a user's."""

    family: str
    headline: Metric
    detail: Metric  # the score beside completion
    selects_by: list[Metric]
    time_limit: int  # by default

    @classmethod
    def of(cls, game: Game) -> Self:
        return cls(
            family=game.family,
            headline=game.headline,
            detail=game.detail,
            selects_by=list(game.selects_by),
            time_limit=game.time_limit,
        )


class Identity(Record):
    """All that decides a run's outcome. A folder only ever holds one."""

    agent: str  # the registry's name, or the class's
    env: str  # an env id
    plan: str
    seed: int
    budget: int
    boundaries: int
    settings: dict[str, Any]
    env_args: dict[str, Any]
    worlds: PlanWorlds
    started_from: str | None  # the digest of the weights that it continued from
    agent_source_sha256: str | None  # of a user's agent
    device: str
    threads: int
    env_source_sha256: str | None = None  # of a user's game
    chosen_settings: list[str] = []  # those that were given, and not left to their defaults


class Result(Identity):
    """A finished run."""

    format: int
    steps_used: int
    evaluation_steps: int
    simulated_steps: int
    selected_at: int  # steps
    selected_boundary: int
    validation: Validation  # of the selected candidate
    initial_validation: Validation  # of the first
    weights_sha256: str  # of the selected candidate
    final_sha256: str  # of the last
    conditions: Conditions
    curve: list[CurveRow]
    cpu_seconds: float
    peak_memory_mb: float | None  # of the whole process
    versions: dict[str, str]
    hardware: str
    game: GameFacts | None = None  # version 0.1 played only our games, and kept none
    unmetered_steps: int = 0  # taken in our envs outside the meter
    worlds_trained: int | None = None  # names of worlds that it played, its ancestors' included
    levels_trained: int | None = None  # distinct levels among them

    @property
    def built_in(self) -> str | None:
        """The agent's name, if it is one of the zoo's."""
        return self.agent if self.agent_source_sha256 is None else None


class History(Record):
    """How a policy was trained."""

    plan: NamedPlan
    seed: int
    agent_source_sha256: str | None = None
    steps: int  # its ancestors' included
    selected_at: int
    report: Candidate
    conditions: Conditions
    env_source_sha256: str | None = None
    played: list[str] | None = (
        None  # the worlds that it had stepped in when it was frozen; version 0.1 kept none
    )


class Wrapper(Record):
    """One of Gymnasium's observation wrappers."""

    name: str
    arguments: dict[str, Any]


class Spaces(Record):
    """Of one env, before any wrapper."""

    shape: list[int]
    dtype: str
    low: list[str]  # one bound or all, as text, since JSON has no infinity
    high: list[str]
    actions: int

    @classmethod
    def of(cls, box: Box, actions: int) -> Self:
        low, high = (
            list(map(str, b.flat[:1] if (b == b.flat[0]).all() else b.flat))
            for b in (box.low * 1, box.high * 1)
        )
        return cls(shape=list(box.shape), dtype=str(box.dtype), low=low, high=high, actions=actions)

    def box(self) -> Box:
        low, high = (
            np.resize(np.array(b, float), self.shape).astype(self.dtype) for b in (self.low, self.high)
        )
        return Box(low, high, dtype=np.dtype(self.dtype).type)


class Recipe(Record):
    """What it takes to play a policy's arrays."""

    agent: str
    built_in: bool
    settings: dict[str, Any]
    env: str
    env_args: dict[str, Any]  # the run's, with the `obs_mode` and action space that the agent chose
    access: str = "observations"
    spaces: Spaces | None = None  # version 0.1 kept none
    wrappers: list[Wrapper] = []  # from the innermost
