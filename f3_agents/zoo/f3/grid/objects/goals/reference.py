"""What can be changed matches a reference that cannot, at any scale: in its form, or in its layout of colours."""

from collections import defaultdict
from collections.abc import Iterator

from f3_agents.zoo.f3.grid.objects.goals.goal import Distance, Goal, members
from f3_agents.zoo.f3.grid.objects.perception.things import Thing, Things, get, present
from f3_agents.zoo.f3.grid.objects.scene import Scene

MISMATCH = 8.0  # the distance of a thing that differs from its reference
FEWEST_TILES = 3


def _distance(pairs: list[tuple[int, int]], first: Things) -> Distance:
    wanted = [(number, model.look.unscaled) for number, other in pairs if (model := first[other])]

    def distance(things: Things) -> float:
        return MISMATCH * sum(
            not (t := get(things, number)) or t.look.unscaled is not look for number, look in wanted
        )

    return distance


def _turned_copies(scene: Scene) -> list[tuple[int, int]]:
    """Things that are turned copies of a fixed one, the only one of its colour and size."""
    by_look = defaultdict(list)
    for number, thing in present(scene.first.things).items():
        small = thing.look.unscaled
        if len(set(small.turns)) > 1 and small.size < small.height * small.width:
            by_look[thing.colour, min(small.turns)].append((number, thing.look.size))
    pairs = []
    for copies in by_look.values():
        sizes = [size for _, size in copies]
        models = [
            n
            for n, size in copies
            if n not in scene.changing and (sizes.count(size) == 1 or len(copies) == 2)
        ]
        pairs += [(number, models[0]) for number, _ in copies if models and number != models[0]]
    return pairs


def _layout(tiles: dict[int, Thing]) -> dict[tuple[int, int], int]:
    """By row and column."""
    rows, columns = sorted({t.y for t in tiles.values()}), sorted({t.x for t in tiles.values()})
    return {(rows.index(tile.y), columns.index(tile.x)): number for number, tile in tiles.items()}


def _boards(scene: Scene) -> list[dict[tuple[int, int], int]]:
    """Groups of tiles of one form, each no further from the next than its own size."""
    boards: list[dict[int, Thing]] = []
    for number, tile in scene.fixed.items():
        reach = 2 * max(tile.look.height, tile.look.width)
        near = [
            b
            for b in boards
            if any(t.look.form == tile.look.form and t.distance(tile) <= reach for t in b.values())
        ]
        boards = [board for board in boards if board not in near]
        boards.append({n: t for board in near for n, t in board.items()} | {number: tile})
    return [_layout(board) for board in boards if len(board) >= FEWEST_TILES]


def propose(scene: Scene) -> Iterator[Goal]:
    first = scene.first.things
    if any(number in scene.changing for number, _ in _turned_copies(scene)):
        pairs = _turned_copies(scene)
        yield Goal(
            "forms", "things are turned as their models are", 0.9, (_distance(pairs, first),), members(pairs)
        )
    boards = _boards(scene) if scene.changing else []
    changed = [board for board in boards if any(number in scene.changing for number in board.values())]
    for board in changed:
        for model in boards:
            if model not in changed and model.keys() == board.keys():
                pairs = [(board[place], model[place]) for place in board]
                text = f"the tiles match those around {scene.name(pairs[0][1])}"
                yield Goal("tiles", text, 0.9, (_distance(pairs, first),), members(pairs))
