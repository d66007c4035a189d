"""Learning from one real step: compare what was expected with what was seen, and count."""

from f3_agents.zoo.f3.platformer.memory import (
    ABOVE,
    ACROSS,
    BELOW,
    COUNT,
    DOWN,
    HEADINGS,
    HITS,
    LANDING,
    LEAVING,
    MOVE,
    NEXT_SPEED,
    NEXT_STANCE,
    SIDE,
    TOTAL_MOVE,
    TOTAL_SPEED,
    TRIES,
    VOTES,
    Memory,
)
from f3_agents.zoo.f3.platformer.model import (
    contact_row,
    find_things,
    free_motion,
    imagine,
    motion_stance,
    signature,
    situation,
)
from f3_agents.zoo.f3.platformer.rules import THROWS, Rules
from f3_agents.zoo.f3.platformer.scene import (
    AGE,
    CARRIED,
    GRACE_STEP,
    GROUNDED,
    KIND,
    LAUNCHED,
    SHIFT,
    SPEED_X,
    SPEED_Y,
    STANCE,
    TILE,
    TOP_SPEED,
    UNSEEN,
    UNTIMED,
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
    kind_seen,
)
from f3_envs.arrays import Array, Bytes, Floats, Ints
from f3_envs.runtime.jit import hot
from skyline.layout import COLUMNS, PLAYER_COLUMN, PLAYER_ROW, ROWS

ALIVE, DIED, ENDED, DIED_AND_ENDED = range(4)  # how a step went: two bits
_MOST_VOTES = 100  # so that a rule which starts to fail is dropped in time
_SUSPICION = 0.05  # the prior that a signature kills


@hot
def _vote(rule: Array, move: int, speed: int, stance: int) -> None:
    """A running majority vote: an outcome that disagrees takes a vote, and replaces a rule that has none."""
    if rule[VOTES] == 0:
        rule[MOVE], rule[NEXT_SPEED], rule[NEXT_STANCE] = move, speed, stance
    agrees = rule[MOVE] == move and rule[NEXT_SPEED] == speed and rule[NEXT_STANCE] == stance
    rule[VOTES] = min(rule[VOTES] + (1 if agrees else -1), _MOST_VOTES)


@hot
def _clear(cells: Bytes, body: Body, rows: int, columns: int) -> bool:
    """Whether a cell beside the body is like the one that it is in."""
    row, column = body[Y] >> SHIFT, body[X] >> SHIFT
    return cell(cells, row + rows, column + columns, KIND) == cell(cells, row, column, KIND)


@hot
def _learn_motion(memory: Memory, cells: Bytes, old: Body, action: int, new: Body) -> None:
    across, down = new[X] - old[X], new[Y] - old[Y]
    was, now = old[STANCE], new[STANCE]
    landed = now & GROUNDED and not was & GROUNDED
    if not landed and _clear(cells, new, 0, 1) and _clear(cells, new, 0, -1):
        rule = memory.motion[ACROSS, motion_stance(ACROSS, was), action, old[SPEED_X] + TOP_SPEED]
        _vote(rule, across, new[SPEED_X], 0)
    thrown = now & LAUNCHED and not was & LAUNCHED
    stepped_off = was & GROUNDED and not now & GROUNDED and down >= 0
    # A floor may be met and left again within one decision.
    bounced = was < GRACE_STEP and new[SPEED_Y] < min(old[SPEED_Y], 0)
    brushed = not was & GROUNDED and now >= GRACE_STEP and now // GRACE_STEP >= was // GRACE_STEP
    headroom = _clear(cells, new, -1, -1) and _clear(cells, new, -1, 0) and _clear(cells, new, -1, 1)
    if not (landed or thrown or stepped_off or bounced or brushed) and (now & GROUNDED or headroom):
        _vote(memory.motion[DOWN, was, action, old[SPEED_Y] + TOP_SPEED], down, new[SPEED_Y], now)


@hot
def _learn_stops(memory: Memory, cells: Bytes, old: Body, free: Body, new: Body, died: bool) -> None:
    """When free motion would have entered the next cell, see whether its kind stopped the runner."""
    row, column = old[Y] >> SHIFT, old[X] >> SHIFT
    rows, columns = min(max((free[Y] >> SHIFT) - row, -1), 1), min(max((free[X] >> SHIFT) - column, -1), 1)
    if columns and not rows and not died:
        counts = memory.stops[cell(cells, row, column + columns, KIND), SIDE]
        counts[TRIES] += 1
        counts[HITS] += new[X] >> SHIFT == column and new[SPEED_X] == 0
    if old[STANCE] & new[STANCE] & GROUNDED and not died and not _clear(cells, old, 1, 0):
        counts = memory.stops[cell(cells, row + 1, column, KIND), BELOW]
        counts[TRIES] += 1
        counts[HITS] += 1
    elif rows and not columns:
        counts = memory.stops[cell(cells, row + rows, column, KIND), BELOW if rows > 0 else ABOVE]
        counts[TRIES] += 1
        if rows > 0:
            counts[HITS] += not died and (new[SPEED_Y] < 0 or (new[SPEED_Y] == 0 and new[Y] >> SHIFT == row))
        else:
            counts[HITS] += not died and new[Y] >> SHIFT == row


@hot
def _learn_size(memory: Memory, obs: Floats, body: Body) -> None:
    across, down = body[X] % TILE, body[Y] % TILE
    for rows, columns, side, distance in (
        (0, -1, SIDE, across),
        (0, 1, SIDE, TILE - across),
        (-1, 0, ABOVE, down),
        (1, 0, BELOW, TILE - down),
    ):
        kind = kind_seen(obs, PLAYER_ROW + rows, PLAYER_COLUMN + columns)
        memory.closest[kind, side] = min(memory.closest[kind, side], distance)
    memory.wins[kind_seen(obs, PLAYER_ROW, PLAYER_COLUMN), TRIES] += 1


