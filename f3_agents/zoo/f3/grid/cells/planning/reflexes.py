"""Checks on the next action of any plan: known deaths, things that roam, and clicks that are still due."""

from f3_agents.zoo.f3.grid.cells.dynamics import FATAL, NOWHERE, ON_CLICK
from f3_agents.zoo.f3.grid.cells.keys import ARROWS, FIRST_CLICK
from f3_agents.zoo.f3.grid.cells.kinds import NONE, OUTSIDE
from f3_agents.zoo.f3.grid.cells.learning.graph import LOST
from f3_agents.zoo.f3.grid.cells.learning.learner import Learner
from f3_agents.zoo.f3.grid.cells.prediction import predict


class Reflexes:
    def __init__(self, learner: Learner, keys: list[int]) -> None:
        self._learner, self._keys = learner, keys

    def is_fatal(self, action: int) -> bool:
        return self._learner.graph.edges.get(self._learner.state, {}).get(action) == LOST

    def dodge(self, action: int) -> int | None:
        """A safer arrow, if this one leads into the path of something that roams."""
        learner = self._learner
        if not (0 <= action < ARROWS and learner.moving_objects.kinds()):
            return None
        clear = learner.moving_objects.without(learner.scene.now)

        def risk(arrow: int) -> tuple[int, bool, bool]:
            outcome = predict(learner.model, clear, arrow)
            danger = learner.moving_objects.danger(outcome.after.at)
            return (
                danger + (self.is_fatal(arrow) or outcome.trust == FATAL) * 2,
                bool(outcome.trust),
                outcome.has_effect,
            )

        if learner.moving_objects.danger(predict(learner.model, clear, action).after.at) < 2:
            return None
        return min((key for key in self._keys if 0 <= key < ARROWS), key=risk)

    def must_wait(self, action: int) -> bool:
        """Whether a delayed click has to take effect before this action does what was planned."""
        learner = self._learner
        if all(cell == NONE for cell in learner.scene.pending) or action >= FIRST_CLICK:
            return False
        now, later = learner.scene.now, learner.settled()
        if action < 0 or now.at == NOWHERE:
            return bool((now.ground != later.ground).any())
        return predict(learner.model, now, action).after.at != predict(learner.model, later, action).after.at

    def idle(self) -> int:
        """A move into a wall, or else a click on the commonest kind that clicks leave alone."""
        learner, model = self._learner, self._learner.model
        ground = learner.scene.now.ground
        for arrow in (key for key in self._keys if 0 <= key < ARROWS):
            outcomes = [
                predict(model, situation, arrow) for situation in (learner.scene.now, learner.settled())
            ]
            if not any(outcome.has_effect or outcome.trust for outcome in outcomes):
                return arrow
        calm = (ground != OUTSIDE) & ~model.local[ground] & ~model.triggers[ON_CLICK, ground]
        return FIRST_CLICK + int(((learner.scene.census[ground] + 1) * calm + (ground != OUTSIDE)).argmax())
