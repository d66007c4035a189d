"""Searching from the present state: by what was seen where a move has been made, and elsewhere by the model."""

import heapq
import itertools
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from f3_agents.zoo.f3.grid.actions import RESET
from f3_agents.zoo.f3.grid.objects.goals.goal import Distance
from f3_agents.zoo.f3.grid.objects.level import Level
from f3_agents.zoo.f3.grid.objects.mechanics.mechanic import Forecast
from f3_agents.zoo.f3.grid.objects.perception.things import State, present
from f3_agents.zoo.f3.grid.objects.scene import Move

SAME_PLACES, SAME_LOOKS = 1.0, 0.1  # distance added for each earlier state like it
CROWDING = 4.0  # actions added for a move onto another thing, which may do anything and is hard to read
Path = list[tuple[Move, State | None]]  # each move with the state that it should give, where that is foreseen


class Edge(NamedTuple):
    move: Move
    after: State | None  # None if nothing can be said
    forecast: Forecast | None  # None if the move has been made in this very state


class _Node(NamedTuple):
    state: State
    used: int  # of the attempt's budget
    parent: "_Node | None" = None
    move: Move = Move(RESET)

    def path(self) -> Path:
        path, node = Path(), self
        while node.parent:
            path.append((node.move, node.state))
            node = node.parent
        return path[::-1]


class Search:
    def __init__(self, level: Level, may_restart: bool = True) -> None:
        self._level, self._may_restart, budget = level, may_restart, level.record.budget
        self._root = _Node(level.state, budget.used)
        self._refills = level.record.refills
        self._limit = budget.limit if budget.sure or self._refills else None
        self._least_used = {level.state: budget.used}
        self.steps = 0  # simulated

    def edges(self, state: State, live: bool = True) -> Iterator[Edge]:
        """Those that are not believed to be fatal."""
        level = self._level
        known, selection = level.record.edges.get(state, {}), level.scene.selection(state.things)
        for move in level.record.moves(state.things, live):
            self.steps += 1
            if move in known:
                if known[move]:
                    yield Edge(move, known[move], None)
            elif not (forecast := level.model.predict(state, selection, move)).fatal:
                foreseen = forecast.changes and not forecast.unsure
                yield Edge(move, State(forecast.after, state.scenery) if foreseen else None, forecast)
        if state == level.state and self._may_restart and level.attempt:
            yield Edge(Move(RESET), level.start, None)

    def _child(self, node: _Node, edge: Edge) -> _Node | None:
        """None if the edge leads nowhere new, or if the budget would run out."""
        if edge.after is None:
            return None
        used = 0
        if self._limit and edge.move.kind != RESET:
            refill = edge.forecast.refill if edge.forecast else self._refills.get((node.state, edge.move), 0)
            used = max(0, node.used + 1 - refill)
            if used >= self._limit:
                return None
        if edge.after in self._least_used and not (self._refills and used < self._least_used[edge.after]):
            return None
        self._least_used[edge.after] = used
        return _Node(edge.after, used, node, edge.move)

    def nearest(
        self, distance: Distance, subjects: Sequence[int], limit: int, revisit: bool
    ) -> tuple[float, Path] | None:
        """Weighted A*: the way to the state nearest to a goal, among those unseen unless it may `revisit`.

        Repeats are put off, which leads out of local minima: of how its `subjects` lie, and of how all things look.
        """
        scene, repeats = self._level.scene, Counter[object]()
        order, seen, changing = itertools.count(), self._level.record.seen, list(scene.changing)
        queue = [(0.0, 0, 0.0, self._root)]
        best: tuple[float, _Node] | None = None
        while queue and self.steps < limit:
            _, _, spent, node = heapq.heappop(queue)
            for edge in self.edges(node.state):
                if child := self._child(node, edge):
                    things = child.state.things
                    left, wanted = distance(things), things not in seen
                    if not left and (wanted or revisit):
                        return 0.0, child.path()
                    if wanted and (best is None or left < best[0]):
                        best = left, child
                    places = tuple(present(things, subjects).values())
                    looks = tuple([thing.look for thing in present(things, changing).values()])
                    delay = SAME_PLACES * repeats[places] + SAME_LOOKS * repeats[looks]
                    repeats[places] += 1
                    repeats[looks] += 1
                    cost = spent + 1 + CROWDING * bool(edge.forecast and edge.forecast.met & ~scene.backdrop)
                    heapq.heappush(queue, (cost + left + delay, -next(order), cost, child))
        return best and (best[0], best[1].path())

    def most_promising(self, worth: Callable[[State, Edge], float], limit: int) -> tuple[float, Path] | None:
        """The move not yet made that is worth most, from 0 to 1, for each action spent on getting to it."""
        queue, rate = deque([(1, self._root)]), 0.0
        best: tuple[float, _Node, Edge] | None = None
        while queue and queue[0][0] * rate < 1 and (self.steps < limit or best is None):
            cost, node = queue.popleft()
            for edge in self.edges(node.state, live=cost > 1):
                if edge.forecast and (value := worth(node.state, edge)) / cost > rate:
                    rate, best = value / cost, (value, node, edge)
                if (child := self._child(node, edge)) and (self.steps < limit or not edge.forecast):
                    queue.append((cost + 1, child))
        return best and (best[0], [*best[1].path(), (best[2].move, best[2].after)])
