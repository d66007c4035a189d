"""What a campaign has shown of each colour. A colour is known only by these facts, and by when it was first seen."""

import math

import numpy as np

from f3_envs.arrays import Array, Bools, Bytes, Doubles, Floats, Ints
from f3_envs.errors import F3Error
from f3_envs.grid.screen import CELLS, FIRST_CLICK, PALETTE, RESTART, SIDE
from f3_envs.runtime.jit import hot

COLOURS, KEYS = len(PALETTE), RESTART
STRIDES = (-SIDE, SIDE, -1, 1)  # of the arrow keys

# A colour's facts. A step "tries" the colour that it clicks, or that lies in the way of the one that the keys steer.
(
    # How it looks now.
    SIZE, IS_SINGLE, RIM_SHARE, IS_MARGIN, IS_STEERED,
    # What it has done in this level, and lately.
    FIRST_SIZE, GAIN, TRIED_HERE, JUST_MOVED, JUST_GREW, JUST_SHRANK, JUST_TRIED,
    # Whether it has done so in this campaign. Each time takes the fact half of the way to 1.
    MOVED, GREW, SHRANK, TRIED, FOLLOWED_KEY,
    # What came of trying it, as running means.
    DID_NOTHING, GAVE_WAY, WAS_USED_UP, ACTED_ELSEWHERE, PAID,
    # The most that trying it has paid, and how many colours had run out in the level when it was used up.
    BEST_PAY, TURN,
    # Its part in the steps that ended levels.
    WON, LOST, GONE_AT_WIN, GREW_BY_WIN,
) = range(FACTS := 28)  # fmt: skip
# A square's changes and their rewards, fading; and the last step's changes.
TRAIL, PAY, IS_FRESH = range(PLANES := 3)
IS_STUCK, WAS_LAST, LAST_PAY = range(KEY_FACTS := 3)  # a stuck key has done nothing in this very frame
LATELY, HERE = 0.6, 0.97  # what is kept at each step
FAINT = 1e-3  # less becomes 0, since many CPUs are slow on subnormal numbers
# Rows of scratch space: each colour's squares, those that it left and came to, and how far that is along the key.
COUNT, LEFT, CAME, SHIFT, IS_TRIED, ON_RIM = range(TALLIES := 6)

MEMORY = np.dtype(
    [
        ("cells", "f4", CELLS),  # the colours, numbered as they were first seen
        ("planes", "f4", (CELLS, PLANES)),
        ("facts", "f4", (COLOURS, FACTS)),
        ("keys", "f4", (KEYS, KEY_FACTS)),
        ("numbers", "f4", COLOURS),  # of each of the screen's colours, from 1
        ("follows", "f4", COLOURS),  # how often each has moved as a key pointed
    ]
)


@hot
def _number(numbers: Floats, frame: Bytes, cells: Ints, tally: Ints) -> None:
    """Give the frame's cells, and clear the tally."""
    known = 0
    for colour in range(COLOURS):
        known += numbers[colour] > 0
        for row in range(TALLIES):
            tally[row, colour] = 0
    for cell in range(CELLS):
        if not numbers[frame[cell]]:
            numbers[frame[cell]] = known = known + 1
        cells[cell] = numbers[frame[cell]] - 1


@hot
def _steered(follows: Floats, counts: Ints) -> int:
    """The colour that has most often followed a key, or of two the rarer. It is -1 until one has."""
    best, most = -1, 0.0
    for colour in range(COLOURS):
        merit = follows[colour] - counts[colour] / (CELLS + 1)
        if counts[colour] and merit > most:
            best, most = colour, merit
    return best


