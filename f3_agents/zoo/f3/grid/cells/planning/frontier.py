"""When the rules offer little: the way through seen states to the most promising untried action."""

import random
from collections import Counter
from typing import NamedTuple

from f3_agents.zoo.f3.grid.cells.dynamics import NOWHERE
from f3_agents.zoo.f3.grid.cells.keys import ARROWS, FIRST_CLICK, RESTART, UNDO
from f3_agents.zoo.f3.grid.cells.learning.graph import LOST
from f3_agents.zoo.f3.grid.cells.learning.learner import Learner, state_of
from f3_agents.zoo.f3.grid.cells.perception.targets import click_targets
from f3_agents.zoo.f3.grid.cells.prediction import predict
from f3_agents.zoo.f3.grid.cells.tracker import Signature

SMALL_SHAPE = 0.03  # of the frame; larger shapes are seldom buttons
FORESEEN = 0.1  # the promise that is left to an action which the rules say leads to a known state
BLOCKED = 0.02  # and to a blocked one, which may yet work in a state where it was never tried


class Route(NamedTuple):
    actions: list[int]
    states: list[int | None]  # that each should lead to
    promise: float  # the chance that the last action leads somewhere new


class Frontier:
    def __init__(self, learner: Learner, keys: list[int], clicks: bool, blocking: str) -> None:
        self._learner, self._keys, self._clicks, self._blocking = learner, keys, clicks, blocking
        self._options: dict[int, dict[int, tuple[Signature, int]]] = {}
        self._foreseen: dict[tuple[int, int], int | None] = {}
        self._counted: set[tuple[int, int]] = set()
        self._tried: Counter[object] = Counter()  # by class of action, and by action within a class
        self._worked: Counter[object] = Counter()

    def options(self, state: int) -> dict[int, tuple[Signature, int]]:
        """A state's actions, each with its class: its signature, and the size of the shape that it clicks."""
        if state not in self._options:
            learner, situation = self._learner, self._learner.views[state]
            targets = click_targets(learner.scene, situation.ground) if self._clicks else {}
            sizes = dict.fromkeys(self._keys, 0) | {
                FIRST_CLICK + cell: size for cell, size in targets.items()
            }
            self._options[state] = {a: (learner.signature(situation, a), size) for a, size in sizes.items()}
        return self._options[state]

    def is_blocked(self, state: int, action: int) -> bool:
        learner, memory = self._learner, self._learner.memory
        signature, _ = self.options(state)[action]
        return memory.tracker.blocks(signature, learner.context, memory.tries, self._blocking)

    def _count_new_edges(self) -> None:
        for state, action in self._learner.graph.taken.keys() - self._counted:
            self._counted.add((state, action))
            if state != LOST and (kind := self.options(state).get(action)):
                worked = self._learner.graph.edges[state][action] not in (state, LOST)
                for key in (kind, (kind, action)):
                    self._tried[key] += 1
                    self._worked[key] += worked

    def _promise(self, state: int, action: int) -> float:
        """Its class's record, refined by its own."""
        learner, kind = self._learner, self.options(state)[action]
        signature, size = kind
        promise = 0.5 if size <= SMALL_SHAPE * len(learner.scene.view) + 1 else 0.15
        promise /= 1 + 0.5 * learner.memory.tracker.rounds(signature)
        for key in (kind, (kind, action)):
            promise = (self._worked[key] + promise) / (self._tried[key] + 1)
        if self.is_blocked(state, action) and not self._worked[kind, action]:
            promise *= BLOCKED * (self._blocking == "on")
        return promise

    def _is_foreseen(self, state: int, action: int) -> bool:
        learner, situation = self._learner, self._learner.views[state]
        if action < ARROWS and (action == UNDO or situation.at == NOWHERE):
            return action == UNDO
        if (state, action) not in self._foreseen:
            outcome = predict(learner.model, situation, action)
            known = not outcome.trust and (outcome.has_effect or action < ARROWS)
            self._foreseen[state, action] = state_of(learner.scene.draw(outcome.after)) if known else None
        return self._foreseen[state, action] in learner.seen

    def route(self, chance: random.Random) -> Route | None:
        """The untried action with the most promise for each action spent on getting to it."""
        self._count_new_edges()
        graph, start = self._learner.graph, self._learner.first_state
        best = 0.0
        choices: list[Route] = []
        for origin, opening in ((self._learner.state, []), (start, [(RESTART, start)])):
            for state, path in graph.nearest(origin):
                way = [*opening, *path]
                if best * (1 + len(way)) >= 1:
                    break
                for action in self.options(state).keys() - graph.edges.get(state, {}).keys():
                    promise = self._promise(state, action)
                    if promise and promise / (1 + len(way)) >= best:
                        promise *= FORESEEN if self._is_foreseen(state, action) else 1
                        if (rate := promise / (1 + len(way))) > best:
                            best, choices = rate, []
                        if rate == best:
                            choices.append(
                                Route([*(a for a, _ in way), action], [*(s for _, s in way), None], promise)
                            )
        return chance.choice(choices) if choices else None
