"""An object that moves into another shoves it along."""

from collections.abc import Iterator

from f3_agents.zoo.f3.grid.colours import colour_name
from f3_agents.zoo.f3.grid.objects.mechanics.mechanic import Forecast, Mechanic
from f3_agents.zoo.f3.grid.objects.perception import pixels as px
from f3_agents.zoo.f3.grid.objects.perception.things import Thing, present
from f3_agents.zoo.f3.grid.objects.scene import Scene, Transition


def _shift(forecast: Forecast, body: dict[int, Thing]) -> tuple[int, int]:
    number, now = next(iter(body.items()))
    was = forecast.before[number] or now
    return now.y - was.y, now.x - was.x


class Pushing(Mechanic):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._steps: dict[int, int] = {}  # by colour: how many of the pusher's steps it goes
        self._loose: dict[int, list[int]] = {}  # the things of those colours, each with the marks on it

    def learn(self, step: Transition, forecast: Forecast) -> None:
        things = present(step.before.things)
        for body in forecast.bodies:
            (dy, dx), reach = _shift(forecast, body), px.union(thing.pixels for thing in body.values())
            for number, (down, across) in step.shifts.items():
                thing, steps = things[number], (abs(down) + abs(across)) // max(1, abs(dy) + abs(dx))
                if (
                    number not in forecast.changes
                    and thing.pixels & reach
                    and (down, across) == (steps * dy, steps * dx)
                ):
                    self._steps[thing.colour] = max(steps, self._steps.get(thing.colour, 0))
                    self._loose = self._loose_things()

    def _loose_things(self) -> dict[int, list[int]]:
        things = present(self.scene.first.things)
        return {
            number: [n for n, mark in things.items() if not mark.pixels & ~thing.box]
            for number, thing in things.items()
            if thing.colour in self._steps
        }

    def predict(self, forecast: Forecast) -> None:
        if not self._loose:
            return
        for body in forecast.bodies[:]:
            reach = px.union(thing.pixels for thing in body.values())
            for number, thing in present(forecast.before, self._loose).items():
                if thing.pixels & reach and number not in forecast.changes and thing.colour in self._steps:
                    (dy, dx), steps = _shift(forecast, body), self._steps[thing.colour]
                    parts = present(forecast.before, self._loose[number])
                    shoved = {n: part.moved(steps * dy, steps * dx) for n, part in parts.items()}
                    if steps == 1:
                        body.update(shoved)  # so that what stops one stops both
                        forecast.changes.update(shoved)
                    elif body in forecast.bodies:
                        forecast.stop(body)  # a kick
                        forecast.changes.update(shoved)

    def describe(self) -> Iterator[str]:
        for colour, steps in self._steps.items():
            yield f"{colour_name(colour)} can be " + ("pushed" if steps == 1 else f"kicked {steps} steps")
