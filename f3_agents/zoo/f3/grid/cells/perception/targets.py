"""Perception: the places that are worth a click."""

import numpy as np

from f3_agents.zoo.f3.grid.cells.kinds import OUTSIDE
from f3_agents.zoo.f3.grid.cells.lattice import shapes
from f3_agents.zoo.f3.grid.cells.scene import Scene
from f3_envs.arrays import Bytes

FEW_CELLS = 12 * 12  # on a lattice this coarse, a shape may well be several things side by side


def click_targets(scene: Scene, ground: Bytes) -> dict[int, int]:
    """The middle cell of each shape, or on a coarse lattice every cell, with the size of its shape."""
    labels, boxes = shapes(ground.reshape(-1, scene.width))
    flat = labels.ravel()
    if len(ground) <= FEW_CELLS and not scene.lattice.patterned:
        cells = np.arange(len(ground))
    else:
        top, left, bottom, right = boxes.T
        middles = (top + bottom - 1) // 2 * scene.width + (left + right - 1) // 2
        cells = np.where(
            flat[middles] == np.arange(len(boxes)), middles, np.unique(flat, return_index=True)[1]
        )
    cells = cells[ground[cells] != OUTSIDE]
    return dict(zip(cells.tolist(), np.bincount(flat)[flat[cells]].tolist(), strict=True))
