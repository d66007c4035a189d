"""Marks in the bars that belong to the state after all, such as a mode, a beat or what is in hand."""

from collections.abc import Hashable

from f3_agents.zoo.f3.grid.objects.perception import pixels as px
from f3_agents.zoo.f3.grid.objects.perception.pixels import Pixels, Planes


class Counters:
    """A pixel counts if it goes back and forth, unlike a budget's, and sets apart two results of one move."""

    def __init__(self, known: Pixels) -> None:
        self.pixels, self._restless = known, 0
        self._occasions: dict[Hashable, tuple[Planes, Hashable]] = {}

    def watch(self, first: Planes, before: Planes, after: Planes, bars: Pixels) -> None:
        """Take in a step of an attempt that began with the frame `first`."""
        self._restless |= px.difference(before, after) & ~px.difference(first, after) & bars

    def compare(self, occasion: Hashable, shown: Planes, result: Hashable) -> None:
        """`shown` is the frame in which the move was made."""
        then, earlier = self._occasions.setdefault(occasion, (shown, result))
        if earlier != result:
            self.pixels |= px.difference(then, shown) & self._restless
