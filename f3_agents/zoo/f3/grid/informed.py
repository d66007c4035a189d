"""Informed access: colour meanings seed the memory, and experiments are made in the simulator."""

from collections.abc import Mapping
from typing import Protocol

from f3_agents.agents.simulator import SimulatedState, Simulator
from f3_agents.zoo.f3.grid.actions import RESET, Action, to_grid_action
from f3_agents.zoo.f3.grid.cells.memory import Memory
from f3_agents.zoo.f3.grid.cells.rules import BLOCK, Goal, GoalRecord, Topic
from f3_agents.zoo.f3.grid.decision import Decision
from f3_envs.arrays import Array

REHEARSAL_STEPS = 200
MAX_REHEARSALS = 4


class Player(Protocol):
    """What a rehearsal needs of a controller."""

    last: Decision

    def begin_level(self, frame: Array, kinds: list[int], /) -> None: ...

    def act(self) -> Action: ...

    def observe(self, frame: Array, /, *, completed: bool, game_over: bool) -> object: ...


def seed_memory(memory: Memory, meanings: Mapping[int, str]) -> None:
    """Take in the roles that all games share. What a game's own pieces do is still found by experiment."""
    for colour, role in meanings.items():
        if role == "player":
            memory.note(Topic.AVATAR, colour, overrule=True)
        elif role == "floor":
            memory.note(Topic.FLOOR, colour, overrule=True)
        elif role in ("wall", "decoy", "background"):
            memory.note(Topic.ENTER, BLOCK, colour, overrule=True)
        elif role == "goal":
            memory.goals.setdefault(Goal(False, colour), GoalRecord(wins=1))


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
