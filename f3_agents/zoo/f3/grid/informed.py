"""Informed access: colour meanings seed the memory, and experiments are made in the simulator."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Protocol

from f3_agents.agents.simulator import SimulatedState, Simulator
from f3_agents.zoo.f3.grid.actions import RESET, Action, to_grid_action
from f3_agents.zoo.f3.grid.decision import Decision
from f3_agents.zoo.f3.grid.induction.goals import Goal
from f3_agents.zoo.f3.grid.induction.language import EVERYWHERE, MEET, MOVE, PRESS, Rule
from f3_agents.zoo.f3.grid.induction.theory import Theory
from f3_agents.zoo.f3.grid.memory import Memory
from f3_envs.arrays import Array

REHEARSAL_STEPS = 200
MAX_REHEARSALS = 4


class Player(Protocol):
    """What a rehearsal needs of a controller."""

    last: Decision

    def begin_level(self, frame: Array, kinds: list[int], /) -> None: ...

    def act(self) -> Action: ...

    def observe(self, frame: Array, /, *, completed: bool, game_over: bool) -> object: ...


def seeded(memory: Memory, meanings: Mapping[int, str]) -> Memory:
    """With the roles that all games share, if it has no rules. What a game's own pieces do is found by experiment."""

    def colours(*roles: str) -> list[int]:
        return [colour for colour, role in meanings.items() if role in roles]

    rules = [Rule(PRESS, effect=MOVE, place=EVERYWHERE, old=colour, reach=1) for colour in colours("player")]
    rules += [Rule(MEET, kind=colour) for colour in colours("wall", "decoy", "background")] * bool(rules)
    goals = tuple(Goal(0, 1 << colour) for colour in colours("goal"))
    return memory if memory.theory.rules else replace(memory, theory=Theory(tuple(rules), goals))


def rehearse(
    double: Player, kinds: list[int], simulator: Simulator, start: SimulatedState
) -> list[tuple[Decision, SimulatedState]]:
    """Let a double play from `start` until it stops improving. Returns its shortest win, or nothing."""
    best: list[tuple[Decision, SimulatedState]] = []
    for _ in range(MAX_REHEARSALS):
        double.begin_level(start.obs, kinds)
        state, surprised = start, False
        line: list[tuple[Decision, SimulatedState]] = []
        for _ in range(REHEARSAL_STEPS):
            action = double.act()
            if action.kind == RESET:
                state, line = start, []
            else:
                state = simulator.step(state, to_grid_action(action))
                line.append((double.last, state))
            double.observe(state.obs, completed=state.completed, game_over=state.over and not state.completed)
            surprised |= double.last.surprised or double.last.reason != "goal"
            if state.completed:
                break
        if state.completed and (not best or len(line) < len(best)):
            best = line
        if not (state.completed and surprised):
            break
    return best
