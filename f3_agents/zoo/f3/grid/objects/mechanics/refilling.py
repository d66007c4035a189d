"""Moving onto some things winds back the bar that counts an attempt's actions."""

from collections.abc import Iterator
from typing import Self

from f3_agents.zoo.f3.grid import kinds
from f3_agents.zoo.f3.grid.objects.mechanics.mechanic import Forecast, Mechanic
from f3_agents.zoo.f3.grid.objects.perception.things import present
from f3_agents.zoo.f3.grid.objects.scene import Scene, Transition
from f3_agents.zoo.f3.grid.perception.shapes import Look


class Refilling(Mechanic):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._gains: dict[Look, int] = {}  # the most actions that each has given back
        self._sources: list[int] = []

    def inherit(self, earlier: Self) -> None:
        self._gains = dict(earlier._gains)
        self._find_sources()

    def _find_sources(self) -> None:
        self._sources = [n for n, thing in self.scene.fixed.items() if thing.look in self._gains]

    def learn(self, step: Transition, forecast: Forecast) -> None:
        entered = forecast.entered(present(step.before.things, self.scene.fixed)).values()
        if step.refill and entered:
            look = max((thing.look for thing in entered), key=lambda look: (look in self._gains, look.size))
            self._gains[look] = max(step.refill, self._gains.get(look, 0))
            self._find_sources()

    def predict(self, forecast: Forecast) -> None:
        if self._sources and forecast.bodies:
            for thing in forecast.entered(present(forecast.before, self._sources)).values():
                forecast.refill += self._gains.get(thing.look, 0)

    def describe(self) -> Iterator[str]:
        for look, gain in self._gains.items():
            yield f"{kinds.name(look.colour)} gives back {gain} actions"
