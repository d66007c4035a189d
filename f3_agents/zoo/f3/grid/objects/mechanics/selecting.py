"""A key or a click highlights another object, and the other mechanics learn each selection apart."""

from collections.abc import Iterator

from f3_agents.zoo.f3.grid.actions import CLICK, MOVES
from f3_agents.zoo.f3.grid.objects.mechanics.mechanic import Forecast, Mechanic
from f3_agents.zoo.f3.grid.objects.perception.things import present
from f3_agents.zoo.f3.grid.objects.scene import Move, Scene, Selection, Transition


class Selecting(Mechanic):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._results: dict[Move, dict[Selection, Selection]] = {}

    def learn(self, step: Transition, forecast: Forecast) -> None:
        after = self.scene.selection(step.after.things)
        if (
            step.move.kind not in MOVES
            and not step.lost
            and ((step.recoloured or step.move in self._results) and self.scene.highlights)
        ):
            self._results.setdefault(step.move, {})[forecast.selection] = after

    def predict(self, forecast: Forecast) -> None:
        if (results := self._results.get(forecast.move)) is None:
            return
        if (selection := results.get(forecast.selection)) is None:
            # A click picks the same object whatever was picked before, and a key steps through them.
            if forecast.move.kind != CLICK:
                forecast.unsure = True
                return
            selection = next(iter(results.values()))
        colours = self.scene.highlights | dict(selection)
        for number, thing in present(forecast.before, colours).items():
            if thing.colour != colours[number]:
                forecast.changes[number] = thing.painted(colours[number])

    def describe(self) -> Iterator[str]:
        for move in self._results:
            yield f"{self.scene.deed(move)} changes what is selected"
