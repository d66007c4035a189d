"""Drawing: a position becomes 16x16 cells, and each cell a plain block of 4x4 pixels."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from f3_envs.arrays import Bytes, Ints
from f3_envs.grid.board import AT, MARKS, NOWHERE, is_marked
from f3_envs.grid.layout import CENTRED, box, placement
from f3_envs.grid.play import LOOK_SEED, POSITION, episode_layout
from f3_envs.grid.screen import CELL_PIXELS, CELLS, FRAME_SIDE, PALETTE, SIDE
from f3_envs.grid.tiles import COLOUR, WHEN_MARKED, WHEN_OCCUPIED
from f3_envs.runtime.episode import STEPS
from f3_envs.runtime.jit import hot, kernel
from f3_envs.runtime.simd import load, store
from f3_envs.runtime.streams import mix

FLICKER_DEPTH = 3
FLICKER_INSET = 2

# Scenery is a row of colours. From SPARE on, they are those that decorations may take.
BACKGROUND_COLOUR, WALL_COLOUR, FLOOR_COLOUR, SPARE = range(4)


def _pair_lines(pixels: Bytes) -> Bytes:
    """A line of pixels through two cells, for each pair of colours, padded to PAIR_BYTES."""
    lines = np.array(
        [pixels[[a, b]].repeat(CELL_PIXELS, 0).ravel() for a, b in np.ndindex(len(pixels), len(pixels))]
    )
    return np.pad(lines, ((0, 0), (0, PAIR_BYTES - lines.shape[1])))


PAIR_BYTES = 32
PAIR_LINES = {"rgb": _pair_lines(PALETTE), "frame": _pair_lines(np.arange(len(PALETTE), dtype=np.uint8))}


@hot
def paint(levels: Bytes, states: Ints, slots: Ints, layers: Bytes, out: Bytes) -> None:
    """Draw each slot's plain board in `out[slot]`."""
    for k in range(len(slots)):
        level, position, cells = levels[slots[k]], states[slots[k]][POSITION:], out[slots[k]]
        for cell in range(CELLS):
            cells[cell] = level[cell] & COLOUR
        for word in range(CELLS // 64):
            marks = position[MARKS + word]
            while marks:
                cell = 64 * word + trailing_zeros(marks)
                cells[cell] = layers[WHEN_MARKED, level[cell]] & COLOUR
                marks &= marks - 1
        cell = position[AT] % CELLS
        if cell != NOWHERE:
            ground = layers[WHEN_MARKED, level[cell]] if is_marked(position, cell) else level[cell]
            cells[cell] = layers[WHEN_OCCUPIED, ground] & COLOUR


@hot
def _rearrange(level: Bytes, layout: int, background: int, cells: Bytes, scratch: Bytes) -> None:
    top, left, height, width = box(level)
    screen_top, screen_left, scale = placement(level, layout)
    for cell in range(CELLS):
        scratch[cell], cells[cell] = cells[cell], background
    for row in range(height * scale):
        for column in range(width * scale):
            source = (top + row // scale) * SIDE + left + column // scale
            cells[(screen_top + row) * SIDE + screen_left + column] = scratch[source]


@hot
def _decorate(
    cells: Bytes, scenery: Bytes, top: int, left: int, height: int, width: int, colour: int
) -> None:
    """Fill a rectangle, but hide nothing that matters to play."""
    for row in range(top, top + height):
        for cell in range(row * SIDE + left, row * SIDE + left + width):
            if cells[cell] == scenery[BACKGROUND_COLOUR] or cells[cell] == scenery[WALL_COLOUR]:
                cells[cell] = colour


@hot
def _flicker_area(level: Bytes, layout: int) -> tuple[int, int, int, int]:
    """A band along the edge of the screen that is farthest from the board, above the counter's row."""
    _, _, height, width = box(level)
    top, left, scale = placement(level, layout)
    right, bottom = SIDE - left - scale * width, SIDE - 1 - top - scale * height
    room = max(max(top, left), max(right, bottom))
    depth, length = min(max(room, 1), FLICKER_DEPTH), SIDE - 2 * FLICKER_INSET
    if room in (top, bottom):
        return (0 if room == top else SIDE - 1 - depth), FLICKER_INSET, depth, length
    return FLICKER_INSET, (0 if room == left else SIDE - depth), length, depth


@hot
def twist(
    levels: Bytes,
    states: Ints,
    slots: Ints,
    layouts: int,
    shuffled: bool,
    flicker: bool,
    counter: bool,
    usual_scenery: Bytes,
    own_scenery: int,
    colours: Bytes,
    scratch: Bytes,
    out: Bytes,
) -> None:
    """Apply the visible twists to painted cells. `own_scenery` is as in `GridRules`."""
    for k in range(len(slots)):
        level, state, cells = levels[slots[k]], states[slots[k]], out[slots[k]]
        steps, layout = state[STEPS], episode_layout(state, layouts)
        scenery = level[own_scenery : own_scenery + len(usual_scenery)] if own_scenery else usual_scenery
        spare = scenery[SPARE:]
        if layout != CENTRED:
            _rearrange(level, layout, scenery[BACKGROUND_COLOUR], cells, scratch)
        if flicker:
            # Odd and even steps draw from different colours, so that every action changes it.
            pick = 2 * (mix(state[LOOK_SEED] ^ steps) % (len(spare) // 2)) + steps % 2
            top, left, height, width = _flicker_area(level, layout)
            _decorate(cells, scenery, top, left, height, width, spare[pick])
        if counter:
            # The bar fills from the left, then empties from the left.
            lap = steps % (2 * SIDE)
            left = max(0, lap - SIDE)
            _decorate(cells, scenery, SIDE - 1, left, 1, min(lap, SIDE) - left, spare[0])
        for colour in range(len(colours)):  # Fisher and Yates's shuffle, inside out
            other = mix(state[LOOK_SEED] + colour) % (colour + 1) if shuffled else colour
            scratch[colour] = scratch[other]
            scratch[other] = colours[colour]
        for cell in range(CELLS):
            cells[cell] = scratch[cells[cell]]


@kernel
def enlarge(cells: Bytes, slots: Ints, pair_lines: Bytes, out: Bytes) -> None:
    """Write each slot's picture as a row of `out`: first one line for each row of cells, and then its copies."""
    line = out.shape[1] // FRAME_SIDE
    lines = np.empty(SIDE * line + PAIR_BYTES, np.uint8)
    for slot in slots:
        source = cells[slot]
        for pair in range(CELLS // 2):
            colours = len(PALETTE) * source[2 * pair] + source[2 * pair + 1]
            store(lines, pair * (2 * line // SIDE), load(pair_lines, colours * PAIR_BYTES, PAIR_BYTES))
        for y in range(FRAME_SIDE):
            drawn, row = y // CELL_PIXELS * line, (slot * FRAME_SIDE + y) * line
            for x in range(0, line, FRAME_SIDE):
                store(out, row + x, load(lines, drawn + x, FRAME_SIDE))
