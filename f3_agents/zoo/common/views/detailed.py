"""The detailed view of a grid game: the compact view's facts about each action, and the cells around it."""

import numpy as np

from f3_agents.zoo.common.views.base import Tokens, ViewSettings
from f3_agents.zoo.common.views.cells import (
    COLOURS,
    OBJECT,
    SCENERY,
    ColourKinds,
    find_player,
    object_colours,
    put_colours_seen,
    turned_places,
)
from f3_agents.zoo.common.views.compact import MOVES, SIZE, CompactView
from f3_envs.arrays import Array, Bytes, Floats, Ints
from f3_envs.grid.screen import FIRST_CLICK, SIDE, UP
from f3_envs.runtime.jit import hot, kernel

ON_RIM, AROUND_MOVE = SIZE, SIZE + COLOURS  # where two blocks of inputs begin; the clicks' block follows
UNSEEN = -1  # the code of a colour that gets no input


@hot
def _around(
    cells: Bytes, centre: int, places: Ints, codes: Ints, width: int, inputs: Array, used: int
) -> int:
    """Append an input for each cell near `centre`: `width` for each place before it, plus its colour's code."""
    radius = len(places) // 2
    top, left = centre // SIDE - radius, centre % SIDE - radius
    first, last = max(left, 0), min(left + len(places), SIDE)
    for row in range(max(top, 0), min(top + len(places), SIDE)):
        line, numbers = cells[row * SIDE + first : row * SIDE + last], places[row - top, first - left :]
        for k in range(len(line)):
            code = codes[line[k] % COLOURS]
            inputs[np.uint64(used)] = numbers[k] * width + code
            used += code != UNSEEN
    return used


@kernel
def _add_cells(
    packed: Bytes, facts: Tokens, kinds: Ints, move_places: Ints, click_places: Ints
) -> tuple[Ints, Array, Floats]:
    room = len(facts.inputs) + len(facts.owner) * click_places.size + 1
    room += len(packed) * MOVES * (move_places[0].size + COLOURS)
    starts, inputs, value = np.zeros_like(facts.starts), np.empty(room, np.int32), np.empty(room, np.float32)
    by_colour, by_rim = np.full(COLOURS, UNSEEN), np.full(COLOURS, UNSEEN)
    for colour in range(COLOURS):
        if kinds[colour] == OBJECT or kinds[colour] == SCENERY:
            by_colour[colour] = AROUND_MOVE + colour
    around_click = AROUND_MOVE + move_places[0].size * COLOURS
    used = player = on_rim = 0
    for row, sample in enumerate(facts.owner):
        cells, action = packed[sample], facts.action[row]
        if row == 0 or sample != facts.owner[row - 1]:
            player, on_rim = find_player(cells, kinds), object_colours(cells, kinds)[1]
            for colour in range(COLOURS):
                by_rim[colour] = around_click + (on_rim >> colour & 1) if kinds[colour] == OBJECT else UNSEEN
        for entry in range(np.uint64(facts.starts[row]), np.uint64(facts.starts[row + 1])):
            inputs[np.uint64(used)], value[np.uint64(used)] = facts.inputs[entry], facts.value[entry]
            used += 1
        first = used
        if action < MOVES:
            used = _around(cells, player, move_places[action], by_colour, COLOURS, inputs, used)
            used = put_colours_seen(on_rim, ON_RIM, inputs, used)
        elif action >= FIRST_CLICK:
            used = _around(cells, action - FIRST_CLICK, click_places, by_rim, 2, inputs, used)
        value[first:used], starts[row + 1] = 1, used
    return starts, inputs[:used], value[:used]


class DetailedView(CompactView):
    def __init__(self, settings: ViewSettings, action_count: int, kinds: ColourKinds) -> None:
        super().__init__(settings, action_count, kinds)
        self._moves, self._around_click = (
            turned_places(settings.radius),
            turned_places(settings.click_radius)[UP],
        )
        self.size = AROUND_MOVE + self._moves[UP].size * COLOURS + 2 * self._around_click.size
        self.description = "detailed, with a trail of visits and actions"

    def tokens(self, packed: Bytes) -> Tokens:
        facts = super().tokens(packed)
        starts, inputs, value = _add_cells(packed, facts, self.kinds, self._moves, self._around_click)
        return facts._replace(starts=starts, inputs=inputs, value=value)
