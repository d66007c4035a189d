"""The mechanics together. Each takes part only while its forecasts of this level's steps have mostly held."""

from collections import Counter
from collections.abc import Iterable, Iterator

from f3_agents.zoo.f3.grid.objects.mechanics import MECHANICS
from f3_agents.zoo.f3.grid.objects.mechanics.mechanic import Forecast, Mechanic
from f3_agents.zoo.f3.grid.objects.perception.highlights import Selection
from f3_agents.zoo.f3.grid.objects.perception.things import State, get
from f3_agents.zoo.f3.grid.objects.scene import Move, Scene, Transition

MAX_FORECASTS = 40_000  # that are kept
MAX_RELEARNINGS = 8  # of a level's history, each time that the avatar turns out to be another object
GRACE = 6  # wrong forecasts that a mechanic is allowed beyond its right ones


class Model:
    def __init__(self, scene: Scene, names: Iterable[str], earlier: "Model | None" = None) -> None:
        self.scene, self._names = scene, set(names)
        self._forerunners: dict[str, Mechanic] = earlier._kept if earlier else {}
        self._history: list[Transition] = []
        self._relearnings = 0
        self._begin()

    def _begin(self) -> None:
        self._mechanics = {name: make(self.scene) for name, make in MECHANICS.items() if name in self._names}
        for name, mechanic in self._forerunners.items():
            self._mechanics[name].inherit(mechanic)
        self._right: Counter[str] = Counter()
        self._wrong: Counter[str] = Counter()
        self._kept = dict(self._mechanics)
        self._forecasts: dict[tuple[State, Move], Forecast] = {}  # since the last surprise

    def predict(self, state: State, selection: Selection, move: Move) -> Forecast:
        if (forecast := self._forecasts.get((state, move))) is None:
            forecast = self._forecasts[state, move] = Forecast(state, selection, move)
            for mechanic in self._kept.values():
                mechanic.predict(forecast)
        return forecast

    def learn(self, step: Transition) -> Forecast:
        """Returns what it now makes of the step."""
        expected = self.predict(step.before, self.scene.selection(step.before.things), step.move)
        if step.lost or expected.after != step.after.things or len(self._forecasts) > MAX_FORECASTS:
            self._forecasts.clear()
        avatar = self.scene.avatar
        if not step.lost:
            self._judge(step)
            self.scene.note(step)
        if self.scene.avatar != avatar and self._relearnings < MAX_RELEARNINGS:
            self._relearnings += 1
            self._begin()
            for earlier in self._history:
                self._teach(earlier)
        self._history.append(step)
        return self._teach(step)

    def _teach(self, step: Transition) -> Forecast:
        forecast = Forecast(step.before, self.scene.selection(step.before.things), step.move)
        for name, mechanic in self._mechanics.items():
            mechanic.learn(step, forecast)
            if name in self._kept:
                mechanic.predict(forecast)
        return forecast

    def _judge(self, step: Transition) -> None:
        """A mechanic answers for the things on which it had the last word. A dropped one can earn its way back."""
        forecast = Forecast(step.before, self.scene.selection(step.before.things), step.move)
        authors: dict[int, str] = {}
        for name, mechanic in self._mechanics.items():
            earlier = dict(forecast.changes)
            mechanic.predict(forecast)
            authors |= {n: name for n, thing in forecast.changes.items() if earlier.get(n, ...) is not thing}
        after = forecast.after
        for name in dict.fromkeys(authors.values()):
            held = [get(after, n) is get(step.after.things, n) for n in authors if authors[n] == name]
            (self._right if 2 * sum(held) >= len(held) else self._wrong)[name] += 1
        self._kept = {n: m for n, m in self._mechanics.items() if self._wrong[n] <= self._right[n] + GRACE}

    def describe(self) -> Iterator[str]:
        for mechanic in self._kept.values():
            yield from dict.fromkeys(mechanic.describe())
