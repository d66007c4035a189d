"""Some kinds carry the avatar elsewhere."""

from f3_agents.zoo.f3.grid.cells.dynamics import Model
from f3_agents.zoo.f3.grid.cells.kinds import NONE, name
from f3_agents.zoo.f3.grid.cells.mechanics.walking import note_entry
from f3_agents.zoo.f3.grid.cells.memory import Memory
from f3_agents.zoo.f3.grid.cells.rules import CARRY, Question, Topic
from f3_agents.zoo.f3.grid.cells.scene import Scene

PAIR = 2


def read_carry(scene: Scene, entry: int, end: int) -> None:
    ground = scene.now.ground
    note_entry(scene, ground.item(entry), CARRY)
    scene.memory.note(Topic.EXIT, ground.item(end), ground.item(entry))
    scene.version += scene.links.get(entry) != end
    scene.links[entry] = end


def read_emergence(scene: Scene, end: int, stride: int) -> None:
    """An avatar that went under one thing and comes out from under its twin was carried there."""
    (ground, at), start = scene.now, end - stride
    kind = ground.item(at)
    if (
        scene.is_hidden
        and scene.entry != NONE
        and start != at
        and ground[start] == kind
        and scene.is_object(kind)
    ):
        scene.memory.note(Topic.ENTER, CARRY, kind, overrule=True)
        scene.memory.note(Topic.EXIT, kind, kind)
        scene.links[scene.entry], scene.version = start, scene.version + 1
        scene.now = scene.now._replace(at=start)


def tabulate(scene: Scene, model: Model) -> None:
    """A carrier leads to the only exit not yet accounted for, and a pair of one kind works both ways."""
    ground, enter, links = scene.now.ground, model.enter, model.links
    for cell, end in scene.links.items():
        if ground[cell] == ground[end]:
            links[end] = cell
    links[list(scene.links)] = list(scene.links.values())
    for kind, _, exit_kind in scene.memory.about(Topic.EXIT):
        if enter[kind] != CARRY:
            continue
        free = ground == exit_kind
        free[links[links != NONE]] = False
        if len(exits := free.nonzero()[0].tolist()) > PAIR:
            continue
        for cell in ((ground == kind) & (links == NONE)).nonzero()[0].tolist():
            if len(others := [end for end in exits if end != cell]) == 1:
                links[cell] = others[0]


def sentence(memory: Memory, question: Question, answer: int) -> str | None:
    topic, a, _ = question
    match topic:
        case Topic.EXIT:
            return f"{name(a)} leads to {'another ' * (answer == a)}{name(answer)}"
    return None
