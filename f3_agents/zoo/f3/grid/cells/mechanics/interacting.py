"""The interact key changes an object that is underfoot or next to the avatar."""

from f3_agents.zoo.f3.grid.cells.dynamics import Model
from f3_agents.zoo.f3.grid.cells.kinds import KINDS, OUTSIDE, name
from f3_agents.zoo.f3.grid.cells.mechanics.switches import read_turns
from f3_agents.zoo.f3.grid.cells.memory import Memory
from f3_agents.zoo.f3.grid.cells.rules import Question, Topic
from f3_agents.zoo.f3.grid.cells.scene import Scene
from f3_envs.arrays import Bytes


def read_use(scene: Scene, view: Bytes, used: int, changed: list[int]) -> list[int]:
    """Learn from the key's use at a cell. Returns the changed cells left unexplained."""
    kind = scene.now.ground.item(used)
    if used in changed:
        scene.memory.note(Topic.USE, view.item(used), kind)
    return read_turns(scene, view, [cell for cell in changed if cell != used], Topic.USE_TURNS, kind)


def tabulate(scene: Scene, model: Model) -> None:
    scene.memory.fill(Topic.USE, model.use)
    model.use[OUTSIDE] = OUTSIDE
    model.usable[:] = [scene.is_object(kind) for kind in range(KINDS)]


def sentence(memory: Memory, question: Question, answer: int) -> str | None:
    topic, a, _ = question
    match topic:
        case Topic.USE if answer != a:
            return f"interacting with {name(a)} turns it {name(answer)}"
    return None
