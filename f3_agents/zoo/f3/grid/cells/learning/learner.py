"""Checking the rules against each step of a level, and revising them."""

import zlib
from collections import Counter

from f3_agents.zoo.f3.grid.cells.dynamics import KNOWN, NOWHERE, UNTESTED, Model
from f3_agents.zoo.f3.grid.cells.keys import ARROWS, FIRST_CLICK, RESTART, UNDO, USE
from f3_agents.zoo.f3.grid.cells.kinds import NONE, kinds_in
from f3_agents.zoo.f3.grid.cells.learning import effects, goals, movement
from f3_agents.zoo.f3.grid.cells.learning.failures import Attempt, Failures
from f3_agents.zoo.f3.grid.cells.learning.graph import LOST, StateGraph
from f3_agents.zoo.f3.grid.cells.mechanics.roaming import MovingObjects
from f3_agents.zoo.f3.grid.cells.mechanics.timing import MAX_DELAY, Moment, StickyControls
from f3_agents.zoo.f3.grid.cells.model import build
from f3_agents.zoo.f3.grid.cells.perception.cover import uncover
from f3_agents.zoo.f3.grid.cells.prediction import Prediction, predict
from f3_agents.zoo.f3.grid.cells.rules import KILL, PUSH, Goal, Topic
from f3_agents.zoo.f3.grid.cells.scene import Scene, Situation
from f3_agents.zoo.f3.grid.cells.tracker import Signature, Verb
from f3_envs.arrays import Bytes


def state_of(view: Bytes) -> int:
    data = view.tobytes()
    return zlib.crc32(data) << 32 | zlib.adler32(data)


