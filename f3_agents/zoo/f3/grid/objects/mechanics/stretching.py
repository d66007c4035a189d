"""A button lengthens some things and shortens others, like arms or gauges. It fails once one is used up."""

import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from f3_agents.zoo.f3.grid.actions import MOVES
from f3_agents.zoo.f3.grid.objects.mechanics.mechanic import Forecast, Mechanic
from f3_agents.zoo.f3.grid.objects.perception.things import get
from f3_agents.zoo.f3.grid.objects.scene import Move, Scene, Transition
from f3_agents.zoo.f3.grid.perception import pixels as px
from f3_agents.zoo.f3.grid.perception.shapes import Look, Thing, look_of


class Growth(NamedTuple):
    """Of each side, outwards, in pixels."""

    top: int
    bottom: int
    left: int
    right: int


def _growth(was: Thing, now: Thing) -> Growth | None:
    top, left = was.y - now.y, was.x - now.x
    growth = Growth(
        top, now.look.height - was.look.height - top, left, now.look.width - was.look.width - left
    )
    return growth if sum(map(bool, growth)) == 1 and was.colour == now.colour else None


@functools.lru_cache(maxsize=1024)
def _stretched(look: Look, growth: Growth) -> Look | None:
    """The line at its end is repeated, or lines are cut off."""
    height, width = look.height + growth.top + growth.bottom, look.width + growth.left + growth.right
    if min(height, width) <= 0:
        return None
    rows = (np.arange(min(height, px.SIDE)) - growth.top).clip(0, look.height - 1)
    columns = (np.arange(min(width, px.SIDE)) - growth.left).clip(0, look.width - 1)
    form = px.from_mask(look.mask[np.ix_(rows, columns)])
    return look_of(look.colour, form) if form and px.box_of(form)[:2] == (0, 0) else look


class Stretching(Mechanic):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._growths: dict[Move, dict[int, Growth | None]] = {}  # None if it was only seen to go
        self._stubs: dict[int, Thing] = {}  # each thing when it had all but gone
        self._fills: dict[Move, set[int]] = {}

    def learn(self, step: Transition, forecast: Forecast) -> None:
        changes = {} if step.lost or step.move.kind in MOVES else step.changes
        growths = {
            n: g
            for n, (was, now) in changes.items()
            if was and now and n != step.move.thing and (g := _growth(was, now))
        }
        if not growths and step.move not in self._growths:
            return
        known = self._growths.setdefault(step.move, {})
        known.update(growths)
        for number, (was, now) in changes.items():
            if bool(was) != bool(now) and (stub := was or now):
                self._stubs[number] = stub
                if was:
                    known.setdefault(number, None)
                else:
                    self._fills.setdefault(step.move, set()).add(number)

    def predict(self, forecast: Forecast) -> None:
        if (growths := self._growths.get(forecast.move)) is None:
            return
        results: dict[int, Thing | None] = {}
        for number in [*self._fills.get(forecast.move, ()), *growths]:
            thing, growth = get(forecast.before, number), growths.get(number)
            shrinks = number in growths and (growth is None or sum(growth) < 0)
            if thing is None and shrinks:
                forecast.jammed = True
            elif thing is None:
                results[number] = self._stubs.get(number)
            elif growth:
                look = _stretched(thing.look, growth)
                results[number] = look.at(thing.y - growth.top, thing.x - growth.left) if look else None
            elif shrinks and thing is self._stubs[number]:
                results[number] = None
        for number, result in results.items():
            if result and get(forecast.before, number):
                forecast.displace({number: result})
            else:
                forecast.changes[number] = result

    def describe(self) -> Iterator[str]:
        for move, growths in self._growths.items():
            deeds = [
                f"{'lengthens' if g and sum(g) > 0 else 'shortens'} {self.scene.name(n)}"
                for n, g in growths.items()
            ]
            yield f"{self.scene.deed(move)} {' and '.join(deeds)}"
