"""The records of one decision, and of the beliefs behind it."""

from dataclasses import dataclass, field

from f3_agents.zoo.f3.grid.actions import Action
from f3_agents.zoo.f3.grid.perception.pixels import Box
from f3_envs.arrays import Bytes

ATP_PER_ACTION = 0.02
OVERHEAD = 4  # actions that are added to a plan's own, since whatever it finds has to be followed up


@dataclass
class Decision:
    """`act` fills in the choice, and `observe` what came of it."""

    action: Action
    reason: str  # "goal", "experiment", "frontier", "restart" or "random"
    pragmatic: float = 0.0  # the three terms are those of the plan that the action belongs to
    epistemic: float = 0.0
    atp: float = 0.0
    simulated_steps: int = 0  # in the learned model, or in the simulator
    blocked: tuple[Action, ...] = ()  # what the tracker ruled out in this state
    novelty: float = 0.0  # of the frame that followed, from 0 to 1
    had_effect: bool = False  # apart from regions that the controller ignores
    surprised: bool = False  # the model predicted something else
    gained: list[str] = field(default_factory=list)  # rules
    lost: list[str] = field(default_factory=list)

    @property
    def free_energy(self) -> float:
        return self.atp - self.pragmatic - self.epistemic


@dataclass(frozen=True)
class Belief:
    """What one model makes of the game."""

    model: str  # "induction" or "objects"
    objects: list[Box]
    rules: list[str]
    goal: str | None = None
    targets: list[Box] = field(default_factory=list)  # what the goal is about


@dataclass(frozen=True)
class Glimpse:
    """A frame of a play, with what was believed and chosen there."""

    level: int  # from 0
    number: int  # of the action in the play, from 0
    frame: Bytes
    action: Action
    reason: str
    belief: Belief
