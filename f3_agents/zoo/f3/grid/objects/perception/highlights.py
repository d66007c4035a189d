"""Which objects are selected, as their colours show it."""

from typing import TypeAlias

from f3_agents.zoo.f3.grid.objects.perception.things import Things, get, present
from f3_agents.zoo.f3.grid.perception.shapes import Thing

# The objects whose highlight is on where it was off at first, or off where it was on. So it is empty at first.
Selection: TypeAlias = tuple[int, ...]


class Highlights:
    """A key or a click that recolours a thing flips its highlight. What an arrow recolours is not flipped."""

    def __init__(self, first: Things) -> None:
        self._first = first
        self.owners: dict[int, int] = {}  # each thing that has flipped, with the one that it is a mark on
        self._flipped: dict[tuple[int, int], bool] = {}  # by thing and colour
        self._colours: dict[tuple[int, bool], int] = {}  # the latest for each thing, flipped and not

    def note(self, recoloured: dict[int, tuple[Thing, Thing]], by_arrow: bool) -> None:
        for number, (was, now) in recoloured.items():
            if (first := get(self._first, number)) is None:
                continue
            before = self._is_flipped(number, was)
            if by_arrow:
                alike = before and now.colour != first.colour
                self._flipped[number, was.colour] = self._flipped[number, now.colour] = alike
                continue
            after = self._flipped.setdefault((number, now.colour), not before and now.colour != first.colour)
            if after != before:
                self._colours |= {(number, before): was.colour, (number, after): now.colour}
                if number not in self.owners:
                    self.owners[number] = self._owner(number)

    def _owner(self, number: int) -> int:
        things = present(self._first)
        around = (
            n for n, t in things.items() if not things[number].pixels & ~t.look.solid.at(t.y, t.x).pixels
        )
        return min((n for n in around if n != number), key=lambda n: things[n].look.size, default=number)

    def _is_flipped(self, number: int, thing: Thing) -> bool:
        return self._flipped.get((number, thing.colour), False)

    def selection(self, things: Things) -> Selection:
        shown = present(things, self.owners).items()
        return tuple(sorted({self.owners[n] for n, thing in shown if self._is_flipped(n, thing)}))

    def repainted(self, things: Things, selection: Selection) -> dict[int, Thing]:
        """The things that must change for this selection to show."""
        return {
            number: thing.painted(self._colours[number, flipped])
            for number, thing in present(things, self.owners).items()
            if self._is_flipped(number, thing) != (flipped := self.owners[number] in selection)
        }
