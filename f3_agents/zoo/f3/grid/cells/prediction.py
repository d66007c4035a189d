"""One action in the model, from Python."""

from typing import NamedTuple

from f3_agents.zoo.f3.grid.cells.dynamics import Model, advance
from f3_agents.zoo.f3.grid.cells.kinds import kinds_in
from f3_agents.zoo.f3.grid.cells.scene import Situation


class Prediction(NamedTuple):
    after: Situation
    trust: int
    met: int
    rested: int
    has_effect: bool


def predict(model: Model, before: Situation, action: int, bold: bool = False) -> Prediction:
    ground = before.ground.copy()
    at, trust, met, rested, changed = advance(model, ground, kinds_in(ground), before.at, action, bold)
    return Prediction(Situation(ground, at), trust, met, rested, changed or at != before.at)
