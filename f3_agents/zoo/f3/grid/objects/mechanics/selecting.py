"""A key or a click highlights another object, and the other mechanics learn each selection apart."""

import statistics
from collections.abc import Iterator

from f3_agents.zoo.f3.grid.actions import CLICK, MOVES
from f3_agents.zoo.f3.grid.objects.mechanics.mechanic import Forecast, Mechanic
from f3_agents.zoo.f3.grid.objects.perception.highlights import Selection
from f3_agents.zoo.f3.grid.objects.scene import Move, Scene, Transition


class Selecting(Mechanic):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._results: dict[Move, dict[Selection, Selection]] = {}

    def learn(self, step: Transition, forecast: Forecast) -> None:
        after = self.scene.selection(step.after.things)
        if (
            step.move.kind not in MOVES
            and not step.lost
            and (after != forecast.selection or step.move in self._results)
        ):
            self._results.setdefault(step.move, {})[forecast.selection] = after

    def predict(self, forecast: Forecast) -> None:
        if forecast.jammed or forecast.changes or (results := self._results.get(forecast.move)) is None:
            return
        if (selection := results.get(forecast.selection)) is None:
            # A click picks the same object whatever was picked before, and a key steps through them.
            if forecast.move.kind != CLICK:
                forecast.unsure = True
                return
            selection = statistics.mode(results.values())
        forecast.changes.update(self.scene.highlights.repainted(forecast.before, selection))

    def describe(self) -> Iterator[str]:
        for move in self._results:
            yield f"{self.scene.deed(move)} changes what is selected"
