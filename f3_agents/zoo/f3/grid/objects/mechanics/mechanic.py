"""What a mechanic is. Each in turn amends a forecast of one move."""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterator
from typing import Self

from f3_agents.zoo.f3.grid.objects.perception.highlights import Selection
from f3_agents.zoo.f3.grid.objects.perception.things import State, Things, get, packed, present
from f3_agents.zoo.f3.grid.objects.scene import Move, Scene, Transition
from f3_agents.zoo.f3.grid.perception import pixels as px
from f3_agents.zoo.f3.grid.perception.pixels import Pixels
from f3_agents.zoo.f3.grid.perception.shapes import Thing


class Forecast:
    __slots__ = (
        "before",
        "bodies",
        "changes",
        "fatal",
        "halts",
        "heading",
        "jammed",
        "met",
        "move",
        "reach",
        "refill",
        "selection",
        "state",
        "unsure",
    )

    def __init__(self, state: State, selection: Selection, move: Move) -> None:
        self.state, self.before, self.selection, self.move = state, state.things, selection, move
        self.changes: dict[int, Thing | None] = {}  # by number
        self.bodies: list[dict[int, Thing]] = []  # the objects that the move displaces, where they would be
        self.halts: dict[int, Thing] = {}  # how things end if they are stopped, where not as before
        self.heading: int | None = None  # the arrow that the avatar faces, where that shows
        self.reach = 0  # the pixels of those objects, even if they are stopped
        self.met = 0  # the set of colours that they would newly cover
        self.refill = 0  # actions given back to the budget
        self.fatal = False
        self.jammed = False  # the whole move fails
        self.unsure = False  # the move does something here, but what has yet to be seen

    def displace(self, body: dict[int, Thing]) -> None:
        self.bodies.append(body)
        self.changes.update(body)
        for thing in body.values():
            self.reach |= thing.pixels

    def withdraw(self, numbers: Container[int]) -> None:
        """Take back what earlier mechanics have said of the objects that these things belong to."""
        for body in [body for body in self.bodies if any(number in numbers for number in body)]:
            self.bodies.remove(body)
            for number in body:
                del self.changes[number]
                self.halts.pop(number, None)

    def stop(self, body: dict[int, Thing]) -> None:
        self.bodies.remove(body)
        for number in body:
            self.changes[number] = self.halted(number)

    def halted(self, number: int) -> Thing | None:
        return self.halts.get(number) or self.before[number]

    def _footprints(self) -> tuple[Pixels, Pixels]:
        """Of the displaced objects, before and after."""
        old = (thing for body in self.bodies for thing in present(self.before, body).values())
        new = (thing for body in self.bodies for thing in body.values())
        return px.union(thing.pixels for thing in old), px.union(thing.pixels for thing in new)

    def entered(self, things: dict[int, Thing]) -> dict[int, Thing]:
        """Those that a displaced object moves onto."""
        was, now = self._footprints()
        return {n: thing for n, thing in things.items() if thing.pixels & now and not thing.pixels & was}

    def uncovered(self, things: dict[int, Thing]) -> dict[int, Thing]:
        """Those that it moves off."""
        was, now = self._footprints()
        return {n: thing for n, thing in things.items() if thing.pixels & was and not thing.pixels & now}

    def came_true(self, step: Transition) -> bool:
        """Whether the displaced objects went where it says."""
        return all(get(step.after.things, n) is thing for body in self.bodies for n, thing in body.items())

    @property
    def after(self) -> Things:
        if self.jammed or not self.changes:
            return self.before
        things = list(self.before)
        things += [None] * (max(self.changes) + 1 - len(things))
        for number, thing in self.changes.items():
            things[number] = thing
        return packed(things)


class Mechanic(ABC):
    """One is made for each level."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene

    def inherit(self, earlier: Self) -> None:  # noqa: B027 - most rules are about one level's things
        """Take over what its forerunner knew that holds for any level."""

    @abstractmethod
    def learn(self, step: Transition, forecast: Forecast) -> None:
        """Take in a step, with what the mechanics before this one make of it, now that they have learned."""

    @abstractmethod
    def predict(self, forecast: Forecast) -> None:
        """Amend the forecast."""

    @abstractmethod
    def describe(self) -> Iterator[str]:
        """What it has learned, a sentence a rule."""
