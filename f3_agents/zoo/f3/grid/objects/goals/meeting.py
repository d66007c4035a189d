"""Things of one colour come together: a marker and its target, two avatars, or plugs that must be joined."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from f3_agents.zoo.f3.grid import kinds
from f3_agents.zoo.f3.grid.objects.goals.goal import Goal, members, pairing
from f3_agents.zoo.f3.grid.objects.perception.things import present
from f3_agents.zoo.f3.grid.objects.scene import Scene
from f3_agents.zoo.f3.grid.perception.shapes import Thing

MOST = 12  # things of one colour; more are decoration


def propose(scene: Scene) -> Iterator[Goal]:
    things = present(scene.first.things)
    counts, by_colour = Counter(thing.colour for thing in things.values()), defaultdict(list)
    for one, piece in present(scene.first.things, scene.paths).items():
        for other, mate in things.items():
            new = other not in scene.paths or other > one
            if (
                mate.colour == piece.colour
                and counts[mate.colour] <= MOST
                and new
                and not scene.together(one, other)
            ):
                by_colour[piece.colour].append((one, other))
    for colour, pairs in by_colour.items():
        text, prior = f"{kinds.name(colour)} things meet", 0.8 - 0.03 * counts[colour]
        yield Goal("meeting", text, prior, (pairing(pairs, Thing.distance),), members(pairs))
    # A colour that only two things have is most likely there to pair them.
    couples = [pairs[0] for colour, pairs in by_colour.items() if counts[colour] == 2]
    if len(couples) > 1:
        distance = pairing(couples, Thing.distance)
        yield Goal("meeting", "things meet their partners in colour", 0.9, (distance,), members(couples))
