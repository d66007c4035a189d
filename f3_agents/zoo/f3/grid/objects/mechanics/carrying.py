"""A key takes hold of an object beside the avatar, and lets go of it. Its colour shows that it is held."""

from collections.abc import Iterator
from typing import Self

from f3_agents.zoo.f3.grid import kinds
from f3_agents.zoo.f3.grid.actions import INTERACT, MOVES
from f3_agents.zoo.f3.grid.objects.mechanics.mechanic import Forecast, Mechanic
from f3_agents.zoo.f3.grid.objects.perception.things import present, with_marks
from f3_agents.zoo.f3.grid.objects.scene import Scene, Transition
from f3_agents.zoo.f3.grid.perception import pixels as px
from f3_agents.zoo.f3.grid.perception.shapes import Look, Thing


class Carrying(Mechanic):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._gripped: dict[Look, int] = {}  # looks that the key gave a neighbour, each with its old colour
        self._held: tuple[Look, int] | None = None  # the one of those that then went along
        self._loads: dict[int, list[int]] = {}  # the things of its form, each with the marks on it

    def inherit(self, earlier: Self) -> None:
        if earlier._held:
            self._adopt(*earlier._held)

    def _adopt(self, held: Look, loose: int) -> None:
        if self._held == (held, loose):
            return
        things, self._held = self.scene.first.things, (held, loose)
        self._loads = {
            n: with_marks(things, n) for n, t in present(things).items() if t.look.form == held.form
        }

    def learn(self, step: Transition, forecast: Forecast) -> None:
        avatar = present(step.before.things, self.scene.avatar)
        near = px.grown(px.union(part.pixels for part in avatar.values()))
        if step.move.kind == INTERACT:
            self._gripped |= {
                now.look: was.colour for was, now in step.recoloured.values() if was.pixels & near
            }
        elif step.move.kind in MOVES and avatar and (stride := step.shifts.get(next(iter(avatar)))):
            for number, thing in present(step.before.things, step.shifts).items():
                if number not in avatar and step.shifts[number] == stride and thing.look in self._gripped:
                    self._adopt(thing.look, self._gripped[thing.look])

    def predict(self, forecast: Forecast) -> None:
        if not self._held or not (avatar := present(forecast.before, self.scene.avatar)):
            return
        (look, loose), loads = self._held, present(forecast.before, self._loads)
        held = next((number for number, thing in loads.items() if thing.look is look), None)
        if forecast.move.kind == INTERACT:
            if (number := self._within_reach(forecast, avatar, loads) if held is None else held) is None:
                forecast.jammed = True
            else:
                forecast.changes[number] = loads[number].painted(look.colour if held is None else loose)
        elif held is not None and (stride := self.scene.stride(forecast.move.kind)):
            parts = avatar | present(forecast.before, self._loads[held])
            forecast.withdraw(parts)
            forecast.displace({number: thing.moved(*stride) for number, thing in parts.items()})

    def _within_reach(
        self, forecast: Forecast, avatar: dict[int, Thing], loads: dict[int, Thing]
    ) -> int | None:
        """The load one step ahead, or one step away if the avatar has no heading."""
        strides = filter(None, map(self.scene.stride, [forecast.heading] if forecast.heading else MOVES))
        reach = px.union(part.moved(*stride).pixels for stride in strides for part in avatar.values())
        return next((number for number, thing in loads.items() if thing.pixels & reach), None)

    def describe(self) -> Iterator[str]:
        if self._held:
            held, loose = kinds.name(self._held[0].colour), kinds.name(self._held[1])
            yield f"the interact key picks up {loose}, which is {held} while it is carried"
