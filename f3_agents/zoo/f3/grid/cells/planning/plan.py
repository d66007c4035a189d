"""A sequence of actions that is being followed, with the terms of its expected free energy."""

from collections import deque
from dataclasses import dataclass, field

from f3_agents.zoo.f3.grid.decision import ATP_PER_ACTION


@dataclass
class Plan:
    reason: str
    actions: deque[int]
    pragmatic: float = 0.0
    epistemic: float = 0.0
    states: deque[int | None] = field(default_factory=deque)  # expected on a route through the graph
    name: tuple[object, ...] = ()  # its candidate's
    presses: int = 0  # of the last action, to be dropped as soon as one has an effect

    def __post_init__(self) -> None:
        self.atp = ATP_PER_ACTION * (len(self.actions) - self.presses)

    @property
    def free_energy(self) -> float:
        return self.atp - self.pragmatic - self.epistemic
