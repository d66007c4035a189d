"""The arrays that an earlier release's agents saved, as the present version of each agent takes them."""

from collections.abc import Iterable

import numpy as np

from f3_agents.agents.interface import Arrays

UNSAVED_COUNT = 100_000.0  # the weight given to statistics that version 0.2 saved without their count


def current_arrays(cls: type, saved: Arrays) -> Arrays:
    """The arrays from which the agent `cls` goes on training. The stored policy keeps its own, and its digest."""
    is_sb3 = any(base.__name__ == "SB3Agent" for base in cls.__mro__)
    if is_sb3 and "normalise.mean" in saved:
        # Without a count, the first batch of observations would replace the statistics.
        return {"normalise.count": np.array(UNSAVED_COUNT)} | saved
    return saved


def renamed(saved: Arrays, names: Iterable[str]) -> Arrays:
    """Under a network's present `names`. Up to version 0.3, a board's input was no module of its own."""
    moved = {name.replace("board_input.", ""): name for name in names if name not in saved}
    return {moved.get(name, name): array for name, array in saved.items()}