@hot
def _look(memory: Array, cells: Ints, tally: Ints) -> None:
    top, left, bottom, right = SIDE, SIDE, 0, 0
    for colour in range(COLOURS):
        tally[COUNT, colour] = 0
    for cell in range(CELLS):
        memory["cells"][cell] = cells[cell]
        tally[COUNT, cells[cell]] += 1
        if cells[cell] != cells[0]:
            top, bottom = min(top, cell // SIDE), cell // SIDE
            left, right = min(left, cell % SIDE), max(right, cell % SIDE)
    for row in range(top, bottom + 1):
        for column in range(left, right + 1):
            tally[ON_RIM, cells[row * SIDE + column]] += not (top < row < bottom and left < column < right)
    steered = _steered(memory["follows"], tally[COUNT])
    for colour in range(COLOURS):
        own, count = memory["facts"][colour], tally[COUNT, colour]
        own[SIZE], own[IS_SINGLE] = math.log1p(count) / 3, count == 1
        own[RIM_SHARE] = tally[ON_RIM, colour] / max(count, 1)
        own[IS_MARGIN], own[IS_STEERED] = colour == cells[0], colour == steered
        own[GAIN] = int(own[SIZE] > own[FIRST_SIZE]) - int(own[SIZE] < own[FIRST_SIZE])


@hot
def _begin(memories: Array, frames: Bytes, cells: Ints, tally: Ints) -> None:
    for k in range(len(frames)):
        _number(memories[k]["numbers"], frames[k], cells, tally)
        _look(memories[k], cells, tally)


def _checked(frames: Array) -> Bytes:
    """The kernels index by colour, and check no bounds."""
    are_cells = frames.shape[1:] == (SIDE, SIDE) and frames.dtype.kind in "iu"
    if not (are_cells and 0 <= frames.min() <= frames.max() < COLOURS):
        raise F3Error(
            f"ppo-symbols reads a batch of {SIDE}x{SIDE} colour numbers below {COLOURS}, and was given {frames.dtype} "
            f'of shape {frames.shape}. Make the env with obs_mode="cells".'
        )
    return np.ascontiguousarray(frames, np.uint8).reshape(len(frames), CELLS)


def begin(memories: Array, frames: Bytes) -> None:
    """Start a level. Only what holds through a campaign is kept."""
    _begin(memories, _checked(frames), np.empty(CELLS, np.int64), np.empty((TALLIES, COLOURS), np.int64))
    facts = memories["facts"]
    memories["planes"] = memories["keys"] = facts[..., FIRST_SIZE:MOVED] = 0
    facts[..., FIRST_SIZE] = facts[..., SIZE]


@hot
def _faded(value: float, kept: float) -> float:
    return kept * value if abs(value) > FAINT else 0.0


@hot
def _towards(facts: Floats, fact: int, value: float) -> None:
    facts[fact] = _faded(facts[fact] + value, 0.5)


@hot
def _compare(memory: Array, after: Ints, action: int, pay: float, tally: Ints) -> int:
    """Tally what a step changed and tried, and give the number of changed squares."""
    before, planes, changes = memory["cells"], memory["planes"], 0
    stride = STRIDES[action] if action < KEYS else 0
    for cell in range(CELLS):
        was, changed = int(before[cell]), before[cell] != after[cell] and action != RESTART
        planes[cell, TRAIL] = _faded(planes[cell, TRAIL], HERE) + changed * (1 - planes[cell, TRAIL] / 3)
        planes[cell, PAY] = _faded(planes[cell, PAY], LATELY) + changed * pay
        planes[cell, IS_FRESH] = changed
        tally[COUNT, was] += 1
        if changed:
            along = stride * (cell // SIDE if abs(stride) == SIDE else cell % SIDE)
            changes += 1
            tally[LEFT, was] += 1
            tally[CAME, after[cell]] += 1
            tally[SHIFT, was] -= along
            tally[SHIFT, after[cell]] += along
    for colour in range(COLOURS):
        tally[SHIFT, colour] = tally[SHIFT, colour] > 0 and tally[LEFT, colour] == tally[CAME, colour]
        memory["follows"][colour] += tally[SHIFT, colour]
    if action >= FIRST_CLICK:
        tally[IS_TRIED, int(before[action - FIRST_CLICK])] = 1
    steered = _steered(memory["follows"], tally[COUNT])
    for cell in range(CELLS if stride else 0):
        if before[cell] == steered and 0 <= cell + stride < CELLS:
            tally[IS_TRIED, int(before[cell + stride])] = 1
        if after[cell] == steered and before[cell] != steered:
            tally[IS_TRIED, int(before[cell])] = 1
    return changes


@hot
def _note_colours(facts: Floats, tally: Ints, is_key: bool, changes: int, pay: float, ending: int) -> None:
    """`ending` is the fact WON or LOST, or 0."""
    run_out = 0
    for colour in range(COLOURS):
        run_out += facts[colour, FIRST_SIZE] > 0 and not tally[COUNT, colour]
    for colour in range(COLOURS):
        own, left, came = facts[colour], tally[LEFT, colour], tally[CAME, colour]
        tried, followed = tally[IS_TRIED, colour] > 0, float(tally[SHIFT, colour])
        for k, happened in enumerate((0 < left == came, came > left, came < left, tried)):
            own[JUST_MOVED + k] = 1.0 if happened else _faded(own[JUST_MOVED + k], LATELY)
            if happened:
                _towards(own, MOVED + k, 1.0)
        if is_key and changes and tally[COUNT, colour]:
            _towards(own, FOLLOWED_KEY, followed)
        own[TRIED_HERE] = 1.0 if tried else _faded(own[TRIED_HERE], HERE)
        if tried:
            outcomes = 1.0 * (changes == 0), followed, 1.0 * (came < left), 1.0 * (changes > 2 * is_key), pay
            for k, value in enumerate(outcomes):
                _towards(own, DID_NOTHING + k, value)
            own[BEST_PAY] = max(own[BEST_PAY], pay)
            if came < left:
                own[TURN] = (1 + run_out) / 3
        if ending and (tried or came < left):
            _towards(own, ending, 1.0)


@hot
def _note(
    memories: Array, frames: Bytes, actions: Ints, pays: Doubles, endings: Ints, cells: Ints, tally: Ints
) -> None:
    for k in range(len(frames)):
        memory, action = memories[k], actions[k]
        _number(memory["numbers"], frames[k], cells, tally)
        changes, keys = _compare(memory, cells, action, pays[k], tally), memory["keys"]
        _note_colours(memory["facts"], tally, action < KEYS, changes, pays[k], endings[k])
        is_idle = not changes and action != RESTART
        for key in range(KEYS):
            keys[key, IS_STUCK] = is_idle and (key == action or keys[key, IS_STUCK] > 0)
            keys[key, WAS_LAST], keys[key, LAST_PAY] = key == action, (key == action) * pays[k]
        _look(memory, cells, tally)
        for colour in range(COLOURS if endings[k] == WON else 0):
            own = memory["facts"][colour]
            if own[FIRST_SIZE] or own[SIZE]:
                _towards(own, GONE_AT_WIN, 1.0 * (own[SIZE] == 0))
                _towards(own, GREW_BY_WIN, own[GAIN] + 0.0)


def note(memories: Array, frames: Bytes, actions: Ints, rewards: Doubles, won: Bools, lost: Bools) -> None:
    """Take in the step that led to each frame."""
    scratch = np.empty(CELLS, np.int64), np.empty((TALLIES, COLOURS), np.int64)
    _note(memories, _checked(frames), actions, np.tanh(4 * rewards), WON * won + LOST * lost, *scratch)
