"""Moving onto a fixed thing changes others: a switch opens a door, or turns the picture in a panel."""

from collections.abc import Iterator

from f3_agents.zoo.f3.grid.objects.mechanics.mechanic import Forecast, Mechanic
from f3_agents.zoo.f3.grid.objects.perception import pixels as px
from f3_agents.zoo.f3.grid.objects.perception.things import Thing, get, present
from f3_agents.zoo.f3.grid.objects.scene import Scene, Transition


def _entered(forecast: Forecast, things: dict[int, Thing]) -> list[int]:
    """Those that a displaced object covers, and did not before."""
    now = px.union(thing.pixels for body in forecast.bodies for thing in body.values())
    was = px.union(
        thing.pixels for body in forecast.bodies for thing in present(forecast.before, body).values()
    )
    return [number for number, thing in things.items() if thing.pixels & now and not thing.pixels & was]


class Touching(Mechanic):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        # By switch, then by the thing that it changes: what that becomes.
        self._effects: dict[int, dict[int, dict[Thing | None, Thing | None]]] = {}

    def learn(self, step: Transition, forecast: Forecast) -> None:
        if step.lost or any(
            get(step.after.things, n) is not t for b in forecast.bodies for n, t in b.items()
        ):
            return
        others = {number: change for number, change in step.changes.items() if number not in forecast.changes}
        for switch in _entered(forecast, present(step.before.things, self.scene.fixed)):
            if others or switch in self._effects:
                effects = self._effects.setdefault(switch, {})
                for number in dict.fromkeys([*effects, *others]):
                    effects.setdefault(number, {})[get(step.before.things, number)] = get(
                        step.after.things, number
                    )

    def predict(self, forecast: Forecast) -> None:
        if not self._effects or not forecast.bodies:
            return
        for switch in _entered(forecast, present(forecast.before, self._effects)):
            for number, results in self._effects[switch].items():
                if (thing := get(forecast.before, number)) in results:
                    forecast.changes.setdefault(number, results[thing])
                elif thing:
                    forecast.unsure = True

    def describe(self) -> Iterator[str]:
        for switch, effects in self._effects.items():
            yield f"moving onto {self.scene.name(switch)} changes {self.scene.name(next(iter(effects)))}"
