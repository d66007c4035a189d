"""All pieces of one look lie inside an area that has room for them."""

from collections.abc import Iterator

from f3_agents.zoo.f3.grid import kinds
from f3_agents.zoo.f3.grid.objects.goals.goal import FAR, Distance, Goal
from f3_agents.zoo.f3.grid.objects.perception.things import Things, present
from f3_agents.zoo.f3.grid.objects.scene import Scene
from f3_agents.zoo.f3.grid.perception.shapes import Look, Thing

FETCHING = 0.5  # what the avatar's way to the nearest stray piece counts for
STRAY = 16.0  # the distance of a piece that is outside, apart from its way there


def _overhang(start: int, length: int, low: int, room: int) -> int:
    return max(0, low - start, start + length - low - room)


def _gap(piece: Thing, area: Thing) -> int:
    down = _overhang(piece.y, piece.look.height, area.y, area.look.height)
    return down + _overhang(piece.x, piece.look.width, area.x, area.look.width)


def _distance(scene: Scene, pieces: list[int], area: Thing) -> Distance:
    def distance(things: Things) -> float:
        shown = present(things, pieces).values()
        strays = {piece: gap for piece in shown if (gap := _gap(piece, area))}
        ways = (
            part.distance(piece) for part in present(things, scene.avatar[:1]).values() for piece in strays
        )
        total = sum(strays.values()) + STRAY * len(strays) + FETCHING * min(ways, default=0)
        return total + 2 * FAR * (len(pieces) - len(shown))

    return distance


def _places(look: Look, area: Look) -> int:
    """How many pieces fill it, or 0 if they would not fill it exactly."""
    if area.solid.size < area.height * area.width or area.height % look.height or area.width % look.width:
        return 0
    return area.solid.size // (look.height * look.width)


def propose(scene: Scene) -> Iterator[Goal]:
    things = present(scene.first.things)
    moved = present(scene.first.things, (number for number in scene.paths if number not in scene.avatar))
    whole = (
        t for t in moved.values() if all(t is other or t.pixels & ~other.box for other in moved.values())
    )
    for look in dict.fromkeys(thing.look for thing in whole):
        pieces = [number for number, thing in things.items() if thing.look is look]
        for number, area in scene.fixed.items():
            if 1 < len(pieces) <= _places(look, area.look) and area.look.size > look.size:
                text = f"the {kinds.name(look.colour)} pieces are gathered in {kinds.name(area.colour)}"
                outline = area.look.size == 2 * (area.look.height + area.look.width - 2)
                prior = 0.92 if outline else 0.35  # a plain block may well be a wall
                yield Goal("gathering", text, prior, (_distance(scene, pieces, area),), (*pieces, number))
