"""Between a board of characters and the bytes that kernels read. Every level passes these checks."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from f3_envs.arrays import Bytes
from f3_envs.game import Level
from f3_envs.textfiles import Malformed
from skyline import fields as f

FIXED_TILES = {"#": f.SOLID, "-": f.LEDGE, "*": f.SPRING, "^": f.SPIKES, "v": f.HANGING_SPIKES}
BEAMS = "!:"  # by phase
SYMBOLS = ".#-*^v%e!:M~L|@CG"
FIRM = "#-"
SLAB_WIDTH = 3  # a longer run falls in pieces
PATROL_REACH = 3  # tiles to each side

_CODES = bytes(FIXED_TILES.get(chr(c), f.EMPTY) % 256 for c in range(256))
_MARKS = re.compile(r"[@CGe!:|]|%{1," + str(SLAB_WIDTH) + r"}|L+|[M~]+")
_FERRY = re.compile(r"(~*)(M+)(~*)")


class Thing(NamedTuple):
    """A thing's record, in the order of `skyline.fields`."""

    kind: int
    left: int
    top: int
    length: int = 1
    span: int = 0
    phase: int = 0
    slot: int = 0

    @property
    def right(self) -> int:
        """The last column that it ever covers."""
        width = 1 if self.kind == f.BEAM else self.length
        return self.left + width - 1 + (0 if self.kind == f.LIFT else self.span)


class _Board:
    def __init__(self, rows: Sequence[str]) -> None:
        self.rows = rows
        self.width, self.height = len(rows[0]), len(rows)
        self.text = "\n".join(rows)

    def at(self, column: int, row: int) -> str:
        return self.rows[row][column] if 0 <= column < self.width and 0 <= row < self.height else " "

    def run(self, column: int, row: int, step: int, symbols: str) -> int:
        """How many of `symbols` follow a cell, upwards (step -1) or downwards (1)."""
        count = 0
        while self.at(column, row + step * (count + 1)) in symbols:
            count += 1
        return count

    def marks(self) -> Iterator[tuple[int, int, str]]:
        for match in _MARKS.finditer(self.text):
            row, column = divmod(match.start(), self.width + 1)
            yield column, row, match.group()

    def need_floor(self, column: int, row: int) -> None:
        if self.at(column, row + 1) not in FIRM:
            raise Malformed(
                f"the {self.at(column, row)!r} in column {column + 1} needs '#' or '-' under it", row
            )

    def patrol(self, column: int, row: int) -> Thing:
        def room(step: int) -> int:
            for count in range(PATROL_REACH):
                ahead = column + step * (count + 1)
                if self.at(ahead, row) not in ".e" or self.at(ahead, row + 1) not in FIRM:
                    return count
                if self.at(ahead + step, row) in "@C":
                    return count
            return PATROL_REACH

        self.need_floor(column, row)
        left = room(-1)
        return Thing(f.ENEMY, column - left, row, span=left + room(1), phase=left)

    def ferry(self, column: int, row: int, text: str) -> Thing:
        match = _FERRY.fullmatch(text)
        if not match or "~" not in text:
            raise Malformed(f"the ferry in column {column + 1} needs one run of 'M' on a track of '~'", row)
        length = len(match[2])
        return Thing(f.FERRY, column, row, length, len(text) - length, len(match[1]))

    def lift(self, column: int, row: int, length: int) -> Thing:
        above, below = self.run(column, row, -1, "|"), self.run(column, row, 1, "|")
        name = f"the lift in column {column + 1}"
        if above + below == 0:
            raise Malformed(f"{name} needs a track of '|' above or below its first 'L'", row)
        for other in range(row - above, row + below + 1):
            if other != row and self.rows[other][column + 1 : column + length].strip("."):
                raise Malformed(f"{name} would pass through this row; clear its way", other)
        return Thing(f.LIFT, column, row - above, length, above + below, below)


def _survey(board: _Board) -> tuple[dict[str, list[tuple[int, int]]], list[Thing]]:
    flags: dict[str, list[tuple[int, int]]] = {"@": [], "C": [], "G": []}
    things: list[Thing] = []
    tracks: set[tuple[int, int]] = set()
    for column, row, text in board.marks():
        symbol = text[0]
        if symbol in flags:
            board.need_floor(column, row)
            flags[symbol].append((column, row))
        elif symbol == "e":
            things.append(board.patrol(column, row))
        elif symbol == "%":
            things.append(Thing(f.SLAB, column, row, len(text)))
        elif symbol == "L":
            things.append(board.lift(column, row, len(text)))
        elif symbol == "|":
            tracks.add((column, row))
        elif symbol not in BEAMS:
            things.append(board.ferry(column, row, text))
        elif board.at(column, row - 1) != symbol:
            height = 1 + board.run(column, row, 1, symbol)
            things.append(Thing(f.BEAM, column, row, height, phase=BEAMS.index(symbol)))
        if len(things) > f.MAX_THINGS:
            raise Malformed(f"a level holds at most {f.MAX_THINGS} movers, slabs, enemies and beams", row)
    tracks -= {(t.left, t.top + k) for t in things if t.kind == f.LIFT for k in range(t.span + 1)}
    for column, row in sorted(tracks):
        raise Malformed(f"the track in column {column + 1} needs a lift whose first 'L' is on it", row)
    return flags, sorted(things, key=lambda thing: thing.left)


