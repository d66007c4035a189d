"""Views of a grid game's 16x16 cells."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from f3_agents.agents.interface import Arrays
from f3_agents.zoo.common.views.base import Tokens, View, ViewSettings
from f3_envs.arrays import Array, Bools, Bytes, Floats, Ints
from f3_envs.grid.screen import CELLS, DOWN, FIRST_CLICK, LEFT, RIGHT, SIDE, UP
from f3_envs.runtime.jit import hot, inlined, kernel

COLOURS = 16
OBJECT, PLAYER, SCENERY, BACKGROUND, FLOOR = range(5)
MAX_CLICKS = 48  # objects that the shared view scores in one frame
MOST_VISITS = 4  # a packed cell is its colour, plus COLOURS for each visit up to this many
PACKED_CELLS = np.arange(256)
UNSEEN = -1  # the code of a cell that gets no input
_KIND_OF_ROLE = {"wall": SCENERY, "decoration": SCENERY, "floor": FLOOR, "background": BACKGROUND}


def colour_kinds(meanings: Mapping[int, str]) -> Ints:
    """All that a view knows of colours: which are the player, floor, scenery, background, or some object."""
    roles = (meanings.get(colour, "") for colour in range(COLOURS))
    return np.array(
        [PLAYER if role.startswith("player") else _KIND_OF_ROLE.get(role, OBJECT) for role in roles]
    )


def turned_places(radius: int) -> Ints:
    """For each move, the place in a crop turned to face it, of each offset from the crop's centre."""
    upright = np.arange((2 * radius + 1) ** 2).reshape(2 * radius + 1, -1)
    turns = {UP: 0, LEFT: 1, DOWN: 2, RIGHT: 3}
    return np.array([np.rot90(upright, turns[move]) for move in sorted(turns)])


@hot
def find_player(cells: Bytes, kinds: Ints) -> int:
    for cell in range(CELLS):
        if kinds[cells[cell] % COLOURS] == PLAYER:
            return cell
    return -1


class Crop(NamedTuple):
    """How the cells around a centre become inputs."""

    codes: Ints  # by packed cell: its input at the crop's first place, or UNSEEN
    width: int  # inputs of a place


@inlined
def put_crop(cells: Bytes, centre: int, places: Ints, crop: Crop, index: Array, used: int) -> int:
    side, count = len(places), np.uint64(used)  # unsigned places skip a check
    top, left = centre // SIDE - side // 2, centre % SIDE - side // 2
    for row in range(max(top, 0), min(top + side, SIDE)):
        for column in range(max(left, 0), min(left + side, SIDE)):
            code = crop.codes[cells[np.uint64(row * SIDE + column)]]
            index[count] = places[np.uint64(row - top), np.uint64(column - left)] * crop.width + code
            count += np.uint64(code != UNSEEN)
    return int(np.int64(count))


def by_colour(shown: Bools, first: int) -> Crop:
    """An input for each place and colour, from `first` on, for the colours that are shown."""
    return Crop(np.resize(np.where(shown, first + np.arange(COLOURS), UNSEEN), len(PACKED_CELLS)), COLOURS)


@hot
def same_board(cells: Bytes, earlier: Bytes, kinds: Ints) -> bool:
    """Whether nothing but the player changed."""
    for cell in range(CELLS):
        now, was = cells[cell] % COLOURS, earlier[cell] % COLOURS
        if now != was and kinds[was] != PLAYER and kinds[now] != PLAYER:
            return False
    return True


@hot
def lay_trails(packed: Bytes, before: Bytes, kinds: Ints) -> None:
    """Carry each episode's visits over, unless more than the player changed, and count this one."""
    for sample in range(len(packed)):
        cells, earlier = packed[sample], before[sample]
        if same_board(cells, earlier, kinds):
            for cell in range(CELLS):
                cells[cell] += earlier[cell] // COLOURS * COLOURS
        player = find_player(cells, kinds)
        if player >= 0 and cells[player] // COLOURS < MOST_VISITS:
            cells[player] += COLOURS


@hot
def object_colours(cells: Bytes, kinds: Ints) -> tuple[int, int]:
    """A bit for each colour of object on the screen, and for each on the board's rim, where games show status."""
    objects = background = seen = on_rim = 0
    for colour in range(COLOURS):
        objects |= (kinds[colour] == OBJECT) << colour
        background |= (kinds[colour] == BACKGROUND) << colour
    for apart in (np.uint64(1), np.uint64(SIDE)):
        for cell in range(np.uint64(CELLS) - apart):
            pair = 1 << cells[cell] % COLOURS | 1 << cells[cell + apart] % COLOURS
            seen, on_rim = seen | pair, on_rim | (pair if pair & background else 0)
    return seen & objects, on_rim & objects


@hot
def put_colours_seen(seen: int, first: int, index: Array, used: int) -> int:
    for colour in range(COLOURS):
        index[used] = first + colour
        used += (seen >> colour) & 1
    return used


@kernel
def _flat_tokens(packed: Bytes, places: Ints, kinds: Ints, crop: Crop, centred: bool) -> tuple[Ints, Array]:
    starts = np.zeros(len(packed) + 1, np.int64)
    index = np.empty(len(packed) * CELLS + 1, np.int32)
    for row in range(len(packed)):
        player = find_player(packed[row], kinds) if centred else -1
        centre = player if player >= 0 else SIDE // 2 * (SIDE + 1)
        starts[row + 1] = put_crop(packed[row], centre, places, crop, index, starts[row])
    return starts, index[: starts[-1]]


