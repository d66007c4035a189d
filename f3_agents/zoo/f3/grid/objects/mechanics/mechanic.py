"""What a mechanic is. Each in turn amends a forecast of one move."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

from f3_agents.zoo.f3.grid.objects.perception.things import State, Thing, Things, packed
from f3_agents.zoo.f3.grid.objects.scene import Move, Scene, Selection, Transition


class Forecast:
    __slots__ = (
        "before",
        "bodies",
        "changes",
        "fatal",
        "jammed",
        "move",
        "reach",
        "selection",
        "state",
        "unsure",
    )

    def __init__(self, state: State, selection: Selection, move: Move) -> None:
        self.state, self.before, self.selection, self.move = state, state.things, selection, move
        self.changes: dict[int, Thing | None] = {}  # by number
        self.bodies: list[dict[int, Thing]] = []  # the objects that the move displaces, where they would be
        self.reach = 0  # the pixels of those objects, even if they are stopped
        self.fatal = False
        self.jammed = False  # the whole move fails
        self.unsure = False  # the move does something here, but what has yet to be seen

    def displace(self, body: dict[int, Thing]) -> None:
        self.bodies.append(body)
        self.changes.update(body)
        for thing in body.values():
            self.reach |= thing.pixels

    def stop(self, body: dict[int, Thing]) -> None:
        self.bodies.remove(body)
        for number in body:
            self.changes[number] = self.before[number]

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

    @abstractmethod
    def learn(self, step: Transition, forecast: Forecast) -> None:
        """Take in a step, with what the mechanics before this one make of it, now that they have learned."""

    @abstractmethod
    def predict(self, forecast: Forecast) -> None:
        """Amend the forecast."""

    @abstractmethod
    def describe(self) -> Iterator[str]:
        """What it has learned, a sentence a rule."""
