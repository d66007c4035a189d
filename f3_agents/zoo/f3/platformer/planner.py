"""Choice: a best-first search in the learned model, for the plan with the least expected free energy.

All terms are in tiles of progress. A plan's energy is its cost and risk, less its progress and novelty.
"""

from typing import NamedTuple

import numpy as np

from f3_agents.zoo.f3.platformer.calibration import adopt, weigh
from f3_agents.zoo.f3.platformer.memory import ACTIONS
from f3_agents.zoo.f3.platformer.model import MAX_THINGS, danger, find_things, imagine, situation
from f3_agents.zoo.f3.platformer.rules import WINS, Rules
from f3_agents.zoo.f3.platformer.scene import (
    CARRIED,
    CLOCK,
    FURTHEST,
    GAINED_AT,
    GROUNDED,
    KIND,
    SCARS,
    SHIFT,
    SPEED_X,
    SPEED_Y,
    STANCE,
    TILE,
    VISITS,
    Body,
    Scene,
    X,
    Y,
    absorb,
    begin,
    body_of,
    cell,
    find_again,
    follow,
)
from f3_envs.arrays import Bytes, Doubles, Floats, Ints
from f3_envs.runtime.jit import hot
from f3_envs.runtime.streams import below
from skyline.layout import COLUMNS, PLAYER_COLUMN, PLAYER_ROW, ROWS

EFFORT = 0.05  # a decision's cost
FLIGHT = 0.03  # and more in the air, where less can be put right
DEATH = 80.0
SLIGHT = 0.3  # a difference in hazard that is not worth a search
SCAR = 1.5  # passing where an earlier life of this episode ended
NOVELTY = 2.0  # ending in a cell never visited
UNTESTED = 0.2  # trying a move for which there is no rule yet, in training
OLD_GROUND = 0.15  # what progress is worth short of the furthest point reached
VICTORY = 20.0
CROWDING = 0.02  # only orders the search: it spreads out from cells that it has often reached

HORIZON = 7 * TILE  # a plan that stands this far ahead is good enough
EXPANSIONS = 250
WIDER = 12  # times as many, now and then, when stuck
PATIENCE = 24  # decisions without new ground, after which the runner is stuck and dead signatures reopen
HOPELESS = 8 * PATIENCE  # after this many, searches are narrow and seldom widened
RANDOM_EVERY = 6  # and one decision in so many is random, since the rules that bar the way may be wrong
BRIEF = 3  # decisions. A plan that lasts no longer adds to the doubt in the rules, and any other halves it
HALVING_DOUBT, MOST_DOUBT = 3, 12  # so much doubt halves a search, since what it finds will not hold
LONGEST = 80  # decisions in a plan
LEAD = 5  # a plan is renewed when so few of its decisions remain
COAST = 3  # decisions for which its end must stay safe
BLOCKED = 0.5  # the confidence at which a dead signature blocks

# A slot's intent: its plan, and a random stream.
STARTED, STREAM, LENGTH, NEXT, GOAL_X, GOAL_Y, HAZARD, WIDENED_AT, IMAGINED, DOUBT, TAKEN, PLAN = range(12)
INTENT_SIZE = PLAN + LONGEST
_MILLI = 1000

# A node is a body and these. KEY is the number of its coarse state.
PARENT, ACTION, TIME, KEY, NODE_SIZE = range(STANCE + 1, STANCE + 6)
SPENT, ORDER = range(2)
_NODES = EXPANSIONS * WIDER * ACTIONS + 4 * ACTIONS
_TABLE = 1 << 15
_CROWD = 64


class Style(NamedTuple):
    """The settings, as the search needs them."""

    novelty: float
    curiosity: float
    blocking: bool
    reopens: bool
    looks_ahead: bool
    doubts: bool
    calibrates: bool


class Workspace(NamedTuple):
    things: Ints
    nodes: Ints
    scores: Doubles
    heap: Ints
    table: Ints  # the node that last stood for each coarse state; stale entries fail the check on reading
    crowd: Ints


