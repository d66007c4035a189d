"""When the rules offer nothing: the way through seen states to the nearest untried action."""

import random

from f3_agents.zoo.f3.candidates import buttons
from f3_agents.zoo.f3.dynamics import FIRST_CLICK, NOWHERE
from f3_agents.zoo.f3.kinds import OUTSIDE
from f3_agents.zoo.f3.learner import RESTART, Learner
from f3_agents.zoo.f3.tracker import Verb


class Frontier:
    def __init__(self, learner: Learner, keys: list[int], clicks: bool, blocking: str) -> None:
        self._learner, self._keys, self._clicks, self._blocking = learner, keys, clicks, blocking
        self._options: dict[int, list[int]] = {}

    def options(self, state: int) -> list[int]:
        if state not in self._options:
            cells = buttons(self._learner, self._learner.views[state]) if self._clicks else []
            self._options[state] = [*self._keys, *(FIRST_CLICK + cell for cell in cells)]
        return self._options[state]

    def is_blocked(self, state: int, action: int, blocking: str | None = None) -> bool:
        learner, memory = self._learner, self._learner.memory
        signature = learner.signature(learner.views[state], action)
        return memory.tracker.blocks(signature, learner.context, memory.tries, blocking or self._blocking)

    def _untried(self, state: int, thorough: bool) -> list[int]:
        learner = self._learner
        edges, situation = learner.graph.edges.get(state, {}), learner.views[state]
        untried = [action for action in self.options(state) if action not in edges]
        if thorough:
            return untried
        return [
            action
            for action in untried
            if not self.is_blocked(state, action)
            and (situation.at == NOWHERE or learner.signature(situation, action) != (Verb.ENTER, OUTSIDE, 0))
        ]

    def route(self, chance: random.Random) -> list[tuple[int, int | None]]:
        """Actions, each with the state that it should lead to. Blocked actions come last, if at all."""
        learner, start = self._learner, self._learner.first_state
        for thorough in (False, True) if self._blocking == "on" else (False,):
            for origin, opening in ((learner.state, []), (start, [(RESTART, start)])):
                for state, path in learner.graph.nearest(origin):
                    if untried := self._untried(state, thorough):
                        return [*opening, *path, (self._likeliest(state, untried, chance), None)]
        return []

    def _likeliest(self, state: int, actions: list[int], chance: random.Random) -> int:
        """The action whose signature has failed least."""
        learner = self._learner
        rounds = [learner.memory.tracker.rounds(learner.signature(learner.views[state], a)) for a in actions]
        return chance.choice(
            [action for action, count in zip(actions, rounds, strict=True) if count == min(rounds)]
        )
