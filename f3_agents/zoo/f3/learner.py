"""Checking the rules against each step of a level, and revising them."""

import zlib
from collections import Counter

from f3_agents.zoo.f3 import effects, goals, movement
from f3_agents.zoo.f3.cover import uncover
from f3_agents.zoo.f3.dynamics import ARROWS, FIRST_CLICK, KNOWN, NOWHERE, ON_ENTER, UNTESTED, USE, Model
from f3_agents.zoo.f3.failures import Attempt, Failures
from f3_agents.zoo.f3.graph import LOST, StateGraph
from f3_agents.zoo.f3.kinds import NONE, kinds_in
from f3_agents.zoo.f3.model import Prediction, build, predict
from f3_agents.zoo.f3.moving_objects import MovingObjects
from f3_agents.zoo.f3.rules import KILL, PUSH, Goal, Topic
from f3_agents.zoo.f3.scene import Scene, Situation
from f3_agents.zoo.f3.tracker import Signature, Verb
from f3_envs.arrays import Bytes

RESTART = -1  # among a model's actions
UNDO = -2
MAX_REPEATS = 4  # steps in a row that are put down to chance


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
        self.moments: list[effects.Moment] = []
        self.missed: set[tuple[Goal, int]] = set()  # goals fulfilled in vain, each with its context
        self.tried: Counter[tuple[Verb, int]] = Counter()  # by cell
        self.tried_on: set[tuple[int, int]] = set()  # cells, each with a hash of the ground at the time
        self.surprised = self.had_effect = False
        self.context = 0
        self.explained: list[int] = []  # cells that the last move accounts for
        self.repeats = 0  # steps in a row that were put down to sticky controls
        self._previous = RESTART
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
            self.moments += [effects.Moment(NONE, False, [])] * effects.MAX_DELAY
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

    def _executed(self, action: int, view: Bytes) -> int:
        """Sticky controls repeat the last action. That is taken to have happened if only it fits the view."""
        scene, previous = self.scene, self._previous
        if previous in (action, RESTART) or self.memory.delay:
            return action
        errors = (scene.draw(predict(self.model, scene.now, action, bold=True).after) != view).sum()
        if not errors:
            return action
        repeated = predict(self.model, scene.now, previous, bold=self.had_effect)
        wrong = scene.draw(repeated.after) != view
        if not self.had_effect:
            return previous if not wrong.any() and self._may_be_stuck(action) else action
        arrived = repeated.after.at != scene.now.at and not wrong[repeated.after.at]
        if wrong.any() and not (arrived and wrong.sum() < errors):
            return action
        if action >= ARROWS or (Topic.CONTROL, action, 0) in self.memory.rules:
            self.memory.note(Topic.STICKY, 1, overrule=True)
        return previous

    def _may_be_stuck(self, action: int) -> bool:
        """Whether to excuse a failure that a repeat would explain. Unproven, that is tried once, for a known rule."""
        sticky = self.memory.get(Topic.STICKY)
        if sticky != NONE:
            return self.repeats < 2 * MAX_REPEATS * sticky
        if self.repeats >= MAX_REPEATS:
            self.memory.note(Topic.STICKY, 0)
        return self.repeats < MAX_REPEATS and predict(self.model, self.scene.now, action).has_effect

    def _step(self, asked: int, view: Bytes, won: bool) -> None:
        scene, memory = self.scene, self.memory
        action = self._previous = self._executed(asked, view)
        self.repeats = self.repeats + 1 if action != asked else 0
        if action < ARROWS and self.had_effect and scene.now.at == NOWHERE:
            self._find_avatar(action, view)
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

        at = self._read_avatar(action, view, own)
        moved = at != before.at
        changed = [cell for cell in (view != scene.view).nonzero()[0].tolist() if cell not in self.explained]
        entered = before.ground.item(at) if moved else NONE
        provoked = action >= ARROWS or due != NONE or (moved and scene.is_object(entered))
        changed = self.moving_objects.watch(view, changed, provoked or at == NOWHERE)
        self._read_effects(action, view, changed, own, due, entered)
        if action < FIRST_CLICK:
            worked = moved or (self.had_effect and (action == USE or at == NOWHERE) and due == NONE)
            met = before.at + model.strides.item(action) if action < ARROWS and at != NOWHERE else own.met
            self.failures.record(Attempt(signature, met, action), model, worked, own.has_effect)
        if click:
            attempt = Attempt((Verb.CLICK, before.ground.item(due), 0), due, FIRST_CLICK + due)
            worked = bool(changed) or (self.had_effect and action >= FIRST_CLICK)
            self.failures.record(attempt, model, worked, click.has_effect)
        self._arrive(view, at, entered, expected, bool(click and changed))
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

    def _read_avatar(self, action: int, view: Bytes, expected: Prediction) -> int:
        """Learn from the avatar's movement, and return its cell."""
        scene, model = self.scene, self.model
        self.explained = [scene.now.at]
        if scene.now.at == NOWHERE:
            return NOWHERE
        stride = model.strides.item(action) if action < ARROWS else 0
        end = movement.follow_avatar(scene, view, expected, stride)
        if end == scene.now.at:
            if stride:
                scene.jumps[end, action] = NONE
            return end
        if stride and end != expected.after.at:
            movement.read_emergence(scene, end, stride)
        start = scene.now.at
        movement.read_departure(scene, model, view)
        self.explained = movement.read_move(scene, model, view, action, end) if stride else [start, end]
        if stride and end != expected.after.at and view[end] != scene.now.ground[end]:
            # What the revised rules still get wrong is kept as an exception for this one move.
            scene.jumps[start, action] = NONE
            if predict(self.model, scene.now, action, bold=True).after.at != end and not self.repeats:
                scene.jumps[start, action] = end
        return end

    def _find_avatar(self, arrow: int, view: Bytes) -> None:
        scene = self.scene
        if (cell := movement.discover_avatar(scene.view, view, self.model.strides.item(arrow))) != NOWHERE:
            if self.memory.get(Topic.AVATAR) not in view.tolist():
                self.memory.note(Topic.AVATAR, scene.view.item(cell), overrule=True)
            scene.beneath[cell] = view[cell]
            scene.now = scene.situation(scene.view, cell)

    def _read_effects(
        self, action: int, view: Bytes, changed: list[int], own: Prediction, due: int, entered: int
    ) -> None:
        scene, memory, ground = self.scene, self.memory, self.scene.now.ground
        touched = entered != NONE and scene.is_object(entered)
        clicked = action - FIRST_CLICK if action >= FIRST_CLICK else NONE
        on_object = clicked != NONE and scene.is_object(ground.item(clicked))
        loose = [] if (touched and due == NONE and not memory.delay) or action == USE else changed
        self.moments.append(effects.Moment(clicked, on_object, loose))
        cause, left = NONE, []
        if changed and due != NONE:
            cause, left = ground.item(due), effects.read_click(scene, self.model, view, due, changed)
        elif changed and action == USE:
            cause = ground.item(own.met)
            if own.met in changed:
                memory.note(Topic.USE, view.item(own.met), cause)
            left = effects.read_turns(
                scene, view, [c for c in changed if c != own.met], Topic.USE_TURNS, cause
            )
        elif touched and self.model.enter[entered] == PUSH:
            onto = ground.item(self.explained[-1])
            if changed and scene.is_object(onto):
                cause, left = onto, effects.read_turns(scene, view, changed, Topic.PUSH_TURNS, onto)
        elif touched and (changed or self.model.triggers[ON_ENTER, entered]):
            cause, left = entered, effects.read_turns(scene, view, changed, Topic.ENTER_TURNS, entered)
        if left:
            memory.stirring |= 1 << cause

    def _arrive(self, view: Bytes, at: int, entered: int, expected: Situation, recoloured: bool) -> None:
        """Take the view as the new situation, with the rules filling in what the avatar hides."""
        scene, memory, model = self.scene, self.memory, self.model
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