def _check_flags(flags: dict[str, list[tuple[int, int]]]) -> None:
    for symbol, name in (("@", "spawn"), ("G", "goal")):
        if len(found := flags[symbol]) != 1:
            row = found[1][1] if found else 0
            raise Malformed(f"a level needs exactly one {name} {symbol!r}, and this has {len(found)}", row)
    if len(flags["C"]) > f.MAX_CHECKPOINTS:
        raise Malformed(f"a level holds at most {f.MAX_CHECKPOINTS} checkpoints", flags["C"][-1][1])
    previous = -1
    for column, row in flags["@"] + sorted(flags["C"]) + flags["G"]:
        if column <= previous:
            order = "the spawn, the checkpoints and the goal go from left to right, each in its own column"
            raise Malformed(f"{order}; move the one in column {column + 1}", row)
        previous = column


def _number(things: list[Thing]) -> None:
    for kind, limit, name in ((f.ENEMY, f.MAX_ENEMIES, "enemies"), (f.SLAB, f.MAX_SLABS, "slabs")):
        for slot, index in enumerate([k for k, thing in enumerate(things) if thing.kind == kind]):
            if slot == limit:
                raise Malformed(f"a level holds at most {limit} {name}", things[index].top)
            things[index] = things[index]._replace(slot=slot)


def _pack(board: _Board) -> bytearray:
    flags, things = _survey(board)
    _check_flags(flags)
    _number(things)
    starts = flags["@"] + sorted(flags["C"])
    data = bytearray(f.GRID)
    data[: f.STARTS] = board.width, board.height, *flags["G"][0], len(starts), len(things)
    data[f.STARTS : f.STARTS + 2 * len(starts)] = [part for start in starts for part in start]
    data[f.THINGS : f.THINGS + f.THING_SIZE * len(things)] = [part for thing in things for part in thing]
    passed = 0
    for count, thing in enumerate(things, 1):
        passed = min(max(passed, thing.right + 2), board.width)
        for table, column in ((f.FIRST_THING, passed), (f.LAST_THING, max(thing.left - 1, 0))):
            data[table + column : table + board.width] = bytes([count]) * (board.width - column)

    stride = board.width + f.BORDER_WIDTH
    left, right = "#" * f.BORDER_LEFT, "#" * (f.BORDER_WIDTH - f.BORDER_LEFT)
    data += (left + (right + left).join(["." * board.width, *board.rows]) + right).encode().translate(_CODES)
    data += bytes([f.VOID % 256]) * stride
    # A flag's light reaches up to the first tile above it, so it cannot be jumped over.
    for symbol, code in (("C", f.CHECKPOINT), ("G", f.GOAL)):
        for column, row in flags[symbol]:
            index = f.GRID + (row + 1) * stride + f.BORDER_LEFT + column
            while index >= f.GRID and data[index] == f.EMPTY:
                data[index] = code
                index -= stride
    return data


def build_level(rows: Sequence[str], tier: str, title: str = "") -> Level:
    """The level of a board whose rows are equally long and hold only `SYMBOLS`. Raises `Malformed`."""
    sky = next((k for k, row in enumerate(rows) if row.strip(".")), 0)
    if len(rows[0]) > f.MAX_WIDTH or len(rows) - sky > f.MAX_HEIGHT:
        size = f"{len(rows[0])} by {len(rows) - sky}"
        raise Malformed(f"a level is at most {f.MAX_WIDTH} by {f.MAX_HEIGHT} tiles, and this is {size}")
    try:
        data = bytes(_pack(_Board(rows[sky:])))
    except Malformed as fault:
        fault.row += sky
        raise
    digest = hashlib.blake2b(data, digest_size=16).hexdigest()
    return Level(np.frombuffer(data, np.uint8).copy(), digest, tier, title=title)


def tiles_of(data: Bytes) -> NDArray[np.int8]:
    """The codes of a level's fixed tiles, by row and column."""
    width, height = int(data[f.WIDTH]), int(data[f.HEIGHT])
    grid = data[f.GRID : f.GRID + (height + 2) * (width + f.BORDER_WIDTH)].reshape(height + 2, -1)
    return grid[1:-1, f.BORDER_LEFT : f.BORDER_LEFT + width].view(np.int8)


def things_of(data: Bytes) -> list[Thing]:
    records = data[f.THINGS : f.THINGS + f.THING_SIZE * int(data[f.THING_COUNT])]
    return [Thing(*record) for record in records.reshape(-1, f.THING_SIZE).tolist()]


def starts_of(data: Bytes) -> list[tuple[int, int]]:
    """The column and row of the spawn, then of each checkpoint."""
    cells = data[f.STARTS : f.STARTS + 2 * int(data[f.START_COUNT])].reshape(-1, 2)
    return [(column, row) for column, row in cells.tolist()]


def board_of(data: Bytes) -> list[str]:
    """The board from which `build_level` gives these bytes."""
    tiles = tiles_of(data)
    board = np.full(tiles.shape, ".")
    for symbol, code in FIXED_TILES.items():
        board[tiles == code] = symbol
    for kind, left, top, length, span, phase, _ in things_of(data):
        if kind == f.FERRY:
            board[top, left : left + length + span] = "~"
            board[top, left + phase : left + phase + length] = "M"
        elif kind == f.LIFT:
            board[top : top + span + 1, left] = "|"
            board[top + span - phase, left : left + length] = "L"
        elif kind == f.SLAB:
            board[top, left : left + length] = "%"
        elif kind == f.ENEMY:
            board[top, left + phase] = "e"
        else:
            board[top : top + length, left] = BEAMS[phase]
    for start, (column, row) in enumerate(starts_of(data)):
        board[row, column] = "C" if start else "@"
    board[data[f.GOAL_ROW], data[f.GOAL_COLUMN]] = "G"
    return ["".join(row) for row in board]
