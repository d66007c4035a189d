"""The detailed view of a grid game: the compact view's facts about each action, and the cells around it."""

import numpy as np

from f3_agents.zoo.common.views.base import Tokens, ViewSettings
from f3_agents.zoo.common.views.cells import (
    COLOURS,
    MOST_VISITS,
    OBJECT,
    SCENERY,
    UNSEEN,
    Crop,
    by_colour,
    find_player,
    object_colours,
    put_colours_seen,
    put_crop,
)
from f3_agents.zoo.common.views.compact import MOVES, SIZE, CompactView
from f3_envs.arrays import Array, Bytes, Floats, Ints
from f3_envs.grid.screen import FIRST_CLICK, UP
from f3_envs.runtime.jit import kernel

ON_RIM, AROUND_MOVE = SIZE, SIZE + COLOURS  # where two blocks of inputs begin; the clicks' block follows


@kernel
def _add_cells(
    packed: Bytes, facts: Tokens, kinds: Ints, move_places: Ints, click_places: Ints, by_move: Crop
) -> tuple[Ints, Array, Floats]:
    room = len(facts.inputs) + len(facts.owner) * click_places.size + 1
    room += len(packed) * MOVES * (move_places[0].size + COLOURS)
    starts, inputs, value = np.zeros_like(facts.starts), np.empty(room, np.int32), np.empty(room, np.float32)
    by_click = Crop(np.full(len(by_move.codes), UNSEEN), 2)  # whether the rim shows an object's colour
    around_click = AROUND_MOVE + move_places[0].size * COLOURS
    used = player = on_rim = 0
    for row, sample in enumerate(facts.owner):
        cells, action = packed[sample], facts.action[row]
        if row == 0 or sample != facts.owner[row - 1]:
            player, on_rim = find_player(cells, kinds), object_colours(cells, kinds)[1]
            for colour in range(COLOURS):
                if kinds[colour] == OBJECT:
                    for visits in range(MOST_VISITS + 1):
                        by_click.codes[colour + COLOURS * visits] = around_click + (on_rim >> colour & 1)
        for entry in range(np.uint64(facts.starts[row]), np.uint64(facts.starts[row + 1])):
            inputs[np.uint64(used)], value[np.uint64(used)] = facts.inputs[entry], facts.value[entry]
            used += 1
        first = used
        if action < MOVES:
            used = put_crop(cells, player, move_places[action], by_move, inputs, used)
            used = put_colours_seen(on_rim, ON_RIM, inputs, used)
        elif action >= FIRST_CLICK:
            used = put_crop(cells, action - FIRST_CLICK, click_places, by_click, inputs, used)
        for entry in range(np.uint64(first), np.uint64(used)):
            value[entry] = 1
        starts[row + 1] = used
    return starts, inputs[:used], value[:used]


class DetailedView(CompactView):
    def __init__(self, settings: ViewSettings, action_count: int, kinds: Ints) -> None:
        super().__init__(settings, action_count, kinds)
        self._by_move = by_colour(np.isin(self.kinds, (OBJECT, SCENERY)), AROUND_MOVE)
        self.size = AROUND_MOVE + self._moves[UP].size * COLOURS + 2 * self._around_click.size
        self.description = "detailed, with a trail of visits and actions"

    def tokens(self, packed: Bytes) -> Tokens:
        facts = super().tokens(packed)
        entries = _add_cells(packed, facts, self.kinds, self._moves, self._around_click, self._by_move)
        return Tokens(*entries, *facts[3:])
