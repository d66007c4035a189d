"""The states seen in a level and the actions between them, for when the rules explain nothing."""

from collections import Counter, deque
from collections.abc import Iterator

LOST = -1  # in place of the state that a fatal action leads to


class StateGraph:
    """States are hashes of views. Actions are the model's."""

    def __init__(self) -> None:
        self.edges: dict[int, dict[int, int]] = {}
        self.taken: Counter[tuple[int, int]] = Counter()

    def add(self, state: int, action: int, result: int) -> None:
        self.edges.setdefault(state, {})[action] = result
        self.taken[state, action] += 1

    def nearest(self, start: int) -> Iterator[tuple[int, list[tuple[int, int]]]]:
        """The states that can be reached, nearest first, each with the actions and states on the way."""
        queue: deque[tuple[int, list[tuple[int, int]]]] = deque([(start, [])])
        seen = {start, LOST}
        while queue:
            state, path = queue.popleft()
            yield state, path
            for action, result in self.edges.get(state, {}).items():
                if result not in seen:
                    seen.add(result)
                    queue.append((result, [*path, (action, result)]))
