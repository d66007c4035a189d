"""Reading the changes that movement does not explain: what set them off, and which mechanic that was."""

from typing import NamedTuple

from f3_agents.zoo.f3.grid.cells.dynamics import ON_ENTER, Model
from f3_agents.zoo.f3.grid.cells.keys import FIRST_CLICK, USE
from f3_agents.zoo.f3.grid.cells.kinds import NONE
from f3_agents.zoo.f3.grid.cells.mechanics.interacting import read_use
from f3_agents.zoo.f3.grid.cells.mechanics.recolouring import read_click
from f3_agents.zoo.f3.grid.cells.mechanics.switches import read_turns
from f3_agents.zoo.f3.grid.cells.mechanics.timing import Moment, is_patch
from f3_agents.zoo.f3.grid.cells.rules import PUSH, Topic
from f3_agents.zoo.f3.grid.cells.scene import Scene
from f3_envs.arrays import Bytes


class Causes(NamedTuple):
    """What a step did that could have changed other cells."""

    action: int
    met: int  # the cell that the action was aimed at
    due: int  # the cell of a click that takes effect now, or NONE
    entered: int  # the kind that the avatar moved into, or NONE
    landing: int  # the last cell that its move accounts for


def moment_of(scene: Scene, causes: Causes, changed: list[int]) -> Moment:
    touched = causes.entered != NONE and scene.is_object(causes.entered)
    clicked = causes.action - FIRST_CLICK if causes.action >= FIRST_CLICK else NONE
    on_object = clicked != NONE and scene.is_object(scene.now.ground.item(clicked))
    accounted = (touched and causes.due == NONE and not scene.memory.delay) or causes.action == USE
    unexplained = [] if accounted else changed
    return Moment(clicked, on_object, unexplained, is_patch(scene, unexplained))


def read_effects(scene: Scene, model: Model, view: Bytes, causes: Causes, changed: list[int]) -> None:
    ground, entered = scene.now.ground, causes.entered
    touched = entered != NONE and scene.is_object(entered)
    cause, left = NONE, []
    if changed and causes.due != NONE:
        cause, left = ground.item(causes.due), read_click(scene, model, view, causes.due, changed)
    elif changed and causes.action == USE:
        cause, left = ground.item(causes.met), read_use(scene, view, causes.met, changed)
    elif touched and model.enter[entered] == PUSH:
        onto = ground.item(causes.landing)
        if changed and scene.is_object(onto):
            cause, left = onto, read_turns(scene, view, changed, Topic.PUSH_TURNS, onto)
    elif touched and (changed or model.triggers[ON_ENTER, entered]):
        cause, left = entered, read_turns(scene, view, changed, Topic.ENTER_TURNS, entered)
    if left:
        scene.memory.stirring |= 1 << cause
