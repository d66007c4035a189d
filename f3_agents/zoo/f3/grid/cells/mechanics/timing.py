"""Controls that misbehave: clicks that work late, sticky actions, and actions that need several tries."""

from typing import NamedTuple

from f3_agents.zoo.f3.grid.cells.dynamics import Model
from f3_agents.zoo.f3.grid.cells.keys import ARROWS, RESTART
from f3_agents.zoo.f3.grid.cells.kinds import NONE
from f3_agents.zoo.f3.grid.cells.mechanics.recolouring import MAX_LOCAL_CELLS, patch_around
from f3_agents.zoo.f3.grid.cells.memory import Memory
from f3_agents.zoo.f3.grid.cells.prediction import predict
from f3_agents.zoo.f3.grid.cells.rules import Question, Topic
from f3_agents.zoo.f3.grid.cells.scene import Scene
from f3_envs.arrays import Bytes

MAX_DELAY = 5
DELAY_WINDOW = 40  # steps
MAX_REPEATS = 4  # steps in a row that are put down to chance


class Moment(NamedTuple):
    """One step, as far as it bears on how late clicks work."""

    clicked: int  # a cell, or NONE
    on_object: bool
    changed: list[int]  # cells whose change the avatar does not explain
    is_patch: bool = False  # they are several, and joined, as those that one click recolours


def is_patch(scene: Scene, cells: list[int]) -> bool:
    return 1 < len(cells) <= MAX_LOCAL_CELLS and len(patch_around(scene, cells[0], cells)) == len(cells)


def likeliest_delay(moments: list[Moment], current: int) -> int:
    """The delay that best accounts for a level's changes by its clicks. A coincidence is not enough to change it."""

    def fit(cause: Moment, effect: Moment) -> float:
        if not effect.changed or cause.clicked == NONE:
            return 0.0
        return 1 + 0.4 * cause.on_object + (effect.is_patch and cause.clicked in effect.changed)

    recent = moments[-DELAY_WINDOW:]
    merits = [sum(map(fit, recent, recent[delay:])) for delay in range(MAX_DELAY + 1)]
    best = merits.index(max(merits))
    return best if merits[best] >= max(merits[current] + 1, 1.25 * merits[current]) else current


class StickyControls:
    def __init__(self, scene: Scene) -> None:
        self._scene, self._memory, self._previous = scene, scene.memory, RESTART
        self.repeats = 0  # steps in a row that were put down to them

    def executed(self, model: Model, asked: int, view: Bytes, had_effect: bool) -> int:
        """The action that the game took in this step."""
        self._previous = self._likeliest(model, asked, view, had_effect)
        self.repeats = self.repeats + 1 if self._previous != asked else 0
        return self._previous

    def _likeliest(self, model: Model, action: int, view: Bytes, had_effect: bool) -> int:
        """Sticky controls repeat the last action. That is taken to have happened if only it fits the view."""
        scene, previous = self._scene, self._previous
        if previous in (action, RESTART) or self._memory.delay:
            return action
        errors = (scene.draw(predict(model, scene.now, action, bold=True).after) != view).sum()
        if not errors:
            return action
        repeated = predict(model, scene.now, previous, bold=had_effect)
        wrong = scene.draw(repeated.after) != view
        if not had_effect:
            return previous if not wrong.any() and self._may_be_stuck(model, action) else action
        arrived = repeated.after.at != scene.now.at and not wrong[repeated.after.at]
        if wrong.any() and not (arrived and wrong.sum() < errors):
            return action
        if action >= ARROWS or (Topic.CONTROL, action, 0) in self._memory.rules:
            self._memory.note(Topic.STICKY, 1, overrule=True)
        return previous

    def _may_be_stuck(self, model: Model, action: int) -> bool:
        """Whether to excuse a failure that a repeat would explain. Unproven, that is tried once, for a known rule."""
        sticky = self._memory.get(Topic.STICKY)
        if sticky != NONE:
            return self.repeats < 2 * MAX_REPEATS * sticky
        if self.repeats >= MAX_REPEATS:
            self._memory.note(Topic.STICKY, 0)
        return self.repeats < MAX_REPEATS and predict(model, self._scene.now, action).has_effect


def sentence(memory: Memory, question: Question, answer: int) -> str | None:
    topic, _, _ = question
    match topic:
        case Topic.STICKY if answer:
            return "the last action is sometimes repeated"
        case Topic.TRIES if answer > 1:
            return f"an action can need {answer} tries"
        case Topic.DELAY if answer:
            return f"a click takes effect {answer} action{'s' * (answer > 1)} later"
    return None
