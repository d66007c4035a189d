"""The avatar pushes some kinds, which may roll on, or change with the ground."""

from f3_agents.zoo.f3.grid.cells.dynamics import Model
from f3_agents.zoo.f3.grid.cells.kinds import NONE, OUTSIDE, name
from f3_agents.zoo.f3.grid.cells.mechanics.walking import note_entry
from f3_agents.zoo.f3.grid.cells.memory import Memory
from f3_agents.zoo.f3.grid.cells.rules import BLOCK, PASS, PUSH, STUCK, UNKNOWN, Question, Topic
from f3_agents.zoo.f3.grid.cells.scene import Scene
from f3_envs.arrays import Bytes


def read_push(scene: Scene, model: Model, view: Bytes, cells: list[int]) -> int:
    """The cell that the thing ahead was pushed to, or NONE if it was not pushed."""
    ground, memory = scene.now.ground, scene.memory
    kind = ground.item(cells[0])
    landing = next((cell for cell in cells[1:] if view[cell] != ground[cell]), NONE)
    if landing == NONE or kind == memory.get(Topic.FLOOR) or model.enter[kind] == PASS:
        return NONE
    if view[landing] != kind and model.enter[kind] != PUSH:
        onto = ground.item(landing)
        if landing != cells[1] or not scene.is_object(onto) or not scene.is_object(view.item(landing)):
            return NONE
    note_entry(scene, kind, PUSH)
    memory.note(Topic.ONTO, view.item(landing), kind, ground.item(landing), overrule=True)
    if landing != cells[1] or (len(cells) > 2 and model.onto[kind, ground[cells[2]]] >= 0):
        memory.note(Topic.ROLLS, int(landing != cells[1]), kind)
    return landing


def tabulate(scene: Scene, model: Model) -> None:
    """What a pushed thing turns into is taken to be the same thing on other ground."""
    memory, enter, leaves, onto = scene.memory, model.enter, model.leaves, model.onto
    floor, pushes = memory.get(Topic.FLOOR), memory.about(Topic.ONTO)
    moved = [
        (kind, ground, result) for kind, ground, result in pushes if result != STUCK and enter[kind] == PUSH
    ]
    for kind, ground, result in moved:
        if enter[ground] == UNKNOWN:
            enter[ground] = PASS
        if result not in (kind, floor) and enter[result] == UNKNOWN:
            enter[result], leaves[result] = PUSH, memory.get(Topic.LEAVES, result, default=ground)
    for kind in (enter == PUSH).nonzero()[0].tolist():
        if floor != NONE:
            onto[kind, floor] = kind
            leaves[kind] = floor if leaves[kind] == kind else leaves[kind]
    for _, ground, result in moved:
        onto[enter == PUSH, ground] = result
    onto[:, (enter == BLOCK) | (enter == PUSH)] = STUCK
    for kind, ground, result in pushes:
        onto[kind, ground] = result
    onto[:, OUTSIDE] = STUCK
    memory.fill(Topic.ROLLS, model.rolls)


def sentence(memory: Memory, question: Question, answer: int) -> str | None:
    topic, a, b = question
    match topic:
        case Topic.ROLLS if answer:
            return f"{name(a)} keeps going when pushed"
        case Topic.ONTO if answer == STUCK:
            return f"{name(a)} cannot be pushed onto {name(b)}"
        case Topic.ONTO:
            return f"{name(a)} can be pushed onto {name(b)}" + f", and turns {name(answer)}" * (answer != a)
    return None
