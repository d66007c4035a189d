"""What the chooser asks of each source of plans: the two world models, and the explorer."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from f3_agents.zoo.f3.grid.actions import Action
from f3_agents.zoo.f3.grid.controls import Foresight
from f3_envs.arrays import Bytes

WIN = (
    10.0  # the pragmatic value of a predicted win. An experiment on something new has an epistemic value of 1
)


@dataclass
class Plan:
    reason: str
    moves: deque[Any]  # in its source's terms
    pragmatic: float = 0.0
    epistemic: float = 0.0
    test: tuple[Bytes, Action] | None = (
        None  # the action that may do nothing, with the view that it is taken in
    )
    outcome: Bytes | None = None  # the view that it should end in


class Review(NamedTuple):
    """What came of a move."""

    holds: bool  # whether the plan can go on
    surprised: bool
    waste: float  # how far it counts as an action that got nowhere


class Source(Protocol):
    simulated_steps: int  # so far

    def plans(self, curious: bool) -> Iterable[Plan]:
        """Its best from the present state. With `curious` it also offers experiments when it knows a way to win."""

    def action(self, move: Any) -> Action:
        """The one that makes the next move of its plan."""

    def foresee(self, action: Action) -> Foresight:
        """What it makes of an action from its present state, beside the sight that has just come."""

    def review(self, move: Any, plan: Plan) -> Review:
        """Learn from the steps that a move of its plan has led to."""
