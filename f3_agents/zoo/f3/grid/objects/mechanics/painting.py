"""A click recolours or removes the thing under it, and perhaps others."""

from collections.abc import Iterator

from f3_agents.zoo.f3.grid import kinds
from f3_agents.zoo.f3.grid.actions import CLICK
from f3_agents.zoo.f3.grid.objects.mechanics.mechanic import Forecast, Mechanic
from f3_agents.zoo.f3.grid.objects.perception.things import get, present
from f3_agents.zoo.f3.grid.objects.scene import Move, Scene, Transition
from f3_agents.zoo.f3.grid.perception.shapes import Look

GONE = -1  # in place of a colour


class Painting(Mechanic):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._becomes: dict[Look, int] = {}
        self._reaches: dict[Move, list[int]] = {}  # the things that each click that was tried has painted

    def learn(self, step: Transition, forecast: Forecast) -> None:
        if (
            step.move.kind != CLICK
            or step.lost
            or forecast.selection != self.scene.selection(step.after.things)
        ):
            return
        painted = []
        for number, (was, now) in step.changes.items():
            if was and (now is None or now.pixels == was.pixels) and number not in forecast.changes:
                self._becomes[was.look] = now.colour if now else GONE
                painted.append(number)
        self._reaches[step.move] = painted

    def predict(self, forecast: Forecast) -> None:
        move = forecast.move
        if move.thing < 0 or not self._becomes:
            return
        if (reach := self._reaches.get(move)) is None:
            clicked = get(forecast.before, move.thing)
            reach = [move.thing] if clicked and clicked.look in self._becomes else []
        for number, thing in present(forecast.before, reach).items():
            if (colour := self._becomes.get(thing.look)) is None:
                forecast.unsure = True
            elif number not in forecast.changes:
                forecast.changes[number] = None if colour == GONE else thing.painted(colour)

    def describe(self) -> Iterator[str]:
        for look, colour in self._becomes.items():
            old = kinds.name(look.colour)
            yield (
                f"a click removes {old}" if colour == GONE else f"a click paints {old} {kinds.name(colour)}"
            )
