"""Some colours stop an object, and some end the attempt. A colour that was never met is taken to give way."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from f3_agents.zoo.f3.grid import kinds
from f3_agents.zoo.f3.grid.actions import MOVES
from f3_agents.zoo.f3.grid.objects.mechanics.mechanic import Forecast, Mechanic
from f3_agents.zoo.f3.grid.objects.perception.things import Things, get, present
from f3_agents.zoo.f3.grid.objects.scene import Move, Scene, Transition
from f3_agents.zoo.f3.grid.perception.shapes import Thing

DRIVEN = -1  # in place of a colour: all that buttons move, whose parts stop together


@dataclass
class _Record:
    """Sets of colours, for objects of one colour."""

    crossed: int = 0
    stops: set[int] = field(default_factory=set)  # those met at each stop
    deaths: set[int] = field(default_factory=set)
    walls: int = 0
    hazards: int = 0

    def revise(self) -> None:
        self.walls = _culprits(self.stops, self.crossed)
        self.hazards = _culprits(self.deaths, self.crossed | self.walls)


def _culprits(cases: set[int], innocent: int) -> int:
    """Few colours that account for all the cases: a case that has a known culprit accuses no other."""
    found = 0
    for suspects in sorted((case & ~innocent for case in cases), key=lambda s: (s.bit_count(), s)):
        if not suspects & found:
            found |= suspects
    return found


class Blocking(Mechanic):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._records: defaultdict[int, _Record] = defaultdict(_Record)
        self._stuck: set[tuple[Move, Things, int]] = set()  # stops that no colour explains, in their scenery

    def _place(self, forecast: Forecast) -> tuple[Move, Things, int]:
        things = present(forecast.before, forecast.changes)
        return forecast.move, tuple(things.values()), forecast.state.scenery

    def learn(self, step: Transition, forecast: Forecast) -> None:
        if forecast.jammed:
            return
        before, after, unexplained = step.before.things, step.after.things, True
        linked = step.move.kind not in MOVES
        for body in forecast.bodies:
            number, lead = next(iter(body.items()))
            record = self._records[self._colour(forecast, lead)]
            met = self.scene.colours_met(before, body, forecast.changes)
            now = get(after, number)
            if step.lost:
                record.deaths.add(met)
            elif (now and now.pixels == lead.pixels) or (linked and step.before != step.after):
                record.crossed |= met
            elif now is forecast.halted(number):
                touched = self.scene.colours_met(before, body, forecast.changes, adjacent=True)
                record.stops.add(touched if touched & ~record.crossed else met)
            elif now is get(self.scene.first.things, number):  # sent back to the start
                record.deaths.add(met)
            unexplained &= not met & ~record.crossed
            record.revise()
        if step.before == step.after and unexplained and not step.lost:
            self._stuck.add(self._place(forecast))
        else:
            self._stuck.discard(self._place(forecast))

    def predict(self, forecast: Forecast) -> None:
        if not forecast.bodies:
            return
        forecast.jammed |= bool(self._stuck) and self._place(forecast) in self._stuck
        for body in forecast.bodies[:]:
            record = self._records[self._colour(forecast, next(iter(body.values())))]
            met = self.scene.colours_met(forecast.before, body, forecast.changes)
            forecast.met |= met
            if met & record.walls:
                forecast.stop(body)
                forecast.jammed |= forecast.move.kind not in MOVES
            elif met & record.hazards:
                forecast.fatal = True

    @staticmethod
    def _colour(forecast: Forecast, lead: Thing) -> int:
        return lead.colour if forecast.move.kind in MOVES else DRIVEN

    def describe(self) -> Iterator[str]:
        for colour, record in self._records.items():
            name = "what a button moves" if colour == DRIVEN else kinds.name(colour)
            if record.walls:
                yield f"{name} is stopped by {kinds.names(record.walls)}"
            if record.hazards:
                yield f"{name} must keep off {kinds.names(record.hazards)}"
