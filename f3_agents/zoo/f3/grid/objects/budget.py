"""How many actions an attempt gets, and how many of them are left."""

from f3_agents.zoo.f3.grid.perception.overlays import Gauge

NEARLY = 0.9  # an attempt that ends this near to the longest one's length has run out of actions
READABLE = 8  # pixels by which a bar must have drained before its pace is judged


class Budget:
    def __init__(self, shown: bool) -> None:
        self.used = self._longest = 0
        self.limit: int | None = None
        self.sure = False  # the limit was no accident: two attempts have ended there, or a bar shows it
        self.shown = shown  # an attempt at this game has ended as its bar ran out
        self._gauge = Gauge()

    def restart(self) -> None:
        self.used, self._gauge = 0, Gauge()

    def spend(self, lost: bool) -> bool:
        """Count an action, and say whether it was lost for want of more."""
        self.used += 1
        drained, left = self._gauge
        empty = drained >= READABLE and left <= 1 + drained / max(1, self.used - 1)
        spent = lost and (empty or (not self.shown and self.used > NEARLY * self._longest))
        if spent:
            self.limit, self.sure = self.used, empty or self.used == self.limit
            self.shown |= empty
        elif self.limit and NEARLY * self.used > self.limit:
            self.limit, self.sure = None, False
        self._longest = max(self._longest, self.used)
        return spent

    def read_bars(self, gauge: Gauge, jumped: bool) -> int:
        """The actions that the last one has given back, going by how far the bars went back with it."""
        before, self._gauge = self._gauge.drained, gauge
        refill = self.used - self.used * gauge.drained // before if jumped and gauge.drained < before else 0
        self.used -= refill
        if self.shown and not self.sure and gauge.drained >= max(READABLE, gauge.left / 4):
            self.limit, self.sure = 1 + self.used * sum(gauge) // gauge.drained, True
        return refill

    def allows(self, actions: int) -> bool:
        """Whether to go on rather than restart. What no attempt has room for is tried all the same."""
        return self.limit is None or self.used + actions <= self.limit or actions > self.limit
