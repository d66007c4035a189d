"""Pieces lie in their slots: fixed things of the same form, or outlines that they fit."""

import itertools
from collections import defaultdict
from collections.abc import Iterator

from f3_agents.zoo.f3.grid import kinds
from f3_agents.zoo.f3.grid.objects.goals.goal import Goal, members, pairing
from f3_agents.zoo.f3.grid.objects.scene import Scene
from f3_agents.zoo.f3.grid.perception.shapes import Look, Thing

SMALLEST = 4  # pixels; smaller forms are all alike
ASKEW = 16.0  # the distance added for a piece that is turned the wrong way
MOST_MATCHES = 8  # of a piece's colour with a slot's, beyond which they are not tried two at a time


def _is_twin(piece: Look, slot: Look) -> bool:
    return piece.solid.form in slot.solid.turns


def _fits(piece: Look, slot: Look) -> bool:
    return slot.hole is not None and piece.solid.form in slot.hole.look.solid.turns


def _gap(piece: Thing, slot: Thing) -> float:
    form, hole = piece.look.solid.form, slot.look.hole
    aligned = form == slot.look.solid.form or (hole is not None and form == hole.look.solid.form)
    return piece.distance(slot) + ASKEW * (not aligned)


def _choices(matches: dict[tuple[int, int], list[tuple[int, int]]]) -> Iterator[list[tuple[int, int]]]:
    """Which colours of piece go to which of slot: any to one, one to one, or two to one each."""
    for colour in dict.fromkeys(slot for _, slot in matches):
        yield (takers := [match for match in matches if match[1] == colour])
        if len(takers) > 1:
            yield from ([match] for match in takers)
    for one, other in itertools.combinations(matches if len(matches) <= MOST_MATCHES else (), 2):
        if one[0] != other[0] and one[1] != other[1]:
            yield [one, other]


def propose(scene: Scene) -> Iterator[Goal]:
    pieces = {n: scene.changing[n].look for n in scene.paths if scene.changing[n].look.size >= SMALLEST}
    for idea, suits in (("twins", _is_twin), ("outlines", _fits)):
        matches: defaultdict[tuple[int, int], list[tuple[int, int]]] = defaultdict(list)
        for (number, slot), (piece, look) in itertools.product(scene.fixed.items(), pieces.items()):
            if suits(look, slot.look) and slot.look not in pieces.values():
                matches[look.colour, slot.colour].append((piece, number))
        for choice in _choices(matches):
            pairs = [pair for match in choice for pair in matches[match]]
            plain = all(pieces[n].solid.unscaled.size == 1 for n, _ in pairs)  # squares abound
            prior = (0.4 if plain and suits is _is_twin else 0.9) + 0.01 * (len(choice) - 1)
            places = [f"{kinds.name(piece)} in {kinds.name(slot)}" for piece, slot in sorted(choice)]
            text = f"pieces lie in their {idea}: {', '.join(places)}"
            yield Goal(idea, text, prior, (pairing(pairs, _gap),), members(pairs))
