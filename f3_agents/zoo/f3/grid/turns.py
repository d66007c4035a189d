"""Which model chooses the actions. They take turns, and the one that won a level starts the next."""

from collections.abc import Sequence

from f3_agents.zoo.f3.grid.decision import Decision
from f3_agents.zoo.f3.grid.induction.player import InductionPlayer

CELLS, INDUCTION, OBJECTS = "cells", "induction", "objects"
PATIENCE = {CELLS: 50, INDUCTION: 50, OBJECTS: 150}  # actions that get nowhere, after which a turn passes
SLOW = 0.5  # what such an action counts for if the cell model foresaw it, and so may only need time
BITS = 6  # of new rules and errors in induction's program, that count as one such action
DULL = 0.003  # an experiment of induction's that is worth less gets nowhere
PROVEN = 2  # multiplies the patience of the model that won last
# Shares of wrong steps: below the first, induction takes over from a model that fails. Above the second it sits out.
SURE, LOST = 0.03, 0.12
SUPPORT = 5  # steps for each rule, without which a good fit proves little


class Turns:
    def __init__(self, models: Sequence[str], induction: InductionPlayer, winner: str | None) -> None:
        self._models, self._induction, self._winner = models, induction, winner
        self.model, self._wasted = winner or models[0], 0.0
        self._has_won = self._is_sure = False

    def begin_level(self, is_first: bool) -> None:
        model = self._induction.model
        fits = INDUCTION in self._models and not is_first and model.error_rate <= SURE and bool(model.goals)
        self._is_sure = fits and len(model.fit.replay.errors) >= SUPPORT * len(model.rules)
        if (is_first and model.is_strange) or (self._is_sure and not self._has_won):
            self._winner = INDUCTION
        self.model, self._wasted, self._has_won = self._winner or self._models[0], 0.0, False

    def note(self, decision: Decision, won: bool) -> None:
        """An action gets somewhere if it belongs to a plan for a goal or a test, and goes as was foreseen."""
        if won:
            self._winner, self._has_won = self.model, True
            return
        is_misled = self.model == CELLS and decision.surprised and decision.reason == "goal"
        if is_misled and self._is_sure and self._induction.model.has_foreseen():
            self.model, self._wasted = INDUCTION, 0.0
            return
        astray = decision.surprised or decision.reason not in ("goal", "experiment")
        if self.model == INDUCTION:
            self._wasted += self._induction.growth / BITS + (decision.pragmatic + decision.epistemic < DULL)
        elif self.model == OBJECTS:
            self._wasted += astray
        elif astray or not decision.had_effect:
            self._wasted += 1 if decision.surprised and decision.had_effect else SLOW
        if self._wasted >= PATIENCE[self.model] * (PROVEN if self._winner == self.model else 1):
            self._pass()
            if self.model == INDUCTION and self._induction.model.error_rate > LOST:
                self._pass()

    def _pass(self) -> None:
        """Where cells have patterns, things often fill several, so the object model comes before induction."""
        order = list(self._models)
        if INDUCTION in order and self._induction.model.reading.lattice.patterned:
            order.sort(key=lambda model: model == INDUCTION)
        self.model, self._wasted = order[(order.index(self.model) + 1) % len(order)], 0.0
