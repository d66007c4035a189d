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
Path = list[tuple[Move, State | None]]  # each move with the state that it should give, where that is foreseen


class Edge(NamedTuple):
    move: Move
    after: State | None  # None if nothing can be said
    forecast: Forecast | None  # None if the move has been made in this very state


class Search:
    def __init__(self, level: Level, may_restart: bool = True) -> None:
        self._level, self._may_restart = level, may_restart
        self._parents: dict[State, tuple[State, Move] | None] = {level.state: None}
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

    def _is_new(self, state: State, edge: Edge) -> bool:
        if edge.after is None or edge.after in self._parents:
            return False
        self._parents[edge.after] = state, edge.move
        return True

    def path(self, state: State) -> Path:
        path: Path = []
        while parent := self._parents[state]:
            path.append((parent[1], state))
            state = parent[0]
        return path[::-1]

    def nearest(
        self, distance: Distance, subjects: Sequence[int], limit: int, revisit: bool
    ) -> tuple[float, Path] | None:
        """Weighted A*: the way to the state nearest to a goal, among those unseen unless it may `revisit`.

        Repeats are put off, which leads out of local minima: of how its `subjects` lie, and of how all things look.
        """
        changing, repeats = list(self._level.scene.changing), Counter[object]()
        order, seen = itertools.count(), self._level.record.seen
        queue = [(0.0, 0, 0, self._level.state)]
        best: tuple[float, State] | None = None
        while queue and self.steps < limit:
            _, _, depth, state = heapq.heappop(queue)
            for edge in self.edges(state):
                if self._is_new(state, edge) and (after := edge.after):
                    left, wanted = distance(after.things), after.things not in seen
                    if not left and (wanted or revisit):
                        return 0.0, self.path(after)
                    if wanted and (best is None or left < best[0]):
                        best = left, after
                    places = tuple(present(after.things, subjects).values())
                    looks = tuple([thing.look for thing in present(after.things, changing).values()])
                    delay = SAME_PLACES * repeats[places] + SAME_LOOKS * repeats[looks]
                    repeats[places] += 1
                    repeats[looks] += 1
                    heapq.heappush(queue, (depth + left + delay, -next(order), depth + 1, after))
        return best and (best[0], self.path(best[1]))

    def most_promising(self, worth: Callable[[State, Edge], float], limit: int) -> tuple[float, Path] | None:
        """The move not yet made that is worth most, from 0 to 1, for each action spent on getting to it."""
        queue, rate = deque([(1, self._level.state)]), 0.0
        best: tuple[float, State, Edge] | None = None
        while queue and queue[0][0] * rate < 1 and (self.steps < limit or best is None):
            cost, state = queue.popleft()
            for edge in self.edges(state, live=cost > 1):
                if edge.forecast and (value := worth(state, edge)) / cost > rate:
                    rate, best = value / cost, (value, state, edge)
                if self._is_new(state, edge) and edge.after and (self.steps < limit or not edge.forecast):
                    queue.append((cost + 1, edge.after))
        return best and (best[0], [*self.path(best[1]), (best[2].move, best[2].after)])
