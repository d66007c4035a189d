"""Clicks that cycle colours commute, so clearing a colour is a linear system, however long its solution."""

import itertools

import numpy as np

from f3_agents.zoo.f3.dynamics import Model
from f3_envs.arrays import Bytes, Ints

PRIMES = (2, 3, 5)  # the lengths of cycle that can be solved
MAX_CELLS = 256
MAX_SOLUTIONS = 4096  # compared in search of the shortest


def cycle_of(model: Model, kind: int) -> list[int]:
    """The kinds that clicks take this one through, starting with itself. Empty if they never bring it back."""
    kinds = [kind]
    while (following := int(model.cycle[kinds[-1]])) not in kinds:
        kinds.append(following)
    return kinds if following == kind and len(kinds) in PRIMES else []


def clicks_to_fill(model: Model, ground: Bytes, kind: int) -> list[int] | None:
    """The fewest cells to click so that every cell of its cycle shows `kind`, or None if there are none."""
    kinds = cycle_of(model, kind)
    cells = np.isin(ground, kinds).nonzero()[0]
    buttons = cells[model.local[ground[cells]] & ~model.inert[cells]]
    if not len(buttons) or len(cells) > MAX_CELLS:
        return None
    rows = cells[:, None] // model.width - buttons // model.width
    columns = cells[:, None] % model.width - buttons % model.width
    effects = np.zeros(rows.shape, np.int64)
    for row, column in model.reach:
        effects += (rows == row) & (columns == column)
    wanted = np.array([-kinds.index(shown) for shown in ground[cells].tolist()])
    presses = _solve(np.column_stack([effects, wanted]) % len(kinds), len(kinds))
    return None if presses is None else [int(cell) for cell in buttons.repeat(presses)]


def _solve(system: Ints, prime: int) -> Ints | None:
    """The smallest solution of an augmented system, modulo a prime, by Gauss-Jordan elimination."""
    unknowns = system.shape[1] - 1
    pivots: list[int] = []
    for column in range(unknowns):
        row = len(pivots)
        if len(found := system[row:, column].nonzero()[0]):
            system[[row, row + found[0]]] = system[[row + found[0], row]]
            pivot = system[row] * pow(int(system[row, column]), -1, prime) % prime
            system = (system - np.outer(system[:, column], pivot)) % prime
            system[row] = pivot
            pivots.append(column)
    if system[len(pivots) :, -1].any():
        return None
    free = [column for column in range(unknowns) if column not in pivots]
    choices = list(itertools.islice(itertools.product(range(prime), repeat=len(free)), MAX_SOLUTIONS))
    solutions = np.zeros((len(choices), unknowns), np.int64)
    solutions[:, free] = choices
    solutions[:, pivots] = (system[: len(pivots), -1] - solutions @ system[: len(pivots), :-1].T) % prime
    best: Ints = solutions[solutions.sum(axis=1).argmin()]
    return best
