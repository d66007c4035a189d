"""Views of Skyline Run's window of tiles."""

import numpy as np

from f3_agents.zoo.common.views.base import Tokens, View, ViewSettings
from f3_envs.arrays import Array, Bytes, Floats, Ints
from f3_envs.runtime.jit import kernel
from skyline.layout import COLUMNS, PLAYER_COLUMN, PLAYER_ROW, ROWS, SCALARS, TILE_CODES, TILE_SCALE, TILES

SCALAR_COUNT = len(SCALARS)
SCALAR_BYTES = 4 * SCALAR_COUNT
_CODES = sorted(set(TILE_CODES.values()) - {0})
KINDS = len(_CODES)
_KIND_OF = np.zeros(2 * TILE_SCALE + 1, np.int64)  # by code + TILE_SCALE
_KIND_OF[np.array(_CODES) + TILE_SCALE] = np.arange(KINDS)


@kernel
def _pack(obs: Floats, places: Ints) -> Bytes:
    packed = np.empty((len(obs), len(places) + SCALAR_BYTES), np.uint8)
    for row in range(len(obs)):
        for k in range(len(places)):
            code = int(obs[row, places[k]] * TILE_SCALE + TILE_SCALE + 0.5)
            packed[row, k] = min(max(code, 0), 2 * TILE_SCALE)
    return packed


@kernel
def _tokens(packed: Bytes, scalars: Floats, kind_of: Ints, kinds: int) -> tuple[Ints, Array, Floats]:
    count, places = len(packed), packed.shape[1] - SCALAR_BYTES
    starts = np.zeros(count + 1, np.int64)
    index = np.empty(count * (places + SCALAR_COUNT), np.int32)
    value = np.empty(len(index), np.float32)
    used = 0
    for row in range(count):
        for k in range(places):  # written always and kept if not empty: a branch here is mispredicted often
            code = packed[row, k]
            index[used] = k * kinds + kind_of[code] if kinds > 1 else k
            value[used] = 1.0 if kinds > 1 else (np.int64(code) - TILE_SCALE) / TILE_SCALE
            used += code != TILE_SCALE
        for k in range(SCALAR_COUNT):
            index[used], value[used] = places * kinds + k, scalars[row, k]
            used += scalars[row, k] != 0
        starts[row + 1] = used
    return starts, index[:used], value[:used]


class TileView(View):
    """Its inputs are the tiles, row by row, and then the scalars. Plain, they are the observation itself."""

    numbers = TILES + SCALAR_COUNT

    def __init__(self, settings: ViewSettings, action_count: int) -> None:
        super().__init__(settings, action_count)
        places = np.arange(TILES).reshape(ROWS, COLUMNS)
        if settings.view == "crop":
            above, below, behind, ahead = settings.window
            places = places[max(PLAYER_ROW - above, 0) : PLAYER_ROW + below + 1]
            places = places[:, max(PLAYER_COLUMN - behind, 0) : PLAYER_COLUMN + ahead + 1]
            self.description += f", {places.shape[1]}x{places.shape[0]} tiles"
        self.places = places.flatten()  # the observation's index of each tile that is kept
        self.kinds = KINDS if self.one_hot else 1  # inputs a tile
        self.size = len(self.places) * self.kinds + SCALAR_COUNT
        self.width = len(self.places) + SCALAR_BYTES

    def pack(self, obs: Array, before: Bytes | None = None, actions: Ints | None = None) -> Bytes:
        obs = np.ascontiguousarray(obs, np.float32)
        scalars = obs[:, TILES:].view(np.uint8).reshape(len(obs), SCALAR_BYTES)  # also checks the shape
        packed = _pack(obs, self.places)
        packed[:, -SCALAR_BYTES:] = scalars
        return packed

    def tokens(self, packed: Bytes) -> Tokens:
        scalars = packed[:, -SCALAR_BYTES:].copy().view(np.float32)
        rows = np.arange(len(packed))
        return Tokens(*_tokens(packed, scalars, _KIND_OF, self.kinds), rows, rows[:0], len(packed))
