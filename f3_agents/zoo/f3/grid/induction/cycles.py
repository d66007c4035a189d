"""Where clicks only take cells round a cycle of kinds, they commute, and the way to a goal is a linear system."""

import itertools

import numpy as np

from f3_agents.zoo.f3.grid.induction.goals import Goal
from f3_agents.zoo.f3.grid.induction.machine import Machine, run
from f3_agents.zoo.f3.grid.induction.replay import shown_kinds
from f3_agents.zoo.f3.grid.keys import FIRST_CLICK
from f3_envs.arrays import Bytes, Ints

PRIMES = (2, 3, 5)  # the lengths of cycle that can be solved
MAX_CELLS = 200
MAX_SOLUTIONS = 512  # compared in search of the shortest


def _eliminate(system: Ints, prime: int) -> list[int]:
    """Gauss-Jordan elimination in place, modulo a prime. Returns the pivots' columns."""
    pivots: list[int] = []
    for column in range(system.shape[1] - 1):
        rank = len(pivots)
        for source in rank + system[rank:, column].nonzero()[0][:1]:
            pivot = system[source] * system[source, column] ** (prime - 2) % prime
            system[source] = system[rank]
            system[:] = (system - np.outer(system[:, column], pivot)) % prime
            system[rank] = pivot
            pivots.append(column)
    return pivots


def _solve(system: Ints, prime: int) -> Ints | None:
    """The smallest solution of an augmented system."""
    unknowns, pivots = system.shape[1] - 1, _eliminate(system, prime)
    if system[len(pivots) :, -1].any():
        return None
    free = [column for column in range(unknowns) if column not in pivots]
    choices = list(itertools.islice(itertools.product(range(prime), repeat=len(free)), MAX_SOLUTIONS))
    solutions = np.zeros((len(choices), unknowns), np.int64)
    solutions[:, free] = choices
    solutions[:, pivots] = (system[: len(pivots), -1] - solutions @ system[: len(pivots), :-1].T) % prime
    best: Ints = solutions[solutions.sum(axis=1).argmin()]
    return best


def clicks_to(machine: Machine, buttons: list[int], goals: list[Goal]) -> list[int]:
    """The fewest actions that the rules say lead to a goal, or none. The machine's board is left as it was."""
    words, board = machine.words.copy(), machine.shown.copy()

    def after(cells: list[int]) -> Bytes:
        machine.words[:] = words
        for cell in cells:
            run(machine, FIRST_CLICK + cell)
        return machine.shown.copy()

    results = np.array([after([cell]) for cell in buttons[: MAX_CELLS * bool(goals)]]).reshape(-1, len(board))
    effects = results != board
    following = dict(zip(board[effects.nonzero()[1]].tolist(), results[effects].tolist(), strict=True))
    kinds = sorted({*following, *following.values()})
    cells, ways = np.isin(board, kinds).nonzero()[0], []
    for target in kinds if len(kinds) in PRIMES and len(cells) <= MAX_CELLS else ():
        waits = {target: 0}  # clicks until a kind becomes the target
        for _ in kinds:
            waits |= {
                old: waits[new] + 1 for old, new in following.items() if new in waits and old not in waits
            }
        wanted = [waits.get(kind, 1) for kind in board[cells].tolist()]
        presses = _solve(np.column_stack([effects[:, cells].T, wanted]), len(kinds))
        if presses is not None:
            after(way := np.repeat(buttons[: len(presses)], presses).tolist())
            ways += [way] * any(not goal.covered and not goal.gone & shown_kinds(machine) for goal in goals)
    machine.words[:] = words
    return [FIRST_CLICK + cell for cell in min(ways, key=len, default=[])]
