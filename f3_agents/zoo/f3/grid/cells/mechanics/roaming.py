"""Things that move by themselves. Plans are made as if they were not there, and each step then dodges them."""

import numpy as np

from f3_agents.zoo.f3.grid.cells.dynamics import NOWHERE
from f3_agents.zoo.f3.grid.cells.kinds import NONE, name
from f3_agents.zoo.f3.grid.cells.memory import Memory
from f3_agents.zoo.f3.grid.cells.rules import PASS, PUSH, Question, Topic
from f3_agents.zoo.f3.grid.cells.scene import Scene, Situation
from f3_envs.arrays import Bytes

RESTLESS_WITHIN = 3  # steps between two unprovoked moves


class MovingObjects:
    def __init__(self, scene: Scene) -> None:
        self._scene, self._memory = scene, scene.memory
        self._moved_at: dict[int, int] = {}
        self._before = scene.view

    def watch(self, view: Bytes, changed: list[int], provoked: bool) -> list[int]:
        """Note which kinds moved with no cause. Returns the changed cells that no moving object accounts for."""
        scene, now = self._scene, self._memory.tracker.clock
        self._before = scene.view
        for kind in sorted(set(scene.view[changed].tolist()) & set(view[changed].tolist())):
            if not provoked and scene.is_object(kind) and kind not in scene.looks():
                if now - self._moved_at.get(kind, -np.inf) <= RESTLESS_WITHIN:
                    self._memory.note(Topic.ROAMS, 1, kind)
                self._moved_at[kind] = now
        kinds = self.kinds()
        return [cell for cell in changed if scene.view[cell] not in kinds and view[cell] not in kinds]

    def kinds(self) -> list[int]:
        """Those to keep clear of."""
        roaming = [kind for kind, _, _ in self._memory.about(Topic.ROAMS)]
        return [kind for kind in roaming if self._memory.get(Topic.ENTER, kind) not in (PASS, PUSH)]

    def without(self, situation: Situation) -> Situation:
        if not (kinds := self.kinds()) or situation.at == NOWHERE:
            return situation
        beneath, floor = self._scene.beneath, self._memory.get(Topic.FLOOR, default=0)
        under = np.where((beneath == NONE) | np.isin(beneath, kinds), floor, beneath)
        return situation._replace(
            ground=np.where(np.isin(situation.ground, kinds), under, situation.ground).astype(np.uint8)
        )

    def danger(self, cell: int) -> int:
        """2 if one is on this cell or heading for it, 1 if one is next to it, and otherwise 0."""
        view, width, level = self._scene.view, self._scene.width, 0
        for kind in self.kinds():
            for other in (view == kind).nonzero()[0].tolist():
                behind = 2 * other - cell
                if abs(other - cell) in (1, width):
                    coming = self._before[behind] == kind
                    level = max(level, 2 if coming else 1)
                elif other == cell:
                    level = 2
        return level


def sentence(memory: Memory, question: Question, answer: int) -> str | None:
    topic, a, _ = question
    match topic:
        case Topic.ROAMS:
            return f"{name(a)} moves by itself"
    return None