def new_workspace() -> Workspace:
    shapes = ((MAX_THINGS, 4), (_NODES, NODE_SIZE), (_NODES,), (_TABLE,), (_CROWD, _CROWD))
    things, nodes, heap, table, crowd = (np.zeros(shape, np.int64) for shape in shapes)
    return Workspace(things, nodes, np.zeros((_NODES, 2)), heap, table, crowd)


@hot
def _since_gain(pose: Ints) -> int:
    """How long the runner has gone without new progress."""
    return int(pose[CLOCK] - pose[GAINED_AT])


@hot
def _push(heap: Ints, scores: Doubles, size: int, node: int) -> None:
    while size and scores[heap[(size - 1) // 2], ORDER] > scores[node, ORDER]:
        heap[size], size = heap[(size - 1) // 2], (size - 1) // 2
    heap[size] = node


@hot
def _pop(heap: Ints, scores: Doubles, size: int) -> int:
    """`size` is the heap's size afterwards."""
    first, last, at = heap[0], heap[size], 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += child + 1 < size and scores[heap[child + 1], ORDER] < scores[heap[child], ORDER]
        if scores[heap[child], ORDER] >= scores[last, ORDER]:
            break
        heap[at], at = heap[child], child
    heap[at] = last
    return int(first)


@hot
def _advance(
    rules: Rules, cells: Bytes, things: Ints, body: Body, action: int, time: int
) -> tuple[Body, float, bool]:
    """One imagined decision: the body, the price of its hazards, and whether the move is tested."""
    body, miss, tested = imagine(rules, cells, things, body, action, time)
    scars = cell(cells, body[Y] >> SHIFT, body[X] >> SHIFT, SCARS)
    return body, DEATH * (danger(rules, cells, things, body, time) + miss) + SCAR * scars, tested


@hot
def _stopping(rules: Rules, cells: Bytes, things: Ints, body: Body, time: int) -> float:
    """The hazards of coming to rest after a plan. Leaving the ground meanwhile counts as a fall."""
    total = 0.0
    for later in range(1, COAST + 1):
        body, hazard, _ = _advance(rules, cells, things, body, rules.rest, time + later)
        total += hazard if body[STANCE] & GROUNDED else DEATH / COAST
    return total


@hot
def _progress(pose: Ints, x: int) -> float:
    """New ground is worth more the longer the runner is stuck, since to wait for ever is to lose as well."""
    longing = min(max((_since_gain(pose)) / PATIENCE, 1.0), HOPELESS / PATIENCE)
    return float((OLD_GROUND * (x - pose[X]) + (longing - OLD_GROUND) * max(x - pose[FURTHEST], 0)) / TILE)


@hot
def _novelty(style: Style, cells: Bytes, body: Body) -> float:
    return style.novelty / (1 + cell(cells, body[Y] >> SHIFT, body[X] >> SHIFT, VISITS))


@hot
def _wins(rules: Rules, cells: Bytes, body: Body) -> bool:
    return bool(rules.kinds[cell(cells, body[Y] >> SHIFT, body[X] >> SHIFT, KIND), WINS])


@hot
def _coarse(body: Body, time: int) -> int:
    """Bodies with the same number count as one state."""
    key = ((body[X] >> 6) & 1023) << 10 | (body[Y] >> 6) & 1023
    key = (key << 4 | (body[SPEED_X] + 32) >> 6 & 15) << 4 | body[SPEED_Y] >> 5 & 15
    return (key << 3 | body[STANCE] & 7) << 8 | time


@hot
def _keep(nodes: Ints, node: int, intent: Ints) -> None:
    intent[LENGTH], intent[NEXT] = nodes[node, TIME], 0
    intent[GOAL_X], intent[GOAL_Y] = nodes[node, X], nodes[node, Y]
    while node:
        parent = nodes[node, PARENT]
        for time in range(nodes[parent, TIME], nodes[node, TIME]):
            intent[PLAN + time] = nodes[node, ACTION]
        node = parent


@hot
def _search(
    rules: Rules,
    style: Style,
    scene: Scene,
    things: Ints,
    lively: bool,
    blocked: int,
    work: Workspace,
    intent: Ints,
) -> None:
    """Put the best plan in `intent`. Keys change every other decision, except after the first."""
    cells, pose = scene
    _, nodes, scores, heap, table, crowd = work
    stuck = _since_gain(pose) > PATIENCE
    halvings = intent[DOUBT] // HALVING_DOUBT if style.doubts else 0
    budget = EXPANSIONS >> halvings if style.looks_ahead else 1
    hopeless = _since_gain(pose) > HOPELESS
    if hopeless:
        budget = min(budget, EXPANSIONS // 10)
    if (
        style.looks_ahead
        and stuck
        and pose[CLOCK] - intent[WIDENED_AT] > (HOPELESS if hopeless else PATIENCE)
    ):
        budget, intent[WIDENED_AT] = EXPANSIONS * WIDER, pose[CLOCK]
    for row in range(_CROWD):
        for column in range(_CROWD):
            crowd[row, column] = 0
    for field in range(STANCE + 1):
        nodes[0, field] = pose[field]
    nodes[0, TIME], nodes[0, KEY], scores[0, SPENT], heap[0] = 0, -1, 0.0, 0
    count, waiting, best, least = 1, 1, 0, np.inf
    first = below(intent, STREAM, ACTIONS)  # ties fall at random
    while waiting and budget:
        waiting, budget = waiting - 1, budget - 1
        parent = _pop(heap, scores, waiting)
        start = body_of(nodes[parent])
        far = start[STANCE] & GROUNDED and min(start[X], nodes[best, X]) > pose[X] + HORIZON
        if parent and (far or _wins(rules, cells, start)):
            break
        for branch in range(ACTIONS if parent else 2 * ACTIONS):
            action, body, time = (first + branch) % ACTIONS, start, nodes[parent, TIME]
            if not parent and blocked >> action & 1:
                continue
            spent, won = scores[parent, SPENT], False
            for _ in range(2 - branch // ACTIONS):
                time += 1
                body, hazard, tested = _advance(rules, cells, things, body, action, time)
                spent += (
                    hazard + EFFORT + FLIGHT * (not body[STANCE] & GROUNDED) - style.curiosity * (not tested)
                )
                won |= _wins(rules, cells, body)
                intent[IMAGINED] += 1
            rows, columns = (body[Y] >> SHIFT) - (pose[Y] >> SHIFT), (body[X] >> SHIFT) - (pose[X] >> SHIFT)
            key = _coarse(body, time >> 2 if lively else 0)
            slot = (key * 0x2545F4914F6CDD1D >> 40) & (_TABLE - 1)
            twin = table[slot]
            if twin < count and nodes[twin, KEY] == key and scores[twin, SPENT] < spent + SLIGHT:
                continue
            nodes[count, X], nodes[count, Y], nodes[count, SPEED_X], nodes[count, SPEED_Y] = body[:STANCE]
            nodes[count, STANCE], nodes[count, PARENT], nodes[count, ACTION] = body[STANCE], parent, action
            nodes[count, TIME], nodes[count, KEY], table[slot] = time, key, count
            gain = _progress(pose, body[X]) + VICTORY * won
            energy = spent - gain - _novelty(style, cells, body)
            # A plan that ends in the air is a last resort: nothing says that it lands.
            ending = energy + DEATH * (style.looks_ahead and not (won or body[STANCE] & GROUNDED))
            if ending < least and style.looks_ahead and not won and body[STANCE] & GROUNDED:
                ending += _stopping(rules, cells, things, body, time)
                intent[IMAGINED] += COAST
            if ending < least:
                best, least = count, ending
            crowd[rows % _CROWD, columns % _CROWD] += 1
            scores[count, SPENT] = spent
            scores[count, ORDER] = energy + CROWDING * crowd[rows % _CROWD, columns % _CROWD]
            in_view = rows < ROWS - PLAYER_ROW and columns < COLUMNS - PLAYER_COLUMN - 1
            if in_view and time + 2 <= LONGEST and spent < DEATH:
                _push(heap, scores, waiting, count)
                waiting += 1
            count += 1
    _keep(nodes, best, intent)
    if lively and style.looks_ahead and 0 < intent[LENGTH] <= LEAD:  # no way on yet: wait before asking again
        for _ in range(COAST):
            intent[PLAN + intent[LENGTH]] = rules.rest
            intent[LENGTH] += 1


@hot
def _rehearse(rules: Rules, scene: Scene, things: Ints, intent: Ints) -> tuple[int, bool]:
    """The hazards of the rest of the plan, from where the runner really is, and whether it still arrives."""
    body, total = body_of(scene.pose), 0.0
    for index in range(intent[NEXT], intent[LENGTH]):
        time = index - intent[NEXT] + 1
        body, hazard, _ = _advance(rules, scene.cells, things, body, intent[PLAN + index], time)
        total += hazard
        intent[IMAGINED] += 1
    near = abs(body[X] - intent[GOAL_X]) < TILE and abs(body[Y] - intent[GOAL_Y]) < TILE // 2
    return int(total * _MILLI), near and body[STANCE] & GROUNDED > 0


@hot
def blocked_actions(rules: Rules, style: Style, scene: Scene, lively: bool) -> int:
    """A bit for each action that a dead signature rules out."""
    context, bits = situation(rules, scene, lively), 0
    reopened = style.reopens and _since_gain(scene.pose) > PATIENCE
    if style.blocking and context >= 0 and not reopened:
        for action in range(ACTIONS):
            bits |= (rules.dead[context, action] > BLOCKED) << action
    return bits


@hot
def choose(rules: Rules, style: Style, scene: Scene, work: Workspace, intent: Ints) -> int:
    """Follow the plan while it holds and has some way to go; otherwise search again."""
    if _since_gain(scene.pose) > HOPELESS and below(intent, STREAM, RANDOM_EVERY) == 0:
        intent[LENGTH] = 0
        return below(intent, STREAM, ACTIONS)
    count, lively = find_things(rules, scene, work.things)
    things, blocked = work.things[:count], blocked_actions(rules, style, scene, lively)
    left = intent[LENGTH] - intent[NEXT]
    holds = style.looks_ahead and left > 0 and not blocked >> intent[PLAN + intent[NEXT]] & 1
    if holds and (left > LEAD or intent[LENGTH] <= 2 * LEAD):
        hazard, arrives = _rehearse(rules, scene, things, intent)
        holds = arrives and hazard <= intent[HAZARD] + SLIGHT * _MILLI
        intent[HAZARD] = hazard
    else:
        holds = False
    if not holds:
        intent[DOUBT] = min(intent[DOUBT] + 1, MOST_DOUBT) if intent[NEXT] <= BRIEF else intent[DOUBT] // 2
        _search(rules, style, scene, things, lively, blocked, work, intent)
        if intent[LENGTH] == 0:
            return below(intent, STREAM, ACTIONS)
        intent[HAZARD] = _rehearse(rules, scene, things, intent)[0]
    intent[NEXT] += 1
    return int(intent[PLAN + intent[NEXT] - 1])


@hot
def perceive_all(
    rules: Rules, style: Style, scenes: Scene, intents: Ints, errors: Doubles, slots: Ints, obs: Floats
) -> None:
    """Row k of `obs` is slot `slots[k]`'s. A window that fits nowhere near means a death."""
    for k, slot in enumerate(slots):
        scene = Scene(scenes.cells[slot], scenes.pose[slot])
        if not intents[slot, STARTED]:
            intents[slot, STARTED] = 1
            begin(scene, obs[k])
            continue
        body, followed = follow(scene, obs[k])
        if followed and style.calibrates and obs[k, CARRIED] == 0:
            speed = weigh(rules, errors[slot], body_of(scene.pose), intents[slot, TAKEN], body)
            body = body[X], body[Y], speed, body[SPEED_Y], body[STANCE]
        if followed:
            absorb(scene, obs[k], body, True)
        else:
            find_again(scene, obs[k])


@hot
def choose_all(
    rules: Rules,
    style: Style,
    scenes: Scene,
    work: Workspace,
    intents: Ints,
    errors: Doubles,
    slots: Ints,
    actions: Ints,
) -> None:
    for k, slot in enumerate(slots):
        if style.calibrates:
            adopt(rules, errors[slot])
        scene = Scene(scenes.cells[slot], scenes.pose[slot])
        actions[k] = intents[slot, TAKEN] = choose(rules, style, scene, work, intents[slot])
