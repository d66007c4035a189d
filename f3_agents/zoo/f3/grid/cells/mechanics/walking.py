"""The arrows move an avatar, which a kind may block or kill, and which may leave a trail."""

from f3_agents.zoo.f3.grid.cells.dynamics import Model
from f3_agents.zoo.f3.grid.cells.keys import ARROWS
from f3_agents.zoo.f3.grid.cells.kinds import NONE, OUTSIDE, kinds_in, name, names
from f3_agents.zoo.f3.grid.cells.memory import Memory
from f3_agents.zoo.f3.grid.cells.rules import (
    BLOCK,
    CARRY,
    HEADINGS,
    KILL,
    PASS,
    PUSH,
    UNKNOWN,
    Question,
    Topic,
)
from f3_agents.zoo.f3.grid.cells.scene import Scene
from f3_envs.arrays import Bytes

_ENTRIES = {
    BLOCK: "blocks",
    PASS: "can be entered",
    PUSH: "can be pushed",
    CARRY: "carries the avatar",
    KILL: "kills",
}
_HEADINGS = ("up", "down", "left", "right", "up and left", "up and right", "down and left", "down and right")


def note_entry(scene: Scene, kind: int, outcome: int) -> None:
    memory = scene.memory
    memory.note(Topic.ENTER, outcome, kind, overrule=memory.get(Topic.ENTER, kind) == BLOCK)
    present = kinds_in(scene.view)
    memory.version += bool(memory.needs_gone(kind) & present)
    memory.cleared[kind] = memory.cleared.get(kind, 0) | present


def read_departure(scene: Scene, model: Model, view: Bytes) -> None:
    """Learn from what the avatar's last cell shows, now that it has gone."""
    memory, at = scene.memory, scene.now.at
    shown = view.item(at)
    if memory.get(Topic.ROAMS, shown) == 1:
        return
    if shown == scene.view[at] != scene.now.ground[at] and shown != memory.get(Topic.AVATAR):
        memory.drop(Topic.LOOK, a=scene.now.ground.item(at))  # it was the cell that changed, not the avatar
        memory.note(Topic.LOOK, shown, shown)
    if memory.get(Topic.FLOOR) == NONE and scene.census[shown] > 1:
        memory.note(Topic.FLOOR, shown)
    if scene.entered != NONE and (model.enter[scene.entered] != PUSH or scene.beneath[at] == NONE):
        memory.note(Topic.LEAVES, shown, scene.entered)


def tabulate(scene: Scene, model: Model) -> None:
    memory = scene.memory
    memory.fill(Topic.ENTER, model.enter)
    model.enter[OUTSIDE] = BLOCK
    if (floor := memory.get(Topic.FLOOR)) != NONE and model.enter[floor] == UNKNOWN:
        model.enter[floor] = PASS
    memory.fill(Topic.LEAVES, model.leaves)
    for kind in memory.suspects:
        suspects = memory.needs_gone(kind)
        model.needs_gone[kind] = suspects & -suspects  # one at a time, so that a wrong one is found out
    for arrow in range(ARROWS):
        row, column = HEADINGS[memory.get(Topic.CONTROL, arrow, default=arrow)]
        model.strides[arrow] = row * scene.width + column


def sentence(memory: Memory, question: Question, answer: int) -> str | None:
    topic, a, _ = question
    match topic:
        case Topic.AVATAR:
            return f"the arrows move {name(answer)}"
        case Topic.FLOOR:
            return f"{name(answer)} is the floor"
        case Topic.CONTROL if answer != a:
            return f"the {_HEADINGS[a]} key moves {_HEADINGS[answer]}"
        case Topic.LOOK if answer != memory.get(Topic.AVATAR):
            return f"on {name(a)} the avatar " + ("is hidden" if answer == a else f"looks {name(answer)}")
        case Topic.ENTER:
            needed = memory.needs_gone(a) if answer != BLOCK else 0
            return f"{name(a)} {_ENTRIES[answer]}" + (
                f" once {names(needed & -needed)} is gone" if needed else ""
            )
        case Topic.LEAVES if answer != a:
            return f"entering {name(a)} leaves {name(answer)}"
    return None