@hot
def _tally(memory: Memory, row: int, move: int, new: Body) -> None:
    counts = memory.contacts[row, new[STANCE]]
    counts[COUNT] += 1
    counts[TOTAL_MOVE] += move
    counts[TOTAL_SPEED] += new[SPEED_Y]


@hot
def _learn_contacts(
    memory: Memory, rules: Rules, cells: Bytes, old: Body, action: int, free: Body, new: Body
) -> None:
    row = (free[Y] + rules.reach[BELOW]) >> SHIFT
    kind, standing = cell(cells, row, new[X] >> SHIFT, KIND), row * TILE - rules.reach[BELOW]
    met = new[Y] <= standing or new[STANCE] & LAUNCHED > 0  # what throws may be lower than its cell
    if free[STANCE] & GROUNDED and not new[STANCE] & (GROUNDED | LAUNCHED):
        _tally(memory, contact_row(LEAVING, action, old[STANCE]), new[Y] - old[Y], new)
    elif old[Y] < standing <= free[Y] and met and rules.kinds[kind, BELOW]:
        _tally(memory, kind, new[Y] - standing, new)
        if not rules.kinds[kind, THROWS]:
            _tally(memory, contact_row(LANDING, action, old[STANCE]), new[Y] - standing, new)


@hot
def _suspicion(memory: Memory, kind: int, down: int, across: int) -> float:
    counts = memory.deadly[kind, down, across]
    return 0.0 if kind == UNSEEN else float((counts[HITS] + _SUSPICION) / (counts[TRIES] + 1))


@hot
def _learn_deadly(memory: Memory, rules: Rules, cells: Bytes, things: Ints, body: Body, died: bool) -> None:
    """Share the blame for a death among the signatures present, by how deadly each has seemed so far."""
    total = 1e-9
    for index in range(9 + len(things) if died else 0):
        total += _suspicion(memory, *signature(rules.kinds, cells, things, body, 1, index))
    for index in range(9 + len(things)):
        kind, down, across = signature(rules.kinds, cells, things, body, 1, index)
        blame = min(_suspicion(memory, kind, down, across) / total, 1.0) if died else 0.0
        memory.deadly[kind, down, across, TRIES] += 1
        memory.deadly[kind, down, across, HITS] += blame
        if blame > _SUSPICION:
            memory.last_death[kind] = memory.steps[0]


@hot
def _learn_changes(memory: Memory, scene: Scene, obs: Floats, new: Body) -> None:
    """Compare the new window with the last, where they overlap: what travelled, and what turned into what."""
    cells, pose = scene
    top, left = (new[Y] >> SHIFT) - PLAYER_ROW, (new[X] >> SHIFT) - PLAYER_COLUMN
    down, across = (new[Y] >> SHIFT) - (pose[Y] >> SHIFT), (new[X] >> SHIFT) - (pose[X] >> SHIFT)
    for r in range(1 + max(-down, 0), ROWS - 1 - max(down, 0)):
        for c in range(1 + max(-across, 0), COLUMNS - 1 - max(across, 0)):
            was, now = cell(cells, top + r, left + c, KIND), kind_seen(obs, r, c)
            for heading, (rows, columns) in enumerate(HEADINGS):
                behind = cell(cells, top + r - rows, left + c - columns, KIND)
                if behind != was:
                    memory.shifts[behind, heading, TRIES] += 1
                    memory.shifts[behind, heading, HITS] += now == behind
            age = cell(cells, top + r, left + c, AGE)
            if now != was and age < UNTIMED:
                memory.changes[was, now] += 1
                memory.lifetimes[was, age] += 1


@hot
def witness(
    memory: Memory, rules: Rules, scene: Scene, things: Ints, action: int, obs: Floats, outcome: int
) -> None:
    """Learn from the step that led from `scene` to `obs`, and bring the scene up to date."""
    cells, old, died = scene.cells, body_of(scene.pose), outcome & DIED > 0
    count, lively = find_things(rules, scene, things)
    free, tested = free_motion(rules, old, action)
    new, followed = follow(scene, obs) if outcome == ALIVE else (old, False)
    memory.steps[0] += 1
    if tested and (died or followed):
        expected = imagine(rules, cells, things[:count], old, action, 1)[0]
        _learn_deadly(memory, rules, cells, things[:count], expected, died)
        _learn_stops(memory, cells, old, free, new, died)
    if followed:
        if obs[CARRIED] == 0:
            _learn_motion(memory, cells, old, action, new)
        if tested:
            _learn_contacts(memory, rules, cells, old, action, free, new)
        context = situation(rules, scene, lively)
        if context >= 0:
            memory.dead[context, action, TRIES] += 1
            if new == old:
                memory.dead[context, action, HITS] += 1
                memory.last_dead[context, action] = memory.steps[0]
        _learn_size(memory, obs, new)
        _learn_changes(memory, scene, obs, new)
        absorb(scene, obs, new, True)
    elif outcome & ENDED:
        begin(scene, obs)
    else:
        find_again(scene, obs)


@hot
def witness_all(
    memory: Memory,
    rules: Rules,
    scenes: Scene,
    things: Ints,
    slots: Ints,
    actions: Ints,
    obs: Floats,
    outcomes: Ints,
) -> None:
    for slot in slots:
        scene = Scene(scenes.cells[slot], scenes.pose[slot])
        witness(memory, rules, scene, things, actions[slot], obs[slot], outcomes[slot])
