"""Level files: boards drawn in symbols among titles and comments, as in Sokoban's XSB and .sok files."""

import difflib
import functools
import itertools
import re
import textwrap
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from f3_envs.arrays import Bytes
from f3_envs.grid.screen import SIDE
from f3_envs.grid.tiles import FLOOR, SOLID, VOID, WALL
from f3_envs.textfiles import Lines, Malformed

_BLANK = " \t-_"
KEYS = ("title", "tier")
_KEY = re.compile(r"([\s;]*)([a-z]+)\s*[:=](.*)", re.IGNORECASE)
_OTHER_KEY = re.compile(r"[\w -]+:")
_COMMENT_END = re.compile(r"\s*comment[-_ ]?end\b", re.IGNORECASE)
_RUN = re.compile(r"(?<!\d)(\d{1,2})(?:([^\d()])|\(([^\d()]*)\))")  # a count, and a symbol or a group
_MAX_RUN, _MAX_NESTING = 300, 5  # these keep a small file small. What is over them stays, and is refused


@dataclass
class BoardText:
    """One board of a file, and the lines of text around it. Each line comes with its number."""

    before: Lines
    rows: Lines = field(default_factory=list)
    after: Lines = field(default_factory=list)

    def _keyed(self, keys: tuple[str, ...]) -> Iterator[tuple[int, str, str, str]]:
        """The line, key, spelling and value of each `Key: value`.

        In .sok files it follows its board, and wins over a header. Comments come last.
        """
        lines = [*self.after, *reversed(self.before)]
        for number, line in sorted(lines, key=lambda numbered: numbered[1].lstrip().startswith(";")):
            if key := _key_of(line, keys):
                _, written, value = _KEY.findall(line)[0]
                yield number, key, written, " ".join(value.split())

    def stated(self, key: str) -> tuple[int, str] | None:
        return next(((number, value) for number, _, _, value in self._keyed((key,))), None)

    def fault_in_keys(self, keys: tuple[str, ...]) -> str | None:
        """A key that is misspelt or has two values. A title changes no play, and a collection has its own."""
        values: dict[str, str] = {}
        for number, key, written, value in self._keyed(keys):
            if key != "title" and written.lower() != key:
                return f"line {number}: unknown key {written!r}. Write {key.title()}, or put `;` before a comment."
            if key != "title" and values.setdefault(key, value) != value:
                return f"line {number}: this level has two {key.title()} lines. Remove one."
        return None

    def title(self) -> str:
        if stated := self.stated("title"):
            return stated[1]
        for _, line in [*reversed(self.before), *self.after]:
            words = " ".join(line.strip(" \t;#'").split())
            if any(map(str.isalnum, words)) and not _OTHER_KEY.fullmatch(words.split(" ")[0]):
                return words
        return ""


@functools.lru_cache(maxsize=1024)
def _nearest(word: str, keys: tuple[str, ...]) -> str | None:
    """`Time:` is a key of .sok files, and no misspelt `Tier:`."""
    return None if word == "time" else next(iter(difflib.get_close_matches(word, keys, 1, 0.75)), None)


def _key_of(line: str, keys: tuple[str, ...]) -> str | None:
    """The key that a line gives, even if misspelt. Only a title counts in a comment, where XSB files keep it."""
    match = _KEY.match(line)
    key = match and _nearest(match[2].lower(), keys)
    return key if match and (key == "title" or ";" not in match[1]) else None


def _expanded(run: re.Match[str]) -> str:
    text, count = run[2] or run[3], int(run[1])
    return text * count if len(text) * count <= _MAX_RUN else run[0]


def _as_rows(line: str, symbols: Mapping[str, int]) -> list[str]:
    """The rows of a board that a line holds: none if it is text, several if it is run-length encoded."""
    row = line.partition(";")[0].rstrip()
    may_be_runs = "$" in symbols and "#" in row and re.search(r"\d[#(]|\||\d[^\d\s].*#", row[:_MAX_RUN])
    if may_be_runs and set(row) <= {*symbols, *"0123456789|()"}:  # only Sokoban has them
        for _ in range(_MAX_NESTING):
            row = _RUN.sub(_expanded, row)
        return row.rstrip("|").split("|")
    core = row.strip(_BLANK)
    strangers = sum(symbol not in symbols for symbol in core)
    if not strangers:
        return [row] if any(symbols[symbol] & SOLID for symbol in core) else []
    # A row with a typing error must be refused, and not passed over as a comment.
    is_words = re.search(r"[^\W_]{3}", core) and 3 * strangers > len(core)
    walled = core.count("#") >= 2 and all(symbols.get(end, 0) & SOLID for end in (core[0], core[-1]))
    return [row] if walled and not is_words else []


def _is_mistyped_row(line: str, symbols: Mapping[str, int]) -> bool:
    """Whether a line between two rows is itself one: it has a wall, a piece, and at most one stranger."""
    tiles = [symbols.get(symbol) for symbol in line.strip(_BLANK)]
    return "#" in line and tiles.count(None) <= 1 and any(tile not in (None, FLOOR, WALL) for tile in tiles)


def _blocks(text: str, symbols: Mapping[str, int]) -> Iterator[tuple[bool, Lines]]:
    """Runs of lines, each marked True if it is a board."""
    lines = text.replace("\N{NO-BREAK SPACE}", " ").split("\n")
    last_end = max((n for n, line in enumerate(lines, 1) if _COMMENT_END.match(line)), default=0)
    board: Lines = []
    in_comment = False
    for number, line in enumerate([*lines, ""], 1):
        if in_comment or (line.strip().lower() == "comment:" and number < last_end):
            in_comment, line = not _COMMENT_END.match(line), ";"
        rows, following = _as_rows(line, symbols), "".join(lines[number : number + 1])
        if not rows and board and _is_mistyped_row(line, symbols) and _as_rows(following, symbols):
            rows = [line]
        if rows:
            board += [(number, row) for row in rows]
            continue
        if board:
            is_rule = len(board) == 1 and not re.search(r"[@$+]", board[0][1])  # such as "#### 2 ####"
            yield not is_rule, board
            board = []
        yield False, [(number, line)]


