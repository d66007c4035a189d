"""The plans worth considering: the way to a goal, and experiments on what is untested."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from f3_agents.zoo.f3.grid.cells.dynamics import NOWHERE, ON_CLICK
from f3_agents.zoo.f3.grid.cells.keys import ARROWS, FIRST_CLICK, USE
from f3_agents.zoo.f3.grid.cells.kinds import KINDS, NONE, OUTSIDE, kinds_in, members
from f3_agents.zoo.f3.grid.cells.learning.failures import MAX_TRIES
from f3_agents.zoo.f3.grid.cells.learning.goals import trusted_goals
from f3_agents.zoo.f3.grid.cells.learning.learner import Learner, state_of
from f3_agents.zoo.f3.grid.cells.mechanics.recolouring import surroundings
from f3_agents.zoo.f3.grid.cells.perception.targets import click_targets
from f3_agents.zoo.f3.grid.cells.planning import toggles
from f3_agents.zoo.f3.grid.cells.planning.search import DEPTH, GOAL_GONE, GOAL_KIND, Survey, survey
from f3_agents.zoo.f3.grid.cells.prediction import predict
from f3_agents.zoo.f3.grid.cells.rules import BLOCK, CARRY, KILL, PASS, PUSH, UNKNOWN, Goal, GoalRecord, Topic
from f3_agents.zoo.f3.grid.cells.scene import OBJECT_CELLS, Situation
from f3_agents.zoo.f3.grid.cells.tracker import Signature, Verb
from f3_agents.zoo.f3.grid.decision import WIN
from f3_envs.arrays import Ints

# Simulated steps in one search.
GOAL_LIMIT, OPEN_LIMIT, TOGGLE_LIMIT = 5_000_000, 20_000, 1_000
STAGES = 4  # later stages of a search get this fraction of its limit, and all of them this multiple

# What a plan is expected to give. An action costs 0.02, so 0.1 is worth a detour of five.
FIND_AVATAR = 1.6
UNTESTED_OBJECT = 1.0
NEW_IN_LEVEL = 0.3  # more, for a kind that no level already won had
LIKE_A_BUTTON = 0.2  # more, for a click in surroundings where one has worked
UNTRIED_GOAL = 0.7
STIRRING = 0.6  # another cell of a kind whose effects the rules do not cover
ANOTHER_OF_ITS_KIND = 0.3
UNTESTED_SCENERY = 0.15  # up to three times this, the fewer cells it has
UNVISITED = 0.1
LONG_SHOT = 0.02


class Candidate(NamedTuple):
    actions: list[int]  # the model's
    pragmatic: float
    epistemic: float
    signature: Signature | None = None  # of its last action, if that may do nothing
    name: tuple[object, ...] = ()  # equal for candidates with one purpose


class Prospects:
    """The candidates from one situation, given the model's keys and whether clicks are accepted."""

    def __init__(
        self, learner: Learner, situation: Situation, keys: list[int], clicks: bool, context: int
    ) -> None:
        self._learner, self._scene, self._memory = learner, learner.scene, learner.memory
        self._model, self._situation, self._context = learner.model, situation, context
        self._keys, self._clicks = keys, clicks
        self._goals = trusted_goals(self._memory, situation.ground)
        self._ground = state_of(situation.ground)
        self._survey: Survey | None = None
        self.steps = 0

    def _search(self, situation: Situation, goals: Ints, limit: int) -> Survey:
        model, (ground, at) = self._model, situation
        actions = [key for key in self._keys if at != NOWHERE or key == USE]
        if self._clicks:
            live = ~model.inert
            switches = (model.triggers[ON_CLICK][ground] & live).nonzero()[0]
            toggled = (model.local[ground] & live).nonzero()[0]
            cells = [*switches[np.unique(ground[switches], return_index=True)[1]], *toggled]
            actions += [FIRST_CLICK + cell for cell in cells]
            if len(toggled):  # the states are too many to be worth a long search
                limit = min(limit, TOGGLE_LIMIT if at == NOWHERE else 5 * OPEN_LIMIT)
        found = survey(model, ground, at, np.array(actions, np.int64), goals, limit)
        self.steps += found.steps
        return found

    def _by_algebra(self, gone: int) -> list[int] | None:
        """Clicks that leave none of the kinds in the set `gone`, the doubtful ones first."""
        model, ground = self._model, self._situation.ground
        kinds = toggles.cycle_of(model, next(members(gone))) if gone and self._clicks else []
        solutions = [toggles.clicks_to_fill(model, ground, kind) for kind in kinds if not gone >> kind & 1]
        if cells := min(filter(None, solutions), key=len, default=None):
            cells.sort(
                key=lambda cell: self._memory.get(Topic.BESIDE, surroundings(self._scene, model.cycle, cell))
            )
            return [FIRST_CLICK + cell for cell in cells]
        return None

    def goal(self, limit: int = GOAL_LIMIT) -> Candidate | None:
        solved = [self._by_algebra(int(row[GOAL_GONE])) for row in self._goals if row[GOAL_KIND] == NONE]
        actions = min(filter(None, solved), key=len, default=None)
        if actions is None and len(self._goals):
            actions = self._by_search(limit)
        return Candidate(actions, WIN, 0.0, name=("goal",)) if actions else None

    def _by_search(self, limit: int) -> list[int] | None:
        """The shortest way, or past the limit a way in stages, each of which leaves less to clear."""
        situation, actions = self._situation, []
        found = self._survey = self._search(situation, self._goals, limit)
        while found.goal == NONE:
            if found.complete or found.closest == NONE or self.steps > STAGES * limit:
                return None
            for action in found.path(found.closest):
                situation = predict(self._model, situation, action).after
                actions.append(action)
            found = self._search(situation, self._goals, limit // STAGES)
        return actions + found.path(found.goal)

    def experiments(self) -> Iterator[Candidate]:
        found = (
            self._survey
            if self._survey and self._survey.goal == NONE
            else self._search(self._situation, self._goals[:0], OPEN_LIMIT)
        )
        if self._situation.at == NOWHERE:
            yield from self._presses()
        else:
            yield from self._moves(found)
            yield from self._pushes_and_uses(found)
        yield from self._guessed_goals(found)
        if self._clicks:
            yield from self._click_tests()

    def ways_to_objects(self) -> list[list[int]]:
        if self._situation.at == NOWHERE:
            return []
        found, ground = self._search(self._situation, self._goals[:0], OPEN_LIMIT), self._situation.ground
        cells = ((found.meets != NONE) & np.isin(self._model.enter[ground], (PASS, CARRY))).nonzero()[0]
        return [found.path(found.meets[cell]) for cell in cells if self._scene.is_object(ground.item(cell))]

    def _presses(self) -> Iterator[Candidate]:
        """With no avatar in sight, any key may reveal one."""
        clicking_works = any(works for _, _, works in self._memory.about(Topic.BESIDE))
        for key in self._keys:
            signature = (Verb.PRESS, key, 0)
            doubtful = clicking_works and self._memory.tracker.rounds(signature)
            worth = UNVISITED if doubtful else FIND_AVATAR if key < ARROWS else UNTESTED_OBJECT
            yield Candidate([key], 0.0, worth, signature, ("press", key))

    def _interest(self, kind: int) -> float:
        familiar = self._memory.familiar
        if not self._scene.is_object(kind):
            rarity = OBJECT_CELLS / max(OBJECT_CELLS, self._scene.census.item(kind))
            return UNTESTED_SCENERY * (1 + 2 * rarity) + NEW_IN_LEVEL * bool(
                familiar and ~familiar >> kind & 1
            )
        return UNTESTED_OBJECT + NEW_IN_LEVEL * (~familiar >> kind & 1)

    def _moves(self, found: Survey) -> Iterator[Candidate]:
        model, ground, tried = self._model, self._situation.ground, self._learner.tried
        for kind in (found.untested != NONE).nonzero()[0].tolist():
            worth = UNTESTED_OBJECT if model.enter[kind] == CARRY else self._interest(kind)
            yield Candidate(
                found.path(found.untested[kind]), 0.0, worth, (Verb.ENTER, kind, 0), ("enter", kind)
            )
        cells = (found.meets != NONE).nonzero()[0]
        done = set()
        for cell in cells[np.argsort(found.nodes[found.meets[cells], DEPTH], kind="stable")].tolist():
            kind, rule = ground.item(cell), model.enter[ground[cell]]
            shut = rule == BLOCK or model.needs_gone[kind] & kinds_in(ground)
            visits = tried[Verb.ENTER, cell] + tried[Verb.PUSH, cell]
            # An object may act differently whenever anything else has changed, as switches with an order do.
            special = self._scene.is_object(kind) or self._memory.stirring >> kind & 1
            fresh = not visits or (special and (cell, self._ground) not in self._learner.tried_on)
            if (kind, visits) in done or rule in (UNKNOWN, KILL) or not (fresh or shut):
                continue
            done.add((kind, visits))
            path = found.path(found.meets[cell])
            if shut:
                yield Candidate(
                    path,
                    0.0,
                    self._interest(kind) / (1 + visits / 4),
                    (Verb.ENTER, kind, 0),
                    ("retry", cell, self._context),
                )
            elif rule != PUSH:
                worth = (
                    STIRRING
                    if self._memory.stirring >> kind & 1
                    else ANOTHER_OF_ITS_KIND
                    if special
                    else UNVISITED
                )
                yield Candidate(path, 0.0, worth / (1 + visits / 2), None, ("visit", cell, self._ground))

    def _pushes_and_uses(self, found: Survey) -> Iterator[Candidate]:
        for pair in (found.pushes != NONE).nonzero()[0].tolist():
            kind, onto = divmod(pair, KINDS)
            if onto == OUTSIDE:
                continue
            worth = self._interest(onto) + NEW_IN_LEVEL * (self._model.enter[onto] == PASS)
            if self._model.enter[onto] in (BLOCK, PUSH):
                worth = UNVISITED
            yield Candidate(
                found.path(found.pushes[pair]), 0.0, worth, (Verb.PUSH, kind, onto), ("push", pair)
            )
        for kind in (found.uses != NONE).nonzero()[0].tolist():
            untested = self._memory.get(Topic.USE, kind) == NONE and not self._model.triggers[:, kind].any()
            worth = UNTRIED_GOAL * self._interest(kind) if untested else UNVISITED
            yield Candidate(found.path(found.uses[kind]), 0.0, worth, (Verb.USE, kind, 0), ("use", kind))

    def _guessed_goals(self, found: Survey) -> Iterator[Candidate]:
        """Whatever can be used up or stood on might win, or open the way."""
        memory, missed = self._memory, self._learner.missed
        for kind in members(kinds_in(self._situation.ground)):
            path = self._by_algebra(1 << kind) or (
                found.clears[kind] != NONE and found.path(found.clears[kind])
            )
            if path and not any(goal == Goal(True, kind) for goal, _ in missed):
                record = memory.goals.get(Goal(True, kind), GoalRecord())
                worth = UNTRIED_GOAL + NEW_IN_LEVEL * bool(record.wins or memory.stirring >> kind & 1)
                yield Candidate(path, 0.0, worth, None, ("clear", kind))
            goal = Goal(False, kind)
            if (
                found.rests[kind] != NONE
                and self._scene.is_object(kind)
                and (goal, self._context) not in missed
            ):
                record = memory.goals.get(goal, GoalRecord())
                worth = UNTRIED_GOAL if record.wins or not record.misses else ANOTHER_OF_ITS_KIND
                yield Candidate(
                    found.path(found.rests[kind]), 0.0, worth, None, ("rest", kind, self._context)
                )

    def _click_tests(self) -> Iterator[Candidate]:
        scene, memory, model, ground = self._scene, self._memory, self._model, self._situation.ground
        best: dict[int, tuple[float, int]] = {}
        for cell in click_targets(scene, ground):
            kind, tries = ground.item(cell), self._learner.tried[Verb.CLICK, cell]
            if cell in scene.pending or cell == self._situation.at:
                continue
            if memory.stirring >> kind & 1 or model.local[kind] or model.triggers[ON_CLICK, kind]:
                # With no avatar, clicks that are known to work are the state graph's business.
                repeated = self._situation.at == NOWHERE or (cell, self._ground) in self._learner.tried_on
                worth = 0.0 if repeated and not model.inert[cell] else ANOTHER_OF_ITS_KIND / (1 + tries)
            else:
                beside = memory.get(Topic.BESIDE, surroundings(scene, model.cycle, cell))
                worth = self._interest(kind) + LIKE_A_BUTTON * (beside == 1) - LONG_SHOT * min(tries, 3)
                worth += LONG_SHOT * self._variety(cell)
                if model.enter[kind] not in (UNKNOWN, BLOCK) or (model.turns[:, :, kind] != kind).any():
                    worth /= 2  # it already has another role
            best[kind] = max(best.get(kind, (0.0, 0)), (worth, cell))
        waiting = {ground.item(cell) for cell in scene.pending if cell != NONE}
        for kind, (worth, cell) in best.items():
            if worth > 0 and kind not in waiting:
                presses = (
                    min(1 + self._learner.tried[Verb.CLICK, cell], MAX_TRIES) if model.inert[cell] else 1
                )
                yield Candidate(
                    [FIRST_CLICK + cell] * presses,
                    0.0,
                    worth,
                    (Verb.CLICK, kind, 0),
                    ("click", cell, self._ground),
                )

    def _variety(self, cell: int) -> float:
        """A click teaches more where more kinds of object lie around it."""
        around = self._scene.neighbours(self._situation.ground, cell)
        return sum(map(self._scene.is_object, around)) / len(around)
