"""Reading a move: where the avatar went, and which mechanic took it there."""

from collections.abc import Callable

import numpy as np

from f3_agents.zoo.f3.grid.cells.dynamics import NOWHERE, Model
from f3_agents.zoo.f3.grid.cells.keys import ARROWS
from f3_agents.zoo.f3.grid.cells.kinds import NONE, OUTSIDE, kinds_in
from f3_agents.zoo.f3.grid.cells.mechanics.portals import read_carry, read_emergence
from f3_agents.zoo.f3.grid.cells.mechanics.pushing import read_push
from f3_agents.zoo.f3.grid.cells.mechanics.sliding import read_walk
from f3_agents.zoo.f3.grid.cells.mechanics.walking import read_departure
from f3_agents.zoo.f3.grid.cells.prediction import Prediction, predict
from f3_agents.zoo.f3.grid.cells.rules import BLOCK, CARRY, HEADINGS, PUSH, Topic
from f3_agents.zoo.f3.grid.cells.scene import OBJECT_CELLS, Scene, Situation
from f3_envs.arrays import Bytes


def discover_avatar(before: Bytes, after: Bytes, stride: int) -> int:
    """The cell of the thing that an arrow has moved, or NOWHERE. A pusher comes behind what it pushes."""
    changed = (before != after).nonzero()[0].tolist()
    census, later = np.bincount(before), np.bincount(after, minlength=before.max() + 1)
    movers: list[int] = [
        cell
        for cell in changed
        if census[kind := before[cell]] <= OBJECT_CELLS
        and (later[kind] == census[kind] or (census[kind] == 1 and len(changed) > 1))
        and later[after[cell]] > 1
    ]
    obedient = [cell for cell in movers if after[cell + stride] == before[cell] != before[cell + stride]]
    return min(obedient or movers, key=lambda cell: (census[before[cell]], cell * stride), default=NOWHERE)


def find_avatar(scene: Scene, view: Bytes, stride: int) -> None:
    if (cell := discover_avatar(scene.view, view, stride)) != NOWHERE:
        if scene.memory.get(Topic.AVATAR) not in view.tolist():
            scene.memory.note(Topic.AVATAR, scene.view.item(cell), overrule=True)
        scene.beneath[cell] = view[cell]
        scene.now = scene.situation(scene.view, cell)


def ray(ground: Bytes, at: int, stride: int) -> list[int]:
    cells = []
    while ground[at := at + stride] != OUTSIDE:
        cells.append(at)
    return cells


def follow_avatar(scene: Scene, view: Bytes, expected: Prediction, stride: int) -> int:
    """Where the avatar is now. It may have changed its look, or be hidden."""
    ground, at = scene.now
    changed: list[int] = (view != scene.view).nonzero()[0].tolist()
    for look in scene.looks():
        if arrivals := [cell for cell in changed if view[cell] == look and cell != at]:
            return min(arrivals, key=lambda cell: (cell != expected.after.at, abs(cell - at)))
    if not stride or (at not in changed and not scene.is_hidden):
        return at
    if at + stride in changed:
        return at + stride
    known = kinds_in(scene.view) | scene.first_kinds
    strangers = [cell for cell in changed if cell != at and not known >> view.item(cell) & 1]
    twins = [cell for cell in strangers if ground[cell] == ground[at + stride]]
    ahead = (
        [cell for cell in ray(ground, at, stride) if cell in strangers] if expected.met != at + stride else []
    )
    if twins or ahead:
        return (twins or ahead)[0]
    # It is under something: if it was in sight before, then under whatever it met.
    end = expected.met if expected.trust and not scene.is_hidden else expected.after.at
    under = ground.item(end)
    if scene.is_hidden and scene.memory.get(Topic.LOOK, under, default=under) != under:
        return at
    return at + stride if end == at and not scene.is_hidden and ground[at + stride] != OUTSIDE else end


