"""An object that moves into another shoves it along, or kicks it several steps."""

from collections.abc import Iterator
from typing import Self

from f3_agents.zoo.f3.grid import kinds
from f3_agents.zoo.f3.grid.objects.mechanics.mechanic import Forecast, Mechanic
from f3_agents.zoo.f3.grid.objects.perception.things import Things, present, with_marks
from f3_agents.zoo.f3.grid.objects.scene import EDGE, Scene, Shift, Transition
from f3_agents.zoo.f3.grid.perception import pixels as px
from f3_agents.zoo.f3.grid.perception.shapes import Thing


def _shift(forecast: Forecast, body: dict[int, Thing]) -> Shift:
    number, now = next(iter(body.items()))
    was = forecast.before[number] or now
    return now.y - was.y, now.x - was.x


class Pushing(Mechanic):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._steps: dict[int, int] = {}  # by colour: how many of the pusher's steps it goes
        self._loose: dict[int, list[int]] = {}  # the things of those colours, each with the marks on it
        self._crossed, self._stops = 0, EDGE  # the colours that kicks have gone over, and ended at

    def inherit(self, earlier: Self) -> None:
        self._steps, self._crossed, self._stops = dict(earlier._steps), earlier._crossed, earlier._stops
        self._loose = self._loose_things()

    def _met(self, things: Things, parts: dict[int, Thing], shift: Shift, steps: int) -> int:
        """The colours that a kicked object comes to at this step."""
        moved = {number: part.moved(steps * shift[0], steps * shift[1]) for number, part in parts.items()}
        return self.scene.colours_met(things, moved, parts)

    def learn(self, step: Transition, forecast: Forecast) -> None:
        before, shifts = step.before.things, step.shifts
        for body in forecast.bodies:
            (dy, dx), reach = _shift(forecast, body), px.union(thing.pixels for thing in body.values())
            hit = {n: t for n, t in present(before).items() if t.pixels & reach and n not in forecast.changes}
            marks = {mark for number in hit for mark in with_marks(before, number)[1:]}
            for number in hit.keys() - marks if dy or dx else ():
                (down, across), colour = shifts.get(number, (0, 0)), hit[number].colour
                steps = (abs(down) + abs(across)) // (abs(dy) + abs(dx))
                if (down, across) != (steps * dy, steps * dx):
                    continue
                if steps > self._steps.get(colour, 0):
                    self._steps[colour] = steps
                    self._loose = self._loose_things()
                if self._steps.get(colour, 0) > 1 and number in self._loose:
                    parts = present(before, self._loose[number])
                    self._crossed |= px.union(self._met(before, parts, (dy, dx), k + 1) for k in range(steps))
                    if steps < self._steps[colour]:
                        self._stops |= self._met(before, parts, (dy, dx), steps + 1)

    def _loose_things(self) -> dict[int, list[int]]:
        things = self.scene.first.things
        return {n: with_marks(things, n) for n, t in present(things).items() if t.colour in self._steps}

    def _kicked(self, things: Things, parts: dict[int, Thing], shift: Shift, most: int) -> dict[int, Thing]:
        walls = self._stops & ~self._crossed
        steps = next((k for k in range(most) if self._met(things, parts, shift, k + 1) & walls), most)
        return {number: part.moved(steps * shift[0], steps * shift[1]) for number, part in parts.items()}

    def predict(self, forecast: Forecast) -> None:
        if not self._loose:
            return
        for body in forecast.bodies[:]:
            reach = px.union(thing.pixels for thing in body.values())
            for number, thing in present(forecast.before, self._loose).items():
                if thing.pixels & reach and number not in forecast.changes and thing.colour in self._steps:
                    shift, steps = _shift(forecast, body), self._steps[thing.colour]
                    parts = present(forecast.before, self._loose[number])
                    if steps == 1:
                        shoved = {n: part.moved(*shift) for n, part in parts.items()}
                        body.update(shoved)  # so that what stops one stops both
                        forecast.changes.update(shoved)
                    elif body in forecast.bodies:
                        forecast.stop(body)
                        forecast.changes.update(self._kicked(forecast.before, parts, shift, steps))

    def describe(self) -> Iterator[str]:
        for colour, steps in self._steps.items():
            yield f"{kinds.name(colour)} can be " + ("pushed" if steps == 1 else f"kicked {steps} steps")
