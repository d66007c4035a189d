"""The avatar keeps going over some kinds."""

from f3_agents.zoo.f3.grid.cells.dynamics import Model
from f3_agents.zoo.f3.grid.cells.kinds import OUTSIDE, name
from f3_agents.zoo.f3.grid.cells.mechanics.walking import note_entry
from f3_agents.zoo.f3.grid.cells.memory import Memory
from f3_agents.zoo.f3.grid.cells.rules import BLOCK, PASS, UNKNOWN, Question, Topic
from f3_agents.zoo.f3.grid.cells.scene import Scene


def read_walk(scene: Scene, model: Model, cells: list[int], stride: int) -> None:
    ground, memory = scene.now.ground, scene.memory
    kinds = ground[cells].tolist()
    for kind in dict.fromkeys(kinds):
        note_entry(scene, kind, PASS)
    for kind in dict.fromkeys(kinds[:-1]):
        memory.note(Topic.SLIDES, 1, kind)
    last, beyond = kinds[-1], ground.item(cells[-1] + stride)
    if 0 < model.slide_limit < len(cells):
        memory.note(Topic.SLIDE_LIMIT, 0)
    if last in kinds[:-1] and beyond in kinds:
        memory.note(Topic.SLIDE_LIMIT, len(cells))
    if beyond == OUTSIDE or len(cells) == memory.get(Topic.SLIDE_LIMIT):
        return
    if beyond in kinds or (model.enter[beyond] == PASS and not model.needs_gone[beyond]):
        if memory.get(Topic.SLIDES, last) == 1 and beyond not in kinds and scene.is_object(beyond):
            memory.note(Topic.ENTER, BLOCK, beyond)
        else:
            memory.note(Topic.SLIDES, 0, last)
    elif memory.get(Topic.SLIDES, last) == 1 and model.enter[beyond] in (UNKNOWN, BLOCK):
        memory.note(Topic.ENTER, BLOCK, beyond)


def tabulate(scene: Scene, model: Model) -> None:
    scene.memory.fill(Topic.SLIDES, model.slides)


def sentence(memory: Memory, question: Question, answer: int) -> str | None:
    topic, a, _ = question
    match topic:
        case Topic.SLIDES if answer:
            return f"the avatar slides over {name(a)}"
        case Topic.SLIDE_LIMIT if answer:
            return f"a slide ends after {answer} cells"
    return None
