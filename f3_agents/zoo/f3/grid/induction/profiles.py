"""How a colour lies on a level's first board: a hint at its role, before any action."""

import numpy as np

from f3_agents.zoo.f3.grid.kinds import COLOURS, OUTSIDE
from f3_envs.arrays import Bools, Bytes, Doubles, Ints

_COUNTS = (1, 2, 3, 4, 6, 9, 16, 32, 64)  # where the classes of a colour's number of cells begin
SHAPE = (COLOURS, 5, len(_COUNTS) + 1)  # counts of levels, by colour, feature and value
SMOOTHING = 0.2


def profile(view: Bytes, width: int) -> Ints:
    """One level's. The features are the colour's number of cells, and how many of a cell's neighbours are on
    average of the same colour, beyond the frame, of the colour along the frame, and of the colour along that."""
    cells = (view < COLOURS).nonzero()[0]
    colours, around = view[cells], view[cells[:, None] + (-width, width, -1, 1)]
    census, counts = np.bincount(colours, minlength=COLOURS), np.zeros(SHAPE, np.int64)
    contacts, outer = [around == colours[:, None]], [OUTSIDE]
    for _ in range(SHAPE[1] - 2):
        contacts.append(around == outer[-1])
        outer.append(int(np.bincount(colours, contacts[-1].any(axis=1) & (colours != outer[-1]), 1).argmax()))
    counts[np.arange(COLOURS), 0, np.digitize(census, _COUNTS)] = 1
    present = census.nonzero()[0]
    for feature, contact in enumerate(contacts, 1):
        mean = np.bincount(colours, contact.sum(axis=1), COLOURS)[present] / census[present]
        counts[present, feature, np.ceil(2 * mean).astype(int)] = 1
    return counts


def has_filled(profiles: Ints, cells: int) -> Bools:
    """By colour: whether any board had so many cells of it. That must be one of the classes' bounds."""
    return np.asarray(profiles[:, 0, _COUNTS.index(cells) + 1 :].any(axis=1))


def has_always_shown(profiles: Ints, boards: int) -> Bools:
    """By colour: whether every board had it. There must have been so many, and not all of them alike."""
    is_varied = (np.count_nonzero(profiles, axis=2) > 1).any()
    return np.asarray(is_varied & (profiles[:, 0, 0] == 0) & (profiles[:, 0].sum(axis=1) >= boards))


def misfits(known: Ints, seen: Ints) -> Doubles:
    """In bits, by a known colour and a seen one: how unlikely it is that the second plays the first's role."""
    chances = (known + SMOOTHING) / (known + SMOOTHING).sum(axis=2, keepdims=True)
    return np.asarray(np.einsum("kfv,sfv->ks", -np.log2(chances), seen))
