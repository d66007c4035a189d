"""Reading changes that movement does not explain: recolourings near a click, or of a whole kind."""

from typing import NamedTuple

import numpy as np

from f3_agents.zoo.f3.dynamics import Model
from f3_agents.zoo.f3.kinds import NONE
from f3_agents.zoo.f3.rules import Topic
from f3_agents.zoo.f3.scene import Scene
from f3_envs.arrays import Bytes

MAX_DELAY = 5
DELAY_WINDOW = 40  # steps
MAX_LOCAL_CELLS = 32


class Moment(NamedTuple):
    """One step, as far as it bears on how late clicks work."""

    clicked: int  # a cell, or NONE
    on_object: bool
    changed: list[int]  # cells whose change the avatar does not explain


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


def _patch(scene: Scene, clicked: int, changed: list[int]) -> list[int]:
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
    patch = _patch(scene, clicked, changed)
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


def likeliest_delay(scene: Scene, moments: list[Moment], current: int) -> int:
    """The delay that best accounts for a level's changes by its clicks. A coincidence is not enough to change it."""

    def fit(cause: Moment, effect: Moment) -> float:
        if not effect.changed or cause.clicked == NONE:
            return 0.0
        around = 1 < len(effect.changed) <= MAX_LOCAL_CELLS and cause.clicked in effect.changed
        around = around and len(_patch(scene, cause.clicked, effect.changed)) == len(effect.changed)
        return 1 + 0.4 * cause.on_object + around

    recent = moments[-DELAY_WINDOW:]
    merits = [sum(map(fit, recent, recent[delay:])) for delay in range(MAX_DELAY + 1)]
    best = merits.index(max(merits))
    return best if merits[best] >= max(merits[current] + 1, 1.25 * merits[current]) else current
