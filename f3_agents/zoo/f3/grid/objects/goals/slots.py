"""Pieces lie in their slots: fixed things of the same form, or outlines that they fit."""

from collections import defaultdict
from collections.abc import Iterator

from f3_agents.zoo.f3.grid.colours import colour_name
from f3_agents.zoo.f3.grid.objects.goals.goal import Goal, members, pairing
from f3_agents.zoo.f3.grid.objects.perception.things import Look, Thing
from f3_agents.zoo.f3.grid.objects.scene import Scene

SMALLEST = 4  # pixels; smaller forms are all alike
ASKEW = 16.0  # the distance added for a piece that is turned the wrong way


def _is_twin(piece: Look, slot: Look) -> bool:
    return piece.solid.form in slot.solid.turns


def _fits(piece: Look, slot: Look) -> bool:
    return slot.hole is not None and piece.solid.form in slot.hole.look.solid.turns


def _gap(piece: Thing, slot: Thing) -> float:
    form, hole = piece.look.solid.form, slot.look.hole
    aligned = form == slot.look.solid.form or (hole is not None and form == hole.look.solid.form)
    return piece.distance(slot) + ASKEW * (not aligned)


def propose(scene: Scene) -> Iterator[Goal]:
    pieces = {n: scene.changing[n].look for n in scene.paths if scene.changing[n].look.size >= SMALLEST}
    for idea, suits in (("twins", _is_twin), ("outlines", _fits)):
        by_colour: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
        for number, slot in scene.fixed.items():
            by_colour[slot.colour] += [(n, number) for n, look in pieces.items() if suits(look, slot.look)]
        for colour, pairs in by_colour.items():
            if pairs:
                plain = all(pieces[n].solid.unscaled.size == 1 for n, _ in pairs)  # squares abound
                prior = 0.4 if plain and suits is _is_twin else 0.9
                text = f"pieces lie in their {colour_name(colour)} {idea}"
                yield Goal(idea, text, prior, (pairing(pairs, _gap),), members(pairs))
