"""Perception: things that have been pushed out of sight, under something that is drawn over them."""

from f3_agents.zoo.f3.grid.cells.dynamics import NOWHERE, Model
from f3_agents.zoo.f3.grid.cells.keys import ARROWS
from f3_agents.zoo.f3.grid.cells.rules import BLOCK, PUSH
from f3_agents.zoo.f3.grid.cells.scene import Covered, Scene
from f3_envs.arrays import Bytes


def uncover(scene: Scene, model: Model, action: int, view: Bytes) -> Bytes:
    """The view after an action, with the hidden things put back."""
    (ground, at), covered = scene.now, scene.covered
    if 0 <= action < ARROWS and at != NOWHERE:
        ahead = at + model.strides.item(action)
        if model.enter[ground[ahead]] == PUSH:
            beyond = 2 * ahead - at
            shown = covered[beyond].cover if beyond in covered else ground[beyond]
            stepped = view[at] != scene.view[at] or view[beyond] != shown
            stepped |= ahead not in covered and view[ahead] != ground[ahead]
            if stepped:
                covered.pop(ahead, None)
                roomy = scene.is_object(ground.item(beyond)) and model.enter[ground[beyond]] not in (
                    BLOCK,
                    PUSH,
                )
                if roomy and view[beyond] == shown and view[ahead] != ground[ahead]:
                    covered[beyond] = Covered(ground.item(ahead), view.item(beyond))
    scene.covered = {cell: hidden for cell, hidden in covered.items() if view[cell] == hidden.cover}
    if scene.covered:
        view = view.copy()
        view[list(scene.covered)] = [hidden.thing for hidden in scene.covered.values()]
    return view
