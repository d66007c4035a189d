"""A key or a click turns or mirrors an object."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Self

from f3_agents.zoo.f3.grid.actions import MOVES
from f3_agents.zoo.f3.grid.objects.mechanics.mechanic import Forecast, Mechanic
from f3_agents.zoo.f3.grid.objects.perception.highlights import Selection
from f3_agents.zoo.f3.grid.objects.perception.things import (
    Pose,
    corner,
    get,
    pose_of,
    present,
    touching_groups,
)
from f3_agents.zoo.f3.grid.objects.scene import Move, Scene, Transition
from f3_agents.zoo.f3.grid.perception.shapes import Thing, look_of

QUARTERS = 4


def _pose(things: Iterable[Thing], origin: Thing) -> Pose:
    return tuple((thing.look, thing.y - origin.y, thing.x - origin.x) for thing in things)


def _turned(things: Sequence[Thing], turn: int) -> list[Thing]:
    """As one object, by one of `Look.turns`, with the corner of its box staying where it is."""
    top, left = corner(things)
    height = max(thing.y + thing.look.height for thing in things) - top
    width = max(thing.x + thing.look.width for thing in things) - left
    results = []
    for thing in things:
        y = thing.y - top
        x = thing.x - left
        tall = thing.look.height
        wide = thing.look.width
        rows = height
        columns = width
        if turn >= QUARTERS:
            x = columns - x - wide
        for _ in range(turn % QUARTERS):
            y, x, tall, wide, rows, columns = columns - x - wide, y, wide, tall, columns, rows
        results.append(look_of(thing.colour, thing.look.turns[turn]).at(top + y, left + x))
    return results


class Turning(Mechanic):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._bodies: dict[tuple[Selection, Move], list[tuple[int, ...]]] = {}
        self._poses: dict[tuple[int, Pose], Pose] = {}  # by the kind of action
        self._turns: dict[int, list[int]] = {}  # by the kind of action, those that fit all that it has done
        self._clicked: set[int] = set()  # the sizes of things that a click on them has turned

    def inherit(self, earlier: Self) -> None:
        self._poses, self._turns = dict(earlier._poses), dict(earlier._turns)

    def learn(self, step: Transition, forecast: Forecast) -> None:
        changed = {n: (was, now) for n, (was, now) in step.changes.items() if was and now and not step.lost}
        turned, kind = step.turned & changed.keys(), step.move.kind
        if (own := changed.get(step.move.thing)) and own[0].look.form != own[1].look.form:
            turned.add(step.move.thing)  # a sprite's poses need not be true turns of each other
        if (
            kind in MOVES
            and step.shifts.keys() & self.scene.steered
            and not turned & self.scene.steered.keys()
        ):
            turned = set()  # something that the avatar did has turned them
        groups = touching_groups({n: was for n, (was, _) in changed.items()}) if turned else []
        if groups := [group for group in groups if turned.intersection(group)]:
            self._bodies[forecast.selection, step.move] = groups
        for group in self._bodies.get((forecast.selection, step.move), ()):
            if all(number in changed for number in group):
                old, new = zip(*(changed[number] for number in group), strict=True)
                self._poses[kind, _pose(old, old[0])] = _pose(new, old[0])
                fits = [
                    turn
                    for turn in range(2 * QUARTERS)
                    if set(pose_of(_turned(old, turn))) == set(pose_of(new))
                ]
                if fits and kind not in MOVES:  # an arrow sets a heading, whatever it was before
                    self._turns[kind] = [turn for turn in self._turns.get(kind, ()) if turn in fits] or fits
        if step.move.thing in turned:
            self._clicked.add(changed[step.move.thing][0].look.size)

    def predict(self, forecast: Forecast) -> None:
        move = forecast.move
        groups = self._bodies.get((forecast.selection, move), [])
        if (
            not groups
            and self._clicked
            and (thing := get(forecast.before, move.thing))
            and thing.look.size in self._clicked
        ):
            groups = [(move.thing,)]
        for group in groups:
            things = list(present(forecast.before, group).values())
            if len(things) < len(group) or not forecast.changes.keys().isdisjoint(group):
                continue
            if pose := self._poses.get((move.kind, _pose(things, things[0]))):
                placed = [look.at(things[0].y + y, things[0].x + x) for look, y, x in pose]
            elif move.kind in self._turns:
                placed = _turned(things, self._turns[move.kind][0])
            else:
                forecast.unsure = True
                continue
            forecast.displace(dict(zip(group, placed, strict=True)))

    def describe(self) -> Iterator[str]:
        for (_, move), groups in self._bodies.items():
            yield f"{self.scene.deed(move)} turns {' and '.join(self.scene.name(g[0]) for g in groups)}"