@kernel
def _shared_tokens(
    packed: Bytes, move_places: Ints, click_places: Ints, kinds: Ints, clicks: int, crops: tuple[Crop, ...]
) -> tuple[Ints, Array, Ints, Ints]:
    by_move, by_click, trail = crops
    move_seen = move_places[0].size * COLOURS  # where each block of inputs begins
    rim = move_seen + COLOURS
    click_cells = rim + COLOURS
    click_seen = click_cells + click_places.size * COLOURS
    click_rim = click_seen + COLOURS * COLOURS
    rows = len(packed) * (4 + clicks)
    starts, owner, action = np.zeros(rows + 1, np.int64), np.empty(rows, np.int64), np.empty(rows, np.int64)
    of_move, of_click = 2 * min(move_places[0].size, CELLS) + 2 * COLOURS, click_places.size + 2 * COLOURS
    index = np.empty(len(packed) * (4 * of_move + clicks * of_click) + 1, np.int32)
    row = used = 0
    for sample in range(len(packed)):
        cells = packed[sample]
        seen, on_rim = object_colours(cells, kinds)
        player = find_player(cells, kinds)
        for move in range(4 if player >= 0 else 0):
            used = put_crop(cells, player, move_places[move], by_move, index, used)
            used = put_colours_seen(seen, move_seen, index, used)
            used = put_colours_seen(on_rim, rim, index, used)
            if trail.width:
                used = put_crop(cells, player, move_places[move], trail, index, used)
            owner[row], action[row], starts[row + 1] = sample, move, used
            row += 1
        last = row + clicks
        for cell in range(CELLS if clicks else 0):
            colour = cells[cell] % COLOURS
            if kinds[colour] == OBJECT and row < last:
                used = put_crop(cells, cell, click_places, by_click, index, used)
                used = put_colours_seen(seen, click_seen + colour * COLOURS, index, used)
                used = put_colours_seen(on_rim, click_rim + colour * COLOURS, index, used)
                owner[row], action[row], starts[row + 1] = sample, FIRST_CLICK + cell, used
                row += 1
    return starts[: row + 1], index[:used], owner[:row], action[:row]


class GridView(View):
    numbers = width = CELLS

    def __init__(self, settings: ViewSettings, action_count: int, kinds: Ints) -> None:
        super().__init__(settings, action_count)
        self.kinds, self._clicks = kinds, MAX_CLICKS if action_count > FIRST_CLICK else 0
        self._moves = turned_places(settings.radius)
        self._around_click = turned_places(settings.click_radius)[UP]

    def pack(self, obs: Array, before: Bytes | None = None, actions: Ints | None = None) -> Bytes:
        packed: Bytes = obs.reshape(len(obs), CELLS).astype(np.uint8, copy=False) & np.uint8(COLOURS - 1)
        return packed

    def arrays(self) -> Arrays:
        return super().arrays() | {"view.colours": self.kinds}

    def _valued(self, index: Array) -> tuple[Array, Floats]:
        """Without one-hot inputs, a cell is one input whose value is its colour's number."""
        if self.one_hot:
            return index, np.ones(len(index), np.float32)
        return index // COLOURS, (index % COLOURS + 1).astype(np.float32) / COLOURS


class CellView(GridView):
    """All cells, or a crop around the player (around the screen's middle, in a game without one)."""

    def __init__(self, settings: ViewSettings, action_count: int, kinds: Ints) -> None:
        super().__init__(settings, action_count, kinds)
        self._centred = settings.view == "crop"
        self._places = self._moves[UP] if self._centred else np.arange(CELLS).reshape(SIDE, SIDE)
        self._crop = by_colour(self.kinds != BACKGROUND, 0)
        self.size = self._places.size * (COLOURS if self.one_hot else 1)

    def tokens(self, packed: Bytes) -> Tokens:
        starts, index = _flat_tokens(packed, self._places, self.kinds, self._crop, self._centred)
        rows = np.arange(len(packed))
        return Tokens(starts, *self._valued(index), rows, rows[:0], len(packed))


class SharedView(GridView):
    """A row for each move and each object that can be clicked. Each also lists the colours on the screen."""

    shared = True
    outputs = 2  # the second, averaged over an observation's rows, scores the restart

    def __init__(self, settings: ViewSettings, action_count: int, kinds: Ints) -> None:
        super().__init__(settings, action_count, kinds)
        blocks = self._moves[UP].size + 2 + (self._around_click.size + 2 * COLOURS if self._clicks else 0)
        self.size = blocks * (COLOURS if self.one_hot else 1)
        self._has_trail, first_visit = settings.trail and self.one_hot, self.size
        if self._has_trail:
            self.size += self._moves[UP].size * MOST_VISITS
            self.description += ", with a trail of visits"
        shown, visits = self.kinds != BACKGROUND, np.minimum(PACKED_CELLS // COLOURS, MOST_VISITS)
        trail = Crop(np.where(visits, first_visit + visits - 1, UNSEEN), MOST_VISITS * self._has_trail)
        self._crops = by_colour(shown, 0), by_colour(shown, (self._moves[UP].size + 2) * COLOURS), trail

    def pack(self, obs: Array, before: Bytes | None = None, actions: Ints | None = None) -> Bytes:
        packed = super().pack(obs)
        if self._has_trail:
            before = np.zeros_like(packed) if before is None else before.reshape(packed.shape)
            lay_trails(packed, before, self.kinds)
        return packed

    def tokens(self, packed: Bytes) -> Tokens:
        starts, index, owner, action = _shared_tokens(
            packed, self._moves, self._around_click, self.kinds, self._clicks, self._crops
        )
        return Tokens(starts, *self._valued(index), owner, action, len(packed))
