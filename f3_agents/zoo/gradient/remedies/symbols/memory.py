"""What a campaign has shown of each colour. A colour is known only by these facts, and by when it was first seen."""

import math

import numpy as np

from f3_envs.arrays import Array, Bools, Bytes, Doubles, Floats, Ints
from f3_envs.grid.screen import CELLS, FIRST_CLICK, PALETTE, RESTART, SIDE
from f3_envs.runtime.jit import kernel

COLOURS, KEYS = len(PALETTE), RESTART
STRIDES = (-SIDE, SIDE, -1, 1)  # of the arrow keys

# A colour's facts. A step "tries" the colour that it clicks, or that lies in the way of the one that the keys steer.
(
    # How it looks now.
    SIZE, IS_SINGLE, RIM_SHARE, IS_MARGIN, IS_STEERED,
    # What it has done in this level, and lately.
    FIRST_SIZE, GAIN, TRIED_HERE, JUST_MOVED, JUST_GREW, JUST_SHRANK, JUST_TRIED,
    # Whether it has done so in this campaign. Each time takes the fact half of the way to 1.
    MOVED, GREW, SHRANK, FOLLOWED_KEY, TRIED,
    # What came of trying it, as running means.
    DID_NOTHING, GAVE_WAY, WAS_USED_UP, ACTED_ELSEWHERE, PAID,
    # Its part in the steps that ended levels.
    WON, LOST, GONE_AT_WIN, GREW_BY_WIN,
) = range(FACTS := 26)  # fmt: skip
TRAIL, PAY, IS_FRESH = range(
    PLANES := 3
)  # a square's changes and their rewards, fading; and the last step's changes
IS_STUCK, WAS_LAST, LAST_PAY = range(
    KEY_FACTS := 3
)  # a key is stuck if it has done nothing in this very frame
LATELY, HERE = 0.6, 0.97  # what is kept at each step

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


@kernel
def _numbered(memory: Array, frame: Bytes) -> Ints:
    cells, numbers = np.empty(CELLS, np.int64), memory["numbers"]
    for cell in range(CELLS):
        if not numbers[frame[cell]]:
            numbers[frame[cell]] = numbers.max() + 1
        cells[cell] = numbers[frame[cell]] - 1
    return cells


@kernel
def _steered(follows: Floats, counts: Ints) -> int:
    best = -1
    for colour in range(COLOURS):
        if counts[colour] and follows[colour] > (follows[best] if best >= 0 else 0):
            best = colour
    return best


@kernel
def _size(count: int) -> float:
    return math.log1p(count) / 3


@kernel
def _look(memory: Array, cells: Ints) -> None:
    facts, counts, rim = memory["facts"], np.zeros(COLOURS, np.int64), np.zeros(COLOURS)
    top, left, bottom, right = SIDE, SIDE, 0, 0
    for cell in range(CELLS):
        memory["cells"][cell] = cells[cell]
        counts[cells[cell]] += 1
        if cells[cell] != cells[0]:
            row, column = divmod(cell, SIDE)
            top, left, bottom, right = min(top, row), min(left, column), max(bottom, row), max(right, column)
    for row in range(top, bottom + 1):
        for column in range(left, right + 1):
            rim[cells[row * SIDE + column]] += row in (top, bottom) or column in (left, right)
    steered = _steered(memory["follows"], counts)
    for colour in range(COLOURS):
        own = facts[colour]
        own[SIZE], own[IS_SINGLE] = _size(counts[colour]), counts[colour] == 1
        own[RIM_SHARE] = rim[colour] / max(counts[colour], 1)
        own[IS_MARGIN], own[IS_STEERED] = colour == cells[0], colour == steered
        own[GAIN] = np.sign(own[SIZE] - own[FIRST_SIZE])


@kernel
def begin(memories: Array, frames: Bytes) -> None:
    """Start a level. Only what holds through a campaign is kept."""
    for k in range(len(frames)):
        memory = memories[k]
        _look(memory, _numbered(memory, frames[k]))
        memory["planes"][:], memory["keys"][:], facts = 0, 0, memory["facts"]
        facts[:, FIRST_SIZE:MOVED] = 0
        facts[:, FIRST_SIZE] = facts[:, SIZE]