def _touching(lines: Lines) -> Lines:
    """Those before the first blank one."""
    return list(itertools.takewhile(lambda numbered: numbered[1].strip(), lines))


def split_boards(text: str, symbols: Mapping[str, int], keys: tuple[str, ...] = KEYS) -> list[BoardText]:
    """Every board of a file. Text belongs to the board that it touches, or else to the next one.

    A key that touches two boards goes with the one below if the file puts that key above its boards: the first
    board has it there, and the last does not have it below.
    """

    def keys_in(lines: Lines) -> set[str]:
        return {key for _, line in lines if (key := _key_of(line, keys))}

    found: list[BoardText] = []
    gap: Lines = []
    for is_board, lines in _blocks(text, symbols):
        if is_board:
            found.append(BoardText(gap, lines))
            gap = []
        else:
            gap += lines
    if not found:
        return []
    found[-1].after = _touching(gap)
    leading = keys_in(_touching(found[0].before[::-1])) - keys_in(found[-1].after)
    for above, below in itertools.pairwise(found):
        cut = len(_touching(below.before))
        if cut == len(below.before):  # it touches both
            cut = next((k for k, line in enumerate(below.before) if keys_in([line]) & leading), cut)
            if not keys_in(below.before[:cut]) or (leading and not keys_in(found[-1].after)):
                cut = 0
        above.after, below.before = below.before[:cut], below.before[cut:]
    found[-1].after += [line for line in gap[len(found[-1].after) :] if keys_in([line]) - {"title"}]
    return found


def _flood(grid: list[list[int]], start: tuple[int, int]) -> list[tuple[int, int]]:
    """The open cells joined to `start`, nearest first."""
    reached, seen = [start], {start}
    for row, column in reached:
        for r, c in ((row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)):
            if 0 <= r < len(grid) and 0 <= c < len(grid[0]) and (r, c) not in seen and not grid[r][c] & SOLID:
                seen.add((r, c))
                reached.append((r, c))
    return reached


def read_picture(rows: list[str], symbols: Mapping[str, int], ornaments: Collection[int]) -> Bytes:
    """A board's tiles, centred on the screen. Of open tiles, only `ornaments` may lie outside its walls."""
    rows = textwrap.dedent("\n".join(rows)).split("\n")
    for index, row in enumerate(rows):
        if stranger := next((symbol for symbol in row if symbol not in symbols), None):
            known = " ".join(symbol for symbol in symbols if symbol != " ")
            raise Malformed(f"unknown symbol {stranger!r}. Use spaces and these: {known}", index)
    floor = "".join(symbol for symbol, tile in symbols.items() if tile == FLOOR)
    margin = min(len(row) - len(row.lstrip(floor)) for row in rows if row.strip(floor))
    rows = [row[margin:].rstrip(floor) for row in rows]
    height, width = len(rows), max(map(len, rows))
    if max(height, width) > SIDE:
        raise Malformed(f"the board is {width} wide and {height} high. The limit is {SIDE}x{SIDE}")

    grid = [[symbols[symbol] for symbol in f" {row:<{width}} "] for row in ["", *rows, ""]]
    outside = _flood(grid, (0, 0))
    for r, c in outside:
        if grid[r][c] != FLOOR and grid[r][c] not in ornaments:
            leak = next(y for y, x in _flood(grid, (r, c)) if _is_beyond(rows, y - 1, x - 1, floor))
            raise Malformed("the board is open here. Close it with walls (#)", min(max(leak, 1), height) - 1)
    for r, c in outside:
        grid[r][c] = VOID

    board = crop(np.array(grid, np.uint8), VOID)
    top, left = (SIDE - board.shape[0]) // 2, (SIDE - board.shape[1]) // 2
    picture = np.full((SIDE, SIDE), VOID, np.uint8)
    picture[top : top + board.shape[0], left : left + board.shape[1]] = board
    return picture.ravel()


def _is_beyond(rows: list[str], row: int, column: int, floor: str) -> bool:
    if not 0 <= row < len(rows):
        return True
    return not len(rows[row]) - len(rows[row].lstrip(floor)) <= column < len(rows[row])


def crop(grid: Bytes, blank: int) -> Bytes:
    rows, columns = np.nonzero(grid != blank)
    return grid[rows[0] : rows[-1] + 1, columns.min() : columns.max() + 1]


def write_picture(picture: Bytes, symbols: Mapping[int, str]) -> str:
    board = crop(picture.reshape(SIDE, SIDE), VOID).tolist()
    return "\n".join("".join(symbols.get(tile, " ") for tile in row).rstrip() for row in board)


def rows_holding(picture: Bytes, *tiles: int) -> list[int]:
    """For each cell with one of these tiles, its row within the board."""
    board = crop(picture.reshape(SIDE, SIDE), VOID)
    return [int(row) for row in np.nonzero(np.isin(board, tiles))[0]]


def require_one(picture: Bytes, name: str, *tiles: int) -> None:
    rows = rows_holding(picture, *tiles)
    if len(rows) != 1:
        raise Malformed(f"a level needs one {name}, and this has {len(rows)}", rows[1] if rows else 0)


def require_with(picture: Bytes, name: str, tiles: tuple[int, ...], needed_name: str, needed: int) -> None:
    rows = rows_holding(picture, *tiles)
    if rows and needed not in picture:
        raise Malformed(f"{name} has no {needed_name}. Add one", rows[0])
