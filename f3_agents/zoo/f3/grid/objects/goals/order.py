"""Things are visited in the order in which a legend shows their colours."""

from collections import defaultdict
from collections.abc import Iterator

from f3_agents.zoo.f3.grid.colours import colour_name
from f3_agents.zoo.f3.grid.objects.goals.goal import FAR, Distance, Goal
from f3_agents.zoo.f3.grid.objects.perception import pixels as px
from f3_agents.zoo.f3.grid.objects.perception.pixels import Pixels
from f3_agents.zoo.f3.grid.objects.perception.things import Thing, Things, present
from f3_agents.zoo.f3.grid.objects.scene import Scene

SHORTEST = 3  # entries of a legend


def _visit(place: Thing, out_of_turn: Pixels, pieces: list[int]) -> Distance:
    def distance(things: Things) -> float:
        movers = present(things, pieces).values()
        gaps = (0 if piece.pixels & place.box else piece.distance(place) for piece in movers)
        return min(gaps, default=FAR) + FAR * any(piece.pixels & out_of_turn for piece in movers)

    return distance


def _stages(places: list[Thing], pieces: list[int]) -> Iterator[Distance]:
    for turn, place in enumerate(places):
        others = (other for k, other in enumerate(places) if k not in (turn - 1, turn))
        yield _visit(place, px.union(other.pixels for other in others), pieces)


def propose(scene: Scene) -> Iterator[Goal]:
    fixed, lines = scene.fixed, defaultdict(list)
    for number, thing in sorted(fixed.items(), key=lambda item: (item[1].y, item[1].x)):
        lines["row", thing.y, thing.look.form].append(number)
        lines["column", thing.x, thing.look.form].append(number)
    for legend in lines.values():
        colours = [fixed[number].colour for number in legend]
        places = [
            [n for n, t in fixed.items() if t.colour == colour and n not in legend] for colour in colours
        ]
        if scene.paths and len(set(colours)) >= SHORTEST and all(len(each) == 1 for each in places):
            stages = tuple(_stages([fixed[number] for (number,) in places], list(scene.paths)))
            text = f"{', then '.join(map(colour_name, colours))} are visited"
            yield Goal("order", text, 0.9, stages, tuple(number for (number,) in places))