@kernel
def _towards(facts: Floats, fact: int, value: float) -> None:
    facts[fact] += (value - facts[fact]) / 2


@kernel
def _note(memory: Array, after: Ints, action: int, reward: float, won: bool, lost: bool) -> None:
    before, facts, planes, keys = (
        memory["cells"].astype(np.int64),
        memory["facts"],
        memory["planes"],
        memory["keys"],
    )
    left, came, shift = np.zeros(COLOURS, np.int64), np.zeros(COLOURS, np.int64), np.zeros(COLOURS, np.int64)
    pay = math.tanh(4 * reward)
    counts, stride = np.zeros(COLOURS, np.int64), STRIDES[action] if action < KEYS else 0
    for cell in range(CELLS):
        counts[before[cell]] += 1
        changed = before[cell] != after[cell] and action != RESTART
        planes[cell, TRAIL] = HERE * planes[cell, TRAIL] + changed * (1 - planes[cell, TRAIL] / 3)
        planes[cell, PAY] = LATELY * planes[cell, PAY] + changed * pay
        planes[cell, IS_FRESH] = changed
        if changed:
            left[before[cell]] += 1
            came[after[cell]] += 1
            along = np.sign(stride) * (cell // SIDE if abs(stride) == SIDE else cell % SIDE)
            shift[before[cell]] -= along
            shift[after[cell]] += along
    moved = (left == came) & (left > 0)
    followed = moved & (shift > 0)
    memory["follows"][:] += followed
    steered, tried = _steered(memory["follows"], counts), np.zeros(COLOURS, np.bool_)
    if action >= FIRST_CLICK:
        tried[before[action - FIRST_CLICK]] = True
    for cell in range(CELLS if stride else 0):
        if before[cell] == steered and 0 <= cell + stride < CELLS:
            tried[before[cell + stride]] = True
        if after[cell] == steered and before[cell] != steered:
            tried[before[cell]] = True
    idle = not left.any()
    for colour in range(COLOURS):
        own, grew, shrank = facts[colour], came[colour] > left[colour], came[colour] < left[colour]
        for lately, ever, happened in (
            (JUST_MOVED, MOVED, moved[colour]),
            (JUST_GREW, GREW, grew),
            (JUST_SHRANK, SHRANK, shrank),
            (JUST_TRIED, TRIED, tried[colour]),
        ):
            own[lately] = 1 if happened else LATELY * own[lately]
            if happened:
                _towards(own, ever, 1)
        if stride and not idle and counts[colour]:
            _towards(own, FOLLOWED_KEY, followed[colour])
        own[TRIED_HERE] = 1 if tried[colour] else HERE * own[TRIED_HERE]
        if tried[colour]:
            _towards(own, DID_NOTHING, idle)
            _towards(own, GAVE_WAY, followed[colour])
            _towards(own, WAS_USED_UP, shrank)
            _towards(own, ACTED_ELSEWHERE, left.sum() > 2 * (stride != 0))
            _towards(own, PAID, pay)
        if (won or lost) and (tried[colour] or shrank):
            _towards(own, WON if won else LOST, 1)
    if not idle or action == RESTART:
        keys[:, IS_STUCK] = 0
    keys[:, WAS_LAST:] = 0
    if action < KEYS:
        keys[action, IS_STUCK], keys[action, WAS_LAST], keys[action, LAST_PAY] = idle, 1, pay
    _look(memory, after)
    for own in facts[: COLOURS if won else 0]:
        if own[FIRST_SIZE] or own[SIZE]:
            _towards(own, GONE_AT_WIN, not own[SIZE])
            _towards(own, GREW_BY_WIN, own[GAIN])


@kernel
def note(memories: Array, frames: Bytes, actions: Ints, rewards: Doubles, won: Bools, lost: Bools) -> None:
    """Take in the step that led to each frame."""
    for k in range(len(frames)):
        _note(memories[k], _numbered(memories[k], frames[k]), actions[k], rewards[k], won[k], lost[k])
