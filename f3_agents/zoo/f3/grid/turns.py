"""Which model chooses the actions. They take turns, and the one that won a level starts the next."""

from f3_agents.zoo.f3.grid.decision import Decision

# Actions that get nowhere, after which a turn passes to the other model.
CELLS_PATIENCE, OBJECTS_PATIENCE = 50, 150
SLOW = 0.5  # what such an action counts for if the cell model foresaw it, and so may only need time
PROVEN = 2  # multiplies it for the model that won last


class Turns:
    def __init__(self, cells_have_won: bool) -> None:
        self.objects_play = False
        self._winner: bool | None = False if cells_have_won else None  # as a value of `objects_play`
        self._wasted = 0.0

    def note(self, decision: Decision, won: bool) -> None:
        """An action gets somewhere if it belongs to a plan for a goal or a test, and goes as was foreseen."""
        if won:
            self._winner = self.objects_play
            return
        idle = not (decision.had_effect or self.objects_play)
        if decision.surprised or idle or decision.reason not in ("goal", "experiment"):
            misread = decision.surprised and decision.had_effect
            self._wasted += 1 if self.objects_play or misread else SLOW
        patience = OBJECTS_PATIENCE if self.objects_play else CELLS_PATIENCE
        if self._wasted >= patience * (PROVEN if self._winner == self.objects_play else 1):
            self.objects_play, self._wasted = not self.objects_play, 0

    def begin_level(self) -> None:
        self.objects_play, self._wasted = bool(self._winner), 0
