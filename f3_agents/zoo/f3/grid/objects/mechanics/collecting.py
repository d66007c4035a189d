"""Some things are gone once an object has been on them."""

from collections.abc import Iterator
from typing import Self

from f3_agents.zoo.f3.grid import kinds
from f3_agents.zoo.f3.grid.objects.mechanics.mechanic import Forecast, Mechanic
from f3_agents.zoo.f3.grid.objects.perception.things import get, present
from f3_agents.zoo.f3.grid.objects.scene import Scene, Transition
from f3_agents.zoo.f3.grid.perception.shapes import Look


class Collecting(Mechanic):
    """It shows only when the object moves off, since a thing that is covered is taken to be there still."""

    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._taken: dict[Look, bool] = {}
        self._items: list[int] = []

    def inherit(self, earlier: Self) -> None:
        self._taken = dict(earlier._taken)

    def learn(self, step: Transition, forecast: Forecast) -> None:
        if step.lost or not forecast.came_true(step):
            return
        for number, thing in forecast.uncovered(present(step.before.things, self.scene.fixed)).items():
            self._taken[thing.look] = get(step.after.things, number) is None
        self._items = [number for number, thing in self.scene.fixed.items() if self._taken.get(thing.look)]

    def predict(self, forecast: Forecast) -> None:
        if self._items and forecast.bodies:
            forecast.changes.update(dict.fromkeys(forecast.uncovered(present(forecast.before, self._items))))

    def describe(self) -> Iterator[str]:
        for look, taken in self._taken.items():
            if taken:
                yield f"{kinds.name(look.colour)} is collected"
