"""Reading a move: where the avatar went, and what that says about the things that it met."""

import numpy as np

from f3_agents.zoo.f3.dynamics import NOWHERE, Model
from f3_agents.zoo.f3.kinds import NONE, OUTSIDE, kinds_in
from f3_agents.zoo.f3.model import Prediction
from f3_agents.zoo.f3.rules import BLOCK, CARRY, HEADINGS, PASS, PUSH, UNKNOWN, Topic
from f3_agents.zoo.f3.scene import OBJECT_CELLS, Scene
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


def _note_entry(scene: Scene, kind: int, outcome: int) -> None:
    memory = scene.memory
    memory.note(Topic.ENTER, outcome, kind, overrule=memory.get(Topic.ENTER, kind) == BLOCK)
    present = kinds_in(scene.view)
    memory.version += bool(memory.needs_gone(kind) & present)
    memory.cleared[kind] = memory.cleared.get(kind, 0) | present


def _read_push(scene: Scene, model: Model, view: Bytes, cells: list[int]) -> int:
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
    _note_entry(scene, kind, PUSH)
    memory.note(Topic.ONTO, view.item(landing), kind, ground.item(landing), overrule=True)
    if landing != cells[1] or (len(cells) > 2 and model.onto[kind, ground[cells[2]]] >= 0):
        memory.note(Topic.ROLLS, int(landing != cells[1]), kind)
    return landing


def _read_walk(scene: Scene, model: Model, cells: list[int], stride: int) -> None:
    ground, memory = scene.now.ground, scene.memory
    kinds = ground[cells].tolist()
    for kind in dict.fromkeys(kinds):
        _note_entry(scene, kind, PASS)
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
        if end == cells[0] and (landing := _read_push(scene, model, view, cells)) != NONE:
            return [at, end, landing]
        passed = cells[: cells.index(end) + 1]
        _read_walk(scene, model, passed, stride)
        for cell in passed[:-1]:
            memory.note(Topic.LEAVES, view.item(cell), ground.item(cell))
        return [at, *passed]
    if heading in HEADINGS and not twin and model.enter[kind] != CARRY and not scene.is_hidden:
        memory.note(Topic.CONTROL, HEADINGS.index(heading), arrow)
    elif scene.is_object(kind) and (twin or model.enter[kind] != BLOCK):
        _note_entry(scene, kind, CARRY)
        memory.note(Topic.EXIT, ground.item(end), kind)
        scene.version += scene.links.get(first) != end
        scene.links[first] = end
    return [at, end]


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
