"""The names under which earlier releases saved a torch network's weights."""

from collections.abc import Iterable

from f3_agents.agents.interface import Arrays


def renamed(saved: Arrays, names: Iterable[str]) -> Arrays:
    """Under a network's present `names`. Up to version 0.3, a board's input was no module of its own."""
    moved = {name.replace("board_input.", ""): name for name in names if name not in saved}
    return {moved.get(name, name): array for name, array in saved.items()}
