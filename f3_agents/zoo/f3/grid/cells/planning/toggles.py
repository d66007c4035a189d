"""Clicks that cycle colours commute, so clearing a colour is a linear system, however long its solution."""

import itertools

import numpy as np

from f3_agents.zoo.f3.grid.cells.dynamics import Model
from f3_envs.arrays import Bytes, Ints
from f3_envs.runtime.jit import kernel

PRIMES = (2, 3, 5)  # the lengths of cycle that can be solved
MAX_CELLS = 200
MAX_SOLUTIONS = 512  # compared in search of the shortest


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
    presses = solve(np.ascontiguousarray(np.column_stack([effects, wanted]) % len(kinds)), len(kinds))
    return None if presses is None else [int(cell) for cell in buttons.repeat(presses)]


@kernel
def _eliminate(system: Ints, prime: int) -> Ints:
    """Gauss-Jordan elimination in place, modulo a prime. Returns the pivots' columns."""
    height, width = system.shape
    pivots, rank = np.empty(height, np.int64), 0
    for column in range(width - 1):
        source = rank
        while source < height and not system[source, column]:
            source += 1
        if source == height:
            continue
        inverse = system[source, column] ** (prime - 2) % prime
        for k in range(column, width):
            system[source, k], system[rank, k] = system[rank, k], system[source, k] * inverse % prime
        for row in range(height):
            factor = system[row, column]
            for k in range(column, width if factor and row != rank else 0):
                system[row, k] = (system[row, k] - factor * system[rank, k]) % prime
        pivots[rank] = column
        rank += 1
    return pivots[:rank]


def solve(system: Ints, prime: int) -> Ints | None:
    """The smallest solution of an augmented system."""
    unknowns, pivots = system.shape[1] - 1, _eliminate(system, prime).tolist()
    if system[len(pivots) :, -1].any():
        return None
    free = [column for column in range(unknowns) if column not in pivots]
    choices = list(itertools.islice(itertools.product(range(prime), repeat=len(free)), MAX_SOLUTIONS))
    solutions = np.zeros((len(choices), unknowns), np.int64)
    solutions[:, free] = choices
    solutions[:, pivots] = (system[: len(pivots), -1] - solutions @ system[: len(pivots), :-1].T) % prime
    best: Ints = solutions[solutions.sum(axis=1).argmin()]
    return best
