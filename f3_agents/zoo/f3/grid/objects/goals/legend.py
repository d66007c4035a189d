"""Tiles show the pattern of a small picture, whose colours stand for theirs in some way that must be guessed.

The picture has a cell for every tile, or lies among the tiles and has one for each of its neighbours.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from f3_agents.zoo.f3.grid import kinds
from f3_agents.zoo.f3.grid.objects.goals.goal import MISMATCH, Distance, Goal
from f3_agents.zoo.f3.grid.objects.perception.things import Things, get
from f3_agents.zoo.f3.grid.objects.scene import Scene
from f3_agents.zoo.f3.grid.perception import pixels as px
from f3_agents.zoo.f3.grid.perception.shapes import Thing

FEWEST_TILES = 4
MOST_COLOURS = 5
MOST_READINGS = 24
AROUND = (-1, 0, 1)

Pattern = dict[int, int]  # a colour for each tile, by its number


class _Reading(NamedTuple):
    wanted: Pattern
    claims: tuple[str, ...]


def _pattern(
    scene: Scene, box: px.Box, rows: list[int], columns: list[int], tiles: dict[int, Thing]
) -> Pattern:
    """The box as a picture with a cell for each of these rows and columns of tiles. Empty if it is none."""
    side = box.height // len(rows)
    if (box.height, box.width) != (side * len(rows), side * len(columns)):
        return {}
    numbers, pattern = {(tile.y, tile.x): number for number, tile in tiles.items()}, {}
    for (row, y), (column, x) in itertools.product(enumerate(rows), enumerate(columns)):
        cell = px.rectangle(box.y + side * row, box.x + side * column, side, side)
        colour = px.commonest(scene.planes, cell)
        if cell & ~scene.planes[colour]:
            return {}
        if (y, x) in numbers:
            pattern[numbers[y, x]] = colour
    return pattern


def _patterns(scene: Scene, tiles: dict[int, Thing]) -> Iterator[Pattern]:
    rows, columns = sorted({t.y for t in tiles.values()}), sorted({t.x for t in tiles.values()})
    one, *others = tiles.values()
    look, pitch = one.look, int(min(map(one.distance, others)))
    parts = (t for t in scene.fixed.values() if all(tile.pixels & ~t.box for tile in tiles.values()))
    for patch in px.patches(px.union(part.pixels for part in parts)):
        box = px.box_of(patch)
        if patch != px.rectangle(*box):
            continue
        near: Pattern = {}
        if (box.height, box.width) == (look.height, look.width):
            near = _pattern(
                scene, box, [box.y + pitch * k for k in AROUND], [box.x + pitch * k for k in AROUND], tiles
            )
        if pattern := near or _pattern(scene, box, rows, columns, tiles):
            yield pattern


def _clicks(scene: Scene, colour: int, wanted: int) -> int:
    for count in range(len(scene.repaints) + 1):
        if colour == wanted:
            return count
        colour = scene.repaints.get(colour, colour)
    return len(scene.repaints) + 1


def _distance(scene: Scene, wanted: Pattern) -> Distance:
    costs = {
        c: [MISMATCH * _clicks(scene, old, c) for old in range(px.COLOURS)] for c in set(wanted.values())
    }

    def distance(things: Things) -> float:
        return sum(costs[c][t.colour] if (t := get(things, n)) else MISMATCH for n, c in wanted.items())

    return distance


def _extended(reading: _Reading, pattern: Pattern, palette: list[int]) -> Iterator[_Reading]:
    """Each way to read one more picture that agrees with the others on the tiles that they share."""
    shown = sorted(set(pattern.values()))
    for colours in itertools.permutations(palette, len(shown)):
        meaning = dict(zip(shown, colours, strict=True))
        wanted = {number: meaning[colour] for number, colour in pattern.items()}
        if all(reading.wanted.get(number, colour) == colour for number, colour in wanted.items()):
            claims = tuple(f"{kinds.name(a)} for {kinds.name(b)}" for a, b in meaning.items())
            yield _Reading(reading.wanted | wanted, reading.claims + claims)


def propose(scene: Scene) -> Iterator[Goal]:
    forms = {thing.look.form for thing in scene.changing.values() if thing.colour in scene.repaints}
    palette = sorted({*scene.repaints, *scene.repaints.values()})
    for form in sorted(forms) if len(palette) <= MOST_COLOURS else ():
        tiles = {n: t for n, t in scene.fixed.items() if t.look.form == form and t.colour in palette}
        if len(tiles) < FEWEST_TILES:
            continue
        readings = [_Reading({}, ())]
        for pattern in _patterns(scene, tiles):
            longer = [each for reading in readings for each in _extended(reading, pattern, palette)]
            longer.sort(key=lambda reading: _distance(scene, reading.wanted)(scene.first.things))
            readings = longer[:MOST_READINGS] or readings
        for rank, (wanted, claims) in enumerate(readings):
            if wanted:
                text = f"the tiles follow their legend, with {', '.join(dict.fromkeys(claims))} (reading {rank + 1})"
                distance = _distance(scene, wanted)
                yield Goal("legend", text, 0.9 - 0.002 * rank, (distance,), tuple(wanted), frozenset(claims))