class Learner:
    """All of its state follows from a level's steps, so it can be rebuilt when perception changes its mind."""

    def __init__(self, scene: Scene, state: int) -> None:
        self.scene, self.memory = scene, scene.memory
        self.graph, self.failures, self.moving_objects = StateGraph(), Failures(scene), MovingObjects(scene)
        self.state = self.first_state = state
        self.views = {self.state: scene.now}  # a situation for each state of the graph
        self.seen = {state_of(scene.view)}  # by their cells alone
        self.moments: list[Moment] = []
        self.missed: set[tuple[Goal, int]] = set()  # goals fulfilled in vain, each with its context
        self.tried: Counter[tuple[Verb, int]] = Counter()  # by cell
        self.tried_on: set[tuple[int, int]] = set()  # cells, each with a hash of the ground at the time
        self.surprised = self.had_effect = False
        self.context = 0
        self.explained: list[int] = []  # cells that the last move accounts for
        self.sticky = StickyControls(scene)
        self._deaths: Counter[tuple[int, int]] = Counter()
        self._model, self._built = build(scene), (self.memory.version, scene.version)
        self._note_ground()

    @property
    def model(self) -> Model:
        if self._built != (stamp := (self.memory.version, self.scene.version)):
            self._model, self._built = build(self.scene), stamp
        return self._model

    def settled(self) -> Situation:
        """The situation once the delayed clicks have taken effect."""
        situation = self.scene.now
        for cell in self.scene.pending:
            if cell != NONE:
                situation = predict(self.model, situation, FIRST_CLICK + cell).after
        return situation

    def signature(self, situation: Situation, action: int) -> Signature:
        ground, at = situation
        if action >= FIRST_CLICK:
            return Verb.CLICK, ground.item(action - FIRST_CLICK), 0
        if at == NOWHERE or action < 0:
            return Verb.PRESS, action, 0
        if action == USE:
            return Verb.USE, ground.item(predict(self.model, situation, USE).met), 0
        stride = self.model.strides.item(action)
        kind = ground.item(at + stride)
        return (
            (Verb.PUSH, kind, ground.item(at + 2 * stride))
            if self.model.enter[kind] == PUSH
            else (Verb.ENTER, kind, 0)
        )

    def take(self, action: int, view: Bytes | None, state: int, won: bool, lost: bool) -> None:
        """Learn from one step. With no view of its result, the boldest prediction stands in."""
        scene = self.scene
        self.memory.tracker.clock += 1
        self.failures.expire()
        if view is None:
            bold = predict(self.model, self.settled(), action, bold=True) if action >= 0 else None
            view = scene.view if bold is None or lost else scene.draw(bold.after)
        self.had_effect, self.surprised = won or lost or state != self.state, False
        if action == RESTART:
            self.surprised = bool((view != scene.first_view).any())
            self.first_state = state
            scene.restart(view)
            self.moments += [Moment(NONE, False, [])] * MAX_DELAY
        elif lost:
            self._die(action)
        elif action == UNDO:
            self.failures.record(
                Attempt((Verb.PRESS, UNDO, 0), NOWHERE, UNDO), self.model, self.had_effect, False
            )
            scene.restart(view)
        else:
            self._step(action, uncover(scene, self.model, action, view), won)
        state = LOST if lost else state
        if action != RESTART:
            self.graph.add(self.state, action, state)
        self.state, self.context = state, scene.context
        self.views[state] = scene.now
        self.seen.add(state_of(scene.view))
        self._note_ground()
        if won:
            self.memory.familiar |= scene.first_kinds
            self.failures.close_level()

    def _note_ground(self) -> None:
        ground, at = self.scene.now
        fixed = self.model.enter[ground] != PUSH
        fixed[at] = False
        for kind in self.moving_objects.kinds():
            fixed &= ground != kind
        beneath = self.scene.beneath
        beneath[fixed] = ground[fixed]
        beneath[self.model.enter[beneath] == PUSH] = NONE

    def _die(self, action: int) -> None:
        """Blame what was met, unless it is known to be safe: the cause may be a limit on steps."""
        scene, self.surprised = self.scene, True
        if action < 0:
            return
        expected = predict(self.model, scene.now, action)
        kind = scene.now.ground.item(expected.met)
        verb = self.signature(scene.now, action)[0]
        self._count(verb, expected.met)
        self._deaths[expected.met, action] += 1
        if self.moving_objects.danger(expected.met):
            return
        if action < ARROWS and (expected.trust == UNTESTED or self.model.enter[kind] == KILL):
            self.memory.note(Topic.ENTER, KILL, kind)
        elif self._deaths[expected.met, action] > 1:
            self.failures.forbid(Attempt((verb, kind, 0), expected.met, action))

    def _step(self, asked: int, view: Bytes, won: bool) -> None:
        scene, memory = self.scene, self.memory
        action = self.sticky.executed(self.model, asked, view, self.had_effect)
        if action < ARROWS and self.had_effect and scene.now.at == NOWHERE:
            movement.find_avatar(scene, view, self.model.strides.item(action))
        model, before, context = self.model, scene.now, scene.context
        signature = self.signature(before, action)
        scene.pending.append(action - FIRST_CLICK if action >= FIRST_CLICK else NONE)
        due = scene.pending.pop(0) if len(scene.pending) > memory.delay else NONE
        if action < FIRST_CLICK:
            own = predict(model, before, action, bold=won)
        else:
            own = Prediction(before, KNOWN, action - FIRST_CLICK, NONE, False)
        click = predict(model, own.after, FIRST_CLICK + due) if due != NONE else None
        expected = click.after if click else own.after
        self.surprised = asked != action or own.trust != KNOWN or bool((scene.draw(expected) != view).any())
        self._count(signature[0], own.met)

        at, self.explained = movement.read_avatar(
            scene, lambda: self.model, action, view, own, self.sticky.repeats > 0
        )
        moved = at != before.at
        changed = [cell for cell in (view != scene.view).nonzero()[0].tolist() if cell not in self.explained]
        entered = before.ground.item(at) if moved else NONE
        provoked = action >= ARROWS or due != NONE or (moved and scene.is_object(entered))
        changed = self.moving_objects.watch(view, changed, provoked or at == NOWHERE)
        causes = effects.Causes(action, own.met, due, entered, self.explained[-1])
        self.moments.append(effects.moment_of(scene, causes, changed))
        effects.read_effects(scene, self.model, view, causes, changed)
        if action < FIRST_CLICK:
            worked = moved or (self.had_effect and (action == USE or at == NOWHERE) and due == NONE)
            met = before.at + model.strides.item(action) if action < ARROWS and at != NOWHERE else own.met
            self.failures.record(Attempt(signature, met, action), model, worked, own.has_effect)
        if click:
            attempt = Attempt((Verb.CLICK, before.ground.item(due), 0), due, FIRST_CLICK + due)
            worked = bool(changed) or (self.had_effect and action >= FIRST_CLICK)
            self.failures.record(attempt, model, worked, click.has_effect)
        movement.arrive(scene, self.model, view, at, entered, expected, bool(click and changed))
        if (
            moved
            and changed
            and action < ARROWS
            and kinds_in(view) & context & scene.first_kinds & ~kinds_in(expected.ground)
        ):
            # Something that had gone is back, and no rule said so: this move undoes progress.
            self.failures.forbid(Attempt(signature, own.met, action))
        rested = scene.now.ground.item(at) if moved and self.model.enter[entered] == PUSH else entered
        for goal in goals.judge(memory, before.ground, scene.now.ground, rested, won):
            self.missed.add((goal, scene.context if goal.clear else context))

    def _count(self, verb: Verb, cell: int) -> None:
        self.tried[verb, cell] += 1
        self.tried_on.add((cell, state_of(self.scene.now.ground)))
