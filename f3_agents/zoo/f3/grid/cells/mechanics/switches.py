"""Entering, clicking, using or pushing something onto one kind turns every cell of another into a third."""

import numpy as np

from f3_agents.zoo.f3.grid.cells.dynamics import ON_CLICK, ON_ENTER, ON_PUSH, ON_USE, Model
from f3_agents.zoo.f3.grid.cells.kinds import OUTSIDE, name
from f3_agents.zoo.f3.grid.cells.memory import Memory
from f3_agents.zoo.f3.grid.cells.rules import Question, Topic
from f3_agents.zoo.f3.grid.cells.scene import Scene
from f3_envs.arrays import Bytes

_TRIGGERS = {
    Topic.ENTER_TURNS: (ON_ENTER, "entering"),
    Topic.CLICK_TURNS: (ON_CLICK, "clicking"),
    Topic.USE_TURNS: (ON_USE, "interacting with"),
    Topic.PUSH_TURNS: (ON_PUSH, "pushing something onto"),
}


def read_turns(scene: Scene, view: Bytes, changed: list[int], topic: Topic, kind: int) -> list[int]:
    """Learn which kinds changed wholesale when `kind` was triggered. Returns the cells left unexplained."""
    ground, at = scene.now
    visible = np.ones(len(ground), bool)
    visible[at] = False
    left = []
    expected = [other for trigger, other, _ in scene.memory.about(topic) if trigger == kind]
    for other in dict.fromkeys([*ground[changed].tolist(), *expected]):
        results = view[(ground == other) & visible]
        if len(results) and (results == results[0]).all():
            scene.memory.note(topic, results.item(0), kind, other)
        else:
            left += [cell for cell in changed if ground[cell] == other]
    return left


def tabulate(scene: Scene, model: Model) -> None:
    for topic, (trigger, _) in _TRIGGERS.items():
        for kind, other, result in scene.memory.about(topic):
            if other not in (result, OUTSIDE):
                model.turns[trigger, kind, other] = result
                model.triggers[trigger, kind] = True


def sentence(memory: Memory, question: Question, answer: int) -> str | None:
    topic, a, b = question
    if topic in _TRIGGERS and answer != b:
        return f"{_TRIGGERS[topic][1]} {name(a)} turns all {name(b)} into {name(answer)}"
    return None
