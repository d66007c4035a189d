"""A figure that can be changed matches one that cannot, at any scale."""

from collections.abc import Iterator

from f3_agents.zoo.f3.grid.objects.goals.goal import FAR, MISMATCH, Distance, Goal, members
from f3_agents.zoo.f3.grid.objects.perception.things import Things, get, present
from f3_agents.zoo.f3.grid.objects.scene import Scene
from f3_agents.zoo.f3.grid.perception.shapes import Look, Thing


def _distance(pairs: list[tuple[int, int]], first: Things) -> Distance:
    wanted = [(number, model.look.unscaled) for number, other in pairs if (model := first[other])]

    def distance(things: Things) -> float:
        return MISMATCH * sum(
            not (t := get(things, number)) or t.look.unscaled is not look for number, look in wanted
        )

    return distance


def _visit(scene: Scene, matched: Distance, model: int) -> Distance:
    place, pieces = scene.fixed[model], list(scene.steered)

    def distance(things: Things) -> float:
        gaps = (
            0 if piece.pixels & place.pixels else piece.distance(place)
            for piece in present(things, pieces).values()
        )
        return FAR if matched(things) else min(gaps, default=FAR)

    return distance


def _is_figure(look: Look) -> bool:
    """Whether it could be turned the wrong way."""
    return len(set(look.turns)) > 1 and look.size < look.height * look.width


def _scale(thing: Thing) -> int:
    return thing.look.height // thing.look.unscaled.height


def _models(scene: Scene) -> Iterator[tuple[int, int]]:
    """Figures on the scale of one that has changed, each with the unchanged figure that is likeliest to be its model.

    That has its colour or its form, on another scale. Failing that, it is a turned copy.
    """
    figures = {
        n: t for n, t in scene.fixed.items() if _is_figure(t.look) and not scene.backdrop >> t.colour & 1
    }
    scales = {_scale(thing) for number, thing in figures.items() if number in scene.changing}
    unchanged = {number: thing for number, thing in figures.items() if number not in scene.changing}
    for number, piece in figures.items():
        if _scale(piece) not in scales:
            continue
        ranks = {}
        for other, model in unchanged.items():
            apart, same_colour = _scale(model) not in scales, model.colour == piece.colour
            same_form = model.look.unscaled.form in piece.look.unscaled.turns
            if (same_colour or same_form) if apart else (same_form and number in scene.changing):
                ranks[other] = apart, same_colour, same_form
        if ranks:
            yield number, max(ranks, key=ranks.__getitem__)


def propose(scene: Scene) -> Iterator[Goal]:
    first, pairs = scene.first.things, list(_models(scene))
    turned = [pair for pair in pairs if pair[0] in scene.changing]
    if scene.steered:
        for panel, model in turned:
            there = _visit(scene, _distance([(panel, model)], first), model)
            yield Goal(
                "forms", "a figure matches its model, which is then visited", 0.9, (there,), (panel, model)
            )
    elif turned:
        matched = _distance(pairs, first)
        yield Goal("forms", "figures match their models", 0.9, (matched,), members(pairs))
