"""What a run saves about itself."""

from collections.abc import Iterable, Sequence
from typing import Any, Self, TypeAlias

import numpy as np
from pydantic import Field

from f3_agents.agents.registry import AGENTS, STOCK_ALGORITHMS
from f3_agents.storage.base import Record
from f3_agents.storage.conditions import Conditions
from f3_agents.storage.spaces import Spaces
from f3_envs.errors import F3Error
from f3_envs.game import Game, Metric

BUDGET, BOUNDARIES = 2_000_000, 10  # by default
SELECTION_EPISODES = 3  # on each validation world, in each pass
PASSES = {"clean": 0.0, "sticky": 0.25}  # the chance that the last action repeats

EXPORTED = "f3_agents.adapters.exported"  # the module of the next two
ONNX, TORCHSCRIPT = "Onnx", "TorchScript"  # the agents of networks that were imported from such files
LOG_COLUMN = "log_"  # and the name that was logged

CurveRow: TypeAlias = dict[str, int | float | str | None]


class Totals(Record):
    """Counts, and means that are taken within each world first. A mean of nothing is None."""

    worlds: int
    played: int  # episodes
    completed: int  # episodes
    completion: float | None
    progress: float | None
    rhae: float | None  # where references are known
    mean_return: float | None = Field(default=None, validation_alias="return", serialization_alias="return")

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
    """The report on one checkpoint, which is a candidate for selection."""

    index: int  # 0 is the one from before learning
    steps: int
    weights_sha256: str
    training: TrainingTotals
    validation: Validation
    # The mean of each value that the agent logged since the last candidate.
    logs: dict[str, float | None] = Field(default_factory=dict)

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
    behaviour: list[float] | None = None  # of a user's game: sums over a few random actions
    headline_reason: str = ""  # where the headline was guessed
    return_name: str = "return"  # or the key of `info` whose number takes its place
    reward_threshold: float | None = None
    random_return: float | None = None  # measured in scoring, where there is a threshold to scale by
    doubt: str = ""  # that its worlds are told apart rightly
    one_level: bool = False  # whether worlds that count as different were found to play alike

    @property
    def scale(self) -> tuple[float, float] | None:
        """The headline scores that count as 0 and as 1 beside other games', if there are any."""
        if self.headline != "return":
            return 0.0, 1.0
        low, high = self.random_return, self.reward_threshold
        return (low, high) if low is not None and high is not None and low < high else None

    @classmethod
    def of(cls, game: Game, behaviour: list[float] | None = None) -> Self:
        return cls(
            behaviour=behaviour,
            family=game.family,
            headline=game.headline,
            headline_reason=game.headline_reason,
            return_name=game.return_name,
            reward_threshold=game.reward_threshold,
            doubt=game.doubt.text if game.doubt else "",
            one_level=bool(game.doubt and game.doubt.too_many),
            detail=game.detail,
            selects_by=list(game.selects_by),
            time_limit=game.time_limit,
        )


def plays_otherwise(ours: Sequence[float] | None, theirs: Sequence[float] | None) -> bool:
    """Whether two games' `behaviour` differs. Sums of unlike lengths were taken with and without action masks."""
    if not (ours and theirs and len(ours) == len(theirs)):
        return False
    return not np.allclose(ours, theirs, rtol=1e-3, atol=1e-3)


class Origin(Record):
    """Of a policy that was trained elsewhere."""

    weights_sha256: str
    trained_on: list[str] | None  # the worlds that its owner named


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
    chosen_settings: list[str] = Field(default_factory=list)  # those not left to their defaults
    imported: Origin | None = None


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
    game: GameFacts | None = None
    unmetered_steps: int = 0  # taken in our envs outside the meter
    worlds_trained: int | None = None  # names of worlds that it played, its ancestors' included
    levels_trained: int | None = None  # distinct levels among them
    label: str | None = None  # the name that the user gave its method
    ancestors: list[str] = Field(default_factory=list)  # digests of their weights, the earliest first
    calling: dict[str, Any] = Field(default_factory=dict)  # a text player's settings that change no reply

    @property
    def in_text(self) -> bool:
        """Whether a text player made it. Such a run has turns in place of a policy."""
        return self.conditions.track == "text"

    @property
    def built_in(self) -> str | None:
        """The agent's name, if it is one of the zoo's."""
        is_outside = self.agent_source_sha256 or self.in_text or self.agent in (ONNX, TORCHSCRIPT)
        return None if is_outside else self.agent

    @property
    def needs_agent(self) -> bool:
        """Whether its policy runs code that only the user may name."""
        is_users = self.agent_source_sha256 is not None and self.agent not in STOCK_ALGORITHMS
        return is_users or self.agent == TORCHSCRIPT

    @property
    def is_baseline(self) -> bool:
        return self.built_in in AGENTS and AGENTS[self.agent].baseline

    @property
    def selected_untrained(self) -> bool:
        """Whether it was meant to learn, and no candidate beat the one from before learning."""
        return self.selected_boundary == 0 and not (self.ancestors or self.is_baseline or self.imported)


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
    ancestors: list[str] = Field(default_factory=list)
    played: list[str] | None = None  # the worlds that it had stepped in when it was frozen


class Wrapper(Record):
    """One of Gymnasium's observation wrappers."""

    name: str
    arguments: dict[str, Any]


class Recipe(Record):
    """What it takes to play a policy's arrays."""

    agent: str
    built_in: bool
    settings: dict[str, Any]
    env: str
    env_args: dict[str, Any]  # the run's, with the `obs_mode` and action space that the agent chose
    access: str = "observations"
    spaces: Spaces | None = None
    wrappers: list[Wrapper] = Field(default_factory=list)  # from the innermost


def checked_label(label: str | None) -> str | None:
    if label is None or (isinstance(label, str) and 0 < len(label.strip()) <= 80 and label.isprintable()):
        return label
    raise F3Error(f"A label is one line of 1 to 80 characters, not {label!r:.100}.")
