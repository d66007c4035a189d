"""Some places send the avatar on to another, as portals, springs and ice do."""

from collections.abc import Iterator

from f3_agents.zoo.f3.grid.objects.mechanics.mechanic import Forecast, Mechanic
from f3_agents.zoo.f3.grid.objects.perception.things import Thing, get
from f3_agents.zoo.f3.grid.objects.scene import Scene, Shift, Transition


class Jumping(Mechanic):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._jumps: dict[tuple[Thing, int], Shift] = {}  # by the place and the kind of action that led there

    def _body(self, forecast: Forecast) -> dict[int, Thing] | None:
        return next((body for body in forecast.bodies if tuple(body) == self.scene.avatar), None)

    def learn(self, step: Transition, forecast: Forecast) -> None:
        if step.lost or step.after == self.scene.first or not (body := self._body(forecast)):
            return
        number, lead = next(iter(body.items()))
        now = get(step.after.things, number)
        alone = len(forecast.bodies) == 1  # twins are easily mixed up
        if alone and now and now.look is lead.look and now not in (lead, forecast.halted(number)):
            self._jumps[lead, step.move.kind] = now.y - lead.y, now.x - lead.x
        else:
            self._jumps.pop((lead, step.move.kind), None)

    def predict(self, forecast: Forecast) -> None:
        body = self._body(forecast) if self._jumps else None
        if body and (jump := self._jumps.get((body[self.scene.avatar[0]], forecast.move.kind))):
            forecast.withdraw(body)
            forecast.displace({number: thing.moved(*jump) for number, thing in body.items()})

    def describe(self) -> Iterator[str]:
        for (place, _), (dy, dx) in self._jumps.items():
            yield f"the place ({place.x}, {place.y}) leads on to ({place.x + dx}, {place.y + dy})"
