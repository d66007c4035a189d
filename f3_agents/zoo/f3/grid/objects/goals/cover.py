"""Every pixel of one colour is covered, painted over or gone."""

from collections import defaultdict
from collections.abc import Iterator

from f3_agents.zoo.f3.grid import kinds
from f3_agents.zoo.f3.grid.objects.goals.goal import Distance, Goal
from f3_agents.zoo.f3.grid.objects.perception.things import Things, present
from f3_agents.zoo.f3.grid.objects.scene import Scene
from f3_agents.zoo.f3.grid.perception import pixels as px

WHOLE = 16.0  # the distance of a thing that is wholly bare, apart from the way to it


def _distance(colour: int, targets: list[int], pieces: list[int]) -> Distance:
    def distance(things: Things) -> float:
        movers = present(things, pieces).values()
        covered, total = px.union(piece.pixels for piece in movers), 0.0
        for target in present(things, targets).values():
            if target.colour == colour and (bare := target.pixels & ~covered):
                total += WHOLE * bare.bit_count() / target.look.size
                total += min((piece.distance(target) for piece in movers), default=0) / len(targets)
        return total

    return distance


def propose(scene: Scene) -> Iterator[Goal]:
    by_colour, pieces = defaultdict(list), present(scene.first.things, scene.paths)
    for number, thing in scene.fixed.items():
        by_colour[thing.colour].append(number)
    room = sum(piece.look.size for piece in pieces.values())
    for colour, targets in by_colour.items():
        wanted = sum(thing.look.size for thing in present(scene.first.things, targets).values())
        yields = any(number in scene.changing and number not in scene.highlights.owners for number in targets)
        if yields or wanted <= room:
            forms = {scene.fixed[number].look.form for number in targets}
            # What a click can turn into this colour must not have it either.
            targets += [
                n
                for n, t in scene.fixed.items()
                if scene.repaints.get(t.colour) == colour and t.look.form in forms
            ]
            distance = _distance(colour, targets, list(pieces))
            yield Goal(
                "cover",
                f"no {kinds.name(colour)} is left bare",
                0.5 if yields else 0.3,
                (distance,),
                tuple(targets),
            )
