"""Moving onto a fixed thing changes others: a switch opens a door, or turns the picture in a panel."""

from collections.abc import Iterator

from f3_agents.zoo.f3.grid.objects.mechanics.mechanic import Forecast, Mechanic
from f3_agents.zoo.f3.grid.objects.perception.things import get, present
from f3_agents.zoo.f3.grid.objects.scene import Scene, Transition
from f3_agents.zoo.f3.grid.perception.shapes import Thing


def _by_analogy(thing: Thing, results: dict[Thing | None, Thing | None]) -> Thing | None:
    """A switch that only recolours does so in any form, and one that keeps the colour works in any colour."""
    pairs = [(was, now) for was, now in results.items() if was and now]
    if all(was.pixels == now.pixels for was, now in pairs):
        return next((thing.painted(now.colour) for was, now in pairs if was.colour == thing.colour), None)
    if all(was.colour == now.colour for was, now in pairs):
        return next((now.painted(thing.colour) for was, now in pairs if was.pixels == thing.pixels), None)
    return None


class Touching(Mechanic):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        # By switch, then by the thing that it changes: what that becomes.
        self._effects: dict[int, dict[int, dict[Thing | None, Thing | None]]] = {}

    def learn(self, step: Transition, forecast: Forecast) -> None:
        if step.lost or not forecast.came_true(step):
            return
        others = {number: change for number, change in step.changes.items() if number not in forecast.changes}
        for switch in forecast.entered(present(step.before.things, self.scene.fixed)):
            if others or switch in self._effects:
                effects = self._effects.setdefault(switch, {})
                for number in dict.fromkeys([*effects, *others]):
                    effects.setdefault(number, {})[get(step.before.things, number)] = get(
                        step.after.things, number
                    )

    def predict(self, forecast: Forecast) -> None:
        if not self._effects or not forecast.bodies:
            return
        for switch in forecast.entered(present(forecast.before, self._effects)):
            for number, results in self._effects[switch].items():
                if (thing := get(forecast.before, number)) in results:
                    forecast.changes.setdefault(number, results[thing])
                elif thing and (guess := _by_analogy(thing, results)):
                    forecast.changes.setdefault(number, guess)
                elif thing:
                    forecast.unsure = True

    def describe(self) -> Iterator[str]:
        for switch, effects in self._effects.items():
            yield f"moving onto {self.scene.name(switch)} changes {self.scene.name(next(iter(effects)))}"
