"""An avatar faces the way of the last arrow, even where it cannot go that way."""

from collections.abc import Iterator

from f3_agents.zoo.f3.grid.actions import MOVES, NAMES
from f3_agents.zoo.f3.grid.objects.mechanics.mechanic import Forecast, Mechanic
from f3_agents.zoo.f3.grid.objects.perception.things import Pose, corner, pose_of, present
from f3_agents.zoo.f3.grid.objects.scene import Scene, Transition


class Facing(Mechanic):
    def __init__(self, scene: Scene) -> None:
        super().__init__(scene)
        self._poses: dict[int, Pose] = {}  # by arrow

    def learn(self, step: Transition, forecast: Forecast) -> None:
        avatar = self.scene.avatar
        old, new = (present(state.things, avatar).values() for state in (step.before, step.after))
        if step.move.kind in MOVES and len(old) == len(new) == len(avatar) > 0:
            was, now = pose_of(old), pose_of(new)
            if was != now and all(a.form in b.turns for (a, _, _), (b, _, _) in zip(was, now, strict=True)):
                self._poses[step.move.kind] = now

    def predict(self, forecast: Forecast) -> None:
        if not self._poses or not (parts := present(forecast.before, self.scene.avatar)):
            return
        shown, kind = pose_of(parts.values()), forecast.move.kind
        forecast.heading = next((arrow for arrow, pose in self._poses.items() if pose == shown), None)
        pose, stride = self._poses.get(kind, ()), self.scene.stride(kind)
        if stride and len(pose) == len(parts):
            top, left = corner(parts.values())
            turned = {n: look.at(top + y, left + x) for n, (look, y, x) in zip(parts, pose, strict=True)}
            forecast.halts |= turned
            forecast.displace({number: thing.moved(*stride) for number, thing in turned.items()})

    def describe(self) -> Iterator[str]:
        if self._poses:
            arrows = ", ".join(NAMES[arrow] for arrow in sorted(self._poses))
            yield f"{self.scene.name(self.scene.avatar[0])} turns to face {arrows}"
