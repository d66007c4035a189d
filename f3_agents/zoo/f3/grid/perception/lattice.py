"""Find the lattice that a frame is drawn on, and read the frame as cells."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from f3_agents.zoo.f3.grid import actions
from f3_agents.zoo.f3.grid.actions import Action
from f3_agents.zoo.f3.grid.keys import FIRST_CLICK, KEYS, KINDS_OF
from f3_agents.zoo.f3.grid.kinds import COLOURS, FIRST_PATTERN, KINDS, OUTSIDE
from f3_agents.zoo.f3.grid.perception import pixels as px
from f3_agents.zoo.f3.grid.perception.pixels import SIDE, Box
from f3_envs.arrays import Array, Bools, Bytes, Ints

SMALLEST, LARGEST = 2, 21  # cell sizes, in pixels
MARGIN = 7  # a shape that stays this close to one edge may be a counter or a badge
AGREEMENT = 0.7  # the share of corners that must lie on the lattice; twice the true size gets about a third
PATTERNED = 0.02  # the share of inner cells of several colours above which patterns are told apart


@dataclass(frozen=True)
class Lattice:
    """Cells are numbered row by row, with a ring of OUTSIDE cells around those of the frame."""

    size: int
    top: int
    left: int
    patterned: bool = False  # otherwise a cell is its commonest colour, whatever is drawn over it

    @cached_property
    def height(self) -> int:
        return (SIDE - self.top) // self.size + 2

    @cached_property
    def width(self) -> int:
        return (SIDE - self.left) // self.size + 2

    @cached_property
    def strides(self) -> Ints:
        """From a cell to its neighbours, in the order of the arrows."""
        return np.array([-self.width, self.width, -1, 1])

    def pixel(self, cell: int) -> tuple[int, int]:
        """The x and y of a cell's middle."""
        row, column = divmod(cell, self.width)
        middle = self.size // 2 - self.size
        return self.left + column * self.size + middle, self.top + row * self.size + middle

    def box(self, cell: int) -> Box:
        x, y = self.pixel(cell)
        return Box(y - self.size // 2, x - self.size // 2, self.size, self.size)

    def cell(self, x: int, y: int) -> int:
        """A pixel in the strip that no whole cell covers counts as in the nearest one."""
        row = min(max((y - self.top) // self.size + 1, 1), self.height - 2)
        return row * self.width + min(max((x - self.left) // self.size + 1, 1), self.width - 2)

    def encode(self, action: Action) -> int:
        if action.kind == actions.CLICK:
            return FIRST_CLICK + self.cell(action.x, action.y)
        return KEYS[action.kind]

    def decode(self, action: int) -> Action:
        if action >= FIRST_CLICK:
            return Action(actions.CLICK, *self.pixel(action - FIRST_CLICK))
        return Action(KINDS_OF[action])

    @cached_property
    def _pixels(self) -> Ints:
        """By pixel: its cell, or 0 in the strip that no whole cell covers."""
        rows, columns = ((np.arange(SIDE) - start) // self.size + 1 for start in (self.top, self.left))
        rows, columns = rows[:, None] % (self.height - 1), columns % (self.width - 1)
        return np.where(rows * columns, rows * self.width + columns, 0)

    def commonest(self, frame: Bytes) -> tuple[Bytes, Bools]:
        """Each cell's commonest colour, with its middle breaking ties, and whether it has others."""
        counts = 2 * np.bincount(
            (self._pixels * COLOURS + frame).ravel(), None, self.height * self.width * COLOURS
        )
        middles = np.s_[
            self.top + (self.size - 1) // 2 :: self.size, self.left + (self.size - 1) // 2 :: self.size
        ]
        counts[self._pixels[middles] * COLOURS + frame[middles]] += 1
        counts[:COLOURS], by_cell = 0, counts.reshape(-1, COLOURS)
        most = by_cell.max(axis=1) // 2
        return np.where(most, by_cell.argmax(axis=1), OUTSIDE).astype(np.uint8), most % self.size**2 > 0

    def read(self, frame: Bytes, patterns: dict[str, int]) -> Bytes:
        """Each cell's kind. New patterns are added to `patterns` while there is room."""
        cells, mixed = self.commonest(frame)
        for cell in mixed.nonzero()[0].tolist() if self.patterned and self.size > SMALLEST else ():
            x, y = (middle - self.size // 2 for middle in self.pixel(cell))
            look = frame[y : y + self.size, x : x + self.size].tobytes().hex()[1::2]
            if look not in patterns and FIRST_PATTERN + len(patterns) < KINDS:
                patterns[look] = min(set(range(FIRST_PATTERN, KINDS)) - set(patterns.values()))
            cells[cell] = patterns.get(look, cells[cell])
        return cells

    def pixels(self, cells: Bools) -> px.Pixels:
        return px.union(px.rectangle(*self.box(cell)) for cell in cells.nonzero()[0].tolist())

    def margin_lines(self) -> Bools:
        """The rows and columns in which a counter could show, each as a mask of cells."""
        reach, lines = MARGIN + (self.size - 1) * self.patterned, []
        for numbers, origin in zip(np.indices((self.height, self.width)), (self.top, self.left), strict=True):
            for number in range(1, numbers.max()):
                start = origin + (number - 1) * self.size
                if start + self.size <= reach or start >= SIDE - reach:
                    lines.append(numbers == number)
        return np.array(lines, bool).reshape(-1, self.height * self.width)


def shapes(picture: Array) -> tuple[Ints, Ints]:
    """Each point's connected shape of one colour, and each shape's top, left, bottom and right (exclusive)."""
    from scipy import ndimage

    # Points lie on every other row and column, and those between them join neighbours that are alike.
    joined = np.zeros((2 * len(picture) - 1, 2 * picture.shape[1] - 1), bool)
    joined[::2, ::2] = True
    joined[1::2, ::2], joined[::2, 1::2] = picture[1:] == picture[:-1], picture[:, 1:] == picture[:, :-1]
    labels = ndimage.label(joined)[0][::2, ::2]
    boxes = [
        (rows.start, columns.start, rows.stop, columns.stop) for rows, columns in ndimage.find_objects(labels)
    ]
    return labels - 1, np.array(boxes)


def _corners(frame: Bytes) -> tuple[Ints, Ints]:
    """The y and x of the points where an outline turns or meets the frame's edge, badges and thin lines aside."""
    labels, boxes = shapes(frame)
    top, left, bottom, right = boxes.T
    badge = (np.minimum(bottom, right) <= MARGIN) | (np.maximum(top, left) >= SIDE - MARGIN)
    blocks = (
        (frame[:-1, :-1] == frame[1:, 1:])
        & (frame[1:, :-1] == frame[:-1, 1:])
        & (frame[:-1, :-1] == frame[1:, :-1])
    )
    solid = np.pad(blocks, 1)
    thin = ~(solid[:-1, :-1] | solid[:-1, 1:] | solid[1:, :-1] | solid[1:, 1:])
    padded = np.full((SIDE + 2, SIDE + 2), OUTSIDE, np.int8)
    padded[1:-1, 1:-1] = np.where(badge[labels] | thin, -1, frame.astype(np.int8))
    a, b, c, d = padded[:-1, :-1], padded[:-1, 1:], padded[1:, :-1], padded[1:, 1:]
    turns = ~((a == b) & (c == d) | (a == c) & (b == d)) & ((a | b | c | d) >= 0)
    turns[::SIDE, ::SIDE] = False
    ys, xs = turns.nonzero()
    return ys, xs


def _with_style(frame: Bytes, size: int, top: int, left: int) -> Lattice:
    plain = Lattice(size, top, left)
    _, mixed = plain.commonest(frame)
    rim = 1 + -(-MARGIN // size)
    inner = mixed.reshape(plain.height, plain.width)[rim:-rim, rim:-rim]
    # Cells cut in half by a band at the side of the board are no patterns.
    spread = min(inner.any(axis=0).sum(), inner.any(axis=1).sum()) > 2
    return Lattice(size, top, left, bool(spread and inner.mean() > PATTERNED))


def fit(frame: Bytes) -> Lattice:
    """The coarsest lattice that most corners lie on."""
    ys, xs = _corners(frame)
    for size in range(LARGEST, SMALLEST - 1, -1) if len(ys) else ():
        votes = np.bincount(ys % size * size + xs % size)
        if votes.max() >= AGREEMENT * len(ys):
            return _with_style(frame, size, *divmod(int(votes.argmax()), size))
    return Lattice(SMALLEST, 0, 0, patterned=True)


def fit_to_motion(before: Bytes, after: Bytes) -> Lattice | None:
    """The lattice shown by a square sprite, of any colours, that has stepped by its own length."""
    labels, boxes = shapes(before != after)
    for label in np.unique(labels[before != after]).tolist():
        top, left, bottom, right = boxes[label].tolist()
        size, length = sorted((bottom - top, right - left))
        if length == 2 * size and SMALLEST < size <= LARGEST:
            first = np.s_[top : top + size, left : left + size]
            second = np.s_[bottom - size : bottom, right - size : right]
            if (before[first] == after[second]).all() or (before[second] == after[first]).all():
                return _with_style(after, size, top % size, left % size)
    return None
