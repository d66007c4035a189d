"""Learning what wins, from what is true when a level ends and when it does not."""

import numpy as np

from f3_agents.zoo.f3.grid.cells.kinds import NONE, kinds_in, members
from f3_agents.zoo.f3.grid.cells.memory import Memory
from f3_agents.zoo.f3.grid.cells.rules import Goal, GoalRecord
from f3_envs.arrays import Bytes, Ints


def judge(memory: Memory, before: Bytes, after: Bytes, rested: int, won: bool) -> list[Goal]:
    """Credit or fault the goals that this step fulfilled, and return them."""
    present = kinds_in(after)
    met = [Goal(True, kind) for kind in members(kinds_in(before) & ~present)]
    met += [Goal(False, rested)] * (rested != NONE)
    for goal in met:
        record = memory.goals.get(goal, GoalRecord())
        if won:
            memory.goals[goal] = record._replace(wins=record.wins + 1, won_with=record.won_with | present)
        else:
            memory.goals[goal] = record._replace(
                misses=record.misses + 1, missed_with=record.missed_with & present
            )
    return met


def trusted_goals(memory: Memory, ground: Bytes) -> Ints:
    """Rows for the search: the kind to rest on or NONE, and the kinds that must be gone."""
    present = kinds_in(ground)
    trusted = {
        goal: record for goal, record in memory.goals.items() if record.trusted and present >> goal.kind & 1
    }
    # A goal that has never missed needs no excuse, so it is preferred to those that do.
    spotless = {goal: record for goal, record in trusted.items() if not record.misses}
    rows = [
        (NONE, record.also_clear | 1 << goal.kind) if goal.clear else (goal.kind, record.also_clear)
        for goal, record in (spotless or trusted).items()
    ]
    return np.array(rows, np.int64).reshape(-1, 2)
