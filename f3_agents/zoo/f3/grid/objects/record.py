"""What each action has done: in each state, and to each kind of thing."""

from collections import Counter
from collections.abc import Hashable

from f3_agents.zoo.f3.grid.actions import CLICK, INTERACT, MOVES, RESET
from f3_agents.zoo.f3.grid.objects.budget import Budget
from f3_agents.zoo.f3.grid.objects.mechanics.mechanic import Forecast
from f3_agents.zoo.f3.grid.objects.perception.highlights import Selection
from f3_agents.zoo.f3.grid.objects.perception.things import State, Things, get, present
from f3_agents.zoo.f3.grid.objects.scene import Move, Scene, Transition
from f3_agents.zoo.f3.grid.perception import pixels as px

UNTRIED = 0.8  # the promise of an action of which nothing is known


class Record:
    def __init__(self, scene: Scene, budget: Budget) -> None:
        self._scene, self.budget = scene, budget
        self.edges: dict[State, dict[Move, State | None]] = {scene.first: {}}  # None for a fatal move
        self.refills: dict[tuple[State, Move], int] = {}  # actions given back to the budget
        self.seen: set[Things] = {scene.first.things}
        self.placed = set(enumerate(scene.first.things))  # each thing's number with each way that it has been
        self.visited: set[tuple[int, Things]] = set()  # see `visits`
        self._tried: Counter[Hashable] = Counter()
        self._worked: Counter[Hashable] = Counter()
        self._animations = {0}
        self._live: set[Hashable] = set()

    def _classes(self, things: Things, selection: Selection, move: Move) -> tuple[Hashable, ...]:
        """From the broadest to the narrowest."""
        if move.kind == CLICK:
            thing = get(things, move.thing)
            look = thing.look if thing else None
            return look, (move, selection, look and look.colour)
        return ((move, selection, self._neighbours(things) if move.kind == INTERACT else None),)

    def _neighbours(self, things: Things) -> frozenset[int]:
        """The things that those which move are next to."""
        near = px.grown(px.union(thing.pixels for thing in present(things, self._scene.paths).values()))
        return frozenset(thing.colour for thing in things if thing and thing.pixels & near)

    def visits(self, forecast: Forecast) -> set[tuple[int, Things]]:
        """The things that an arrow would move something onto or against.

        A fixed one comes with the panels' state, and one that can move with the thing that meets it.
        """
        scene, reach = self._scene, forecast.reach
        if not reach or forecast.move.kind not in MOVES:
            return set()
        under = [number for number, thing in scene.fixed.items() if thing.pixels & reach]
        shown = present(forecast.before, scene.changing).items() if under else ()
        panels = tuple(
            t for n, t in shown if n not in scene.steered and t is not scene.changing[n] and n not in under
        )
        mover = next(iter(forecast.changes))
        others = (n for n, t in present(forecast.before, scene.paths).items() if t.pixels & reach)
        bumped = {(n, (scene.changing.get(mover),)) for n in others if n not in forecast.changes}
        return {(number, panels) for number in under} | bumped

    def add(self, step: Transition, animation: int) -> None:
        before, move, after, lost, refill = step
        if refill:
            self.refills[before, move] = refill
        self.edges[before][move] = None if lost else after
        news = after not in self.edges or animation not in self._animations
        self._animations.add(animation)
        for key in self._classes(before.things, self._scene.selection(before.things), move):
            self._tried[key] += 1
            self._worked[key] += news and not lost
        if not lost:
            self.arrive(after)
            if after != before or animation:
                self._live |= {move, thing.look} if (thing := get(before.things, move.thing)) else {move}

    def arrive(self, state: State) -> None:
        self.edges.setdefault(state, {})
        self.seen.add(state.things)
        self.placed.update(enumerate(state.things))

    def promise(self, things: Things, selection: Selection, move: Move) -> float:
        """The chance that it leads somewhere new: its class's record, refined by its own."""
        promise = UNTRIED
        for key in self._classes(things, selection, move):
            if tried := self._tried[key]:
                promise = (self._worked[key] + promise / 4) / (tried + 1 / 2)
        return promise

    def is_untried(self, things: Things, selection: Selection, move: Move) -> bool:
        return not self._tried[self._classes(things, selection, move)[-1]]

    def moves(self, things: Things, live: bool) -> list[Move]:
        """All that a state offers, or without the clicks that have not worked on anything like their thing."""
        kinds = self._scene.kinds
        moves = [Move(kind) for kind in kinds if RESET < kind < CLICK]
        if CLICK in kinds:
            clicks = ((Move(CLICK, number), thing) for number, thing in enumerate(things) if thing)
            moves += [m for m, thing in clicks if not live or thing.look in self._live or m in self._live]
            if not live:
                moves.append(Move(CLICK))
        return moves
