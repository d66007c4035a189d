"""A click takes the cells around it through a cycle of colours."""

import numpy as np

from f3_agents.zoo.f3.grid.cells.dynamics import Model
from f3_agents.zoo.f3.grid.cells.kinds import NONE, OUTSIDE, name, names
from f3_agents.zoo.f3.grid.cells.mechanics.switches import read_turns
from f3_agents.zoo.f3.grid.cells.memory import Memory
from f3_agents.zoo.f3.grid.cells.rules import Question, Topic
from f3_agents.zoo.f3.grid.cells.scene import Scene
from f3_envs.arrays import Bytes, Ints

MAX_LOCAL_CELLS = 32


def patch_around(scene: Scene, clicked: int, changed: list[int]) -> list[int]:
    """The changed cells that are joined to the clicked one, corners counting."""
    patch, rest = [clicked], set(changed) - {clicked}
    for cell in patch:
        near = {cell + row + column for row in (-scene.width, 0, scene.width) for column in (-1, 0, 1)} & rest
        patch += sorted(near)
        rest -= near
    return patch if clicked in changed else patch[1:]


def read_click(scene: Scene, model: Model, view: Bytes, clicked: int, changed: list[int]) -> list[int]:
    """Learn from a click that changed these cells. Returns those left unexplained."""
    (ground, at), memory = scene.now, scene.memory
    kind = ground.item(clicked)
    if clicked not in changed and not model.local[kind]:
        changed = read_turns(scene, view, changed, Topic.CLICK_TURNS, kind)
    patch = patch_around(scene, clicked, changed)
    if not patch or len(patch) > MAX_LOCAL_CELLS:
        return changed
    memory.note(Topic.LOCAL, 1, kind, overrule=True)
    for old, new in dict.fromkeys(zip(ground[patch].tolist(), view[patch].tolist(), strict=True)):
        memory.note(Topic.CYCLE, new, old)
        scene.recoloured |= {old, new}
    row, column = divmod(clicked, scene.width)
    reached = [(cell // scene.width - row, cell % scene.width - column) for cell in patch]
    mirrored = [offset for a, b in reached for offset in ((a, b), (-a, b), (a, -b), (b, a), (-b, -a))]
    for down, across in dict.fromkeys([*mirrored, *map(tuple, model.reach.tolist())]):
        cell = clicked + down * scene.width + across
        if (down, across) in reached:
            memory.note(Topic.REACHES, 1, down, across)
        elif 0 <= column + across < scene.width and 0 <= cell < len(ground) and cell != at:
            spared = ground.item(cell)
            if spared in scene.recoloured:
                memory.note(Topic.REACHES, 0, down, across)
            elif model.cycle[spared] != spared:
                memory.note(Topic.CYCLE, spared, spared, overrule=True)
    rest = [cell for cell in changed if cell not in patch and model.cycle[ground[cell]] == ground[cell]]
    return read_turns(scene, view, rest, Topic.CLICK_TURNS, kind) if rest else []


def surroundings(scene: Scene, cycle: Bytes, cell: int) -> int:
    """The set of kinds next to a cell, apart from those that clicks recolour."""
    return sum({1 << kind for kind in scene.neighbours(scene.now.ground, cell) if cycle[kind] == kind})


def reach(memory: Memory) -> Ints:
    """A click's neighbourhood is taken to be symmetric, except where it has been seen not to be."""
    known = {(row, column): answer for row, column, answer in memory.about(Topic.REACHES)}
    mirrored = {
        offset
        for (row, column), reached in known.items()
        if reached
        for a in (row, -row)
        for b in (column, -column)
        for offset in ((a, b), (b, a))
    }
    return np.array(sorted(o for o in mirrored if known.get(o, True)), np.int64).reshape(-1, 2)


def tabulate(scene: Scene, model: Model) -> None:
    """With no avatar, a recolouring is taken to be a toggle until it is seen to be a longer cycle."""
    memory, local, cycle = scene.memory, model.local, model.cycle
    for kind, _, result in memory.about(Topic.CYCLE) if memory.get(Topic.AVATAR) == NONE else ():
        if memory.get(Topic.LOCAL, kind) == 1 or memory.get(Topic.LOCAL, result) == 1:
            local[[kind, result]] = True
        cycle[result] = kind
    memory.fill(Topic.LOCAL, local)
    memory.fill(Topic.CYCLE, cycle)
    cycle[OUTSIDE] = OUTSIDE
    if dead := {mask for mask, _, works in memory.about(Topic.BESIDE) if not works}:
        for cell in local[scene.now.ground].nonzero()[0].tolist():
            model.inert[cell] |= surroundings(scene, cycle, cell) in dead


def sentence(memory: Memory, question: Question, answer: int) -> str | None:
    topic, a, b = question
    match topic:
        case Topic.LOCAL if answer:
            return f"clicking {name(a)} recolours cells around it"
        case Topic.REACHES if answer:
            return f"a click recolours the cell at row {a:+d}, column {b:+d}"
        case Topic.CYCLE if answer != a:
            return f"recolouring turns {name(a)} into {name(answer)}"
        case Topic.BESIDE if not answer:
            return f"clicks fail on a cell beside {names(a) or 'no other kind'}"
    return None
