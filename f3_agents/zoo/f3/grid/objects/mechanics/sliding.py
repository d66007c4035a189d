"""A key or a button shifts some objects, each its own way: a piece, its mirror image, twin avatars."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from f3_agents.zoo.f3.grid.actions import DOWN, LEFT, MOVES, RIGHT, UP
from f3_agents.zoo.f3.grid.objects.mechanics.mechanic import Forecast, Mechanic
from f3_agents.zoo.f3.grid.objects.perception.highlights import Selection
from f3_agents.zoo.f3.grid.objects.perception.things import Things, present, touching_groups
from f3_agents.zoo.f3.grid.objects.scene import Move, Scene, Shift, Transition
from f3_agents.zoo.f3.grid.perception import pixels as px

_OPPOSITE = {UP: DOWN, DOWN: UP, LEFT: RIGHT, RIGHT: LEFT}
STILL = (0, 0)


@dataclass
class _Control:
    votes: dict[int, Counter[Shift]] = field(default_factory=dict)  # by thing
    bodies: list[tuple[tuple[int, ...], Shift]] = field(default_factory=list)

    def regroup(self, things: Things) -> None:
        shifts = {
            number: shift
            for number, votes in self.votes.items()
            for shift, count in votes.most_common(1)
            if 2 * count >= votes.total()
        }
        self.bodies = [
            (group, shift)
            for shift in dict.fromkeys(shifts.values())
            if shift != STILL
            for group in touching_groups(present(things, (n for n in shifts if shifts[n] == shift)))
        ]


class Sliding(Mechanic):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._controls: dict[tuple[Selection, Move], _Control] = {}
        self._crossed: dict[int, int] = {}  # by thing, the colours that it has moved over
        self._moves: Counter[Selection] = Counter()  # arrows that moved anything

    def learn(self, step: Transition, forecast: Forecast) -> None:
        before = step.before.things
        shifts = {number: shift for number, shift in step.shifts.items() if number not in forecast.changes}
        if step.move.kind in MOVES and (selection := forecast.selection) in self._moves:
            obedient = [number for number in shifts if self._obeys(number, selection)]
            reach = px.union(thing.pixels for thing in present(step.after.things, obedient).values())
            pushed = [n for n, t in present(before, shifts).items() if t.pixels & reach and n not in obedient]
            shifts = {number: shift for number, shift in shifts.items() if number not in pushed}
        if not shifts or step.lost:
            return
        control = self._controls.setdefault((forecast.selection, step.move), _Control())
        for number, thing in present(before, [*control.votes, *shifts]).items():
            # Something that starts to move late, when others have long obeyed, was pushed or has a will of its own.
            late = (
                step.move.kind in MOVES
                and self._moves[forecast.selection] > 1
                and not self._obeys(number, forecast.selection)
            )
            votes = control.votes.setdefault(number, Counter({STILL: 1} if late else {}))
            shift = shifts.get(number) or next((s for s, _ in votes.most_common() if s != STILL), STILL)
            met = self.scene.colours_met(before, {number: thing.moved(*shift)}, shifts)
            if number in shifts:
                votes[shift] += 1
                self._crossed[number] = self._crossed.get(number, 0) | met
            elif not met & ~self._crossed[number]:  # nothing new was in its way
                votes[STILL] += 1
        self._moves[forecast.selection] += step.move.kind in MOVES
        control.regroup(before)

    def _obeys(self, number: int, selection: Selection) -> bool:
        controls = (self._controls.get((selection, Move(arrow))) for arrow in MOVES)
        return any(number in group for control in controls if control for group, _ in control.bodies)

    def predict(self, forecast: Forecast) -> None:
        control, sign = self._controls.get((forecast.selection, forecast.move)), 1
        if control is None and forecast.move.kind in _OPPOSITE:
            control, sign = self._controls.get((forecast.selection, Move(_OPPOSITE[forecast.move.kind]))), -1
        if control is None:
            return
        for group, (dy, dx) in control.bodies:
            things = present(forecast.before, group)
            if things and group[0] not in forecast.changes:
                forecast.displace({n: thing.moved(sign * dy, sign * dx) for n, thing in things.items()})

    def describe(self) -> Iterator[str]:
        for (selection, move), control in self._controls.items():
            moves = [f"{self.scene.name(group[0])} by ({dx}, {dy})" for group, (dy, dx) in control.bodies]
            if moves:
                proviso = f" while {self.scene.name(selection[0])} is changed" if selection else ""
                yield f"{self.scene.deed(move)} moves {' and '.join(moves)}{proviso}"