def read_move(scene: Scene, model: Model, view: Bytes, arrow: int, end: int) -> list[int]:
    """Learn from a move that took the avatar to `end`. Returns the cells whose change that explains."""
    (ground, at), memory, stride = scene.now, scene.memory, model.strides.item(arrow)
    cells = ray(ground, at, stride)
    # A slide can end in a carrier, so the carrier is the first thing that is not known to be slid over.
    first = next((cell for cell in cells if not model.slides[ground[cell]]), at + stride)
    kind = ground.item(first)
    scene.entry = first
    if model.enter[kind] == CARRY and view[end] == ground[end]:
        return [at, end]  # hidden, so there is nothing to learn until it comes out
    heading = (end // scene.width - at // scene.width, end % scene.width - at % scene.width)
    twin = ground[end] == kind and scene.is_object(kind) and end != first
    if end in cells and not twin and (end == first or model.enter[kind] != CARRY):
        memory.note(Topic.CONTROL, memory.get(Topic.CONTROL, arrow, default=arrow), arrow)
        if end == cells[0] and (landing := read_push(scene, model, view, cells)) != NONE:
            return [at, end, landing]
        passed = cells[: cells.index(end) + 1]
        read_walk(scene, model, passed, stride)
        for cell in passed[:-1]:
            memory.note(Topic.LEAVES, view.item(cell), ground.item(cell))
        return [at, *passed]
    if heading in HEADINGS and not twin and model.enter[kind] != CARRY and not scene.is_hidden:
        memory.note(Topic.CONTROL, HEADINGS.index(heading), arrow)
    elif scene.is_object(kind) and (twin or model.enter[kind] != BLOCK):
        read_carry(scene, first, end)
    return [at, end]


def read_avatar(
    scene: Scene, model: Callable[[], Model], action: int, view: Bytes, expected: Prediction, repeated: bool
) -> tuple[int, list[int]]:
    """Learn from the avatar's movement, and return its cell and the cells whose change that explains.

    `model` gives the rules as they now stand, and `repeated` says that a sticky action is suspected.
    """
    before = model()
    if scene.now.at == NOWHERE:
        return NOWHERE, [NOWHERE]
    stride = before.strides.item(action) if action < ARROWS else 0
    end = follow_avatar(scene, view, expected, stride)
    if end == scene.now.at:
        if stride:
            scene.jumps[end, action] = NONE
        return end, [end]
    if stride and end != expected.after.at:
        read_emergence(scene, end, stride)
    start = scene.now.at
    read_departure(scene, before, view)
    explained = read_move(scene, before, view, action, end) if stride else [start, end]
    if stride and end != expected.after.at and view[end] != scene.now.ground[end]:
        # What the revised rules still get wrong is kept as an exception for this one move.
        scene.jumps[start, action] = NONE
        if predict(model(), scene.now, action, bold=True).after.at != end and not repeated:
            scene.jumps[start, action] = end
    return end, explained


def arrive(
    scene: Scene, model: Model, view: Bytes, at: int, entered: int, expected: Situation, recoloured: bool
) -> None:
    """Take the view as the new situation, with the rules filling in what the avatar hides."""
    memory = scene.memory
    ground = view.copy()
    if entered != NONE:
        scene.entered = entered
        uncovered = model.enter[entered] == PUSH and scene.beneath[at] != NONE
        ground[at] = scene.beneath[at] if uncovered else model.leaves[entered]
    elif at != NOWHERE:
        ground[at] = scene.now.ground[at]
    if recoloured and at != NOWHERE:
        scene.entered = NONE
        ground[at] = expected.ground[at] if expected.at == at else ground[at]
    if at != NOWHERE and (entered != NONE or view[at] != scene.view[at]):
        memory.note(Topic.LOOK, view.item(at), ground.item(at))
    scene.view, scene.now = view, Situation(ground, at)
    if gone := scene.context & scene.first_kinds & ~kinds_in(ground) & ~memory.vanishing:
        memory.vanishing |= gone
        memory.version += 1
